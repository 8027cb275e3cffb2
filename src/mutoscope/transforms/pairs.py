"""Affine maps, and FlowNet's augmentation of image pairs with the flow transformed to match.

A map is `(..., 2, 3)`, and acts on points (x, y) that are counted in pixels from an image's centre.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from mutoscope.batches import Pairs
from mutoscope.transforms.clips import chance, per_sample, uniform


def pixel_grid(height: int, width: int, device: torch.device) -> Tensor:
    """Return every pixel's own place, `(2, H, W)`."""
    x, y = (torch.arange(side, device=device) - (side - 1) / 2 for side in (width, height))
    return torch.stack(torch.meshgrid(x, y, indexing="xy"))


def matrix(*entries: Tensor) -> Tensor:
    """Build affine maps from their six entries, row by row."""
    return torch.stack(torch.broadcast_tensors(*entries), -1).unflatten(-1, (2, 3))


def similarity(scale_x: Tensor, scale_y: Tensor, angle: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Scale each axis, then rotate by an angle in radians, then shift."""
    cos, sin = angle.cos(), angle.sin()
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


ANGLE, SHIFT, ZOOM = math.radians(17), 0.2, (0.9, 2.0)
# The second image's own, further transform.
EXTRA_ANGLE, EXTRA_SHIFT, EXTRA_ZOOM = math.radians(1), 0.01, 0.02


def _sample(source: Tensor, places: Tensor) -> Tensor:
    """Sample `(B, C, H, W)` at places `(B, 2, h, w)`, in pixels from its centre, with border padding."""
    height, width = source.shape[2:]
    grid = torch.stack([places[:, 0] * (2 / width), places[:, 1] * (2 / height)], -1)
    return F.grid_sample(source, grid, padding_mode="border", align_corners=False)


def warp(pairs: Pairs, first: Tensor, second: Tensor, size: tuple[int, int]) -> Pairs:
    """Warp each image by its own affine map, from pixels of the result to pixels of the source."""
    height, width = pairs.flow.shape[2:]
    pixels = pixel_grid(*size, first.device)
    places = transform(first, pixels)
    images = _sample(pairs.images[:, 0], places), _sample(pairs.images[:, 1], transform(second, pixels))
    # A vector that touches an unknown one comes out as NaN too.
    flow = transform(inverse(second), places + _sample(pairs.flow, places)) - pixels
    inside = (places[:, :1].abs() <= (width - 1) / 2 + 1e-3) & (places[:, 1:].abs() <= (height - 1) / 2 + 1e-3)
    return Pairs(torch.stack(images, 1), flow.where(inside, torch.nan))


def random_views(pairs: Pairs, size: tuple[int, int], stereo: bool) -> Pairs:
    """Shift, rotate, zoom and flip into crops of `size`. Stereo pairs keep their rows in line."""
    flow, (height, width) = pairs.flow, pairs.flow.shape[2:]

    def within(limit: float) -> Tensor:
        return uniform(flow, -limit, limit)

    def shift(source: int, crop: int) -> Tensor:
        """Return a shift that keeps the crop on the picture."""
        return within(1) * ((source - crop * scale) / 2).clamp(0, SHIFT * source)

    scale = min(1, height / size[0], width / size[1]) / uniform(flow, *ZOOM)
    flip_x, flip_y = (1 - 2 * chance(flow, 0.5).float() for _ in range(2))
    free = 0 if stereo else 1
    first = similarity(
        flip_x * scale, flip_y * scale, within(free * ANGLE), shift(width, size[1]), shift(height, size[0])
    )
    zoom = 1 + within(free * EXTRA_ZOOM)
    nudge = within(EXTRA_SHIFT * size[1]), within(free * EXTRA_SHIFT * size[0])
    return warp(pairs, first, compose(first, similarity(zoom, zoom, within(free * EXTRA_ANGLE), *nudge)), size)


def random_exposure(images: Tensor) -> Tensor:
    """Vary gain, colour, gamma and noise, alike for both images of `(B, 2, 3, H, W)` but for a slight flicker."""
    count, device = len(images), images.device
    gain = per_sample(uniform(images, -0.4, 0.4), images) + 0.2 * (torch.rand(count, 1, 3, 1, 1, device=device) * 2 - 1)
    gain = gain + 0.02 * (torch.rand(count, 2, 1, 1, 1, device=device) * 2 - 1)
    # As logarithms, because `pow` with a tensor of exponents is several times slower.
    lit = images.clamp(min=1e-4).log_().mul_(per_sample(uniform(images, 0.7, 1.5), images)).add_(gain).exp_()
    # One sheet of noise serves the batch: drawing it is the slowest part on a CPU.
    noise = torch.randn(images.shape[1:], device=device)
    return lit.addcmul_(noise, per_sample(uniform(images, 0, 0.04), images)).clamp_(0, 1)
