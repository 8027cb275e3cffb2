"""Fréchet Video Distance (Unterthiner et al., 2018)."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mutoscope.errors import UserError
from mutoscope.metrics.base import Array, FeatureMetric, Samples
from mutoscope.metrics.i3d import FeatureNetwork, Weights
from mutoscope.nets.i3d import CLASSES

# What float64 sums can't tell from zero, as a share of the features' mean square.
ROUNDING = 1e-14


def moments(features: Tensor) -> Tensor:
    """Return Σ [1, x]ᵀ[1, x] over features `(N, D)`: their count, sum and sum of products in one matrix."""
    rows = F.pad(features.double(), (1, 0), value=1)
    return rows.T @ rows


def _gaussian(sums: Tensor, correction: int) -> tuple[Tensor, Tensor]:
    """Return the mean, and a matrix R such that the covariance is RRᵀ."""
    count = sums[0, 0]
    mean, products = sums[0, 1:] / count, sums[1:, 1:] / count
    variances, axes = torch.linalg.eigh(products - mean.outer(mean))
    # With fewer clips than features most variances are zero, and a square root would magnify their rounding errors.
    kept = variances > ROUNDING * products.trace()
    return mean, axes[:, kept] * (variances[kept] * count / (count - correction)).sqrt()


def frechet_distance(real: Tensor, fake: Tensor, correction: int = 1) -> Tensor:
    """Return |μ₁ − μ₂|² + tr(Σ₁ + Σ₂ − 2 √(Σ₁Σ₂)) for two sets' `moments`, with covariances over N − `correction`.

    tr √(Σ₁Σ₂) is the sum of the singular values of R₁ᵀR₂, which is stable where a matrix square root is not.
    """
    counts = int(real[0, 0]), int(fake[0, 0])
    if min(counts) < 2:
        raise UserError(
            f"A Fréchet distance needs 2 or more clips of each kind, not {counts[0]} real and {counts[1]} fake."
        )
    (real_mean, real_root), (fake_mean, fake_root) = (_gaussian(sums.cpu(), correction) for sums in (real, fake))
    variance = real_root.square().sum() + fake_root.square().sum()
    cross = torch.linalg.svdvals(real_root.T @ fake_root).sum()
    distance = (real_mean - fake_mean).square().sum() + variance - 2 * cross
    return distance.where(distance > 100 * ROUNDING * (variance + real_mean.square().sum()), 0).to(real.device)


class FrechetVideoDistance(FeatureMetric):
    """FVD, in constant memory and summed over ranks. Lower is better, and few clips bias it upward.

    Args:
        weights: I3D's state dict. By default, the file in `MUTOSCOPE_I3D_WEIGHTS`, or else the model hub's.
        network: Another network, from clips to `(B, width)`. The distance is then not FVD.
        width: How many features the network gives.
        correction: Covariances are over N − `correction`. The reference has 1; StyleGAN-V and Latte have 0.
        options: Those of `torchmetrics.Metric`.
    """

    higher_is_better = False
    real_moments: Tensor
    fake_moments: Tensor

    def __init__(
        self,
        weights: Weights = None,
        network: nn.Module | FeatureNetwork | None = None,
        width: int = CLASSES,
        correction: int = 1,
        **options: Any,
    ) -> None:
        super().__init__(weights, network, width, **options)
        self.correction = correction
        self._add_sum("real_moments", width + 1, width + 1)
        self._add_sum("fake_moments", width + 1, width + 1)

    def update(self, clips: Array | None = None, real: bool | None = None, *, features: Array | None = None) -> None:
        """Add clips `(B, T, 3, H, W)`, float in [0, 1] or uint8, or else their `features`, as real or fake."""
        if real is None:
            raise UserError("FrechetVideoDistance.update needs real=True or real=False.")
        added = moments(self._features(clips, features))
        if real:
            self.real_moments = self.real_moments + added
        else:
            self.fake_moments = self.fake_moments + added

    def compute(self) -> Tensor:
        return frechet_distance(self.real_moments, self.fake_moments, self.correction)


MOST_GROUPS, FEWEST_GROUPS = 20, 4


def standard_error(
    real: Tensor, real_videos: Tensor | None, fake: Tensor, fake_videos: Tensor | None, correction: int = 1
) -> float | None:
    """Return the jackknife's standard error for features `(N, D)` of the videos `(N,)`, or None for too few videos.

    It leaves out whole videos, a real and a fake group at a time, because clips of one video are alike. A bootstrap
    would repeat clips, which acts as fewer clips and raises every replicate. Where the videos are unknown, each
    clip counts as one.
    """
    sets = (real, real_videos), (fake, fake_videos)
    groups = min(MOST_GROUPS, *(len(features if videos is None else videos.unique()) for features, videos in sets))
    if groups < FEWEST_GROUPS:
        return None
    return jackknife_error(jackknife(Samples.of(*sets[0]), Samples.of(*sets[1]), groups, correction))


def jackknife(real: Samples, fake: Samples, groups: int, correction: int = 1) -> Tensor:
    """Return the distance without each group of real and fake videos in turn."""

    def without(samples: Samples, group: int) -> Tensor:
        return moments(samples.features[samples.groups(groups) != group])

    return torch.stack([frechet_distance(without(real, g), without(fake, g), correction) for g in range(groups)])


def jackknife_error(estimates: Tensor) -> float:
    return math.sqrt((len(estimates) - 1) * float(estimates.var(correction=0)))
