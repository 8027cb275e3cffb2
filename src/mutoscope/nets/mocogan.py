"""MoCoGAN (Tulyakov et al., 2018): a GRU moves a code, and a DCGAN decoder draws each frame."""

import math
from collections.abc import Iterator
from itertools import pairwise

import torch
from torch import Tensor, nn

from mutoscope.errors import require_at_least
from mutoscope.nets.fast.convolution import Conv2d, Conv3d, ConvTranspose2d
from mutoscope.nets.gan import Discriminator, Size, VideoGenerator
from mutoscope.nets.layers import (
    FromPixels,
    InstanceNoise,
    Norm,
    cropped,
    discriminator_stages,
    smallest_maps,
    stage_widths,
    time_kernels,
    to_pixels,
)

FRAMES_A_PIECE = 16


class MoCoGANGenerator(VideoGenerator):
    """MoCoGAN's generator.

    Args:
        size: A frame's side, or its height and width: up to 128.
        frames: Frames in a training clip.
        width: Channels of the last hidden layer.
        appearance: Length of the content code.
        motion: Length of each frame's motion code.
        warmup: GRU steps before the first frame. Without any, the first frames come from a state unlike the rest.
    """

    capturable = True

    def __init__(
        self,
        size: Size = 64,
        frames: int = 16,
        width: int = 64,
        appearance: int = 50,
        motion: int = 10,
        warmup: int = 0,
    ) -> None:
        super().__init__(size, frames)
        require_at_least(0, warmup=warmup)
        require_at_least(1, appearance=appearance, motion=motion)
        self.appearance, self.warmup = appearance, warmup
        self.gru = nn.GRUCell(motion, motion)
        widths = stage_widths(size, width)[::-1]
        seed = smallest_maps(size, math.ceil)
        layers: list[nn.Module] = [ConvTranspose2d(appearance + motion, widths[0], seed, bias=False)]
        for wide, narrow in pairwise([*widths, 3]):
            layers += [nn.BatchNorm2d(wide), nn.ReLU(inplace=True), ConvTranspose2d(wide, narrow, 4, 2, 1, bias=False)]
        self.decoder = nn.Sequential(*layers)

    def latent_shapes(self, frames: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
        # The motion code is the GRU's first state, then its input at each step.
        return (self.appearance,), (1 + self.warmup + frames, self.gru.hidden_size)

    def forward(self, appearance: Tensor, motion: Tensor) -> Tensor:
        return self._decode(appearance, self._move(motion[:, 0], motion[:, 1:])[:, self.warmup :])

    def pieces(self, appearance: Tensor, motion: Tensor) -> Iterator[Tensor]:
        states = self._move(motion[:, 0], motion[:, 1:])[:, self.warmup :]
        for piece in states.split(FRAMES_A_PIECE, 1):
            yield self._decode(appearance, piece)

    def _move(self, state: Tensor, inputs: Tensor) -> Tensor:
        states = []
        with torch.autocast(state.device.type, enabled=False):  # rounding would build up along the clip
            for noise in inputs.unbind(1):
                state = self.gru(noise, state)
                states.append(state)
        return torch.stack(states, 1)

    def _decode(self, appearance: Tensor, states: Tensor) -> Tensor:
        codes = torch.cat([appearance[:, None].expand(-1, states.shape[1], -1), states], 2)
        frames = cropped(self.decoder(codes.flatten(0, 1)[..., None, None]), self.size)
        return to_pixels(frames).unflatten(0, states.shape[:2])


class _MoCoGANDiscriminator(Discriminator):
    def __init__(self, convs: list[Conv2d] | list[Conv3d], norm: Norm, noise: float) -> None:
        super().__init__()
        require_at_least(0, noise=noise)
        self.mixes_samples = norm == "batch"
        stages = [nn.Sequential(InstanceNoise(noise), *stage) for stage in discriminator_stages(convs, norm)]
        self.body, self.last = nn.Sequential(FromPixels(), *stages[:-1]), stages[-1]

    def features(self, pixels: Tensor) -> Tensor:
        return self.body(pixels)

    def judge(self, features: Tensor) -> Tensor:
        return self.last(features)


class MoCoGANImageDiscriminator(_MoCoGANDiscriminator):
    """MoCoGAN's patch discriminator of single frames.

    Args:
        width: Channels of the first layer.
        norm: BatchNorm, as published, or spectral norm.
        noise: Deviation of the noise added to each layer's input.
        bias: Give the convolutions biases. Spectral norm needs them, or a faded picture passes for a real one.
    """

    capturable = True

    def __init__(self, width: int = 64, norm: Norm = "batch", noise: float = 0.0, bias: bool = False) -> None:
        widths = [3, *stage_widths(32, width), 1]
        super().__init__([Conv2d(a, b, 4, 2, 1, bias=bias) for a, b in pairwise(widths)], norm, noise)


class MoCoGANVideoDiscriminator(_MoCoGANDiscriminator):
    """MoCoGAN's 3D discriminator of whole clips.

    Args:
        size: A frame's side, or its height and width: up to 128.
        frames: Frames in a clip.
        width: Channels of the first layer.
        norm: BatchNorm, as published, or spectral norm.
        noise: Deviation of the noise added to each layer's input.
        bias: Give the convolutions biases. Spectral norm needs them, or a faded picture passes for a real one.
    """

    capturable = True

    def __init__(
        self,
        size: Size = 64,
        frames: int = 16,
        width: int = 64,
        norm: Norm = "batch",
        noise: float = 0.0,
        bias: bool = False,
    ) -> None:
        widths = [3, *stage_widths(size, width)]
        taps = time_kernels(frames, len(widths) - 1)
        convs = [
            Conv3d(a, b, (t, 4, 4), (1, 2, 2), (0, 1, 1), bias=bias)
            for (a, b), t in zip(pairwise(widths), taps, strict=True)
        ]
        left = frames - sum(taps) + len(taps)
        last = Conv3d(widths[-1], 1, (min(left, 4), *smallest_maps(size, math.floor)), bias=bias)
        super().__init__([*convs, last], norm, noise)
