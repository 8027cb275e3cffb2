"""Semi-global matching of aligned views, guided by a rough disparity. NaN marks what is not valid."""

import numpy as np

from mutoscope.data.films.matching import TWO_WAY_TOLERANCE

SEARCH_MARGIN = 0.06  # of the width, beyond the rough disparity's range
BLOCK = 5
# In pixels:
JUMP = 3  # a greater difference is another surface
SAME_SURFACE = 2
WIDEST_GAP = 40
RIM = (5, 7)


def refine(images: np.ndarray, rough: np.ndarray) -> np.ndarray:
    """The left view's disparity, from uint8 `(2, H, W, 3)` views. `rough` sets the range, and fills in."""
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
    import cv2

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
    """How far the right view's disparity differs where the left's points: NaN if it has none, infinite outside it."""
    width = of_left.shape[1]
    ends = np.rint(np.arange(width) - np.nan_to_num(of_left)).astype(np.intp)
    there = np.take_along_axis(of_right, ends.clip(0, width - 1), axis=1)
    return np.where((ends >= 0) & (ends < width), np.abs(there - of_left), np.inf)


def _gap_ends(disparity: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each pixel, the nearest valid values before and after it in its row, and how far apart they lie."""
    valid, columns = np.isfinite(disparity), np.arange(disparity.shape[1])
    before = np.maximum.accumulate(np.where(valid, columns, 0), axis=1)
    after = np.minimum.accumulate(np.where(valid, columns, columns[-1])[:, ::-1], axis=1)[:, ::-1]
    return np.take_along_axis(disparity, before, 1), np.take_along_axis(disparity, after, 1), after - before


def _bridged(disparity: np.ndarray) -> np.ndarray:
    """A short gap within one surface is a patch without texture. An occlusion lies between two, and stays."""
    before, after, width = _gap_ends(disparity)
    return np.where((np.abs(before - after) <= SAME_SURFACE) & (width <= WIDEST_GAP), (before + after) / 2, disparity)


def _without_rims(disparity: np.ndarray) -> np.ndarray:
    """Matching by blocks spreads a near thing over the background around it."""
    import cv2

    before, after, _ = _gap_ends(disparity)
    furthest = cv2.erode(np.nan_to_num(np.fmin(before, after), nan=np.inf), np.ones(RIM, np.uint8))
    return np.where(disparity - furthest > JUMP, np.nan, disparity)
