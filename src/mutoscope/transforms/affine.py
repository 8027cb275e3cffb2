"""Affine maps `(..., 2, 3)` of points (x, y), which are counted in pixels from an image's centre."""

import torch
from torch import Tensor


def pixel_grid(height: int, width: int, device: torch.device) -> Tensor:
    """Every pixel's own place, `(2, H, W)`."""
    x, y = (torch.arange(side, device=device) - (side - 1) / 2 for side in (width, height))
    return torch.stack(torch.meshgrid(x, y, indexing="xy"))


def matrix(*entries: Tensor) -> Tensor:
    """Six entries, row by row."""
    return torch.stack(torch.broadcast_tensors(*entries), -1).unflatten(-1, (2, 3))


def similarity(scale_x: Tensor, scale_y: Tensor, turn: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Scale each axis, then turn by an angle in radians, then shift."""
    cos, sin = turn.cos(), turn.sin()
    return matrix(scale_x * cos, -scale_y * sin, x, scale_x * sin, scale_y * cos, y)


# These use no matrix product, which autocast and TF32 would round by whole pixels.
def compose(outer: Tensor, inner: Tensor) -> Tensor:
    product = (outer[..., :2, None] * inner[..., None, :, :]).sum(-2)
    return torch.cat([product[..., :2], product[..., 2:] + outer[..., 2:]], -1)


def inverse(affine: Tensor) -> Tensor:
    a, b, x, c, d, y = affine.flatten(-2).unbind(-1)
    return matrix(d, -b, b * y - d * x, -c, a, c * x - a * y) / (a * d - b * c)[..., None, None]


def transform(affine: Tensor, points: Tensor) -> Tensor:
    """Map points `(..., 2, H, W)`."""
    along_x, along_y, shift = affine[..., None, None].unbind(-3)
    return torch.addcmul(shift, along_x, points[..., :1, :, :]).addcmul_(along_y, points[..., 1:, :, :])
