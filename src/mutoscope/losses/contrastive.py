"""Equation 2 of SVGAN."""

import torch
from torch import Tensor
from torch.nn import functional as F

from mutoscope.losses.classification import Attempt, classification


def contrastive(first: Tensor, second: Tensor, temperature: float, literal: bool = False) -> Attempt:
    """`-log[exp(sim(hᵢ, hⱼ) / τ) / Σₖ exp(sim(hᵢ, hₖ) / τ)]`, averaged over all 2B views.

    `first` and `second` are `(B, D)`: two views of each video. The sum runs over every other view, as in SimCLR's
    NT-Xent. The `literal` form leaves the positive out of it, as the paper prints it.
    """
    with torch.autocast(first.device.type, enabled=False):  # a small τ magnifies any rounding
        views = F.normalize(torch.cat([first, second]).float(), dim=1)
        itself = torch.eye(len(views), dtype=torch.bool, device=views.device)
        logits = (views @ views.T / temperature).masked_fill(itself, -torch.inf)
    partners = torch.arange(len(views), device=views.device).roll(len(first))
    attempt = classification(logits, partners)
    if not literal:
        return attempt
    negatives = logits.masked_fill(itself.roll(len(first), 1), -torch.inf)
    return attempt._replace(loss=(negatives.logsumexp(1) - logits.gather(1, partners[:, None])[:, 0]).mean())
