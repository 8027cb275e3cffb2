"""A generator that moves a foreground over a background, and a discriminator of what moves."""

import math
from collections.abc import Iterator
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mutoscope.clips import as_size
from mutoscope.errors import require_at_least
from mutoscope.nets.fast.convolution import Conv2d, ConvTranspose2d, channels_last
from mutoscope.nets.fast.spectral_norm import spectral_norm
from mutoscope.nets.gan import Discriminator, Latents, Size, VideoGenerator
from mutoscope.nets.layers import smallest_maps, stage_widths, to_pixels

FRAMES_A_PIECE = 16
PERIODS = (14.0, 40.0, 7.0, 20.0)
ZOOM, MARGIN = 1.25, 0.25


def _initialised[Layer: nn.Linear | ConvTranspose2d](layer: Layer, deviation: float) -> Layer:
    nn.init.normal_(layer.weight, std=deviation)
    assert layer.bias is not None
    nn.init.zeros_(layer.bias)
    return layer


def _mlp(*widths: int) -> nn.Sequential:
    layers = ((_initialised(nn.Linear(a, b), (2 / a) ** 0.5), nn.LeakyReLU(0.2)) for a, b in pairwise(widths))
    return nn.Sequential(*[*pair for pair in layers])


class _Clamp(torch.autograd.Function):
    """Clamps to [0, 1], and passes every gradient that leads back inside."""

    @staticmethod
    def forward(ctx, x):
        y = x.clamp(0, 1)
        ctx.save_for_backward(x - y)
        return y

    @staticmethod
    def backward(ctx, gradient):
        return gradient * (ctx.saved_tensors[0] * gradient >= 0)


class _Decoder(nn.Sequential):
    """Codes `(B, C)` to pictures in [0, 1]. Each width after the first doubles the seed's height and width."""

    def __init__(self, code: int, seed: tuple[int, int], widths: list[int], outputs: int, bn=False, squash='sigmoid') -> None:
        super().__init__(_initialised(ConvTranspose2d(code, widths[0], seed), (2 / code) ** 0.5))
        self.squash = squash
        gains = [1.0] * (len(widths) - 1) + [0.3]  # so that the first pictures are grey, and no sigmoid is saturated
        for (a, b), gain in zip(pairwise([*widths, outputs]), gains, strict=True):
            up = _initialised(ConvTranspose2d(a, b, 4, 2, 1), gain / (2 * a) ** 0.5)
            self.extend([nn.BatchNorm2d(a)] * bn + [nn.LeakyReLU(0.2, inplace=True), up])

    def forward(self, input: Tensor, prior=0) -> Tensor:
        x = super().forward(input[..., None, None]).contiguous().float() + prior
        if self.squash == "soft":
            return F.softsign(x * 1.5) * 0.55 + 0.5
        if self.squash == "clamp":
            return _Clamp.apply(x * 0.5 + 0.5)
        return to_pixels(x)


def _placed(pictures: Tensor, size: tuple[int, int], centre: Tensor, zoom: Tensor) -> Tensor:
    """Draw pictures `(B, T or 1, C, h, w)` into empty frames. `centre` and `zoom` are `(B, T, 2)`, x first."""

    def taps(axis: int) -> Tensor:
        """Return bilinear weights `(B, T, out, in)`. A matrix product has a quick and repeatable gradient."""
        length, source = size[-1 - axis], pictures.shape[-1 - axis]
        pixel, texel = (torch.arange(n, device=centre.device) - (n - 1) / 2 for n in (length, source))
        position = (pixel - centre[..., axis, None] * length / 2) / zoom[..., axis, None]
        return F.relu(1 - (position[..., None] - texel).abs())

    wide = (pictures.flatten(2, 3) @ taps(0).mT).unflatten(2, pictures.shape[2:4])
    return taps(1)[:, :, None] @ wide


def _reflected(position: Tensor, limit: float) -> Tensor:
    """Turn back at ±limit, so that a long clip's foreground returns and its camera stays on the background."""
    return ((position - limit).remainder(4 * limit) - 2 * limit).abs() - limit


class LayeredGenerator(VideoGenerator):
    capturable = True

    def __init__(
        self, size: Size = 64, frames: int = 16, width: int = 16, appearance: int = 6, motion: int = 6,
        cycles: int = 2, camera: bool = True, joint: bool = False, slow: float = 0.1, hidden: int = 64, front: tuple = (64, 48, 32),
        zoom: float = 1.25, grid: int = 4, travel: float = 0.2, bn: bool = True, squash: str = 'clamp', bgbn: bool = True, wave: float = 0.3,
        back: tuple = (48, 32, 16, 12),
    ) -> None:
        super().__init__(size, frames)
        self.appearance, self.motion, self.cycles, self.camera, self.joint = appearance, motion, cycles, camera, joint
        self.slow, self.zoom, self.travel = slow, zoom, travel
        self.scene = _mlp(appearance, hidden, hidden)
        self.look = _mlp(appearance * (1 + joint), hidden, hidden // 2)
        self.action = _mlp(motion + 3, hidden, hidden)
        self.path = _initialised(nn.Linear(hidden, 8 + cycles), 0.02)
        self.pose = _mlp(hidden + 2 * cycles, hidden, hidden)
        self.pose[0].weight.data[:, hidden:] *= wave
        self.sway = _initialised(nn.Linear(hidden, 2), 0)
        self.background = _Decoder(hidden, (5, 5) if camera else (4, 4), list(back), 3, bgbn)
        self.foreground = _Decoder(hidden + hidden // 2, (grid, grid), list(front), 4, bn, squash)
        n = grid * 8
        r = ((torch.arange(n) - (n - 1) / 2) / (n / 2)).square()
        self.prior = nn.Parameter(torch.cat([torch.zeros(3, n, n), (1.5 - 5 * (r + r[:, None]))[None].clamp(min=-1.2)]), requires_grad=False)
        self.register_buffer("rates", 2 * math.pi / torch.tensor(PERIODS[:cycles]), persistent=False)

    def latent_shapes(self, frames):
        return (2 * self.appearance,), (self.motion + 2 + 2 * self.cycles,)

    def forward(self, appearance, motion):
        return self.frames_at(Latents(appearance, motion), None)

    def frames_at(self, latents, times):
        appearance, motion = latents
        times = torch.arange(self.frames, device=motion.device)[None] if times is None else times
        start, speed, phase, code = motion.split([1, 1, 2 * self.cycles, self.motion], 1)
        side = torch.where(speed < 0, -1.0, 1.0)
        look = self.look(appearance if self.joint else appearance[:, self.appearance:])
        action = self.action(torch.cat([code, start * side, speed * side, 0.1 * side], 1))
        time = times[..., None] - (self.frames - 1) / 2
        path = self.path(action).float()[:, None] * self.slow
        place, velocity, extent, pan, rate = path.split([2, 2, 2, 2, self.cycles], 2)
        angle = torch.atan2(*phase[:, None].chunk(2, 2)) + self.rates * rate.exp() * time
        waves = 4 * torch.cat([angle.sin(), angle.cos()], 2)
        every = lambda x: x[:, None].expand(-1, times.shape[1], -1)
        pose = self.pose(torch.cat([every(action), waves], 2))
        place = place + F.pad(0.3 * (start * side)[:, None], (0, 1))
        velocity = velocity + F.pad(self.travel * (speed * side)[:, None], (0, 1))
        mirror = F.pad(side, (0, 1), value=1.0)[:, None]
        centre = _reflected(place + velocity * time / 8 + 0.3 * self.slow * self.sway(pose).float(), 1.5) * mirror
        sprite = self.foreground(torch.cat([every(look), pose], 2).flatten(0, 1), self.prior).unflatten(0, (len(look), -1))
        colour, alpha = sprite.split([3, 1], 2)
        size = as_size(self.size)
        layer = _placed(torch.cat([colour * alpha, alpha], 2), size, centre, self.zoom * (0.5 * extent).exp() * mirror)
        colour, alpha = layer.split([3, 1], 2)
        scene = appearance[:, : self.appearance]
        flipped = scene[:, :1] < 0
        back = self.background(self.scene(torch.cat([scene[:, 1:], 0.2 * flipped], 1)))[:, None]
        back = torch.where(flipped[..., None, None, None], back.flip(-1), back)
        if self.camera:
            shift = _reflected(pan * pan.abs() * time / 8, MARGIN)
            back = _placed(back, size, shift, torch.ones_like(shift))
        return torch.addcmul(colour, back.to(colour.dtype), 1 - alpha).float()


class MotionDiscriminator(Discriminator):
    capturable = True
    mixes_samples = False

    def __init__(self, widths: tuple = (24, 48, 64, 64), amp: float = 3.0, gain: float = 1.0, group: int = 4, keep: float = 0.3):
        super().__init__()
        self.amp, self.gain, self.group, self.keep = amp, gain, group, keep
        self.body = nn.Sequential(*[l for a, b in pairwise([3 * group, *widths]) for l in (spectral_norm(Conv2d(a, b, 4, 2, 1)), nn.LeakyReLU(0.2, inplace=True))])
        c = widths[-1]
        self.last = nn.Sequential(spectral_norm(Conv2d(2 * c, c, 1)), nn.LeakyReLU(0.2), spectral_norm(Conv2d(c, 1, 1)))

    def features(self, pixels):
        x = pixels.unflatten(1, (-1, self.group)).flatten(0, 1)
        x = (x - torch.lerp(x.mean(1, keepdim=True), x.new_full((), 0.5), self.keep)) * self.amp
        return self.body(channels_last(x.flatten(1, 2))).unflatten(0, (len(pixels), -1)).transpose(1, 2)

    def judge(self, features):
        x = features.transpose(1, 2).flatten(0, 1)
        x = torch.cat([x.mean((2, 3), keepdim=True) * 4, x.amax((2, 3), keepdim=True)], 1)
        return self.gain * self.last(x).unflatten(0, (len(features), -1))
