"""G3AN (Wang et al., 2020): an appearance stream, a motion stream, and a video stream that joins them."""

import math
from collections.abc import Iterator
from itertools import chain, pairwise

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

from mutoscope.errors import require_at_least
from mutoscope.nets.fast.convolution import Conv2d, Conv3d, ConvTranspose3d, convolve_with_still, join_still
from mutoscope.nets.fast.spectral_norm import spectral_norm
from mutoscope.nets.gan import Discriminator, Size, VideoGenerator
from mutoscope.nets.layers import (
    FromPixels,
    Norm,
    cropped,
    discriminator_stages,
    smallest_maps,
    stage_widths,
    time_kernels,
    to_pixels,
)


class _GatedAttention(nn.Module):
    """Unscaled attention over `(B, N, C)`, added through a gate that starts shut."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        narrow = max(channels // 8, 1)
        self.query, self.key = nn.Linear(channels, narrow), nn.Linear(channels, narrow)
        self.value = nn.Linear(channels, channels)
        self.gate = nn.Parameter(torch.zeros(()))

    def forward(self, x: Tensor) -> Tensor:
        # The fused kernels need an axis of heads.
        query, key, value = (layer(x)[:, None] for layer in (self.query, self.key, self.value))
        return x + self.gate * F.scaled_dot_product_attention(query, key, value, scale=1.0)[:, 0]


class FactorisedAttention(nn.Module):
    """Each position of `(B, C, T, H, W)` attends over time, and then each frame over space."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.time, self.space = _GatedAttention(channels), _GatedAttention(channels)

    def forward(self, video: Tensor) -> Tensor:
        batch, _, _, height, _ = video.shape
        x = self.time(rearrange(video, "b c t h w -> (b h w) t c"))
        x = self.space(rearrange(x, "(b n) t c -> (b t) n c", b=batch))
        return rearrange(x, "(b t) (h w) c -> b c t h w", b=batch, h=height)


# Kernel, stride and padding along one axis.
Growth = tuple[int, int, int]
SEED, DOUBLE, KEEP = (4, 1, 0), (4, 2, 1), (1, 1, 0)
# A step of the motion code adds 4 frames, and the first and last 16 of a window's frames feel its edges.
STEPS_A_PIECE, OVERLAP, EDGE_FRAMES = 9, 5, 16


class _Up(nn.Module):
    """A transposed convolution with spectral norm, BatchNorm and ReLU."""

    def __init__(
        self, inputs: int, outputs: int, time: Growth = KEEP, space: tuple[Growth, Growth] = (KEEP, KEEP)
    ) -> None:
        super().__init__()
        kernel, stride, padding = zip(time, *space, strict=True)
        # BatchNorm would subtract a bias again.
        self.conv = spectral_norm(ConvTranspose3d(inputs, outputs, kernel, stride, padding, bias=False))
        self.norm = nn.BatchNorm3d(outputs)

    def forward(self, x: Tensor, still: Tensor | None = None) -> Tensor:
        return self.norm(self.conv(x) if still is None else convolve_with_still(self.conv, still, x)).relu_()


class _Block(nn.Module):
    """Takes each stream one scale up. The video stream's input is `still`, in every frame, beside `video`."""

    def __init__(self, still: int, moving: int, outputs: int, time: Growth, space: tuple[Growth, Growth]) -> None:
        super().__init__()
        self.spatial = _Up(still, outputs, space=space)
        self.temporal = _Up(moving, outputs, time=time)
        self.video_time = _Up(still + moving, outputs, time=time)
        self.video_space = _Up(outputs, outputs, space=space)
        self.attention: nn.Module | None = None

    def forward(self, still: Tensor, moving: Tensor, video: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        if self.attention is None:
            video = self.video_time(video, still)
        else:
            video = self.video_time(self.attention(join_still(still, video)))
        moving = self.temporal(moving)
        return self.spatial(still), moving, self.video_space(video) + moving


class G3ANGenerator(VideoGenerator):
    """G3AN's three-stream generator.

    Args:
        size: A frame's side, or its height and width: up to 128.
        frames: Frames in a training clip.
        width: Channels of each stream in the last block.
        appearance: Length of the appearance code.
        motion: Length of each step of the motion code.
        attention: Attend over time and then over space, before the last block.
        warmup: Unused frames before the first. Without any, the first frames lie at the motion code's very edge.
    """

    capturable = True

    def __init__(
        self,
        size: Size = 64,
        frames: int = 16,
        width: int = 64,
        appearance: int = 128,
        motion: int = 10,
        attention: bool = False,
        warmup: int = 0,
    ) -> None:
        super().__init__(size, frames)
        require_at_least(1, appearance=appearance, motion=motion)
        require_at_least(0, warmup=warmup)
        self.appearance, self.motion, self.warmup = appearance, motion, warmup
        widths = [8 * width, *stage_widths(size, width)[::-1]]
        rows, columns = smallest_maps(size, math.ceil)
        blocks = [_Block(appearance, motion, widths[0], SEED, ((rows, 1, 0), (columns, 1, 0)))]
        blocks += [
            _Block(a, a, b, DOUBLE if i < 2 else KEEP, (DOUBLE, DOUBLE)) for i, (a, b) in enumerate(pairwise(widths))
        ]
        if attention:
            blocks[-1].attention = FactorisedAttention(2 * widths[-2])
        self.blocks = nn.ModuleList(blocks)
        self.to_rgb = Conv3d(2 * width, 3, (1, 3, 3), padding=(0, 1, 1))

    def latent_shapes(self, frames: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
        return (self.appearance,), (max(math.ceil((self.warmup + frames) / 4) - 3, 1), self.motion)

    def forward(self, appearance: Tensor, motion: Tensor) -> Tensor:
        return self._decode(appearance, motion)[:, self.warmup :]

    def _decode(self, appearance: Tensor, motion: Tensor) -> Tensor:
        still, moving = appearance[:, :, None, None, None], motion.mT[..., None, None]
        video = moving
        for block in self.blocks:
            still, moving, video = block(still, moving, video)
        return to_pixels(cropped(convolve_with_still(self.to_rgb, still, video), self.size)).transpose(1, 2)

    def pieces(self, appearance: Tensor, motion: Tensor) -> Iterator[Tensor]:
        starts = range(0, max(motion.shape[1] - OVERLAP, 1), STEPS_A_PIECE - OVERLAP)
        for start in starts:
            clips = self._decode(appearance, motion[:, start : start + STEPS_A_PIECE])
            first = max(EDGE_FRAMES if start else 0, self.warmup - 4 * start)
            yield clips[:, first : None if start == starts[-1] else -EDGE_FRAMES]


class _G3ANDiscriminator(Discriminator):
    def __init__(self, convs: list[Conv2d] | list[Conv3d], last: int, norm: Norm) -> None:
        super().__init__()
        self.mixes_samples = norm == "batch"
        stages = discriminator_stages(convs, norm)
        self.body = nn.Sequential(FromPixels(), *chain(*stages[:-last]))
        self.last = nn.Sequential(*chain(*stages[-last:]))

    def features(self, pixels: Tensor) -> Tensor:
        return self.body(pixels)

    def judge(self, features: Tensor) -> Tensor:
        return self.last(features)


class G3ANImageDiscriminator(_G3ANDiscriminator):
    """G3AN's discriminator of single frames.

    Args:
        size: A frame's side, or its height and width: up to 128.
        width: Channels of the first layer.
        norm: Spectral norm, as published, or BatchNorm.
        bias: Give the convolutions biases, as published.
    """

    capturable = True

    def __init__(self, size: Size = 64, width: int = 64, norm: Norm = "spectral", bias: bool = True) -> None:
        widths = [3, *stage_widths(size, width)]
        body = [Conv2d(a, b, 4, 2, 1, bias=bias) for a, b in pairwise(widths)]
        super().__init__([*body, Conv2d(widths[-1], 1, smallest_maps(size, math.floor), bias=bias)], 1, norm)


class G3ANVideoDiscriminator(_G3ANDiscriminator):
    """G3AN's (2+1)D discriminator of whole clips.

    Args:
        size: A frame's side, or its height and width: up to 128.
        frames: Frames in a clip.
        width: Channels of the first layer.
        norm: Spectral norm, as published, or BatchNorm.
        bias: Give the convolutions biases, as published.
    """

    capturable = True

    def __init__(
        self, size: Size = 64, frames: int = 16, width: int = 64, norm: Norm = "spectral", bias: bool = True
    ) -> None:
        widths = [3, *stage_widths(size, width)]
        taps = time_kernels(frames, len(widths) - 1)
        body = []
        for (a, b), t in zip(pairwise(widths), taps, strict=True):
            body += [Conv3d(a, b, (1, 4, 4), (1, 2, 2), (0, 1, 1), bias=bias), Conv3d(b, b, (t, 1, 1), bias=bias)]
        widest, left = widths[-1], frames - sum(taps) + len(taps)
        last = [
            Conv3d(widest, widest, (1, *smallest_maps(size, math.floor)), bias=bias),
            Conv3d(widest, 1, (min(left, 4), 1, 1), bias=bias),
        ]
        super().__init__([*body, *last], len(last), norm)
