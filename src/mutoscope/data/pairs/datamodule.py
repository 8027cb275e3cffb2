"""Pairs of images with their flow or disparity: rendered, FlyingChairs, or from 3D films."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from mutoscope.batches import Pairs, Task
from mutoscope.clips import Report, as_size
from mutoscope.data.base import StepDataModule, TrainingLoader, optional_folder
from mutoscope.data.films import SECONDS_APART, Layout, open_films
from mutoscope.data.pairs.rendering import own_textures, procedural_textures
from mutoscope.data.pairs.sources import PairSource, RenderedPairs
from mutoscope.data.pairs.stored import open_chairs, split_films
from mutoscope.devices import seed_generators
from mutoscope.errors import UserError, require_at_least
from mutoscope.seeds import derive_seed
from mutoscope.transforms.pairs import random_exposure


class LoadedPairs(NamedTuple):
    """A batch on its way to the device, where its source finishes it."""

    loaded: dict[Task, Any]
    seed: int | None = None
    """Fixes the augmentation. Pairs that are scored get none."""


@dataclass
class PairsByStep:
    """Gives the training batch of step k, a pure function of seed, rank and k. Tasks share it evenly."""

    sources: Mapping[Task, PairSource]
    batch_size: int
    seed: int
    rank: int

    def __call__(self, step: int) -> LoadedPairs:
        seed = derive_seed(self.seed, "pairs", self.rank, step)
        random, count, loaded = np.random.default_rng(seed), math.ceil(self.batch_size / len(self.sources)), {}
        for task, source in self.sources.items():
            places = random.integers(len(source.training), size=count).tolist()
            loaded[task] = source.load([source.training[place] for place in places], random)
        return LoadedPairs(loaded, seed)


@dataclass(eq=False)
class HeldOutLoader:
    """One rank's share of up to `most` pairs a task. None is repeated: a rank that runs out gets empty batches."""

    sources: Mapping[Task, PairSource]
    testing: bool
    most: int
    batch_size: int
    rank: int
    world_size: int

    def _batches(self) -> list[tuple[Task, Sequence[int]]]:
        batches: list[tuple[Task, Sequence[int]]] = []
        for task, source in self.sources.items():
            held_out = source.test if self.testing else source.validation
            count = min(self.most, len(held_out))
            numbers = [held_out[place * len(held_out) // count] for place in range(count)]
            batches += [(task, numbers[at : at + self.batch_size]) for at in range(0, count, self.batch_size)]
        return batches

    def __len__(self) -> int:
        return math.ceil(len(self._batches()) / self.world_size)

    def __iter__(self) -> Iterator[LoadedPairs]:
        share = self._batches()[self.rank :: self.world_size]
        for task, numbers in share:
            yield LoadedPairs({task: self.sources[task].load(numbers, None)})
        yield from [LoadedPairs({})] * (len(self) - len(share))


PUBLISHED_SIZE = (320, 448)


class PairDataModule(StepDataModule):
    """Rendered pairs, without end. A batch maps each task that the module asks for to its `Pairs`.

    Args:
        root: Images or videos to take textures from. Without any, textures are procedural.
        size: The side of a training pair, or its height and width.
        motion: About the longest shift of a rendered layer, in pixels. By default, a sixth of the short side.
        batch_size: Pairs in a batch, on each device.
        score_pairs: The most held-out pairs that each task is scored on.
        num_workers: Threads that load batches: by default none on the CPU, and up to eight for a GPU.
        seed: Fixes which pairs are sampled. By default, torch's seed at the time of construction.
    """

    own_task: Task = "flow"
    """What is served to a module that doesn't say."""

    def __init__(
        self,
        root: str | Path | None = None,
        size: int | tuple[int, int] = PUBLISHED_SIZE,
        motion: float | None = None,
        batch_size: int = 8,
        score_pairs: int = 640,
        num_workers: int | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(root, batch_size, num_workers, seed)
        self.size = as_size(size)
        self.motion, self.score_pairs = min(self.size) / 6 if motion is None else motion, score_pairs
        require_at_least(8, size=min(self.size))
        require_at_least(0, motion=self.motion)
        require_at_least(1, score_pairs=score_pairs)
        self._opened: dict[Task, PairSource] = {}
        self._textures: dict[Path | None, Tensor] = {}

    def open(self, task: Task) -> PairSource:
        """Return one task's pairs. Called once for each task that is needed."""
        return self._rendered(task, self.root)

    @property
    def report(self) -> Report:
        reports = {task: source.report for task, source in self._sources(self.needs.scored_tasks).items()}
        return Report(
            "\n".join(report.summary() for report in reports.values()),
            notes=[note for report in reports.values() for note in report.notes],
            counts={"sources": {task: report.as_json() for task, report in reports.items()}},
        )

    def prepare_data(self) -> None:
        """Fill the cache. A Trainer calls this before its module has named its tasks, so there `connect` does."""
        if self.trainer is None:
            self._sources(self.needs.scored_tasks)

    def train_dataloader(self) -> TrainingLoader:
        sources = self._sources(self.needs.trained_tasks)
        for source in sources.values():
            if not source.training:
                raise UserError(f"No pair is left to train on, once some are held out. {source.report.summary()}")
        batches = PairsByStep(sources, self.batch_size, self.seed, self._rank_and_world_size()[0])
        return self._training_loader(batches)

    def val_dataloader(self) -> HeldOutLoader:
        return self._held_out_loader(testing=False)

    def test_dataloader(self) -> HeldOutLoader:
        return self._held_out_loader(testing=True)

    def on_after_batch_transfer(self, batch: LoadedPairs, dataloader_idx: int = 0) -> dict[Task, Pairs]:
        if batch.seed is None:
            return {task: self._opened[task].finish(loaded, False) for task, loaded in batch.loaded.items()}
        restore_generators = seed_generators(batch.seed, self._device)
        finished = {task: self._opened[task].finish(loaded, True) for task, loaded in batch.loaded.items()}
        exposed = {task: Pairs(random_exposure(images), flow) for task, (images, flow) in finished.items()}
        restore_generators()
        return exposed

    def _held_out_loader(self, testing: bool) -> HeldOutLoader:
        sources = self._sources(self.needs.scored_tasks)
        return HeldOutLoader(sources, testing, self.score_pairs, self.batch_size, *self._rank_and_world_size())

    def _sources(self, tasks: Sequence[Task]) -> dict[Task, PairSource]:
        tasks = tasks or [self.own_task]
        self._opened |= {task: self.open(task) for task in tasks if task not in self._opened}
        return {task: self._opened[task] for task in tasks}

    def _rendered(self, task: Task, footage: Path | None = None) -> RenderedPairs:
        if footage not in self._textures:  # both tasks may be rendered
            self._textures[footage] = procedural_textures() if footage is None else own_textures(footage)
        textures = self._textures[footage]
        painted = "procedural textures" if footage is None else f"{len(textures)} textures from {footage}"
        report = Report(f"Rendered {task} pairs of {self.size[0]}×{self.size[1]}, with {painted}")
        return RenderedPairs(textures, self.size, self.motion, task == "disparity", report)


class FlyingChairsDataModule(PairDataModule):
    """FlyingChairs with its official split. Disparity, where a stage needs it, is from films or else rendered.

    Args:
        root: The dataset's folder, or the one above it.
        films: A folder of 3D films.
        layout: How the two views lie in their frames.
        every: Seconds between the frames that are sampled from them.
        score_all: Score every pair and train on none, for a network that has learned elsewhere.
        size: The side of a training crop, or its height and width.
        batch_size: Pairs in a batch, on each device.
        score_pairs: The most held-out pairs that each task is scored on.
        num_workers: Threads that load batches: by default none on the CPU, and up to eight for a GPU.
        seed: Fixes which pairs are sampled. By default, torch's seed at the time of construction.
    """

    def __init__(
        self,
        root: str | Path | None = None,
        films: str | Path | None = None,
        layout: Layout = "auto",
        every: float = SECONDS_APART,
        score_all: bool = False,
        size: int | tuple[int, int] = PUBLISHED_SIZE,
        batch_size: int = 8,
        score_pairs: int = 640,
        num_workers: int | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(root, size, None, batch_size, score_pairs, num_workers, seed)
        self.films, self.layout, self.every = optional_folder("films", films), layout, every
        self.score_all = score_all

    def open(self, task: Task) -> PairSource:
        if task == "flow":
            return open_chairs(self.root, self.size, self.score_all)
        if self.films is None:
            return self._rendered(task)
        return split_films(open_films(self.films, self.layout, self.every), self.size)


class StereoFilmsDataModule(PairDataModule):
    """3D films with pseudo disparity. Flow, where a stage needs it, is from FlyingChairs or else rendered.

    Args:
        root: A folder of films, or one that holds left and right folders.
        layout: How the two views lie in a frame. By default, as each film's tag or its pictures show.
        every: Seconds between the frames that are sampled.
        chairs: FlyingChairs' folder.
        size: The side of a training crop, or its height and width.
        batch_size: Pairs in a batch, on each device.
        score_pairs: The most held-out pairs that each task is scored on.
        num_workers: Threads that load batches: by default none on the CPU, and up to eight for a GPU.
        seed: Fixes which pairs are sampled. By default, torch's seed at the time of construction.
    """

    own_task: Task = "disparity"

    def __init__(
        self,
        root: str | Path | None = None,
        layout: Layout = "auto",
        every: float = SECONDS_APART,
        chairs: str | Path | None = None,
        size: int | tuple[int, int] = PUBLISHED_SIZE,
        batch_size: int = 8,
        score_pairs: int = 640,
        num_workers: int | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(root, size, None, batch_size, score_pairs, num_workers, seed)
        self.layout, self.every, self.chairs = layout, every, optional_folder("chairs", chairs)

    def open(self, task: Task) -> PairSource:
        if task == "flow":
            return self._rendered(task) if self.chairs is None else open_chairs(self.chairs, self.size)
        if self.root is None:
            raise UserError("3D films need --data.root. Without any, use -c geometry/quick --model.task disparity.")
        return split_films(open_films(self.root, self.layout, self.every), self.size)
