"""Finding the training video that a short clip was copied from, at any offset, stride or mirroring.

It uses the fingerprints and the test of `copies.py`: a copy looks like its source, and changes as that does. A clip
may skip frames, so it is aligned frame by frame, where whole videos are aligned by one offset.
"""

from collections.abc import Iterator, Sequence
from itertools import batched
from typing import Any, NamedTuple

import numpy as np

from mutoscope.clips.cache import Entry
from mutoscope.clips.copies import (
    LAG,
    LEAST_APPEARANCE,
    LEAST_CHANGE,
    NOISE,
    SIDE,
    centred,
    change,
    correlation,
    fingerprints,
    frames_in,
)
from mutoscope.clips.offsets import distinct_clips
from mutoscope.clips.spec import ClipSpec, Crop
from mutoscope.clips.videos import Video, VideoIndex
from mutoscope.errors import UserError
from mutoscope.media import Skipped
from mutoscope.text import track

QUERIES, CANDIDATES = 3, 4
CLIPS_AT_ONCE, EXCERPTS_AT_ONCE = 256, 64
MOST_STRIDE = 16  # in videos that are searched in parts
STILL = 10 * NOISE**2  # the most that a frame's squared changes add up to where nothing moves
CALIBRATION_CLIPS, CALIBRATION_QUANTILE = 256, 0.99
MARGIN = 0.25  # of the way from that quantile to a perfect correlation
# The most that a copy's changes must correlate, so that near-copies among the training videos can't hide the model's.
HIGHEST_THRESHOLD = 0.92
# The bounds on how much the looks must correlate, for a clip in which nothing moves.
LOWEST_STILL_THRESHOLD, HIGHEST_STILL_THRESHOLD = 0.99, 0.9999


class Excerpt(NamedTuple):
    video: int
    start: int
    end: int


class Match(NamedTuple):
    """The frames of a video that are most like a clip, and how their looks and their changes correlate with its."""

    video: Video
    times: list[int]
    mirrored: bool
    appearance: float
    change: float | None
    """None if nothing moves in the clip."""

    @property
    def likeness(self) -> float:
        return self.appearance if self.change is None else self.change


class Thresholds(NamedTuple):
    """What a copy must exceed, and the share of training clips that exceed it in another training video."""

    change: float
    still: float
    baseline: float | None = None

    def is_copy(self, match: Match) -> bool:
        if match.change is None:
            return match.appearance > self.still
        return match.appearance >= LEAST_APPEARANCE and match.change > self.change


class TrainingVideos:
    """Videos as a model that makes frames of this size and crop saw them. Each is decoded once, and then cached."""

    def __init__(self, index: VideoIndex, size: tuple[int, int], crop: Crop = "centre") -> None:
        index.require_videos()
        outcomes = fingerprints(index.videos, ClipSpec(size, 1, crop=crop))
        self.source = index.source
        self.skipped = [outcome for outcome in outcomes if isinstance(outcome, Skipped)]
        both = zip(index.videos, outcomes, strict=True)
        distinct = {entry.file.name: (video, entry) for video, entry in both if isinstance(entry, Entry)}
        if not distinct:
            raise UserError(f"None of the videos in {index.source} can be read, such as {self.skipped[0]}.")
        self.videos, self.entries = zip(*distinct.values(), strict=True)
        self._thresholds: dict[int, Thresholds] = {}

    def sources_of(self, clips: np.ndarray) -> dict[int, Match]:
        """Return the source of each clip that is a copy, by its place among the fingerprints `(N, T, SIDE, SIDE)`."""
        is_copy = self.thresholds(clips.shape[1]).is_copy
        copies = enumerate(list(filter(is_copy, matches)) for matches in self._matches(clips))
        return {number: max(found, key=lambda one: one.likeness) for number, found in copies if found}

    def summary(self, copies: int, clips: int, frames: int) -> dict[str, Any]:
        """Return the share of copies with what it was measured against, for JSON."""
        limits = self.thresholds(frames)
        return {
            "copied": copies / clips,
            "copied_baseline": limits.baseline,
            "copied_threshold": limits.change,
            "train": self.source,
            "train_videos": len(self.videos),
        }

    def thresholds(self, frames: int) -> Thresholds:
        if frames not in self._thresholds:
            self._thresholds[frames] = self._calibrate(frames)
        return self._thresholds[frames]

    def _calibrate(self, frames: int) -> Thresholds:
        """Measure how near clips of the training videos come to the other training videos."""
        lengths = [entry.info["length"] for entry in self.entries]
        chosen = distinct_clips(lengths, CALIBRATION_CLIPS, ClipSpec((SIDE, SIDE), frames, (1, 2)), seed=0)
        if len(lengths) < 2 or not chosen:
            return Thresholds(HIGHEST_THRESHOLD, LOWEST_STILL_THRESHOLD)
        clips = np.stack([frames_in(self.entries[clip.video])[clip.times(frames)] for clip in chosen])
        matches = list(self._matches(clips, [clip.video for clip in chosen]))
        changes = [
            max((one.change or 0 for one in found if one.appearance >= LEAST_APPEARANCE), default=0)
            for found in matches
        ]
        looks = [max((one.appearance for one in found), default=0) for found in matches]
        usual = np.quantile(changes, CALIBRATION_QUANTILE)
        limits = Thresholds(
            float(np.clip(usual + MARGIN * (1 - usual), LEAST_CHANGE, HIGHEST_THRESHOLD)),
            float(np.max(looks).clip(LOWEST_STILL_THRESHOLD, HIGHEST_STILL_THRESHOLD)),
        )
        return limits._replace(baseline=float(np.mean([any(map(limits.is_copy, found)) for found in matches])))

    def _matches(self, clips: np.ndarray, own: Sequence[int] | None = None) -> Iterator[list[Match]]:
        """Yield each clip's matches in the few excerpts that look most like it, outside its `own` video."""
        excerpts = self._excerpts(clips.shape[1])
        candidates = zip(clips, self._candidates(clips, excerpts, own), strict=True)
        for clip, places in track(candidates, "Looking for copies", len(clips)):
            chosen = (excerpts[place] for place in places if place >= 0)
            yield [_match(clip, self._frames(one), self.videos[one.video], one.start) for one in chosen]

    def _excerpts(self, frames: int) -> list[Excerpt]:
        """Return the videos that can hold a clip, the long ones in parts that overlap by a clip's longest span."""
        step = frames * MOST_STRIDE
        return [
            Excerpt(video, start, min(start + 2 * step, length))
            for video, length in enumerate(entry.info["length"] for entry in self.entries)
            for start in range(0, max(length - step, 1), step)
            if length >= frames
        ]

    def _frames(self, excerpt: Excerpt) -> np.ndarray:
        return frames_in(self.entries[excerpt.video])[excerpt.start : excerpt.end]

    def _candidates(self, clips: np.ndarray, excerpts: list[Excerpt], own: Sequence[int] | None) -> np.ndarray:
        """Return the `(N, CANDIDATES)` excerpts whose frames are nearest to a few of each clip's, or -1 for none."""
        times = np.linspace(0, clips.shape[1] - 1, QUERIES).round().astype(int)
        pieces = [slice(start, start + CLIPS_AT_ONCE) for start in range(0, len(clips), CLIPS_AT_ONCE)]
        queries = [_keys(clips[piece][:, times].reshape(-1, SIDE, SIDE)) for piece in pieces]
        scores, places = np.full((len(clips), CANDIDATES), -np.inf), np.full((len(clips), CANDIDATES), -1)
        for some in batched(range(len(excerpts)), EXCERPTS_AT_ONCE, strict=False):
            keys = [_keys(self._frames(excerpts[place])) for place in some]
            starts, every = np.cumsum([0, *map(len, keys[:-1])]), np.concatenate(keys)
            for piece, asking in zip(pieces, queries, strict=True):
                nearest = np.maximum.reduceat(asking @ every.T, starts, axis=1)
                score = nearest.reshape(-1, QUERIES, len(some)).sum(1)
                if own is not None:
                    score[np.array(own[piece])[:, None] == [excerpts[place].video for place in some]] = -np.inf
                place = np.hstack([places[piece], np.broadcast_to(some, score.shape)])
                best = np.argsort(-(score := np.hstack([scores[piece], score])), axis=1, kind="stable")[:, :CANDIDATES]
                scores[piece], places[piece] = np.take_along_axis(score, best, 1), np.take_along_axis(place, best, 1)
        return places


def _unit(frames: np.ndarray) -> np.ndarray:
    """Return each frame as a vector, free of its brightness and contrast."""
    vectors = centred(frames).reshape(len(frames), -1)
    return vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors) + 1)[:, None]


def _keys(frames: np.ndarray) -> np.ndarray:
    """Return each frame's looks at half the size, alike in a mirror."""
    folded = frames[..., : SIDE // 2].astype(np.float32) + frames[..., : SIDE // 2 - 1 : -1]
    rows = folded[:, ::2] + folded[:, 1::2]
    return _unit(rows[..., ::2] + rows[..., 1::2])


def _alignment(likeness: np.ndarray) -> tuple[float, list[int]]:
    """Return the rising times that suit a clip's frames best, and their total, for a likeness `(T, times)`."""
    totals = likeness.astype(np.float64)
    for frame in range(1, len(totals)):
        totals[frame, 1:] += np.maximum.accumulate(totals[frame - 1, :-1])
        totals[frame, 0] = -np.inf
    times = [totals.shape[1]]
    for row in totals[::-1]:
        times.append(int(row[: times[-1]].argmax()))
    return float(totals[-1].max()), times[:0:-1]


def _match(clip: np.ndarray, frames: np.ndarray, video: Video, start: int) -> Match:
    vectors = _unit(frames).T
    plain, turned = (_alignment(_unit(view) @ vectors) for view in (clip, clip[..., ::-1]))
    mirrored = turned[0] > plain[0]
    times = (turned if mirrored else plain)[1]
    source = frames[times][..., ::-1] if mirrored else frames[times]
    lag = min(LAG, len(clip) - 1) or 1
    ours, theirs = (change(pixels[:-lag], pixels[lag:]) for pixels in (clip, source))
    moves = float(np.vdot(ours, ours)) > len(clip) * STILL
    appearance = correlation(centred(clip), centred(source), 0)
    times = [start + time for time in times]
    return Match(video, times, mirrored, appearance, correlation(ours, theirs, 0) if moves else None)
