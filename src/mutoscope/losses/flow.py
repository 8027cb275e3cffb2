"""Losses on flow `(B, 2, H, W)` in pixels. NaN in the truth means unknown."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from mutoscope.batches import Estimate
from mutoscope.media import UNKNOWN_ABOVE

BIN_PIXELS, BINS = 2, 65

Distance = Callable[[Tensor, Tensor], Tensor]
"""Two flows to `(B, H, W)`."""


def is_known(truth: Tensor) -> Tensor:
    """Return where the flow is known, as `(B, 1, H, W)`."""
    return (truth.abs() <= UNKNOWN_ABOVE).all(1, keepdim=True)


def end_point(flow: Tensor, target: Tensor) -> Tensor:
    return torch.linalg.vector_norm((flow - target).movedim(1, -1).contiguous(), dim=-1)


def squared_end_point(flow: Tensor, target: Tensor) -> Tensor:
    return (flow - target).square().sum(1)


def robust_end_point(flow: Tensor, target: Tensor) -> Tensor:
    """The end-point error to the power 0.6 (generalised Charbonnier), so that occlusions don't drown small errors."""
    return (squared_end_point(flow, target) + 1e-3) ** 0.3


def binned_cross_entropy(flow: Tensor, target: Tensor, temperature: float = 2) -> Tensor:
    """The paper's L_old as it is printed: `-T² Σ p(target) log p(flow)`, where p spreads x and y over soft bins."""
    centres = torch.arange(BINS, device=flow.device) - BINS // 2
    ours, theirs = (-(x[..., None] / BIN_PIXELS - centres).square() / (2 * temperature) for x in (flow, target))
    return -(temperature**2) * (theirs.softmax(-1) * ours.log_softmax(-1)).sum((1, -1))


def multi_scale(estimates: Sequence[Estimate], truth: Tensor, distance: Distance = end_point) -> Tensor:
    """Return the distance from area-averaged truth. Each vector counts by the share of its area that is known."""
    known = is_known(truth)
    height, width = (max([each.stride * each.flow.shape[axis] for each in estimates]) for axis in (2, 3))
    sums = F.pad(torch.cat([truth.where(known, 0), known], 1), (0, width - truth.shape[3], 0, height - truth.shape[2]))
    pooled, finer, errors = {}, 1, []
    for stride in sorted({each.stride for each in estimates}):
        sums = pooled[stride] = F.avg_pool2d(sums, stride // finer)
        finer = stride
    for flow, stride, _ in estimates:
        sums = pooled[stride][..., : flow.shape[2], : flow.shape[3]]
        share = sums[:, 2]
        error = distance(flow, sums[:, :2] / share[:, None].clamp(min=1e-9))
        errors.append((error * share).sum() / share.sum().clamp(min=1e-9))
    return _weighted_mean(errors, estimates)


def distillation(estimates: Sequence[Estimate], teachers: Sequence[Estimate], distance: Distance) -> Tensor:
    """Return the distance of each estimate from the teacher's that matches it."""
    errors = [distance(ours.flow, theirs.flow).mean() for ours, theirs in zip(estimates, teachers, strict=True)]
    return _weighted_mean(errors, estimates)


def _weighted_mean(errors: Sequence[Tensor], estimates: Sequence[Estimate]) -> Tensor:
    weights = [each.weight for each in estimates]
    return torch.stack([weight * error for weight, error in zip(weights, errors, strict=True)]).sum() / sum(weights)
