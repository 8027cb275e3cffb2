"""The two augmentation recipes. Pixels are `(B, ..., 3, H, W)` in [0, 1], and each sample is varied by itself."""

import math

import torch
from torch import Tensor

from mutoscope.transforms.clips import chance, per_sample, random_resized_crop, random_shift, uniform


def _scale_about(centre: Tensor, pixels: Tensor, factor: Tensor) -> Tensor:
    return torch.lerp(centre, pixels, per_sample(factor, pixels))


def saturate(pixels: Tensor, factor: Tensor) -> Tensor:
    return _scale_about(pixels.mean(-3, keepdim=True), pixels, factor)


def contrast(pixels: Tensor, factor: Tensor) -> Tensor:
    return _scale_about(pixels.mean(tuple(range(1, pixels.ndim)), keepdim=True), pixels, factor)


def rotate_hue(pixels: Tensor, turns: Tensor) -> Tensor:
    """Rotate colours about the grey axis. A third of a turn takes red to green."""
    angle = per_sample(turns * 2 * math.pi, pixels)
    across = (pixels.roll(1, -3) - pixels.roll(-1, -3)) / math.sqrt(3)
    return saturate(pixels, angle.cos().flatten()) + across * angle.sin()


def diff_augment(pixels: Tensor) -> Tensor:
    """Apply DiffAugment's colour and translation (Zhao et al., 2020), unclamped so that gradients pass.

    Colours vary by 0.3 of its ranges: at the full ones, short runs scored worse.
    """
    ranges = (-0.075, 0.075), (0.7, 1.3), (0.85, 1.15)
    brightness, saturation, gain = (per_sample(uniform(pixels, *limits), pixels) for limits in ranges)
    # Brightening, `saturate` and `contrast` are linear, so all but one pass is over the grey picture alone.
    pixels = pixels.contiguous()
    grey = pixels.sum(-3, keepdim=True)
    mean = grey.mean(tuple(range(1, pixels.ndim)), keepdim=True) / 3
    rest = grey * (gain * (1 - saturation) / 3) + (brightness + (1 - gain) * mean)
    return random_shift((pixels * (gain * saturation)).add_(rest), 1 / 8)


def simclr_augment(pixels: Tensor) -> Tensor:
    """Apply SimCLR's recipe for small images (Chen et al., 2020): crop, mirror, half-strength colour and grey."""
    pixels = random_resized_crop(pixels, least_area=0.08)
    jittered = (pixels * per_sample(uniform(pixels, 0.6, 1.4), pixels)).clamp(0, 1)
    jittered = saturate(contrast(jittered, uniform(pixels, 0.6, 1.4)), uniform(pixels, 0.6, 1.4))
    jittered = rotate_hue(jittered, uniform(pixels, -0.1, 0.1)).clamp(0, 1)
    pixels = torch.where(per_sample(chance(pixels, 0.8), pixels), jittered, pixels)
    return saturate(pixels, chance(pixels, 0.8).to(pixels.dtype))
