"""How clips are cut from videos."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from mutoscope.errors import UserError, require_at_least
from mutoscope.media import MAX_SIDE, Reading

Crop = Literal["centre", "stretch", "face"]
# Frames that will be cropped at random are this much larger than the crop, and at most this much wider or higher.
MARGIN, WIDEST = 240 / 224, 4 / 3


def span(frames: int, stride: int) -> int:
    """Return how many frames of a video one clip covers: 31 for 16 frames at stride 2."""
    return (frames - 1) * stride + 1


def as_size(size: int | Sequence[int]) -> tuple[int, int]:
    return (size, size) if isinstance(size, int) else (size[0], size[1])


def as_strides(stride: int | Sequence[int]) -> tuple[int, ...]:
    return (stride,) if isinstance(stride, int) else tuple(sorted(set(stride)))


@dataclass(frozen=True)
class ClipSpec:
    """A network carries the spec that it was trained with, so that it is later shown clips of the same kind.

    Attributes:
        size: A frame's height and width.
        frames: Frames in a clip.
        strides: A clip takes every n-th frame, with n sampled from these.
        crop: How frames get that shape: their middle, all of them stretched, or a box around the face.
        fps: The rate that videos are resampled to before strides are counted.
        mirror: Whether half of the randomly sampled clips are mirrored.
        reverse: Whether clips run backwards.
        per_video: How many clips stand for a video, spread evenly over it. With None, they cover all of it.
        augmentable: Whether frames keep a margin for random crops, and pass through JPEG, as in fine-tuning.
        every: Frames between the clips that cover a whole video, in place of the usual `hop`.
    """

    size: tuple[int, int]
    frames: int
    strides: tuple[int, ...] = (1,)
    crop: Crop = "centre"
    fps: float | None = None
    mirror: bool = False
    reverse: bool = False
    per_video: int | None = None
    augmentable: bool = False
    every: int | None = None

    def __post_init__(self) -> None:
        vars(self).update(size=as_size(self.size), strides=as_strides(self.strides))  # JSON has only lists
        if not self.strides:
            raise UserError("stride must be a number or a list of numbers, not an empty list.")
        require_at_least(1, size=min(self.size), frames=self.frames, stride=self.stride)
        if max(self.size) > MAX_SIDE:
            raise UserError(f"size must be at most {MAX_SIDE}, not {max(self.size)}.")
        if self.crop not in get_args(Crop):
            raise UserError(f"crop must be one of {', '.join(get_args(Crop))}, not {self.crop!r}.")
        Reading(self.fps)  # which checks it

    @property
    def stride(self) -> int:
        """The smallest stride, which is the one used wherever nothing is sampled at random."""
        return self.strides[0]

    @property
    def span(self) -> int:
        """The fewest frames of a video that hold a clip."""
        return span(self.frames, self.stride)

    @property
    def hop(self) -> int:
        """Frames between the clips that cover a whole video: every pair, and longer clips that overlap by half."""
        return self.every or (1 if self.frames <= 2 else self.span // 2)

    def frame_size(self, height: int, width: int) -> tuple[int, int]:
        """Return the size that a frame is brought to: `size`, and any margin around it."""
        if not self.augmentable:
            return self.size
        rows, columns = (round(side * MARGIN) for side in self.size)
        wider = 1 if self.crop == "stretch" else min(max(width / height * (rows / columns), 1 / WIDEST), WIDEST)
        return round(rows / min(wider, 1)), round(columns * max(wider, 1))
