"""From the scores of windows along a recording to a timeline, and how well a timeline matches the labelled one."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

# A change of label costs this much log-probability, and one window counts for no more than that of LEAST_SCORE.
SWITCH_COST, LEAST_SCORE = 3.0, 0.01
OVERLAPS = (0.1, 0.25, 0.5)


class Segment(NamedTuple):
    """A span in seconds with one label, which is a place among the classes, and that label's mean score."""

    start: float
    end: float
    label: int
    score: float = 1.0


def smooth(scores: np.ndarray) -> np.ndarray:
    """Return the likeliest labels for windows' scores `(windows, classes)`, by Viterbi's algorithm."""
    logs = np.log(scores + LEAST_SCORE)
    best = logs.copy()
    for window in range(1, len(logs)):
        best[window] += np.maximum(best[window - 1], best[window - 1].max() - SWITCH_COST)
    labels = best.argmax(1)
    for window in reversed(range(len(logs) - 1)):
        if best[window, labels[window + 1]] >= best[window].max() - SWITCH_COST:
            labels[window] = labels[window + 1]
    return labels


def timeline(times: np.ndarray, scores: np.ndarray, start: float, end: float) -> list[Segment]:
    """Return segments from `start` to `end`, for windows that are centred on ascending `times`."""
    edges, labels = [start, *((times[1:] + times[:-1]) / 2).tolist(), end], smooth(scores)
    segments = []
    for label, run in groupby(range(len(labels)), labels.__getitem__):
        windows = list(run)
        segments.append(
            Segment(edges[windows[0]], edges[windows[-1] + 1], int(label), float(scores[windows, label].mean()))
        )
    return segments


class Labelled(NamedTuple):
    """A labelled segment of a recording, with the times and scores of its windows."""

    recording: str
    truth: Segment
    times: Sequence[float]
    scores: np.ndarray


def score_segments(segments: Iterable[Labelled]) -> dict[str, object]:
    """Return `match_timelines` for segments in order, or nothing if there are none. Unlabelled time isn't scored."""
    runs: list[list[Labelled]] = []
    for one in segments:
        if not runs or (runs[-1][-1].recording, runs[-1][-1].truth.end) != (one.recording, one.truth.start):
            runs.append([])
        runs[-1].append(one)
    predictions = [
        timeline(
            np.concatenate([one.times for one in run]),
            np.concatenate([one.scores for one in run]),
            run[0].truth.start,
            run[-1].truth.end,
        )
        for run in runs
    ]
    return match_timelines([[one.truth for one in run] for run in runs], predictions) if runs else {}


def match_timelines(truths: Sequence[list[Segment]], predictions: Sequence[list[Segment]]) -> dict[str, object]:
    """Return the share of time with the right label, and F1 by segment at each of `OVERLAPS` (Lea et al., 2017)."""
    right, hits = 0.0, np.zeros(len(OVERLAPS))
    for truth, predicted in zip(truths, predictions, strict=True):
        starts, ends, labels, _ = np.array(truth).T
        best = np.zeros(len(truth))  # each true segment's intersection over union with the best that points to it
        for start, end, label, _ in predicted:
            shared = (np.minimum(ends, end) - np.maximum(starts, start)).clip(0) * (labels == label)
            right += shared.sum()
            overlaps = shared / (np.maximum(ends, end) - np.minimum(starts, start))
            best[overlaps.argmax()] = max(best[overlaps.argmax()], overlaps.max())
        hits += (best[:, None] >= OVERLAPS).sum(0)
    seconds = sum(segment.end - segment.start for truth in truths for segment in truth)
    scores = 2 * hits / sum(map(len, [*truths, *predictions]))
    return {
        "frame_accuracy": float(right / seconds),
        "segment_f1": {f"{overlap:g}": float(score) for overlap, score in zip(OVERLAPS, scores, strict=True)},
        "seconds": seconds,
    }
