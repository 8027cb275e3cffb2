"""Train svgan/small under several recipes, score each by FVD, and check for copying. Run it again to resume."""

import csv
import json
import logging
import statistics
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning.pytorch.callbacks import LambdaCallback
from torch import Tensor

from mutoscope import ClipDataModule, ClipSpec, generate, load_generator, score_videos
from mutoscope.batches import to_uint8
from mutoscope.cli.main import main as mutoscope
from mutoscope.clips import Clip, stack_clips
from mutoscope.clips.offsets import count_offsets
from mutoscope.clips.store import cut_stored
from mutoscope.files import write_json
from mutoscope.training.experiment import Experiment

PLAIN, PLUS = "--model.lambda_d=0 --model.lambda_g=0", "-c svgan/plus"
APPEARANCE, PUZZLE = "--model.video_task=none", "--model.image_task=none"
TASKS = {
    "plain": PLAIN,
    "paper": "",
    "appearance": f"{APPEARANCE} --model.lambda_g=0.2",
    "appearance-d": f"{APPEARANCE} --model.lambda_g=0",
    "puzzle": f"{PUZZLE} --model.lambda_g=0.2",
    "puzzle-d": f"{PUZZLE} --model.lambda_g=0",
}
STUDIES = {
    "recipes": {"plus": PLUS, "plain": PLAIN, "paper": ""},
    "tasks": TASKS,
    # `plus` holds the discriminators back, and turns the tasks off.
    "plus-tasks": {"plus": PLUS}
    | {
        f"plus-{name}": f"{PLUS} --model.lambda_d=1 --model.lambda_g=0.1 {recipe}"
        for name, recipe in TASKS.items()
        if name != "plain"
    },
    "options": {
        "plus": PLUS,
        "adam": f"{PLUS} --model.optimizer=adam",
        "no-spectral": f"{PLUS} --model.image_discriminator.norm=batch --model.video_discriminator.norm=batch",
        "no-augment": f"{PLUS} --model.diff_augment=false",
        "no-average": f"{PLUS} --model.average_decay=0",
        "unbalanced": f"{PLUS} --model.image_gain=1 --model.video_learning_factor=1 --model.image_frames=1",
        "published-codes": f"{PLUS} --model.generator.appearance=50 --model.generator.warmup=0",
    },
}
LOGGED = ("loss/image_discriminator", "loss/video_discriminator", "accuracy/appearance", "accuracy/puzzle")
LAST_ROWS = 5
TIMED_ROUNDS, TIMED_STEPS = 3, 12


def kept(path: Path, work: Callable[[], Any]) -> Any:
    if not path.exists():
        write_json(path, work())
    return json.loads(path.read_text())


def split_last_person(strips: Path, out: Path) -> tuple[Path, Path]:
    """Folders of links to the other people's videos and to the last one's. Each action lists the people in order."""
    training, held_out = out / "videos", out / "held-out"
    for action in filter(Path.is_dir, strips.iterdir()):
        videos = sorted(action.iterdir())
        for video in videos:
            link = (held_out if video == videos[-1] else training) / action.name / video.name
            link.parent.mkdir(parents=True, exist_ok=True)
            if not link.is_symlink():
                link.symlink_to(video.resolve())
    return training, held_out


@dataclass
class Study:
    videos: Path
    out: Path
    shared: list[str]
    """The options that come after each recipe's own."""
    clips: int

    def arguments(self, recipe: str, steps: int) -> list[str]:
        length = [f"--trainer.max_steps={steps}", "--trainer.limit_val_batches=0"]
        return ["-c", "svgan/small", *recipe.split(), *self.shared, f"--data.root={self.videos}", *length]

    def step_seconds(self, recipes: dict[str, str]) -> dict[str, float]:
        """Each recipe's median CPU time a step, on one thread. They take turns, so a busy machine slows all alike."""
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        rounds = [{name: self._timed(recipe) for name, recipe in recipes.items()} for _ in range(TIMED_ROUNDS)]
        torch.set_num_threads(threads)
        return {name: statistics.median(step for times in rounds for step in times[name]) for name in recipes}

    def _timed(self, recipe: str) -> list[float]:
        ends: list[float] = []
        experiment = Experiment("fit", self.arguments(recipe, TIMED_STEPS))
        clock = LambdaCallback(on_train_batch_end=lambda *_: ends.append(time.process_time()))
        trainer = experiment.make_trainer(
            [clock], accelerator="cpu", enable_checkpointing=False, enable_progress_bar=False
        )
        trainer.fit(experiment.model, datamodule=experiment.datamodule)
        return np.diff(ends).tolist()

    def trained(self, name: str, recipe: str, seed: int, steps: int) -> Path:
        """`fit` itself resumes a run, and refuses one whose settings differ."""
        run = self.out / f"{name}-{seed}"
        own = [f"--seed_everything={seed}", f"--trainer.default_root_dir={run}"]
        with redirect_stdout(sys.stderr):
            mutoscope(["fit", *self.arguments(recipe, steps), *own])
        return run

    def score(self, run: Path, steps: int) -> dict[str, Any]:
        path = run / f"score-{steps}-steps-{self.clips}-clips.json"
        return kept(path, lambda: score_videos(self.videos, run, clips=self.clips))

    def floor(self, run: Path) -> float:
        """FVD between two halves of the videos, cut as `run` cuts them."""
        path = self.out / f"floor-{self.clips}-clips.json"
        return kept(path, lambda: score_videos(self.videos, run, clips=self.clips, floor=True)["floor"])


def every_clip(folder: Path, spec: ClipSpec) -> Iterator[Tensor]:
    """Yield all the clips that training can draw, as uint8, a video at a time."""
    videos = ClipDataModule(folder, spec.size[0], spec.frames, list(spec.strides), spec.crop, fps=spec.fps).videos
    for video, counts in enumerate(count_offsets(videos.lengths, spec)):
        starts = [(start, stride) for stride, count in zip(spec.strides, counts, strict=True) for start in range(count)]
        clips = [Clip(video, *start, mirrored) for start in starts for mirrored in {False, spec.mirror}]
        yield stack_clips(cut_stored(videos, clips, spec.frames), spec, len(clips))


def nearest(clips: Tensor, known: Iterable[Tensor]) -> Tensor:
    """Each uint8 clip's root-mean-square difference from the nearest `known` one, in levels of 255."""
    # In float32, cdist's matrix product would leave an exact copy at a distance above 0.
    rows = clips.flatten(1).double()
    distances = [torch.cdist(rows, batch.flatten(1).double()).amin(1) for batch in known]
    return torch.stack(distances).amin(0) / rows.shape[1] ** 0.5


def generated_distances(run: Path, training: Path, count: int) -> Tensor:
    generator = load_generator(run).generator
    clips = torch.cat([to_uint8(generate(generator, ids.tolist(), 0)) for ids in torch.arange(count).split(16)])
    return nearest(clips, every_clip(training, generator.clip_spec))


def real_distances(run: Path, training: Path, held_out: Path) -> dict[str, Tensor]:
    """What new clips of a new person score, and what new clips of a known person do."""
    spec = load_generator(run).generator.clip_spec
    known = list(every_clip(training, spec))
    by_video = [nearest(clips[::8], known[:video] + known[video + 1 :]) for video, clips in enumerate(known)]
    return {
        "the held-out person": nearest(torch.cat(list(every_clip(held_out, spec))), known),
        "training clips, among the other videos": torch.cat(by_video),
    }


def spread(values: Sequence[float], digits: int = 0) -> str:
    """The mean over seeds, and their standard deviation."""
    mean = f"{statistics.mean(values):.{digits}f}"
    return f"{mean} ± {statistics.stdev(values):.{digits}f}" if len(values) > 1 else mean


def closing_mean(runs: list[Path], column: str) -> str:
    """Return a logged metric's mean over the last rows of all the runs."""
    tables = [list(csv.DictReader((run / "metrics.csv").read_text().splitlines())) for run in runs]
    values = [float(row[column]) for rows in tables for row in rows[-LAST_ROWS:] if row.get(column)]
    return f"{statistics.mean(values):.2f}" if values else ""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="a folder of videos")
    parser.add_argument("--out", type=Path, required=True, help="where the runs and scores are kept")
    parser.add_argument("--study", choices=STUDIES, default="recipes", help="recipes: equal time; others: equal steps")
    parser.add_argument("--strips", action="store_true", help="Weizmann's: mirror them, and hold the last person out")
    parser.add_argument("--steps", type=int, default=2000, help="of plus")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--clips", type=int, default=256, help="on each side of a score")
    parser.add_argument("--only", nargs="+", metavar="RECIPE", help="leave the study's other recipes out")
    parser.add_argument("--no_floor", action="store_true", help="don't score real videos against real ones")
    parser.add_argument("--list", action="store_true", help="print each recipe's options as JSON, and stop")
    parser.add_argument("extra", nargs="*", help="after --, options for every fit")


def run(options: Namespace) -> None:
    recipes = STUDIES[options.study]
    if options.list:
        print(json.dumps(recipes, indent=2))
        return
    if not options.data.is_dir():
        sys.exit(f"{options.data} is not a folder")
    if set(options.only or ()) - recipes.keys():
        sys.exit(f"--only takes {', '.join(recipes)}")
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    videos, held_out = split_last_person(options.data, options.out) if options.strips else (options.data, None)
    shared = ["--data.mirror=true", *options.extra] if options.strips else options.extra
    study = Study(videos, options.out, shared, options.clips)
    steps = dict.fromkeys(recipes, options.steps)
    if options.study == "recipes":
        seconds = kept(options.out / "seconds-a-step.json", partial(study.step_seconds, recipes))
        steps = {name: max(round(options.steps * seconds["plus"] / seconds[name]), 1) for name in recipes}

    runs: dict[str, list[Path]] = {name: [] for name in options.only or recipes}
    scores: dict[Path, dict] = {}
    for seed in options.seeds:  # outermost, so that an unfinished study has whole seeds
        for name, done in runs.items():
            done.append(run := study.trained(name, recipes[name], seed, steps[name]))
            scores[run] = study.score(run, steps[name])

    rows = []
    for name, done in runs.items():
        fvds = [scores[run]["fvd"] for run in done]
        row = {"Recipe": name, "Steps": steps[name], "FVD": spread(fvds), "Seeds": ", ".join(f"{x:.0f}" for x in fvds)}
        if held_out:
            distances = [generated_distances(run, videos, options.clips) for run in done]
            row["Nearest, median"] = spread([float(each.median()) for each in distances], 1)
            row["Nearest, least"] = f"{min(each.min() for each in distances):.1f}"
        rows.append(row | {column: closing_mean(done, column) for column in LOGGED})
    for cells in (rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)):
        print("|", " | ".join(map(str, cells)), "|")
    if not options.no_floor:
        print(f"\nReal against real: FVD {study.floor(run):.0f}")
    if held_out:
        for name, each in real_distances(run, videos, held_out).items():
            print(f"Nearest, for {name}: median {each.median():.1f}, least {each.min():.1f}")
