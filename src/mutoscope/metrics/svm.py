"""Linear SVMs, one for each pair of classes as in scikit-learn's `SVC`, and their accuracy on videos left out."""

import math
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torchmetrics.utilities import dim_zero_cat
lazy from scipy.optimize import minimize_scalar
lazy from sklearn.svm import _libsvm

from mutoscope.errors import UserError, require_at_least
from mutoscope.metrics.base import WholeSetMetric
from mutoscope.nets.classifier import voted_scores
from mutoscope.text import track

MOST_VIDEOS = 20_000
# Leaving one out takes time as the cube of the videos. Above this many, whole groups are dealt into folds,
# unless they are few.
MOST_LEFT_OUT_SINGLY, FOLDS, FEW_GROUPS = 2_000, 5, 20
C_AT_UNIT_SPREAD = 10
MOST_UNCENTRED, MOST_ITERATIONS = 1e5, 10**7
TWIN_DISTANCE = 1e-5


class LinearFit(NamedTuple):
    """A row for each output. An SVM's are the pairs (0, 1), (0, 2), ..., and a positive one is for the first."""

    weights: np.ndarray
    biases: np.ndarray
    held_out: np.ndarray
    """`(N, outputs)`: each video's outputs from a fit that never saw its group."""


def penalty_from_spread(features: np.ndarray) -> float:
    """Return a C that suits the features' scale, and uses no label.

    Averaged features are nearly parallel. At C = 1 an SVM then votes for the larger class, which a held-out video's
    never is, and scores far below chance.
    """
    return C_AT_UNIT_SPREAD / max(float(features.var(0, dtype=np.float64).sum()), 1e-12)


def require_few_enough(videos: int) -> None:
    if videos > MOST_VIDEOS:
        raise UserError(f"The probe takes up to {MOST_VIDEOS:,} videos, not {videos:,}. Fine-tune instead.")


def folds_of(groups: np.ndarray, labels: np.ndarray) -> np.ndarray | None:
    """Return each video's fold, or None if there are few enough for each group to be left out alone."""
    if len(groups) <= MOST_LEFT_OUT_SINGLY or len(np.unique(groups)) <= FEW_GROUPS:
        return None
    _, first, place = np.unique(groups, return_index=True, return_inverse=True)
    # In turn, class by class, so that the folds are alike; and shuffled, since neighbours in a listing are alike.
    order = np.lexsort((np.random.default_rng(0).random(len(first)), labels[first]))
    return np.argsort(order)[place] % FOLDS


def fit_and_leave_out(
    features: np.ndarray, labels: np.ndarray, groups: np.ndarray, penalty: float, trains: np.ndarray | None = None
) -> LinearFit:
    """Fit features `(N, D)`, with labels from 0 that skip no number. With `trains`, only those rows are learned from.

    Leaving a group out changes only the pairs in which it has a support vector, so only those are fitted again.
    """
    trains = np.arange(len(features)) if trains is None else trains
    require_few_enough(len(trains))
    pairs = list(combinations(range(labels.max() + 1), 2))
    groups, learned = np.unique(groups, return_inverse=True)[1], features[trains].astype(np.float64)

    def products_with(others: np.ndarray) -> np.ndarray:
        pieces = np.array_split(features, features.size // 2**24 + 1)
        return np.concatenate([piece.astype(np.float64, copy=False) @ others.T for piece in pieces])

    # Once for all pairs, unless that would take far more memory than the features do.
    all_products = products_with(learned) if len(trains) <= max(features.shape[1], MOST_LEFT_OUT_SINGLY) else None

    def fit_pair(first: int, second: int) -> tuple[np.ndarray, float, np.ndarray]:
        places = np.flatnonzero(np.isin(labels[trains], (first, second)))
        members, is_first = trains[places], labels[trains[places]] == first
        products = products_with(learned[places]) if all_products is None else all_products[:, places]
        duals, bias = _solve(products[members], is_first, penalty)
        decisions = products @ duals + bias
        for group in np.unique(groups[members]):
            left_out, kept = np.flatnonzero(groups == group), groups[members] != group
            # A lone video outside the margin stays there without itself. Others might lie within rounding of 0.
            if len(left_out) > 1 or duals[~kept].any():
                refitted, refitted_bias = _solve(products[members[kept]].compress(kept, 1), is_first[kept], penalty)
                decisions[left_out] = products[left_out][:, kept] @ refitted + refitted_bias
        return duals @ learned[places], bias, decisions

    weights, biases, decisions = zip(*(fit_pair(*pair) for pair in track(pairs, "Fitting SVMs")), strict=True)
    return LinearFit(np.array(weights), np.array(biases), np.array(decisions).T)


def fit_temperature(scores: Tensor, labels: Tensor) -> float:
    """Return the temperature that makes held-out scores the likeliest probabilities (Guo et al., 2017).

    As in Platt's scaling, the labels are softened by their number, so that a few right answers bring no certainty.
    A video whose class was left out with it had no chance, and doesn't count.
    """
    possible = scores[torch.arange(len(labels)), labels] > 1e-15
    logs, labels = scores[possible].log().clamp(min=-30), labels[possible]

    def loss(log_temperature: float) -> float:
        return float(F.cross_entropy(logs / math.exp(log_temperature), labels, label_smoothing=1 / (len(labels) + 2)))

    return math.exp(minimize_scalar(loss, bounds=(-3, 3)).x) if len(labels) else 1.0


def _solve(gram: np.ndarray, is_first: np.ndarray, penalty: float) -> tuple[np.ndarray, float]:
    """Return each video's signed dual weight, and the bias."""
    duals = np.zeros(len(gram))
    if is_first.all() or not is_first.any():  # a class that is left out whole loses every vote
        return duals, np.inf if is_first.any() else -np.inf
    # libsvm rounds products to float32. With nearly equal features that is all noise, and it would never end.
    # Moving the origin to their mean keeps the digits, and changes only the bias.
    means = np.zeros(len(gram))
    if penalty * gram[0, 0] > MOST_UNCENTRED:
        means = gram.mean(0)
        gram = gram - means - means[:, None] + means.mean()
    # What `SVC.fit` calls: see "Private names" in docs/architecture.md.
    _libsvm.set_verbosity_wrap(0)
    support, _, _, weights, bias, *_ = _libsvm.fit(
        gram, 1.0 - is_first, kernel="precomputed", C=penalty, max_iter=MOST_ITERATIONS
    )
    duals[support] = weights[0]
    return duals, bias[0] - duals @ means


class LeaveOneOutSVM(WholeSetMetric):
    """The share of videos that scikit-learn's `SVC(kernel="linear")` gets right when it has seen all the others.

    Args:
        C: The SVM's penalty. By default, 10 over the features' mean squared distance from their mean.
        options: Those of `torchmetrics.Metric`.

    Attributes:
        predictions: After `compute`, each video's predicted label, in the order of the ids or else of the updates.
    """

    higher_is_better = True
    features: list[Tensor]
    tags: list[Tensor]

    def __init__(self, C: float | None = None, **options: Any) -> None:
        super().__init__(**options)
        require_at_least(1e-12, C=C)
        self.C, self.predictions = C, torch.empty(0, dtype=torch.int64)
        # Flat, and of the metric's own type: that is what a rank without any update sends.
        self.add_state("features", [], dist_reduce_fx="cat")
        self.add_state("tags", [], dist_reduce_fx="cat")

    @property
    def dtype(self) -> torch.dtype:
        return torch.float64

    def update(self, features: Tensor, labels: Tensor, groups: Tensor | None = None, ids: Tensor | None = None) -> None:
        """Add features `(B, D)`, used as they are, with whole-number labels `(B,)`.

        Videos of one of the `groups` are left out together. Videos with one of the `ids` count once: a distributed
        sampler repeats some, and a video's twin would give its label away. Without ids, equal videos count once
        wherever there are several ranks.
        """
        given = [torch.full((len(features),), torch.nan) if tag is None else tag for tag in (labels, groups, ids)]
        if features.ndim != 2 or any(tag.shape != features.shape[:1] for tag in given):
            raise UserError(f"Features must be (B, D), with B labels, not {tuple(features.shape)}, {len(labels)}.")
        self.features.append(features.detach().to(self.device).double().flatten())
        self.tags.append(torch.stack([tag.to(self.device).double() for tag in given], 1).flatten())

    def compute(self) -> Tensor:
        tags = dim_zero_cat(self.tags).view(-1, 3).cpu().numpy() if len(self.tags) else np.empty((0, 3))
        if len(np.unique(tags[:, 0])) < 2:
            raise UserError("An SVM needs videos of two classes or more.")
        features = dim_zero_cat(self.features).view(len(tags), -1).cpu().numpy()
        if not np.isfinite(features).all():
            raise UserError("Some features are NaN or infinite. Check the videos and the network that made them.")
        kept = self._distinct(features, tags)
        features, (labels, groups, _) = features[kept], tags[kept].T
        classes, numbers = np.unique(labels, return_inverse=True)
        groups = np.arange(len(labels)) if np.isnan(groups).any() else groups
        svm = fit_and_leave_out(features, numbers, groups, self.C or penalty_from_spread(features))
        predicted = classes[voted_scores(torch.from_numpy(svm.held_out), len(classes)).argmax(1)]
        self.predictions = torch.from_numpy(predicted).long()
        return torch.tensor((predicted == labels).mean(), device=self.device)

    def _distinct(self, features: np.ndarray, tags: np.ndarray) -> np.ndarray:
        if not np.isnan(ids := tags[:, 2]).any():
            return np.unique(ids, return_index=True)[1]
        if (
            self.sync_on_compute
            and torch.distributed.is_initialized()
            and torch.distributed.get_world_size(self.process_group) > 1
        ):
            # Nearly equal, because a batch's size changes a network's last digits.
            rows = torch.from_numpy(features)
            twins = torch.cdist(rows, rows) <= TWIN_DISTANCE * rows.norm(dim=1)
            return np.flatnonzero(~np.tril(twins.numpy() & (tags[:, :1] == tags[:, 0]), -1).any(1))
        return np.arange(len(tags))
