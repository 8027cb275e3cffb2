"""Linear SVMs, one for each pair of classes as in scikit-learn's `SVC`, and what they say of videos left out."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from mutoscope.console import track
from mutoscope.errors import UserError

MOST_VIDEOS = 20_000
C_AT_UNIT_SPREAD = 10


class PairwiseSVM(NamedTuple):
    """Rows are the pairs (0, 1), (0, 2), ..., and a positive decision is for the first."""

    weights: np.ndarray
    biases: np.ndarray
    held_out: np.ndarray
    """`(N, pairs)`: the decision on each video by an SVM that never saw its group."""


def penalty_from_spread(features: np.ndarray) -> float:
    """A C that suits the features' scale, and uses no label.

    Averaged features are nearly parallel. At C = 1 an SVM then votes for the larger class, which a held-out video's
    never is, and scores far below chance.
    """
    return C_AT_UNIT_SPREAD / max(float(features.var(0).sum()), 1e-12)


def require_few_enough(videos: int) -> None:
    if videos > MOST_VIDEOS:
        raise UserError(f"Leaving one out takes up to {MOST_VIDEOS:,} videos, not {videos:,}. Fine-tune instead.")


def fit_and_leave_out(features: np.ndarray, labels: np.ndarray, groups: np.ndarray, penalty: float) -> PairwiseSVM:
    """For float64 features `(N, D)`, and labels from 0 that skip no number.

    Leaving a group out changes only the pairs in which it has a support vector, so only those are fitted again.
    """
    require_few_enough(len(features))
    pairs = list(combinations(range(labels.max() + 1), 2))
    weights, biases = np.empty((len(pairs), features.shape[1])), np.empty(len(pairs))
    held_out = np.empty((len(features), len(pairs)))
    for pair, (first, second) in enumerate(track(pairs, "Fitting SVMs")):
        members = np.flatnonzero((labels == first) | (labels == second))
        own, is_first = features[members], labels[members] == first
        products = features @ own.T
        gram = products[members]
        duals, biases[pair] = _solve(gram, is_first, penalty)
        weights[pair] = duals @ own
        held_out[:, pair] = products @ duals + biases[pair]
        for group in np.unique(groups[members]):
            left_out, kept = np.flatnonzero(groups == group), groups[members] != group
            # A lone video outside the margin stays there without itself. Others might lie within rounding of 0.
            if len(left_out) > 1 or duals[~kept].any():
                refitted, bias = _solve(gram[kept].compress(kept, 1), is_first[kept], penalty)
                held_out[left_out, pair] = products[left_out][:, kept] @ refitted + bias
    return PairwiseSVM(weights, biases, held_out)


def _solve(gram: np.ndarray, is_first: np.ndarray, penalty: float) -> tuple[np.ndarray, float]:
    """Each sample's signed dual weight, and the bias."""
    # What `SVC.fit` calls. Its checks on the way take ten times as long as a problem of this size.
    from sklearn.svm import _libsvm as libsvm

    duals = np.zeros(len(gram))
    if is_first.all() or not is_first.any():  # a class that is left out whole loses every vote
        return duals, np.inf if is_first.any() else -np.inf
    libsvm.set_verbosity_wrap(0)
    support, _, _, weights, bias, *_ = libsvm.fit(gram, 1.0 - is_first, kernel="precomputed", C=penalty)
    duals[support] = weights[0]
    return duals, bias[0]
