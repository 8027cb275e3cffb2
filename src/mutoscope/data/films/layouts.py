"""How two views share a frame, and how they are taken out of it."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from mutoscope.media import Packing, fit_frame

Layout = Literal["auto", "sbs", "half-sbs", "tab", "half-tab", "sbs-rl", "half-sbs-rl", "tab-rl", "half-tab-rl"]
Views = tuple[np.ndarray, np.ndarray]
Box = tuple[slice, slice]

BRIGHTEST_BLACK = 24
LEAST_LIT_SHARE = 0.1  # of a row or column of the picture
THINNEST_PICTURE = 0.125  # of the frame; what is thinner, beyond a black gap, is a subtitle or a logo
BAR_TOLERANCE = 2


class Arrangement(NamedTuple):
    """A `Layout`, taken apart."""

    packing: Packing
    half: bool = False
    right_first: bool = False

    @classmethod
    def named(cls, layout: Layout) -> Arrangement:
        return cls("sbs" if "sbs" in layout else "tab", layout.startswith("half-"), layout.endswith("-rl"))

    @property
    def name(self) -> str:
        return f"{'half-' if self.half else ''}{self.packing}{'-rl' if self.right_first else ''}"

    @property
    def stretch(self) -> tuple[int, int]:
        """The factors that restore a view's rows and columns."""
        return (1, 1 + self.half) if self.packing == "sbs" else (1 + self.half, 1)


def split(frame: np.ndarray, packing: Packing) -> Views:
    """Return the first and the second half."""
    rows, columns = frame.shape[0] // 2, frame.shape[1] // 2
    if packing == "sbs":
        return frame[:, :columns], frame[:, frame.shape[1] - columns :]
    return frame[:rows], frame[len(frame) - rows :]


def find_pictures(samples: Sequence[Views], packing: Packing | None = None) -> tuple[Box, Box]:
    """Return where the picture lies between the black bars of each view. The boxes are of one size."""
    first, second = (_often_lit([views[eye] for views in samples]) for eye in (0, 1))
    rows = _spans(first.mean(1), second.mean(1), packed=packing == "tab")
    columns = _spans(first[rows[0]].mean(0), second[rows[1]].mean(0), packed=packing == "sbs")
    return (rows[0], columns[0]), (rows[1], columns[1])


def crop(views: Views, boxes: tuple[Box, Box]) -> Views:
    return views[0][boxes[0]], views[1][boxes[1]]


def restore(views: Views, height: int, stretch: tuple[int, int] = (1, 1)) -> np.ndarray:
    """Return both views in their true shape and at most `height` rows high, as uint8 `(2, H, W, 3)`."""
    rows, columns = views[0].shape[0] * stretch[0], views[0].shape[1] * stretch[1]
    size = min(rows, height), max(round(columns * min(height / rows, 1)), 1)
    return np.stack([fit_frame(view, *size, "stretch") for view in views])


def _often_lit(frames: list[np.ndarray]) -> np.ndarray:
    """Return which pixels are lit in over a quarter of the frames: a logo or credits may light any of them once."""
    lit = [np.maximum.reduce(frame.transpose(2, 0, 1).copy()) > BRIGHTEST_BLACK for frame in frames]
    return np.stack(lit).sum(axis=0, dtype=np.uint8) > sum(bool(mask.any()) for mask in lit) // 4


def _spans(first_lit: np.ndarray, second_lit: np.ndarray, packed: bool) -> tuple[slice, slice]:
    """Return the picture's extent along one axis of each view, from the share of each line that is lit."""
    length = len(first_lit)
    (start, stop), (second_start, second_stop) = _span(first_lit), _span(second_lit)
    # Bars around the whole frame, and not around each view, leave one bar in each half, on opposite sides.
    bar = max(start, length - second_stop)
    outer_bars_only = stop == length and second_start == 0 and abs(start - (length - second_stop)) <= BAR_TOLERANCE
    if packed and outer_bars_only:
        return slice(bar, length), slice(0, length - bar)
    # What is dark in one view only may be a part of the scene.
    either = slice(min(start, second_start), max(stop, second_stop))
    return either, either


def _span(lit: np.ndarray) -> tuple[int, int]:
    edges = np.flatnonzero(np.diff(lit > LEAST_LIT_SHARE, prepend=False, append=False))
    runs = [run for run in edges.reshape(-1, 2).tolist() if run[1] - run[0] >= THINNEST_PICTURE * len(lit)]
    return (runs[0][0], runs[-1][1]) if runs else (0, len(lit))
