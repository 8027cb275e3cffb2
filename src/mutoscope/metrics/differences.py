"""Whether one generator is nearer to the real clips than another, beyond the luck of which videos were sampled."""

import math
from typing import NamedTuple

import torch
lazy from scipy.special import stdtrit

from mutoscope.metrics.base import Samples
from mutoscope.metrics.frechet import FEWEST_GROUPS, MOST_GROUPS, frechet_distance, jackknife, jackknife_error, moments
from mutoscope.metrics.kernel import kernel_sums

MOST_KERNEL_GROUPS = 100


class Difference(NamedTuple):
    """The second model's distance less the first's, and its 95% interval if there are enough videos for one."""

    difference: float
    interval: list[float] | None

    @property
    def verdict(self) -> str:
        if self.interval is None:
            return "too few videos to tell"
        low, high = self.interval
        return "better" if high < 0 else "worse" if low > 0 else "not told apart"


def _with_interval(difference: float, error: float, groups: int) -> Difference:
    margin = float(stdtrit(groups - 1, 0.975)) * error
    return Difference(difference, [difference - margin, difference + margin])


def kernel_difference(real: Samples, first: Samples, second: Samples) -> Difference:
    """Return the difference in KVD. The real clips' own term cancels, and most of their luck with it.

    It is a U-statistic over groups of videos. The jackknife counts the variance of such a statistic's pairwise part
    twice, and between two good models that part is all there is, so one of the two is taken back.
    """
    groups = min(MOST_KERNEL_GROUPS, *(part.video_count for part in (real, first, second)))
    terms = [
        (1, kernel_sums(second, None, groups)),
        (-1, kernel_sums(first, None, groups)),
        (-2, kernel_sums(real, second, groups)),
        (2, kernel_sums(real, first, groups)),
    ]
    difference = sum(weight * float(term.mean) for weight, term in terms)
    if groups < FEWEST_GROUPS:
        return Difference(difference, None)
    shares = torch.stack([weight * (term.sums - term.mean * term.pairs) / term.pairs.sum() for weight, term in terms])
    shares = (shares.sum(0) + shares.sum(0).T) / 2
    of_groups = shares.sum(1)
    jackknifed = 4 * groups * (groups - 1) / (groups - 2) ** 2 * float(of_groups.square().sum())
    residuals = (shares - (of_groups[:, None] + of_groups) / (groups - 2)).fill_diagonal_(0)
    pairwise = 2 * (groups - 1) / (groups - 3) * float(residuals.square().sum())
    return _with_interval(difference, math.sqrt(max(jackknifed - pairwise, pairwise)), groups)


def frechet_differences(
    real: Samples, models: list[Samples], pairs: list[tuple[int, int]], correction: int = 1
) -> list[Difference]:
    """Return the difference in FVD for each pair. Its jackknife leaves the same real videos out for every model."""
    groups = min(MOST_GROUPS, *(part.video_count for part in (real, *models)))
    whole = [float(frechet_distance(moments(real.features), moments(fake.features), correction)) for fake in models]
    if groups < FEWEST_GROUPS:
        return [Difference(whole[second] - whole[first], None) for first, second in pairs]
    parts = [jackknife(real, fake, groups, correction) for fake in models]
    return [
        _with_interval(whole[second] - whole[first], jackknife_error(parts[second] - parts[first]), groups)
        for first, second in pairs
    ]
