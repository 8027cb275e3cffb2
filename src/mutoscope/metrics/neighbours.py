"""Precision and recall (Kynkäänniemi et al., 2019), and density and coverage (Naeem et al., 2020).

Around each clip lies a ball that reaches its k-th nearest neighbour in its own set. Neighbours come from other videos:
clips of one video nearly coincide, and would shrink every ball to nothing.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from mutoscope.errors import require_at_least
from mutoscope.metrics.base import Samples, StoringMetric, blocks
from mutoscope.metrics.i3d import FeatureNetwork, Weights
from mutoscope.nets.i3d import CLASSES

NEIGHBOURS = 5


class Neighbourhoods(NamedTuple):
    """How two sets lie in each other's balls.

    Attributes:
        realism: For each generated clip, the largest radius over distance among the real clips. Above 1 is in a ball.
        reach: For each real clip, its radius over the distance of the nearest generated clip. Above 1 is covered.
    """

    precision: float
    recall: float
    density: float
    coverage: float
    realism: Tensor
    reach: Tensor


def usable_neighbours(samples: Samples, k: int = NEIGHBOURS) -> int:
    """Return `k`, or fewer if a clip has fewer in other videos."""
    return min(k, len(samples.videos) - int(samples.videos.bincount().max()))


def _distances(one: Tensor, other: Tensor) -> Tensor:
    return torch.cdist(one, other, compute_mode="use_mm_for_euclid_dist")


def _radii(samples: Samples, k: int) -> Tensor:
    radii = torch.empty_like(samples.features[:, 0])
    for block in blocks(samples, samples):
        distances = _distances(samples.features[block], samples.features)
        distances.masked_fill_(samples.videos[block, None] == samples.videos, torch.inf)
        radii[block] = distances.topk(k, largest=False).values[:, -1]
    return radii


def neighbourhoods(real: Samples, fake: Samples, k: int = NEIGHBOURS) -> Neighbourhoods:
    real_k = usable_neighbours(real, k)
    real_radii, fake_radii = _radii(real, real_k), _radii(fake, usable_neighbours(fake, k))
    realism, reach, inside, recalled = torch.zeros_like(fake_radii), torch.empty_like(real_radii), 0, 0
    for block in blocks(real, fake):
        distances = _distances(real.features[block], fake.features)
        recalled += int((distances < fake_radii).any(1).sum())
        ratios = (real_radii[block, None] / distances).nan_to_num_(nan=0)
        inside += int((ratios > 1).sum())
        realism, reach[block] = realism.maximum(ratios.amax(0)), ratios.amax(1)
    precision, coverage = (float((ratios > 1).double().mean()) for ratios in (realism, reach))
    return Neighbourhoods(precision, recalled / len(reach), inside / (real_k * len(realism)), coverage, realism, reach)


class NeighbourMetric(StoringMetric):
    """One of the four. Higher is better.

    Args:
        weights: I3D's state dict. By default, the file in `MUTOSCOPE_I3D_WEIGHTS`, or else the model hub's.
        network: Another network, from clips to `(B, width)`.
        width: How many features the network gives.
        k: Which neighbour a ball reaches.
        options: Those of `torchmetrics.Metric`.
    """

    higher_is_better = True
    field: str

    def __init__(
        self,
        weights: Weights = None,
        network: nn.Module | FeatureNetwork | None = None,
        width: int = CLASSES,
        k: int = NEIGHBOURS,
        **options: Any,
    ) -> None:
        require_at_least(1, k=k)
        super().__init__(weights, network, width, **options)
        self.k = k

    def compute(self) -> Tensor:
        value = getattr(neighbourhoods(*self._samples(), self.k), self.field)
        return torch.tensor(value, dtype=torch.float64, device=self.device)


class VideoPrecision(NeighbourMetric):
    """Quality: the share of generated clips that lie in a real clip's ball."""

    field = "precision"


class VideoRecall(NeighbourMetric):
    """Variety: the share of real clips that lie in a generated clip's ball."""

    field = "recall"


class VideoDensity(NeighbourMetric):
    """Quality: how many real balls a generated clip lies in, over k. Real clips score about 1."""

    field = "density"


class VideoCoverage(NeighbourMetric):
    """Variety: the share of real clips whose ball holds a generated clip."""

    field = "coverage"
