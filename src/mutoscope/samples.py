"""What recognition sees of a video: samples of one frame, a pair or a clip."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from mutoscope.batches import Crop, span
from mutoscope.devices import true_float32


class SampleFormat(NamedTuple):
    """How samples are cut from a video. A checkpoint records it, so that new videos are cut the same way."""

    size: int
    frames: int
    gap: int = 1
    """A sample takes every n-th frame."""
    crop: Crop = "centre"
    reverse: bool = False
    per_video: int | None = None
    """How many, spread evenly over the video. None covers all of it."""
    augmentable: bool = False
    """Whether frames get a margin for random crops, and pass through JPEG, as they do for fine-tuning."""
    fps: float | None = None

    @property
    def span(self) -> int:
        return span(self.frames, self.gap)

    @property
    def hop(self) -> int:
        """Frames between samples that cover a whole video: every pair, and clips that overlap by half."""
        return 1 if self.frames <= 2 else self.span // 2


class LabelledBatch(NamedTuple):
    samples: Tensor
    """`(B, T, 3, H, W)`."""
    labels: Tensor


class VideoPart(NamedTuple):
    """Some of one video's samples. With a `fault`, it has none, and the video's earlier parts don't count."""

    video: str
    samples: Tensor
    """`(B, T, 3, H, W)`."""
    label: int = -1
    group: str | None = None
    fault: str | None = None


@dataclass
class Tally:
    """Sums a vector over each video's samples, in memory that doesn't grow with their number."""

    sums: dict[str, Tensor] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    tags: dict[str, tuple[int, str | None]] = field(default_factory=dict)
    """Each video's label and group."""
    faults: dict[str, str] = field(default_factory=dict)

    def add(self, part: VideoPart, measure: Callable[[Tensor], Tensor]) -> None:
        """`measure` takes samples to `(B, D)`. It runs in full precision, so that no score depends on hardware."""
        if part.fault is not None:
            self.faults[part.video] = part.fault
            self.sums.pop(part.video, None)
        elif len(part.samples):
            with torch.no_grad(), true_float32(part.samples.device):
                total = measure(part.samples).cpu().double().sum(0)
            self.sums[part.video] = total + self.sums.get(part.video, 0)
            self.counts[part.video] += len(part.samples)
            self.tags[part.video] = part.label, part.group

    def join(self, other: "Tally") -> None:
        """Take in another rank's videos."""
        for name, ours in vars(self).items():
            dict.update(ours, vars(other)[name])

    def means(self, videos: Sequence[str]) -> Tensor:
        return torch.stack([self.sums[video] / self.counts[video] for video in videos])
