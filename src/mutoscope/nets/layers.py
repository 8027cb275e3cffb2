"""Small parts that the backbones share."""

import math
from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor, nn

from mutoscope.clips import as_size
from mutoscope.errors import UserError, require_at_least
from mutoscope.nets.fast.convolution import Conv2d, Conv3d, channels_last
from mutoscope.nets.fast.spectral_norm import spectral_norm
from mutoscope.nets.gan import Size

Norm = Literal["batch", "spectral"]
LEAST_SIDE, MOST_SIDE = 16, 128


def stage_widths(size: Size, width: int) -> list[int]:
    """Return the channels at half the frame size, a quarter, and so on until no side is over 4."""
    require_at_least(1, width=width)
    return [width * min(2**stage, 8) for stage in range(_stages(size))]


def smallest_maps(size: Size, rounded: Callable[[float], int]) -> tuple[int, int]:
    """Return the height and width after those stages. A generator rounds up and crops, and a discriminator down."""
    height, width = (rounded(side / 2 ** _stages(size)) for side in as_size(size))
    return height, width


def _stages(size: Size) -> int:
    short, long = sorted(as_size(size))
    stages = math.ceil(math.log2(max(long, 32) / 4))
    if long > MOST_SIDE or short < max(LEAST_SIDE, 2**stages):
        raise UserError(
            f"size must be from {LEAST_SIDE} to {MOST_SIDE} for this backbone, and from 32 if the other side is over "
            f"64, not {size}."
        )
    return stages


def time_kernels(frames: int, layers: int) -> list[int]:
    """Return each layer's kernel length in time: 4 as published, and less past the clip's end or the fourth layer."""
    require_at_least(1, frames=frames)
    return [min(max(frames - 3 * layer, 1), 4) if layer < 4 else 1 for layer in range(layers)]


def discriminator_stages(convs: list[Conv2d] | list[Conv3d], norm: Norm) -> list[list[nn.Module]]:
    """Give each convolution its norm and activation. As in DCGAN, the first and the last have no BatchNorm."""
    batch_norm = nn.BatchNorm2d if isinstance(convs[0], Conv2d) else nn.BatchNorm3d
    stages: list[list[nn.Module]] = [[spectral_norm(conv) if norm == "spectral" else conv] for conv in convs]
    for depth, (stage, conv) in enumerate(zip(stages[:-1], convs, strict=False)):
        if norm == "batch" and depth > 0:
            stage.append(batch_norm(conv.out_channels))
        stage.append(nn.LeakyReLU(0.2, inplace=True))
    return stages


class FromPixels(nn.Module):
    """Frames `(B, 3, H, W)` or clips `(B, T, 3, H, W)` in [0, 1] to `(B, 3, ...)` in [-1, 1]."""

    def forward(self, pixels: Tensor) -> Tensor:
        return channels_last(pixels.movedim(-3, 1)) * 2 - 1


def cropped(maps: Tensor, size: Size) -> Tensor:
    height, width = as_size(size)
    return maps[..., :height, :width]


def to_pixels(logits: Tensor) -> Tensor:
    """Apply the published tanh, moved to [0, 1], in float32: bfloat16 has fewer bright levels than uint8."""
    return torch.sigmoid(2 * logits.to(torch.promote_types(logits.dtype, torch.float32)))


class InstanceNoise(nn.Module):
    def __init__(self, deviation: float) -> None:
        super().__init__()
        self.deviation = deviation

    def forward(self, x: Tensor) -> Tensor:
        return x + self.deviation * torch.randn_like(x) if self.training and self.deviation else x
