"""Train GAN recipes for equal time, score each by FVD, and check for copying. Run it again to resume."""

import csv
import json
import logging
import statistics
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning.pytorch.callbacks import LambdaCallback
from scipy.stats import ttest_rel

from mutoscope import ClipDataModule, load_generator, score_videos
from mutoscope.cli.main import main as mutoscope
from mutoscope.clips import stack_clips
from mutoscope.clips.offsets import distinct_clips
from mutoscope.clips.store import cut_stored
from mutoscope.files import write_json
from mutoscope.metrics import CopiedShare
from mutoscope.training.experiment import Experiment

SMALL, PLUS, LAPTOP = "-c svgan/small", "-c svgan/small -c svgan/plus", "-c svgan/laptop"
WITH_TASKS = f"{LAPTOP} --model.lambda_d=1"
# Each study's first recipe sets the time, and the others are compared with it.
STUDIES = {
    "laptop": {"laptop": LAPTOP, "plus": f"{PLUS} --data.size=64"},
    "tasks": {
        "none": f"{LAPTOP} --model.lambda_d=0 --model.lambda_g=0",
        "appearance": f"{WITH_TASKS} --model.image_task=appearance --model.video_task=none --model.lambda_g=0.2",
        "puzzle": f"{WITH_TASKS} --model.image_task=none --model.video_task=puzzle --model.lambda_g=0.2",
        "both": f"{WITH_TASKS} --model.image_task=appearance --model.video_task=puzzle --model.lambda_g=0.1",
    },
    "recipes": {"plus": PLUS, "plain": f"{SMALL} --model.lambda_d=0 --model.lambda_g=0", "paper": SMALL},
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
        length = [f"--trainer.max_steps={steps}", "--trainer.max_time=null", "--trainer.limit_val_batches=0"]
        return [*recipe.split(), *self.shared, f"--data.root={self.videos}", *length]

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
        path = run / f"scores-{steps}-steps-{self.clips}-clips.json"
        return kept(path, lambda: score_videos(self.videos, run, clips=self.clips))

    def floor(self, run: Path) -> float:
        """FVD between two halves of the videos, cut as `run` cuts them."""
        path = self.out / f"floor-{self.clips}-clips.json"
        return kept(path, lambda: score_videos(self.videos, run, clips=self.clips, floor=True)["floor"])

    def copied(self, videos: Path, run: Path) -> float:
        """The share of copies that other real videos get, cut as `run` cuts them."""
        data = load_generator(run).generator.clip_spec
        stored = ClipDataModule(videos, data.size, data.frames, list(data.strides), data.crop, fps=data.fps).videos
        chosen, share = distinct_clips(stored.lengths, self.clips, data, seed=0), CopiedShare(self.videos, data.crop)
        share.update(stack_clips(cut_stored(stored, chosen, data.frames), data, len(chosen)))
        return float(share.compute())


def spread(values: Sequence[float], digits: int = 0) -> str:
    """The mean over seeds, and their standard deviation."""
    mean = f"{statistics.mean(values):.{digits}f}"
    return f"{mean} ± {statistics.stdev(values):.{digits}f}" if len(values) > 1 else mean


def paired(values: Sequence[float], others: Sequence[float]) -> str:
    """The mean difference between runs of the same seed, with its 95% interval."""
    if values == others or len(values) < 2:
        return ""
    low, high = ttest_rel(values, others).confidence_interval()
    return f"{(low + high) / 2:+.0f} ({low:+.0f} to {high:+.0f})"


def closing_mean(runs: list[Path], column: str) -> str:
    """Return a logged metric's mean over the last rows of all the runs."""
    tables = [list(csv.DictReader((run / "metrics.csv").read_text().splitlines())) for run in runs]
    values = [float(row[column]) for rows in tables for row in rows[-LAST_ROWS:] if row.get(column)]
    return f"{statistics.mean(values):.2f}" if values else ""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="a folder of videos")
    parser.add_argument("--out", type=Path, required=True, help="where the runs and scores are kept")
    parser.add_argument("--study", choices=STUDIES, default="recipes")
    parser.add_argument("--strips", action="store_true", help="Weizmann's: mirror them, and hold the last person out")
    parser.add_argument("--steps", type=int, default=2000, help="of the study's first recipe")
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
    seconds = kept(options.out / "seconds-a-step.json", partial(study.step_seconds, recipes))
    steps = {name: max(round(options.steps * seconds[next(iter(recipes))] / seconds[name]), 1) for name in recipes}

    runs: dict[str, list[Path]] = {name: [] for name in options.only or recipes}
    scores: dict[Path, dict] = {}
    for seed in options.seeds:  # outermost, so that an unfinished study has whole seeds
        for name, done in runs.items():
            done.append(run := study.trained(name, recipes[name], seed, steps[name]))
            scores[run] = study.score(run, steps[name])

    rows, first = [], [scores[run]["fvd"] for run in next(iter(runs.values()))]
    for name, done in runs.items():
        fvds = [scores[run]["fvd"] for run in done]
        row = {"Recipe": name, "Steps": steps[name], "FVD": spread(fvds), "Seeds": ", ".join(f"{x:.0f}" for x in fvds)}
        row["Against the first"] = paired(fvds, first)
        row["Copied"] = spread([scores[run]["copied"] for run in done], 3)
        rows.append(row | {column: closing_mean(done, column) for column in LOGGED})
    for cells in (rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)):
        print("|", " | ".join(map(str, cells)), "|")
    if not options.no_floor:
        print(f"\nReal against real: FVD {study.floor(run):.0f}")
    if held_out:
        print(f"Copied, for the held-out person: {study.copied(held_out, run):.3f}")
