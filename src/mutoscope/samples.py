"""What recognition sees of a video: samples of one frame, a pair or a clip."""

from typing import NamedTuple

from torch import Tensor

from mutoscope.batches import Crop


class SampleFormat(NamedTuple):
    """How samples are cut from a video. A checkpoint records it, so that new videos are cut the same way."""

    size: int
    frames: int
    gap: int = 1
    """A sample takes every n-th frame."""
    crop: Crop = "centre"
    reverse: bool = False
    count: int | None = None
    """How many, spread evenly over the video. None covers all of it."""
    augmentable: bool = False
    """Whether frames get a margin for random crops, and pass through JPEG, as they do for fine-tuning."""

    @property
    def span(self) -> int:
        return (self.frames - 1) * self.gap + 1

    @property
    def hop(self) -> int:
        """Frames between samples that cover a whole video: every pair, and clips that overlap by half."""
        return 1 if self.frames <= 2 else self.span // 2


class LabelledBatch(NamedTuple):
    samples: Tensor
    """`(B, T, 3, H, W)`."""
    labels: Tensor


class VideoPart(NamedTuple):
    """Some of one video's samples. It has none if the video turned out to be unreadable, or a rank has no video."""

    video: int
    samples: Tensor
    """`(B, T, 3, H, W)`."""
    fault: str | None = None
