"""Whether one generator is nearer to the real clips than another, beyond the luck of which videos were sampled."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
lazy from scipy.special import stdtrit

from mutoscope.metrics.base import Samples
from mutoscope.metrics.frechet import FEWEST_GROUPS, MOST_GROUPS, frechet_distance, jackknife, jackknife_error, moments
from mutoscope.metrics.kernel import kernel_sums

# With fewer groups, over 5% of the swaps would leave the two models as they are, or exchange them whole.
FEWEST_KERNEL_GROUPS, MOST_KERNEL_GROUPS = 6, 32
SWAPS, PLAINLY_APART, TIE = 399, 0.99, 1e-9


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


def _with_margin(difference: float, margin: float) -> Difference:
    return Difference(difference, [difference - margin, difference + margin])


def kernel_difference(real: Samples, first: Samples, second: Samples) -> Difference:
    """Return the difference in KVD. The real clips' own term cancels, and most of their luck with it.

    Between two models that are alike the difference is far from normal, and Student's interval would never exclude 0.
    There the interval spans as many standard errors as 95% of the differences do when the models swap groups of videos
    at random. Swapping is unsound where their clips plainly differ, and there Student's interval holds.
    """
    groups = min(MOST_KERNEL_GROUPS, *(part.video_count for part in (real, first, second)))
    # Sums and counts as (2, G, 2G) and (2, 2G, 2G), with the first model's groups before the second's.
    of_real, own = (
        [torch.stack(kernel_sums(one, other, groups)) for one, other in pairs]
        for pairs in ([(real, first), (real, second)], [(first, None), (first, second), (second, None)])
    )
    across, among = torch.cat(of_real, 2), torch.cat([torch.cat(own[:2], 2), torch.cat([own[1].mT, own[2]], 2)], 1)
    swapped = torch.from_numpy(np.random.default_rng(0).integers(2, size=(1 + SWAPS, groups)))
    swapped[0] = 0

    differences, shares = across.new_zeros(1 + SWAPS), across.new_zeros(1 + SWAPS, groups, groups)
    firsts, seconds = (torch.arange(groups, device="cpu") + groups * half for half in (swapped, 1 - swapped))
    apart = -2 * torch.div(*among[:, firsts[:, :, None], seconds[:, None]].sum((2, 3)))  # KVD between the models
    for sign, chosen in ((-1, firsts), (1, seconds)):
        within = among[:, chosen[:, :, None], chosen[:, None]]
        apart += torch.div(*within.sum((2, 3)))
        for weight, (sums, pairs) in ((sign, within), (-2 * sign, across.mT[:, chosen])):
            count = pairs.sum((1, 2), keepdim=True)
            mean = sums.sum((1, 2), keepdim=True) / count
            differences += weight * mean.flatten()
            shares += (sums - mean * pairs) * (weight / count)
    if groups < FEWEST_KERNEL_GROUPS:
        return Difference(float(differences[0]), None)
    errors = _standard_errors((shares + shares.mT) / 2)
    if apart[0] > apart[1:].quantile(PLAINLY_APART) * (1 - TIE):
        spans = float(stdtrit(groups - 1, 0.975))
    else:
        spans = float((differences / errors)[1:].nan_to_num().abs().quantile(0.95, interpolation="higher")) * (1 + TIE)
    return _with_margin(float(differences[0]), spans * float(errors[0]))


def _standard_errors(shares: Tensor) -> Tensor:
    """Return the standard errors of U-statistics, from each pair of groups' centred share in them: `(N, G, G)`.

    The jackknife counts the variance of the pairwise part twice, so one of the two is taken back.
    """
    groups, of_groups = shares.shape[1], shares.sum(2)
    jackknifed = 4 * groups * (groups - 1) / (groups - 2) ** 2 * of_groups.square().sum(1)
    residuals = shares - (of_groups[:, :, None] + of_groups[:, None]) / (groups - 2)
    residuals.diagonal(dim1=1, dim2=2).zero_()
    pairwise = 2 * (groups - 1) / (groups - 3) * residuals.square().sum((1, 2))
    return (jackknifed - pairwise).maximum(pairwise).sqrt()


def frechet_differences(
    real: Samples, models: list[Samples], pairs: list[tuple[int, int]], correction: int = 1
) -> list[Difference]:
    """Return the difference in FVD for each pair. Its jackknife leaves the same real videos out for every model."""
    groups = min(MOST_GROUPS, *(part.video_count for part in (real, *models)))
    whole = [float(frechet_distance(moments(real.features), moments(fake.features), correction)) for fake in models]
    if groups < FEWEST_GROUPS:
        return [Difference(whole[second] - whole[first], None) for first, second in pairs]
    spans = float(stdtrit(groups - 1, 0.975))
    parts = [jackknife(real, fake, groups, correction) for fake in models]
    return [
        _with_margin(whole[second] - whole[first], spans * jackknife_error(parts[second] - parts[first]))
        for first, second in pairs
    ]
