"""Scenes to pairs of images with their exact flow, a batch at a time on any device."""

import torch
from torch import Tensor
from torch.nn import functional as F

from mutoscope.batches import Pairs
from mutoscope.data.pairs.scenes import Scenes
from mutoscope.transforms.affine import compose, inverse, pixel_grid, transform


def nearest_layers(to_shape: Tensor, roundness: Tensor, pixels: Tensor) -> Tensor:
    """`(B, H, W)`: the layer that each pixel shows."""
    nearest = torch.zeros(len(to_shape), *pixels.shape[1:], dtype=torch.uint8, device=pixels.device)
    for layer in range(1, to_shape.shape[1]):
        u, v = transform(to_shape[:, layer], pixels).square_().unbind(1)
        covered = torch.maximum(u, v).addcmul_(torch.minimum(u, v), roundness[:, layer, None, None]) < 1
        nearest.masked_fill_(covered, layer)
    return nearest.long()


def _of_layer(values: Tensor, layers: Tensor) -> Tensor:
    """Each pixel's own layer's values: `(B, LAYERS, ...)` to `(B, ..., H, W)`."""
    flat = values.flatten(2).mT
    picked = flat.gather(2, layers.flatten(1)[:, None].expand(-1, flat.shape[1], -1))
    return picked.view(len(values), *values.shape[2:], *layers.shape[1:])


def _mapped(affine: Tensor, layers: Tensor, pixels: Tensor) -> Tensor:
    along_x, along_y, shift = _of_layer(affine, layers).unbind(2)
    return torch.addcmul(shift, along_x, pixels[0]).addcmul_(along_y, pixels[1])


def _painted(scenes: Scenes, to_texture: Tensor, layers: Tensor, pixels: Tensor, sheet: Tensor) -> Tensor:
    """The tiles lie one under another on one sheet, so that a single lookup serves every layer."""
    rows, side = sheet.shape[1:]
    # Mirrored at a tile's edges, so that a layer of any size has no seam.
    x, y = _mapped(to_texture, layers, pixels).div_(side - 1).remainder_(2).sub_(1).abs_().unbind(1)
    top = (scenes.tile * (rows // side)).floor() * side
    y = _of_layer(top[..., None], layers)[:, 0].add_(y, alpha=side - 1)
    grid = torch.stack([2 * x - 1, y * (2 / (rows - 1)) - 1], -1)
    texture = F.grid_sample(sheet.expand(len(grid), -1, -1, -1), grid, padding_mode="border", align_corners=True)
    contrast, base = _of_layer(scenes.colour, layers).split([1, 3], 1)
    return torch.addcmul(base, texture.sub_(0.5), contrast).clamp_(0, 1)


def render(scenes: Scenes, sheet: Tensor, size: tuple[int, int]) -> Pairs:
    """`sheet` is `(3, N · side, side)`. The flow is known everywhere, also where the second image hides its end."""
    pixels, back = pixel_grid(*size, sheet.device), inverse(scenes.motion)
    first = nearest_layers(scenes.to_shape, scenes.roundness, pixels)
    second = nearest_layers(compose(scenes.to_shape, back), scenes.roundness, pixels)
    images = (
        _painted(scenes, scenes.to_texture, first, pixels, sheet),
        _painted(scenes, compose(scenes.to_texture, back), second, pixels, sheet),
    )
    return Pairs(torch.stack(images, 1), _mapped(scenes.motion, first, pixels) - pixels)
