"""Losses on flow `(B, 2, H, W)` in pixels. NaN in the truth means unknown."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from mutoscope.media import UNKNOWN_ABOVE

SCALE_WEIGHTS = (4, 2, 1, 1, 1)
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


def binned_cross_entropy(flow: Tensor, target: Tensor, temperature: float = 2) -> Tensor:
    """The paper's L_old as it is printed: `-T² Σ p(target) log p(flow)`, where p spreads x and y over soft bins."""
    centres = torch.arange(BINS, device=flow.device) - BINS // 2
    ours, theirs = (-(x[..., None] / BIN_PIXELS - centres).square() / (2 * temperature) for x in (flow, target))
    return -(temperature**2) * (theirs.softmax(-1) * ours.log_softmax(-1)).sum((1, -1))


def over_scales(errors: Sequence[Tensor]) -> Tensor:
    """Return FlowNet's weighted mean of each scale's error, fine to coarse."""
    weights = SCALE_WEIGHTS[: len(errors)]
    return torch.stack([weight * error for weight, error in zip(weights, errors, strict=True)]).sum() / sum(weights)


def multi_scale(flows: Sequence[Tensor], truth: Tensor, finest: int, distance: Distance = end_point) -> Tensor:
    """Return the distance from area-averaged truth. `flows[k]` has one vector for `finest · 2ᵏ` pixels each way.

    Each vector counts by the share of its area that is known. The flows may reach past the truth's far edges.
    """
    known = is_known(truth)
    sums = torch.cat([truth.where(known, 0), known], 1)
    below, right = (finest * ours - theirs for ours, theirs in zip(flows[0].shape[2:], truth.shape[2:], strict=True))
    sums, errors = F.pad(sums, (0, right, 0, below)), []
    for flow in flows:
        sums = F.avg_pool2d(sums, sums.shape[2] // flow.shape[2])
        share = sums[:, 2]
        error = distance(flow, sums[:, :2] / share[:, None].clamp(min=1e-9))
        errors.append((error * share).sum() / share.sum().clamp(min=1e-9))
    return over_scales(errors)
