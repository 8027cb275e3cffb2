"""Kernel Video Distance (Unterthiner et al., 2018): the unbiased MMD² with the kernel (x·y/d + 1)³."""

from typing import NamedTuple

import torch
from torch import Tensor

from mutoscope.metrics.base import Samples, StoringMetric, blocks


class KernelSums(NamedTuple):
    """The kernel's sums over pairs of clips, and the numbers of those pairs, for each pair of groups: `(G, G)`."""

    sums: Tensor
    pairs: Tensor

    @property
    def mean(self) -> Tensor:
        return self.sums.sum() / self.pairs.sum()


def kernel_sums(one: Samples, other: Samples | None = None, groups: int = 1) -> KernelSums:
    """Sum the kernel between two sets, or else within one.

    Within a set, pairs from one video are left out, as a clip's pair with itself is: they too would bias the estimate.
    """
    within, other = other is None, other or one
    rows, columns = (torch.eye(groups, dtype=torch.float64, device="cpu")[part.groups(groups)] for part in (one, other))
    sums, pairs = rows.new_zeros(groups, groups), rows.sum(0).outer(columns.sum(0))
    for block in blocks(one, other):
        kernel = (one.features[block] @ other.features.T).div_(one.features.shape[1]).add_(1).pow_(3)
        if within:
            kernel.masked_fill_(one.videos[block, None] == one.videos, 0)
        sums += rows[block].T @ kernel @ columns
    if within:
        pairs -= (rows.T @ one.videos.bincount()[one.videos].double()).diag()
    return KernelSums(sums, pairs)


def kernel_distance(real: Samples, fake: Samples) -> Tensor:
    return kernel_sums(real).mean + kernel_sums(fake).mean - 2 * kernel_sums(real, fake).mean


class KernelVideoDistance(StoringMetric):
    """KVD. Lower is better. It is unbiased on any number of clips, and so may be negative.

    Args:
        weights: I3D's state dict. By default, the file in `MUTOSCOPE_I3D_WEIGHTS`, or else the model hub's.
        network: Another network, from clips to `(B, width)`.
        width: How many features the network gives.
        options: Those of `torchmetrics.Metric`.
    """

    higher_is_better = False

    def compute(self) -> Tensor:
        return kernel_distance(*self._samples()).to(self.device)
