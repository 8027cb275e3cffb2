"""What passes between a datamodule and a module: what the module needs, what the data serves, and typed batches.

Pixels are uint8 while they travel, and float in [0, 1] at every public boundary.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol, runtime_checkable

import torch
from torch import Tensor

from mutoscope.clips import ClipSpec, Report, Video

Task = Literal["flow", "disparity"]
TASKS: tuple[Task, ...] = ("flow", "disparity")

type Seen = Mapping[str, str]
"""The labelled videos that a network learned from, by opaque keys: `train`, or `validation` if they only chose it."""
UNRECORDED: Seen = {"unrecorded": "train"}
"""Stands for videos of which there is no record."""


class DataNeeds(NamedTuple):
    """What a module asks of its data. A datamodule reads the fields that concern it.

    Attributes:
        training: Whether the module is about to be fitted.
        clip_spec: The clips that suit its network. The user's options come first.
        trained_tasks: The kinds of pairs that it learns from.
        scored_tasks: The kinds of pairs that it is scored on.
        classes: The classes that it already has.
        labels: Whether it wants labels with clips that are otherwise served without.
        cross_validates: Whether it tests on every video, each with a classifier that never saw it.
        split_record: The split that it was trained with.
        seen: The videos that are not held out from it.
        is_known: Says which videos it needs no clips of, since it has their features.
    """

    training: bool = False
    clip_spec: ClipSpec | None = None
    trained_tasks: Sequence[Task] = ()
    scored_tasks: Sequence[Task] = ()
    classes: list[str] | None = None
    cross_validates: bool = False
    split_record: dict[str, Any] | None = None
    seen: Seen = frozendict()
    is_known: Callable[[Video], bool] | None = None
    labels: bool = False


class DataInfo(NamedTuple):
    """What a datamodule will serve. The defaults are all that is known of a plain loader.

    Attributes:
        report: What it has found.
        clip_spec: How its clips are cut.
        validates: Whether it has anything to validate on.
        classes: Their names, in the order of the labels.
        split_record: Its split, for a module that trains on it to keep.
        seen: The videos that such a module has then seen.
        split_reports: For each split, the report with only that split's missing and unusable videos.
    """

    report: Report | None = None
    clip_spec: ClipSpec | None = None
    validates: bool = True
    classes: list[str] | None = None
    split_record: dict[str, Any] | None = None
    seen: Seen = UNRECORDED
    split_reports: Mapping[str, Report] = frozendict()


@runtime_checkable
class Connectable(Protocol):
    def connect(self, needs: DataNeeds) -> DataInfo: ...


def merge_seen(first: Seen, second: Seen) -> Seen:
    """Return the videos of both. One that was trained on stays so."""
    return {**first, **second} | {key: split for key, split in first.items() if split == "train"}


class ScoringBatch(NamedTuple):
    """Real clips to score against. It may be empty on a rank that has run out."""

    clips: Tensor
    """`(B, T, C, H, W)`."""
    ids: Tensor
    """`(B,)`: each clip's place among the scored clips, over all ranks."""
    videos: Tensor
    """`(B,)`: the number of the video that each clip is from."""


class Estimate(NamedTuple):
    """One of the flows that a network's loss is taken over."""

    flow: Tensor
    """`(B, 2, h, w)` in pixels of the input. It may reach past the input's far edges."""
    stride: int
    """It has one vector for this many pixels each way: a power of two."""
    weight: float


class Pairs(NamedTuple):
    """Pairs of images, and where each pixel of the first lies in the second."""

    images: Tensor
    """`(B, 2, C, H, W)`. In a stereo pair, the left view is first."""
    flow: Tensor
    """`(B, 2, H, W)` in pixels, x first, and NaN where it is unknown. For a stereo pair it is (−d, 0)."""


class LabelledBatch(NamedTuple):
    clips: Tensor
    """`(B, T, 3, H, W)`."""
    labels: Tensor


def to_unit(pixels: Tensor) -> Tensor:
    """Convert uint8 to float in [0, 1]."""
    return pixels / 255


def to_uint8(pixels: Tensor) -> Tensor:
    """Convert float in [0, 1] to the nearest uint8."""
    return pixels.float().mul(255).round_().clamp_(0, 255).to(torch.uint8)
