"""Evidence on what matching alone leaves open: whether views are squeezed, and which is the left eye's."""

import re
from collections.abc import Sequence

import numpy as np

from mutoscope.data.films.layouts import Arrangement, Views, restore
from mutoscope.data.films.matching import Flow, is_blank, is_too_small, match, to_grey

PACKING_NAMES = r"(?:sbs|ou|tab|tb|side.?by.?side|over.?under|top.?(?:and.?)?bottom)"
SIZE_IN_NAME = re.compile(rf"(?:(?<![a-z])|(?<=3d))(h|half|f|full)[ ._-]?{PACKING_NAMES}(?![a-z])")
ORDER_IN_NAME = re.compile(rf"(?:{PACKING_NAMES}|3d)[ ._-]?(lr|rl)(?![a-z])")

EDGE_ROWS = 160  # few enough that squeezing has cost no detail
OCCLUSION_ROWS = 384
NARROWEST_OCCLUSION = 3  # pixels
NEIGHBOURS = 6
FEWEST_VOTES = 40  # in a frame
HEAVIEST_VOTE = 100  # levels, over three channels
LEAST_LEAD = 0.2  # of the votes' weight


def half_by_name(name: str) -> bool | None:
    """As in `Film.3D.HSBS` or `Film Full-OU`."""
    found = SIZE_IN_NAME.search(name.lower())
    return found[1].startswith("h") if found else None


def right_first_by_name(name: str) -> bool | None:
    """As in `Film.SBS.RL`."""
    found = ORDER_IN_NAME.search(name.lower())
    return found[1] == "rl" if found else None


def half_by_edges(samples: Sequence[Views], arrangement: Arrangement) -> bool:
    """In its true shape, a picture changes about as fast across as down. Stripes or a forest can mislead this."""

    def imbalance(half: bool) -> float:
        rows = min(EDGE_ROWS, len(samples[0][0]) // 2)
        stretch = arrangement._replace(half=half).stretch
        greys = np.concatenate([to_grey(restore(views, rows, stretch)) for views in samples]).astype(np.float32)
        across, down = (np.abs(np.diff(greys, axis=axis)).mean() + 1e-6 for axis in (2, 1))
        return abs(np.log(across / down))

    return bool(imbalance(half=True) < imbalance(half=False))


def right_first_by_occlusions(samples: Sequence[Views], arrangement: Arrangement) -> bool | None:
    """What only one eye sees is background. The left eye sees it to the left of a near thing, and the right eye to
    the right, so its colour continues on that side. The sign of disparity can't tell: films use both.
    """
    votes = []
    for views in samples:
        images = restore(views, OCCLUSION_ROWS, arrangement.stretch)
        grey = to_grey(images)
        if not is_too_small(grey) and not is_blank(grey) and (matched := match(grey, fine=True)).is_one_scene:
            x, y, inside, consistent = (part[:, ::-1] for part in matched.backward)
            votes.append(_leftward_votes(images[0], matched.forward))
            votes.append(_leftward_votes(images[1, :, ::-1], Flow(-x, y, inside, consistent)))
    # Samples may all show one shot, so the votes that are needed grow with them.
    if not votes or sum(map(len, votes)) < FEWEST_VOTES * len(votes) / 2:
        return None
    weights = np.concatenate(votes)
    return bool(weights.sum() < 0) if abs(weights.sum()) > LEAST_LEAD * np.abs(weights).sum() else None


def _leftward_votes(image: np.ndarray, flow: Flow) -> np.ndarray:
    """For each occluded run of a row, by how much it is more like what lies to its left than to its right."""
    rows, columns = np.nonzero(flow.consistent)
    jumps = -np.diff(flow.x[rows, columns])
    occluded = (np.diff(rows) == 0) & (np.diff(columns) > NARROWEST_OCCLUSION) & (jumps >= NARROWEST_OCCLUSION)
    occluded &= (columns[:-1] >= NEIGHBOURS) & (columns[1:] < image.shape[1] - NEIGHBOURS)
    row, start, stop = rows[1:][occluded], columns[:-1][occluded], columns[1:][occluded] - 1
    sums = image.cumsum(axis=1, dtype=np.float32)

    def colour(after: np.ndarray, last: np.ndarray) -> np.ndarray:
        return (sums[row, last] - sums[row, after]) / (last - after)[:, None]

    run, left, right = colour(start, stop), colour(start - NEIGHBOURS, start), colour(stop, stop + NEIGHBOURS)
    return (np.abs(run - right).sum(1) - np.abs(run - left).sum(1)).clip(-HEAVIEST_VOTE, HEAVIEST_VOTE)
