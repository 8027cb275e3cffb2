"""Pseudo disparity for one pair, or the reason to drop it.

DIS flow copes with any offset between the views, but loses thin and near things. Semi-global matching finds those,
but needs aligned rows and a range to search. So the flow judges the pair, aligns it and sets the range.
"""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from mutoscope.data.films.matching import is_blank, is_too_small, match, to_grey
from mutoscope.data.films.refinement import refine

MOST_ROWS_MENDED = 4
VERTICAL_TOLERANCE = 2  # pixels
MOST_VERTICAL_SHARE = 0.1
LEAST_VALID_SHARE = 0.5
LEAST_RANGE = 0.004  # of the width, and at least a pixel


class Drop(StrEnum):
    """Why a frame gives no pair."""

    BLANK = "blank"
    TOO_SMALL = "too small"
    UNMATCHED = "views don't match"
    VERTICAL = "vertical offset"
    FLAT = "no depth"
    UNREADABLE = "unreadable image"
    UNEQUAL = "views differ in size"


class Pair(NamedTuple):
    images: np.ndarray
    """uint8 `(2, H, W, 3)`: left, right."""
    disparity: np.ndarray
    """float32 `(H, W)`, with left(x) = right(x − d), and NaN where it is not valid."""
    drop: Drop | None = None


def estimate(images: np.ndarray) -> Pair:
    """The disparity of uint8 `(2, H, W, 3)` views. The right one may come back moved by a few rows."""
    grey = to_grey(images)
    if is_too_small(grey) or is_blank(grey):
        unknown = np.full(grey.shape[1:], np.nan, np.float32)
        return Pair(images, unknown, Drop.TOO_SMALL if is_too_small(grey) else Drop.BLANK)
    matched = match(grey)
    flow = matched.forward
    rough = np.where(flow.consistent, -flow.x, np.nan)
    if not matched.is_one_scene:
        return Pair(images, rough, Drop.UNMATCHED)

    offset = round(float(np.median(flow.y[flow.consistent])))
    level = np.abs(flow.y - offset) <= VERTICAL_TOLERANCE
    if abs(offset) > MOST_ROWS_MENDED or np.mean(~level[flow.consistent]) > MOST_VERTICAL_SHARE:
        return Pair(images, rough, Drop.VERTICAL)
    far, near = np.nanpercentile(rough, [2, 98])
    if near - far < max(LEAST_RANGE * rough.shape[1], 1):
        return Pair(images, rough, Drop.FLAT)

    rows = np.arange(len(rough)) + offset
    images = np.stack([images[0], images[1].take(rows, axis=0, mode="clip")])
    disparity = refine(images, np.where(level, rough, np.nan))
    disparity[(rows < 0) | (rows >= len(rows))] = np.nan
    return Pair(images, disparity, Drop.UNMATCHED if np.isfinite(disparity).mean() < LEAST_VALID_SHARE else None)
