"""Random scenes of flat, textured layers, rendered as pairs of images with their exact flow on any device."""

import math
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from mutoscope.batches import Pairs
from mutoscope.errors import UserError
from mutoscope.media import UnreadableVideo, find_footage, fit_frame, frames_or_picture
from mutoscope.text import say_skipped, track
from mutoscope.transforms.pairs import compose, inverse, matrix, pixel_grid, similarity, transform

SIDE, TILES, MOST_OWN_TILES = 256, 64, 256
OCTAVES = (4, 8, 16, 32, 64, 128)
FRAMES_APART, MOST_A_VIDEO = 10, 16


def procedural_textures() -> Tensor:
    """Return coloured noise, from smooth to rough. Half of the tiles are cut into patches with sharp edges."""
    random = torch.Generator().manual_seed(0)
    roughness = torch.rand(TILES, 1, 1, 1, generator=random)
    noise = torch.zeros(TILES, 3, 1, 1)
    for side in OCTAVES:
        octave = torch.randn(TILES, 3, side, side, generator=random) * side ** (0.7 * roughness - 0.5)
        noise = F.interpolate(noise, side, mode="bicubic") + octave
    noise = F.interpolate(noise, SIDE, mode="bicubic")
    noise /= noise.std((1, 2, 3), keepdim=True)
    noise[::2] = 0.8 * (4 * noise[::2]).tanh() + 0.3 * noise[::2].roll(SIDE // 2, 2).flip(3)
    # Real surfaces vary more in brightness than in colour.
    mixing = 0.05 * torch.randn(TILES, 3, 3, generator=random) + torch.tensor([0.17, 0, 0])
    return (torch.einsum("nij,njhw->nihw", mixing, noise) + 0.5).clamp(0, 1)


def own_textures(root: Path) -> Tensor:
    """Return the middles of a fixed choice of the images and the video frames under `root`."""
    paths = find_footage(root)
    each = min(max(MOST_OWN_TILES // max(len(paths), 1), 1), MOST_A_VIDEO)
    tiles = []
    for number in track(np.random.default_rng(0).permutation(len(paths))[:MOST_OWN_TILES], "Reading textures"):
        try:
            frames = islice(frames_or_picture(paths[number]), 0, (each - 1) * FRAMES_APART + 1, FRAMES_APART)
            tiles += [fit_frame(frame, SIDE, SIDE) for frame in frames]
        except UnreadableVideo as error:
            say_skipped(str(error.path), error.cause)
    if not tiles:
        raise UserError(f"{root} has no image or video to take textures from. Name another, or no --data.root.")
    return torch.from_numpy(np.stack(tiles)).movedim(-1, 1) / 255


LAYERS = 6
NUMBERS_A_LAYER = 24


class Scenes(NamedTuple):
    """Every field begins `(B, LAYERS)`, far to near. Layer 0 is the background, and has no edge."""

    to_shape: Tensor
    """Maps the first image's pixels to the layer's own plane, where its shape fills -1 to 1."""
    to_texture: Tensor
    """Maps the first image's pixels to those of its tile."""
    motion: Tensor
    """Maps the first image's pixels to the second's."""
    roundness: Tensor
    """From a box at 0 to an ellipse at 1."""
    tile: Tensor
    """Which tile, as a share of the bank."""
    colour: Tensor
    """The contrast of the tile, and the red, green and blue that it is laid over."""


def random_scenes(seeds: Sequence[int], size: tuple[int, int], motion: float, stereo: bool) -> Scenes:
    """Return a scene for each seed, whatever the batch or device. No layer shifts by much over `motion` pixels."""
    table = np.stack([np.random.default_rng(seed).random((NUMBERS_A_LAYER, LAYERS), np.float32) for seed in seeds], 1)
    uniforms = iter(torch.from_numpy(table))

    def between(low: float, high: float) -> Tensor:
        return next(uniforms) * (high - low) + low

    height, width = size
    x, y = between(-width / 2, width / 2), between(-height / 2, height / 2)
    # The nearest layers are often small, like limbs.
    radius = between(0.15, 0.4) * math.sqrt(height * width) / (1 + between(0, 3) * (torch.arange(LAYERS) >= 3))
    thinness = 1 - 0.9 * between(0, 1) ** 2
    placed = similarity(radius, radius * thinness, between(0, math.pi), x, y)
    # Tiles are never shrunk: that would alias, and the images would no longer match exactly.
    grain = between(math.log(0.4), 0).exp()
    to_texture = similarity(grain, grain, between(0, 2 * math.pi), between(0, SIDE), between(0, SIDE))

    one, zero = torch.ones_like(x), torch.zeros_like(x)
    if stereo:
        # Nearer layers have the larger disparity. As in films, the farthest may lie behind the screen.
        disparity = (motion * between(0.1, 1)[:, :1] * between(-0.4, 1)).sort(1).values
        slant_x, slant_y = (between(-0.1, 0.1) * motion / width for _ in range(2))
        moved = matrix(one + slant_x, slant_y, -disparity, zero, one, zero)
    else:
        # Mostly small motions and a few large ones, as in FlyingChairs. The camera moves less than the objects.
        pace = motion * between(0, 1) ** 2 * (between(0, 1) ** 2 / 2).where(torch.arange(LAYERS) == 0, 1)
        heading, spin = between(0, 2 * math.pi), (pace / max(size)).clamp(max=0.3)
        zoom = (spin * between(-1, 1)).exp()
        moved = similarity(zoom, zoom, spin * between(-1, 1), pace * heading.cos(), pace * heading.sin())
    centre = matrix(one, zero, x, zero, one, y)
    about_its_centre = compose(centre, compose(moved, inverse(centre)))

    grey = between(0.25, 0.7)
    colour = torch.stack([between(0.4, 1.3), *(grey + between(-0.15, 0.15) for _ in range(3))], -1)
    return Scenes(inverse(placed), to_texture, about_its_centre, between(0, 1), between(0, 1), colour)


def nearest_layers(to_shape: Tensor, roundness: Tensor, pixels: Tensor) -> Tensor:
    """Return the layer that each pixel shows, as `(B, H, W)`."""
    nearest = torch.zeros(len(to_shape), *pixels.shape[1:], dtype=torch.uint8, device=pixels.device)
    for layer in range(1, to_shape.shape[1]):
        u, v = transform(to_shape[:, layer], pixels).square_().unbind(1)
        covered = torch.maximum(u, v).addcmul_(torch.minimum(u, v), roundness[:, layer, None, None]) < 1
        nearest.masked_fill_(covered, layer)
    return nearest.long()


def _of_layer(values: Tensor, layers: Tensor) -> Tensor:
    """Return each pixel's own layer's values: `(B, LAYERS, ...)` to `(B, ..., H, W)`."""
    flat = values.flatten(2).mT
    picked = flat.gather(2, layers.flatten(1)[:, None].expand(-1, flat.shape[1], -1))
    return picked.view(len(values), *values.shape[2:], *layers.shape[1:])


def _mapped(affine: Tensor, layers: Tensor, pixels: Tensor) -> Tensor:
    along_x, along_y, shift = _of_layer(affine, layers).unbind(2)
    return torch.addcmul(shift, along_x, pixels[0]).addcmul_(along_y, pixels[1])


def _painted(scenes: Scenes, to_texture: Tensor, layers: Tensor, pixels: Tensor, sheet: Tensor) -> Tensor:
    """Paint each pixel from its layer's tile. The tiles lie on one sheet, so that one lookup serves every layer."""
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
    """Render pairs from a `sheet` of tiles, `(3, N · side, side)`. The flow is known even where it is occluded."""
    pixels, back = pixel_grid(*size, sheet.device), inverse(scenes.motion)
    first = nearest_layers(scenes.to_shape, scenes.roundness, pixels)
    second = nearest_layers(compose(scenes.to_shape, back), scenes.roundness, pixels)
    images = (
        _painted(scenes, scenes.to_texture, first, pixels, sheet),
        _painted(scenes, compose(scenes.to_texture, back), second, pixels, sheet),
    )
    return Pairs(torch.stack(images, 1), _mapped(scenes.motion, first, pixels) - pixels)
