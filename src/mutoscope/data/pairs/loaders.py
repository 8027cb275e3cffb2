"""Batches of pairs, in the form in which they travel to the device."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from torch.utils.data import Dataset

from mutoscope.batches import Task
from mutoscope.data.pairs.sources import PairSource
from mutoscope.seeds import derive_seed


class Travelling(NamedTuple):
    loaded: dict[Task, Any]
    seed: int | None = None
    """Fixes the augmentation. Pairs that are scored get none."""


@dataclass
class PairsByStep(Dataset[Travelling]):
    """Item k is the training batch of step k: a pure function of seed, rank and k. Tasks share it evenly."""

    sources: Mapping[Task, PairSource]
    batch_size: int
    seed: int
    rank: int

    def __getitem__(self, step: int) -> Travelling:
        seed = derive_seed(self.seed, "pairs", self.rank, step)
        random, count, loaded = np.random.default_rng(seed), math.ceil(self.batch_size / len(self.sources)), {}
        for task, source in self.sources.items():
            places = random.integers(len(source.training), size=count).tolist()
            loaded[task] = source.load([source.training[place] for place in places], random)
        return Travelling(loaded, seed)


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

    def __iter__(self) -> Iterator[Travelling]:
        share = self._batches()[self.rank :: self.world_size]
        for task, numbers in share:
            yield Travelling({task: self.sources[task].load(numbers, None)})
        yield from [Travelling({})] * (len(self) - len(share))
