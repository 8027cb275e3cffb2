"""SVGAN's losses: Equations 2 and 3 for the pretext tasks, and 6 and 7 for the adversarial game."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F


class LossAndAccuracy(NamedTuple):
    loss: Tensor
    accuracy: Tensor


def classification(logits: Tensor, labels: Tensor) -> LossAndAccuracy:
    """Equation 3, `-log p(label)`, for logits `(B, classes)` and labels `(B,)`."""
    return LossAndAccuracy(F.cross_entropy(logits.float(), labels), (logits.argmax(1) == labels).float().mean())


def contrastive(first: Tensor, second: Tensor, temperature: float, literal: bool = False) -> LossAndAccuracy:
    """Equation 2, `-log[exp(sim(hᵢ, hⱼ) / τ) / Σₖ exp(sim(hᵢ, hₖ) / τ)]`, averaged over all 2B views.

    `first` and `second` are `(B, D)`: two views of each video. The sum runs over every other view, as in SimCLR's
    NT-Xent. The `literal` form leaves the positive out of it, as the paper prints it.
    """
    with torch.autocast(first.device.type, enabled=False):  # a small τ magnifies any rounding
        views = F.normalize(torch.cat([first, second]).float(), dim=1)
        itself = torch.eye(len(views), dtype=torch.bool, device=views.device)
        logits = (views @ views.T / temperature).masked_fill(itself, -torch.inf)
    partners = torch.arange(len(views), device=views.device).roll(len(first))
    result = classification(logits, partners)
    if not literal:
        return result
    negatives = logits.masked_fill(itself.roll(len(first), 1), -torch.inf)
    return result._replace(loss=(negatives.logsumexp(1) - logits.gather(1, partners[:, None])[:, 0]).mean())


def real_loss(logits: Tensor) -> Tensor:
    """`-E log D(x)`: a discriminator's loss on real inputs, and the generator's non-saturating loss."""
    return F.softplus(-logits.float()).mean()


def fake_loss(logits: Tensor) -> Tensor:
    """`-E log(1 - D(x))`: a discriminator's loss on generated inputs."""
    return real_loss(-logits)
