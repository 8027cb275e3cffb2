"""Each video's scores, the accuracies that they come to, and the files that a test leaves."""

import math
from dataclasses import dataclass, fields, replace
from pathlib import Path
from statistics import NormalDist
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np
lazy from scipy import stats

from mutoscope.clips.copies import COPIES_OF
from mutoscope.errors import UserError
from mutoscope.files import replacing
from mutoscope.text import write_csv
from mutoscope.viz.recognition import draw_confusion

Z = NormalDist().inv_cdf(0.975)
FORMAT, SCORES = 2, "scores.npz"
NO_GROUPS = (
    "There are no groups. If videos of one person or recording are both learned from and tested on, the "
    "accuracy is too high: start a new run with --groups for probe, or --data.groups for fit and test."
)
UNRECORDED_LABELS = (
    "The network has learned from labelled videos of which it has no record. If these are among them, the accuracy "
    "is too high."
)


def interval(right: np.ndarray, trials: np.ndarray, clusters: np.ndarray) -> tuple[float, float]:
    """Return Wilson's 95% interval. Trials of one cluster, such as a person's, count for less the more they agree."""
    place = np.unique(clusters, return_inverse=True)[1]
    right, trials = np.bincount(place, right), np.bincount(place, trials)
    share, total = right.sum() / trials.sum(), trials.sum()
    variance = np.square(right - share * trials).sum() / total**2
    # With all right or all wrong, nothing shows how far trials agree, so each cluster counts once.
    count = len(trials) if share in (0, 1) else min(share * (1 - share) / max(variance, 1e-300), total)
    spread = Z * math.sqrt(share * (1 - share) / count + Z**2 / (4 * count**2))
    low, high = ((share + Z**2 / (2 * count) + sign) / (1 + Z**2 / count) for sign in (-spread, spread))
    return max(float(low), 0.0), min(float(high), 1.0)


def paired_difference(first: np.ndarray, second: np.ndarray, groups: np.ndarray) -> tuple[float, float, float]:
    """Return how much more often `second` is right than `first`, and the ends of a 95% interval over groups."""
    place, gains = np.unique(groups, return_inverse=True)[1], second.astype(int) - first
    sums, sizes, mean = np.bincount(place, gains), np.bincount(place), float(gains.mean())
    if len(sums) < 2:
        return mean, -1.0, 1.0
    # Half a disagreement is added each way (Agresti and Min, 2005): a few videos that all agree prove little.
    variance = (np.square(sums - mean * sizes).sum() * len(sums) / (len(sums) - 1) + 1) / len(gains) ** 2
    spread = float(stats.t.ppf(0.975, len(sums) - 1)) * math.sqrt(variance)
    return mean, max(mean - spread, -1.0), min(mean + spread, 1.0)


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """Return the expected calibration error (Naeini et al., 2015): the gap between the two, over ten equal bins."""
    bins = np.minimum(confidence * 10, 9).astype(int)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def ranks(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the rank of each row's label, from 0. Of equal scores, the first class's comes first."""
    return (np.argsort(-scores, axis=1, kind="stable") == labels[:, None]).argmax(1)


@dataclass(frozen=True)
class Predictions:
    """Every array but `classes` has a row a video."""

    classes: np.ndarray
    videos: np.ndarray
    labels: np.ndarray
    """Indices into `classes`."""
    groups: np.ndarray
    """A video without a group has its own name here."""
    scores: np.ndarray
    ids: np.ndarray | None = None
    """Each video's content id. Format 1 has none."""
    clips: np.ndarray | None = None
    """Where clips are classified singly: how many are right at top 1, at top 5, and how many there are."""

    @property
    def predicted(self) -> np.ndarray:
        return self.scores.argmax(1)

    @property
    def has_groups(self) -> bool:
        return bool(((self.groups != self.videos) & ~np.char.startswith(self.groups, COPIES_OF)).any())

    def confusion(self) -> np.ndarray:
        """Return counts, with a row for each true class and a column for each predicted one."""
        counts = np.zeros((len(self.classes),) * 2, np.int64)
        np.add.at(counts, (self.labels, self.predicted), 1)
        return counts

    def by_class(self) -> dict[str, dict[str, float]]:
        counts = self.confusion()
        return {
            str(name): {"accuracy": float(counts[label, label] / total), "count": int(total)}
            for label, (name, total) in enumerate(zip(self.classes, counts.sum(1), strict=True))
            if total
        }

    def metrics(self) -> dict[str, Any]:
        """Return video accuracy at top 1, with the other accuracies beneath it in the same form."""
        place, ones = ranks(self.scores, self.labels), np.ones(len(self.labels))
        metrics = self._accuracy(place < 1, ones) | {"top5": self._accuracy(place < 5, ones)}
        if self.clips is not None:
            top1, top5, trials = self.clips.T
            metrics |= {"clip": self._accuracy(top1, trials), "clip_top5": self._accuracy(top5, trials)}
        return metrics | {
            "calibration_error": calibration_error(self.scores.max(1), place < 1),
            "classes": len(self.classes),
            "groups": len(np.unique(self.groups)) if self.has_groups else None,
            "by_class": self.by_class(),
        }

    def _accuracy(self, right: np.ndarray, trials: np.ndarray) -> dict[str, Any]:
        right_by_class, trials_by_class = np.bincount(self.labels, right), np.bincount(self.labels, trials)
        present = trials_by_class > 0
        return {
            "accuracy": float(right.sum() / trials.sum()),
            "count": int(trials.sum()),
            "interval": list(interval(right, trials, self.groups)),
            "balanced_accuracy": float((right_by_class[present] / trials_by_class[present]).mean()),
            "largest_class_share": float(trials_by_class.max() / trials.sum()),
        }

    def select(self, rows: list[int] | np.ndarray) -> Self:
        names = ("videos", "labels", "groups", "scores", "ids", "clips")
        return replace(self, **{name: column[rows] for name in names if (column := getattr(self, name)) is not None})

    def merged(self, firsts: np.ndarray) -> Self:
        """Return one row for the rows from each of `firsts` to the next, with their mean scores."""
        sums, clips = (
            np.add.reduceat(self.scores, firsts),
            None if self.clips is None else np.add.reduceat(self.clips, firsts),
        )
        return replace(self.select(firsts), scores=sums / np.diff([*firsts, len(self.scores)])[:, None], clips=clips)

    def with_classes(self, classes: list[str]) -> Self:
        """Return the same scores, with the classes in this order."""
        columns = [self.classes.tolist().index(name) for name in classes]
        labels = np.argsort(columns)[self.labels]
        return replace(self, classes=np.array(classes), labels=labels, scores=self.scores[:, columns], clips=None)

    def write(self, path: Path) -> None:
        arrays = {part.name: getattr(self, part.name) for part in fields(self) if part.name != "clips"}
        arrays = {name: array for name, array in arrays.items() if array is not None}
        with replacing(path) as partial:
            np.savez(partial, format=FORMAT, **arrays)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with np.load(path) as arrays:
                if arrays["format"] > FORMAT:
                    raise UserError(f"{path} is from a later release. Upgrade mutoscope.")
                return cls(**{name: arrays[name] for name in arrays.files if name != "format"})
        except (ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
            raise UserError(f"{path} is damaged ({error}). Test its run again.") from error


def write_scores(folder: Path, predictions: Predictions) -> None:
    """Write the scores for `fuse` and for a spreadsheet, each class's accuracy, and the confusion matrix."""
    classes = predictions.classes.tolist()
    predictions.write(folder / SCORES)
    videos = zip(predictions.videos.tolist(), predictions.labels, predictions.scores, strict=True)
    rows = [[name, classes[label], classes[scores.argmax()], *scores.round(6)] for name, label, scores in videos]
    write_csv(folder / "scores.csv", [["video", "label", "predicted", *classes], *rows])
    by_class = [[name, *metrics.values()] for name, metrics in predictions.by_class().items()]
    write_csv(folder / "classes.csv", [["class", "accuracy", "count"], *by_class])
    draw_confusion(folder / "confusion.png", predictions.confusion(), classes)
