"""Pseudo disparity for one pair, or the reason to drop it.

DIS flow copes with any offset between the views, but loses thin and near things. Semi-global matching finds those,
but needs aligned rows and a range to search. So the flow checks the pair, aligns it and sets the range.
"""

from enum import StrEnum
from typing import NamedTuple

import numpy as np
lazy import cv2

from mutoscope.data.films.matching import TWO_WAY_TOLERANCE, is_blank, is_too_small, match, to_grey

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
    """Return the disparity of uint8 `(2, H, W, 3)` views. The right one may come back moved by a few rows."""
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


SEARCH_MARGIN = 0.06  # of the width, beyond the rough disparity's range
BLOCK = 5
# In pixels:
JUMP = 3  # a greater difference is another surface
SAME_SURFACE = 2
WIDEST_GAP = 40
RIM = (5, 7)


def refine(images: np.ndarray, rough: np.ndarray) -> np.ndarray:
    """Return the left view's disparity, from uint8 `(2, H, W, 3)` views. `rough` sets the range, and fills in."""
    left, right = images
    margin = SEARCH_MARGIN * left.shape[1]
    far, near = np.nanpercentile(rough, [1, 99])
    search = range(int(far - margin), int(near + margin) + 1)
    of_left = _semi_global(left, right, search)
    of_right = _semi_global(right[:, ::-1], left[:, ::-1], search)[:, ::-1]
    uncontradicted = np.where(_miss(rough, of_right) > JUMP, np.nan, rough)
    disparity = np.where(_miss(of_left, of_right) <= TWO_WAY_TOLERANCE, of_left, uncontradicted)
    return _without_rims(_bridged(_bridged(disparity).T).T)


def _semi_global(left: np.ndarray, right: np.ndarray, search: range) -> np.ndarray:
    steps = -(-len(search) // 16) * 16
    matcher = cv2.StereoSGBM.create(
        minDisparity=search.start,
        numDisparities=steps,
        blockSize=BLOCK,
        P1=8 * 3 * BLOCK**2,  # the penalties that OpenCV advises for three channels
        P2=32 * 3 * BLOCK**2,
        disp12MaxDiff=1,
        uniquenessRatio=5,
        speckleWindowSize=100,
        speckleRange=2,
        mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY,
    )
    # OpenCV skips every column whose search would leave the image.
    before, after = max(search.start + steps, 0), max(-search.start, 0)
    padded = (cv2.copyMakeBorder(view, 0, 0, before, after, cv2.BORDER_REPLICATE) for view in (left, right))
    found = matcher.compute(*padded)[:, before : before + left.shape[1]] / np.float32(16)
    return np.where(found >= search.start, found, np.nan)


def _miss(of_left: np.ndarray, of_right: np.ndarray) -> np.ndarray:
    """Return how far the two views' disparities differ: NaN if the right one has none, infinite outside it."""
    width = of_left.shape[1]
    ends = np.rint(np.arange(width) - np.nan_to_num(of_left)).astype(np.intp)
    there = np.take_along_axis(of_right, ends.clip(0, width - 1), axis=1)
    return np.where((ends >= 0) & (ends < width), np.abs(there - of_left), np.inf)


def _gap_ends(disparity: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each pixel's nearest valid values before and after it in its row, and how far apart they lie."""
    valid, columns = np.isfinite(disparity), np.arange(disparity.shape[1])
    before = np.maximum.accumulate(np.where(valid, columns, 0), axis=1)
    after = np.minimum.accumulate(np.where(valid, columns, columns[-1])[:, ::-1], axis=1)[:, ::-1]
    return np.take_along_axis(disparity, before, 1), np.take_along_axis(disparity, after, 1), after - before


def _bridged(disparity: np.ndarray) -> np.ndarray:
    """Fill short gaps within one surface, which only lack texture. An occlusion lies between two, and stays."""
    before, after, width = _gap_ends(disparity)
    return np.where((np.abs(before - after) <= SAME_SURFACE) & (width <= WIDEST_GAP), (before + after) / 2, disparity)


def _without_rims(disparity: np.ndarray) -> np.ndarray:
    """Drop the rims of near things, which matching by blocks spreads over the background."""
    before, after, _ = _gap_ends(disparity)
    furthest = cv2.erode(np.nan_to_num(np.fmin(before, after), nan=np.inf), np.ones(RIM, np.uint8))
    return np.where(disparity - furthest > JUMP, np.nan, disparity)
