"""The quality study's runs. Whatever is finished is kept on disk, and never done twice."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning.pytorch.callbacks import LambdaCallback

from mutoscope import score_videos
from mutoscope.cli.main import main as mutoscope
from mutoscope.files import replacing
from mutoscope.training.experiment import Experiment

TIMED_ROUNDS, TIMED_STEPS = 3, 12


def kept(path: Path, work: Callable[[], Any]) -> Any:
    if not path.exists():
        result = work()
        with replacing(path) as partial:
            partial.write_text(json.dumps(result, indent=2) + "\n")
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
