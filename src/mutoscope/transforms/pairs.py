"""FlowNet's augmentation of image pairs, with the flow transformed to match. One random draw a pair."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from mutoscope.batches import Pairs
from mutoscope.transforms.affine import compose, inverse, pixel_grid, similarity, transform
from mutoscope.transforms.draws import chance, each, uniform

TURN, SHIFT, ZOOM = math.radians(17), 0.2, (0.9, 2.0)
# The second image's own, further transform.
EXTRA_TURN, EXTRA_SHIFT, EXTRA_ZOOM = math.radians(1), 0.01, 0.02


def _sample(source: Tensor, places: Tensor) -> Tensor:
    """`(B, C, H, W)` at places `(B, 2, h, w)`, in pixels from its centre. Outside, the edge goes on."""
    height, width = source.shape[2:]
    grid = torch.stack([places[:, 0] * (2 / width), places[:, 1] * (2 / height)], -1)
    return F.grid_sample(source, grid, padding_mode="border", align_corners=False)


def warp(pairs: Pairs, first: Tensor, second: Tensor, size: tuple[int, int]) -> Pairs:
    """Each image as seen through its own affine map, from pixels of the result to pixels of the source."""
    height, width = pairs.flow.shape[2:]
    pixels = pixel_grid(*size, first.device)
    places = transform(first, pixels)
    images = _sample(pairs.images[:, 0], places), _sample(pairs.images[:, 1], transform(second, pixels))
    # A vector that touches an unknown one comes out as NaN too.
    flow = transform(inverse(second), places + _sample(pairs.flow, places)) - pixels
    inside = (places[:, :1].abs() <= (width - 1) / 2 + 1e-3) & (places[:, 1:].abs() <= (height - 1) / 2 + 1e-3)
    return Pairs(torch.stack(images, 1), flow.where(inside, torch.nan))


def random_views(pairs: Pairs, size: tuple[int, int], stereo: bool) -> Pairs:
    """Shift, turn, zoom and flip into crops of `size`. Stereo pairs keep their rows in line."""
    flow, (height, width) = pairs.flow, pairs.flow.shape[2:]

    def within(limit: float) -> Tensor:
        return uniform(flow, -limit, limit)

    def shift(source: int, crop: int) -> Tensor:
        """No further than keeps the crop on the picture."""
        return within(1) * ((source - crop * scale) / 2).clamp(0, SHIFT * source)

    scale = min(1, height / size[0], width / size[1]) / uniform(flow, *ZOOM)
    flip_x, flip_y = (1 - 2 * chance(flow, 0.5).float() for _ in range(2))
    free = 0 if stereo else 1
    first = similarity(
        flip_x * scale, flip_y * scale, within(free * TURN), shift(width, size[1]), shift(height, size[0])
    )
    zoom = 1 + within(free * EXTRA_ZOOM)
    nudge = within(EXTRA_SHIFT * size[1]), within(free * EXTRA_SHIFT * size[0])
    return warp(pairs, first, compose(first, similarity(zoom, zoom, within(free * EXTRA_TURN), *nudge)), size)


def random_exposure(images: Tensor) -> Tensor:
    """Gain, colour, gamma and noise, alike for both images of `(B, 2, 3, H, W)`, bar a slight flicker."""
    count, device = len(images), images.device
    gain = each(uniform(images, -0.4, 0.4), images) + 0.2 * (torch.rand(count, 1, 3, 1, 1, device=device) * 2 - 1)
    gain = gain + 0.02 * (torch.rand(count, 2, 1, 1, 1, device=device) * 2 - 1)
    # As logarithms, because `pow` with a tensor of exponents is several times slower.
    lit = images.clamp(min=1e-4).log_().mul_(each(uniform(images, 0.7, 1.5), images)).add_(gain).exp_()
    # One sheet of noise serves the batch: drawing it is the slowest part on a CPU.
    noise = torch.randn(images.shape[1:], device=device)
    return lit.addcmul_(noise, each(uniform(images, 0, 0.04), images)).clamp_(0, 1)
