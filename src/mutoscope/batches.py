"""Typed batches, and the two forms of pixels: uint8 while they travel, float in [0, 1] at every public boundary."""

from typing import NamedTuple

import torch
from torch import Tensor


class ScoringBatch(NamedTuple):
    """Real clips to score against. It may be empty on a rank that has run out."""

    clips: Tensor
    """`(B, T, C, H, W)`."""
    ids: Tensor
    """`(B,)`: each clip's place in the whole draw, over all ranks."""
    videos: Tensor
    """`(B,)`: the number of the video that each clip is from."""


def to_unit(pixels: Tensor) -> Tensor:
    """uint8 to float in [0, 1]."""
    return pixels / 255


def to_uint8(pixels: Tensor) -> Tensor:
    """Float in [0, 1] to the nearest uint8."""
    return pixels.float().mul(255).round_().clamp_(0, 255).to(torch.uint8)
