"""Where one task's pairs come from. A source loads on the host, and finishes on the training device."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from mutoscope.batches import Pairs, to_unit
from mutoscope.clips import Report
from mutoscope.data.pairs.rendering import Scenes, random_scenes, render
from mutoscope.seeds import derive_seed
from mutoscope.transforms.pairs import random_views

Size = tuple[int, int]
SCORED_SCENES = 2**20


class PairSource(Protocol):
    training: Sequence[int]
    """The numbers of the pairs to train on."""
    validation: Sequence[int]
    test: Sequence[int]
    report: Report

    def load(self, numbers: Sequence[int], random: np.random.Generator | None) -> Any:
        """Return these pairs in the form in which they go to the device. `random` is given for training."""

    def finish(self, loaded: Any, training: bool) -> Pairs:
        """Return float pairs, which for training are varied in their geometry and have the training size."""


@dataclass(eq=False)
class RenderedPairs:
    """Unlimited pairs. The held-out ones are the same in every run, so that runs can be compared."""

    textures: Tensor
    size: Size
    motion: float
    stereo: bool
    report: Report
    validation: Sequence[int] = range(SCORED_SCENES)
    test: Sequence[int] = range(SCORED_SCENES, 2 * SCORED_SCENES)
    training: Sequence[int] = range(2 * SCORED_SCENES, 2**62)

    def __post_init__(self) -> None:
        self._sheet = self.textures.transpose(0, 1).flatten(1, 2)

    def load(self, numbers: Sequence[int], random: np.random.Generator | None) -> Scenes:
        return random_scenes([derive_seed("scene", number) for number in numbers], self.size, self.motion, self.stereo)

    def finish(self, loaded: Scenes, training: bool) -> Pairs:
        self._sheet = self._sheet.to(loaded.motion.device)
        return render(loaded, self._sheet, self.size)


@dataclass(eq=False)
class StoredPairs:
    """Pairs on disk, cut to one `canvas` so that they stack: anywhere for training, and in the middle for scoring."""

    read: Callable[[int], tuple[np.ndarray, np.ndarray]]
    """A pair's number to uint8 `(2, H, W, 3)` and flow `(H, W, 2)`."""
    canvas: Size
    size: Size
    stereo: bool
    training: Sequence[int]
    validation: Sequence[int]
    test: Sequence[int]
    report: Report

    def load(self, numbers: Sequence[int], random: np.random.Generator | None) -> Pairs:
        height, width = self.canvas
        # A pair that is smaller than the canvas leaves the rest of it grey and unknown.
        images = np.full((len(numbers), 2, height, width, 3), 128, np.uint8)
        flows = np.full((len(numbers), height, width, 2), np.nan, np.float32)
        for place, number in enumerate(numbers):
            pair, flow = self.read(number)
            room = np.subtract(flow.shape[:2], self.canvas)
            offset = abs(room) // 2 if random is None else random.integers(abs(room) + 1)
            kept = np.minimum(flow.shape[:2], self.canvas)
            source, target = (tuple(map(slice, at, at + kept)) for at in (offset * (room > 0), offset * (room < 0)))
            flows[place][target] = flow[source]
            for image, view in zip(images[place], pair, strict=True):
                image[target] = view[source]
        return Pairs(torch.from_numpy(images).movedim(-1, 2), torch.from_numpy(flows).movedim(-1, 1))

    def finish(self, loaded: Pairs, training: bool) -> Pairs:
        pairs = loaded._replace(images=to_unit(loaded.images))
        return random_views(pairs, self.size, self.stereo) if training else pairs
