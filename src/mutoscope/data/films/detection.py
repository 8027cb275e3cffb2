"""A film's layout, from the option, the container's tag, or else a few of its frames."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mutoscope.data.films.layouts import Arrangement, Box, Layout, Views, crop, find_pictures, restore, split
from mutoscope.data.films.matching import SMALLEST_SIDE, Flow, is_blank, is_too_small, match, to_grey
from mutoscope.media import Header, Packing, UnreadableVideo

MATCHING_ROWS = 256
LEAST_MATCHING_SHARE = 0.3  # of the frames that are not blank
NARROWEST_FILM, WIDEST_FILM = 0.95, 2.9
SCREEN = 16 / 9
WORDS: dict[Packing, str] = {"sbs": "side by side", "tab": "top and bottom"}


class Detected(NamedTuple):
    arrangement: Arrangement
    boxes: tuple[Box, Box]
    source: str
    """`option`, `tag` or `matching`."""
    evidence: list[str]
    doubts: list[str]
    """What was assumed, and the option that would settle it."""


class Finding(NamedTuple):
    value: bool
    reason: str
    sure: bool = True


def detect(path: Path, frames: Sequence[np.ndarray], header: Header, layout: Layout) -> Detected:
    """Return a film's layout. Raise `UnreadableVideo` if the halves of `frames` are not two views of one scene."""
    if min(frames[0].shape[:2]) < SMALLEST_SIDE:
        raise UnreadableVideo(path, f"its frames are under {SMALLEST_SIDE} pixels wide or high")
    option = None if layout == "auto" else Arrangement.named(layout)
    stated = option or header.stereo
    packing, doubts = _packing(path, frames, stated and stated.packing, by_option=option is not None)
    samples, boxes = _pictures(frames, packing)
    tag = header.stereo if header.stereo and header.stereo.packing == packing else None

    if option:
        half = Finding(option.half, "")
    else:
        half = _half(path, samples, packing, header, frames[0].shape[1] / frames[0].shape[0])
    seen = right_first_by_occlusions(samples, Arrangement(packing, half.value))
    if said := option or tag:
        order = _stated_order(said.right_first, "the option" if option else "the tag", seen)
    else:
        order = _order(path, seen)

    found = Arrangement(packing, half.value, order.value)
    evidence = []
    for finding, claim, other in [
        (half, f"{'half' if half.value else 'full'} size", found._replace(half=not half.value)),
        (order, f"{'right' if order.value else 'left'} eye first", found._replace(right_first=not order.value)),
    ]:
        if not finding.sure:
            doubts.append(f"assumed {claim}, {finding.reason}; if that is wrong, give --data.layout {other.name}")
        elif not option:
            evidence.append(f"{claim} {finding.reason}")
    return Detected(found, boxes, "option" if option else "tag" if tag else "matching", evidence, doubts)


def _pictures(frames: Sequence[np.ndarray], packing: Packing) -> tuple[list[Views], tuple[Box, Box]]:
    halves = [split(frame, packing) for frame in frames]
    boxes = find_pictures(halves, packing)
    return [crop(views, boxes) for views in halves], boxes


def _matching_share(frames: Sequence[np.ndarray], packing: Packing) -> float | None:
    """Return the share of the frames that are not blank whose halves match, or None if all are blank."""
    greys = [to_grey(restore(views, MATCHING_ROWS)) for views in _pictures(frames, packing)[0]]
    verdicts = [not is_too_small(grey) and match(grey).is_one_scene for grey in greys if not is_blank(grey)]
    return float(np.mean(verdicts)) if verdicts else None


def _packing(
    path: Path, frames: Sequence[np.ndarray], stated: Packing | None, by_option: bool
) -> tuple[Packing, list[str]]:
    if stated and (_matching_share(frames, stated) or 0) >= LEAST_MATCHING_SHARE:
        return stated, []
    shares = {packing: _matching_share(frames, packing) for packing in WORDS}
    if all(share is None for share in shares.values()):
        raise UnreadableVideo(path, "the frames that were looked at are blank")
    best, other = sorted(WORDS, key=lambda packing: -(shares[packing] or 0))
    if (shares[best] or 0) < LEAST_MATCHING_SHARE:
        if by_option and stated and shares[stated]:  # a hard film, whose good frames are still worth having
            return stated, []
        raise UnreadableVideo(
            path, "it seems to be a flat 2D video: its halves match neither side by side nor top and bottom"
        )
    if stated and by_option:
        raise UnreadableVideo(
            path, f"its halves match {WORDS[best]}, not {WORDS[stated]} as --data.layout says; use --data.layout auto"
        )
    if stated:
        return best, [f"ignored its tag, which says {WORDS[stated]}: its halves match only {WORDS[best]}"]
    if (shares[other] or 0) >= LEAST_MATCHING_SHARE:
        return best, [f"assumed {WORDS[best]}, but its halves match both ways; --data.layout settles it"]
    return best, []


def _half(path: Path, samples: list[Views], packing: Packing, header: Header, frame_aspect: float) -> Finding:
    rows, columns, _ = samples[0][0].shape
    aspects = {False: columns / rows, True: columns / rows * (2 if packing == "sbs" else 0.5)}
    narrow, wide = sorted(aspects, key=aspects.__getitem__)
    if aspects[wide] > WIDEST_FILM:
        return Finding(narrow, "by its shape")
    by_edges = half_by_edges(samples, Arrangement(packing))
    if (by_name := half_by_name(path.name)) is not None:
        return Finding(by_name, "by its name")
    # A half-size film is made to fill an ordinary screen.
    if header.squeezed or abs(frame_aspect / SCREEN - 1) < 0.02:
        likely = True
    elif aspects[narrow] < NARROWEST_FILM:
        likely = wide
    else:
        shapes = f"{aspects[by_edges]:.2f}:1 and not {aspects[not by_edges]:.2f}:1"
        return Finding(by_edges, f"as its edges suggest a picture of {shapes}", sure=False)
    if likely == by_edges:
        return Finding(likely, "by its shape and its edges")
    return Finding(likely, "by its shape, though its edges suggest otherwise", sure=False)


def _stated_order(right_first: bool, source: str, seen: bool | None) -> Finding:
    if seen in (None, right_first):
        return Finding(right_first, f"by {source}")
    return Finding(right_first, f"by {source}, though its occlusions suggest otherwise", sure=False)


def _order(path: Path, seen: bool | None) -> Finding:
    if (by_name := right_first_by_name(path.stem)) is not None:
        return _stated_order(by_name, "its name", seen)
    if seen is None:
        return Finding(False, "as is usual: its occlusions don't tell", sure=False)
    # Few films have the right eye first, so the user should hear of it.
    return Finding(seen, "by its occlusions", sure=not seen)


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
    """Return whether a name says half size, as `Film.3D.HSBS` does and `Film Full-OU` denies, or None."""
    found = SIZE_IN_NAME.search(name.lower())
    return found[1].startswith("h") if found else None


def right_first_by_name(name: str) -> bool | None:
    """Return whether a name says that the right eye is first, as `Film.SBS.RL` does, or None."""
    found = ORDER_IN_NAME.search(name.lower())
    return found[1] == "rl" if found else None


def half_by_edges(samples: Sequence[Views], arrangement: Arrangement) -> bool:
    """Guess whether views are squeezed: in its true shape, a picture changes about as fast across as down."""

    def imbalance(half: bool) -> float:
        rows = min(EDGE_ROWS, len(samples[0][0]) // 2)
        stretch = arrangement._replace(half=half).stretch
        greys = np.concatenate([to_grey(restore(views, rows, stretch)) for views in samples]).astype(np.float32)
        across, down = (np.abs(np.diff(greys, axis=axis)).mean() + 1e-6 for axis in (2, 1))
        return abs(float(np.log(across / down)))

    return bool(imbalance(half=True) < imbalance(half=False))


def right_first_by_occlusions(samples: Sequence[Views], arrangement: Arrangement) -> bool | None:
    """Guess whether the right eye is first, or return None.

    What only one eye sees is background. The left eye sees it to the left of a near thing, and the right eye to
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
    """Return, for each occluded run of a row, how much more it is like what lies to its left than to its right."""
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
