"""Equations 6 and 7 of SVGAN, as losses to minimise. Logits have any shape, and are averaged."""

from torch import Tensor
from torch.nn import functional as F


def called_real(logits: Tensor) -> Tensor:
    """`-E log D(x)`: a discriminator's loss on real inputs, and the generator's non-saturating loss."""
    return F.softplus(-logits.float()).mean()


def called_fake(logits: Tensor) -> Tensor:
    """`-E log(1 - D(x))`: a discriminator's loss on generated inputs."""
    return called_real(-logits)
