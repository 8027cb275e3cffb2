"""Finding videos that are copies of one another, though re-encoded, trimmed, resized, mirrored or brightened.

Two takes in front of one camera look alike frame by frame. What only a copy shares is how its frames change, so
videos are aligned in time, and their changes compared.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
lazy import cv2
lazy from scipy.cluster.hierarchy import DisjointSet

from mutoscope.clips.cache import Cache, Entry, Info, Payload
from mutoscope.clips.reader import Decoding, read_frames
from mutoscope.clips.spec import ClipSpec
from mutoscope.clips.videos import Video, content_id
from mutoscope.media import Skipped, centre_crop, declared_frames, iter_frames
from mutoscope.text import track

VERSION = 1
COPIES_OF = "copies of "
"""Begins the name of a group that the user didn't give."""
SIDE, KEY_SIDE = 32, 8
LAG = 2  # frames over which change is measured
NOISE = 1.5  # grey levels of change that compression may cause
QUERIES, NEIGHBOURS, CELLS_SEARCHED = 6, 4, 2
EXCERPT = 32  # frames that are aligned, and then compared
LEAST_KEY, LEAST_APPEARANCE, LEAST_CHANGE = 0.75, 0.9, 0.85  # correlations
MOST_APART = 10  # grey levels, between still copies
LEAST_OVERLAP = 0.5  # of the shorter video


def find_copies(videos: Sequence[Video]) -> tuple[list[list[int]], list[Skipped]]:
    """Return the groups of two or more near-copies, as places in `videos`, and the videos that can't be read."""
    outcomes = fingerprints(videos)
    places = [place for place, outcome in enumerate(outcomes) if isinstance(outcome, Entry)]
    entries = [outcome for outcome in outcomes if isinstance(outcome, Entry)]
    keys, groups = [_keys(frames_in(entry)) for entry in entries], DisjointSet(range(len(entries)))
    first_with: dict[str, int] = {}
    for number, entry in enumerate(entries):  # the same bytes, whatever they show
        groups.merge(number, first_with.setdefault(entry.file.name, number))
    candidates = dict(_candidates(keys)) if len(entries) > 1 else {}
    for (one, other), time in track(candidates.items(), "Comparing"):
        offset = None if groups.connected(one, other) else _alignment(keys[one], keys[other], time)
        if offset is not None and _is_copy(frames_in(entries[one]), frames_in(entries[other]), offset):
            groups.merge(one, other)
    copies = sorted(sorted(places[number] for number in group) for group in groups.subsets() if len(group) > 1)
    return copies, [outcome for outcome in outcomes if isinstance(outcome, Skipped)]


def fingerprints(videos: Sequence[Video], spec: ClipSpec | None = None) -> list[Entry | Skipped]:
    """Return the cache's entry of small grey frames for each video: whole frames, or cropped as `spec` says."""
    spec = None if spec and spec.crop == "stretch" else spec
    settings = f"{SIDE}x{SIDE}" + (f"-{spec.crop}-{spec.size[1] / spec.size[0]:.3f}" if spec else "")

    def make(video: Video, info: Info, threads: int) -> Payload:
        frames = read_frames(video, spec, Decoding(threads=threads)) if spec else iter_frames(video.source, threads)
        for info["length"], frame in enumerate(frames, 1):
            yield fingerprint(centre_crop(frame, *spec.size) if spec else frame).tobytes()

    return Cache("fingerprints", settings, VERSION).fetch(
        videos, content_id, make, lambda video: declared_frames(video.source) * SIDE**2, "Fingerprinting"
    )


def fingerprint(frame: np.ndarray) -> np.ndarray:
    grey = cv2.cvtColor(np.ascontiguousarray(frame), cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def frames_in(entry: Entry) -> np.ndarray:
    with entry.open() as file:
        return np.asarray(np.memmap(file, np.uint8, "r", shape=(entry.info["length"], SIDE, SIDE)))


def change(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    """Return the difference, less what noise could explain."""
    difference = later.astype(np.float32) - earlier
    return difference - difference.clip(-NOISE, NOISE)


def _keys(frames: np.ndarray) -> np.ndarray:
    """Return a short unit vector for each frame: its looks and where it changes, alike in a mirror."""

    def key(images: np.ndarray, floor: float) -> np.ndarray:
        pooled = images.reshape(-1, KEY_SIDE, SIDE // KEY_SIDE, KEY_SIDE, SIDE // KEY_SIDE).mean((2, 4), np.float32)
        folded = (pooled + pooled[..., ::-1])[..., : KEY_SIDE // 2].reshape(len(images), -1)
        # The floor is a direction of its own, for what is blank or still.
        padded = np.pad(folded - folded.mean(1, keepdims=True), [(0, 0), (0, 1)], constant_values=floor)
        return padded / np.linalg.norm(padded, axis=1, keepdims=True)

    pieces = []
    for times in np.array_split(np.arange(len(frames)), len(frames) // 1024 + 1):
        moved = change(frames[np.maximum(times - LAG // 2, 0)], frames[np.minimum(times + LAG // 2, len(frames) - 1)])
        pieces.append(np.hstack([key(frames[times], 1), key(np.abs(moved), 0.3)]) / math.sqrt(2))
    return np.concatenate(pieces).astype(np.float16)


def _candidates(keys: list[np.ndarray]) -> Iterator[tuple[tuple[int, int], int]]:
    """Yield pairs of videos in which a frame of the first has a near neighbour in the second, and that frame.

    Keys are sorted into √N cells, and a few frames of each video are looked up in the cells nearest to them.
    """
    lengths, every = np.array([len(own) for own in keys]), np.concatenate(keys)
    owners, firsts = np.repeat(np.arange(len(keys)), lengths), lengths.cumsum() - lengths
    queries = np.unique(firsts[:, None] + lengths[:, None] * (2 * np.arange(QUERIES) + 1) // (2 * QUERIES))
    centres = np.random.default_rng(0).choice(every, math.isqrt(len(every)), replace=False).astype(np.float32)

    def nearest_cells(vectors: np.ndarray, count: int) -> np.ndarray:
        pieces = np.array_split(vectors, len(vectors) // 4096 + 1)
        return np.concatenate([_largest(piece.astype(np.float32) @ centres.T, count) for piece in pieces])

    cell_of, searched = nearest_cells(every, 1)[:, 0], nearest_cells(every[queries], CELLS_SEARCHED)
    order = np.argsort(cell_of, kind="stable")
    for cell, members in enumerate(np.split(order, np.bincount(cell_of, minlength=len(centres)).cumsum()[:-1])):
        asking, vectors = queries[(searched == cell).any(1)], every[members].astype(np.float32)
        videos, starts = np.unique(owners[members], return_index=True)
        for some in np.array_split(asking, len(asking) * len(members) // 2**22 + 1) if len(members) else []:
            likeness = np.maximum.reduceat(every[some].astype(np.float32) @ vectors.T, starts, axis=1)
            likeness[owners[some, None] == videos] = 0
            for query, row, best in zip(some.tolist(), likeness, _largest(likeness, NEIGHBOURS), strict=True):
                one = int(owners[query])
                yield from (
                    ((one, other), query - firsts[one]) for other in videos[best[row[best] > LEAST_KEY]].tolist()
                )


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    if count == 1:
        return values.argmax(1)[:, None]
    return np.argpartition(-values, min(count, values.shape[1]) - 1, axis=1)[:, :count]


def _alignment(one: np.ndarray, other: np.ndarray, time: int) -> int | None:
    """Return how many frames later the second video shows what the first shows around `time`, if it seems to."""
    start = max(min(time - EXCERPT // 2, len(one) - EXCERPT), 0)
    likeness = one[start : start + EXCERPT].astype(np.float32) @ other.astype(np.float32).T
    diagonals = (np.arange(len(other)) - np.arange(len(likeness))[:, None] + len(likeness) - 1).ravel()
    counts = np.bincount(diagonals)
    means = np.bincount(diagonals, likeness.ravel()) / counts * (counts >= LEAST_OVERLAP * min(likeness.shape))
    return int(means.argmax()) - len(likeness) + 1 - start if means.max() > LEAST_KEY else None


def _is_copy(one: np.ndarray, other: np.ndarray, offset: int) -> bool:
    for shift in (offset, offset - 1, offset + 1):
        first, end = max(-shift, 0), min(len(one), len(other) - shift)
        if end - first < max(LEAST_OVERLAP * min(len(one), len(other)), LAG + 1):
            continue
        times = np.unique(np.linspace(first, end - 1 - LAG, EXCERPT).astype(int))
        ours, our_change = centred(one[times]), change(one[times], one[times + LAG])
        for theirs in (other, other[..., ::-1]):
            if correlation(ours, centred(theirs[times + shift]), 0) < LEAST_APPEARANCE:
                continue
            their_change = change(theirs[times + shift], theirs[times + shift + LAG])
            if correlation(our_change, their_change, 0) >= LEAST_CHANGE:
                return True
            # Where neither video moves, looks decide, down to where a small animal lies.
            is_still = correlation(our_change, their_change, len(times) * NOISE**2) >= LEAST_CHANGE
            if is_still and _largest_difference(ours.mean(0), centred(theirs[times + shift]).mean(0)) <= MOST_APART:
                return True
    return False


def _largest_difference(first: np.ndarray, second: np.ndarray) -> float:
    """Return how far two centred pictures differ in any one place, once their contrast is the same."""
    return float(np.abs(first - second * first.std() / max(second.std(), 1e-6)).max())


def centred(frames: np.ndarray) -> np.ndarray:
    return frames - frames.mean((1, 2), np.float32, keepdims=True)


def correlation(first: np.ndarray, second: np.ndarray, floor: float) -> float:
    energies = [float(np.vdot(signal, signal)) + floor for signal in (first, second)]
    return (float(np.vdot(first, second)) + floor) / max(math.sqrt(math.prod(energies)), 1e-9)
