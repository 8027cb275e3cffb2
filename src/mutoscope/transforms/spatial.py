"""Crops and shifts of `(B, ..., H, W)`. All the frames of a sample move together."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from mutoscope.transforms.draws import below, chance, uniform


def window(pixels: Tensor, width: Tensor, height: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Stretch a window of each sample over the whole frame, with grey outside the picture.

    `width` and `height` are shares of the frame, negative to mirror. The centre `(x, y)` runs from -1 to 1.
    """

    def taps(length: int, extent: Tensor, centre: Tensor) -> Tensor:
        """Bilinear weights `(B, out, in)`. As a product of matrices, this has a quick and repeatable gradient."""
        pixel = torch.arange(length, device=pixels.device) - (length - 1) / 2
        source = pixel * extent[:, None] + centre[:, None] * length / 2
        inside = source.clamp(pixel[0], pixel[-1])
        return F.relu(1 - (inside[..., None] - pixel).abs()) * (source.abs() <= length / 2)[..., None]

    with torch.autocast(pixels.device.type, enabled=False):
        rows, columns = taps(pixels.shape[-2], height, y), taps(pixels.shape[-1], width, x)
        return torch.einsum("byh,b...hw,bxw->b...yx", rows, pixels - 0.5, columns) + 0.5


def random_shift(pixels: Tensor, share: float) -> Tensor:
    """Shift by whole pixels, up to `share` of the frame each way."""
    x, y = (
        (below(pixels, 2 * round(length * share) + 1) - round(length * share)) * 2 / length
        for length in (pixels.shape[-1], pixels.shape[-2])
    )
    return window(pixels, torch.ones_like(x), torch.ones_like(y), x, y)


def random_crop(pixels: Tensor, share: float) -> Tensor:
    """Enlarge a window of `share` of each side."""
    x, y = (uniform(pixels, share - 1, 1 - share) for _ in range(2))
    return window(pixels, torch.full_like(x, share), torch.full_like(y, share), x, y)


def random_resized_crop(pixels: Tensor, least_area: float) -> Tensor:
    """Enlarge a window of any area from `least_area` up, between 3:4 and 4:3, mirrored half of the time."""
    area, aspect = uniform(pixels, least_area, 1), uniform(pixels, -math.log(4 / 3), math.log(4 / 3)).exp()
    width, height = (area * aspect).sqrt().clamp(max=1), (area / aspect).sqrt().clamp(max=1)
    x, y = uniform(pixels, -1, 1) * (1 - width), uniform(pixels, -1, 1) * (1 - height)
    return window(pixels, torch.where(chance(pixels, 0.5), -width, width), height, x, y)
