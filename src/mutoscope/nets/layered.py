"""A generator that moves a foreground over a background, and a discriminator of what moves.

A convolutional decoder must learn a walker anew at every position, and a short run drops walking instead. Here the
foreground is drawn in one place and then moved, so travel is two numbers.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mutoscope.clips import as_size
from mutoscope.errors import UserError, require_at_least
from mutoscope.nets.fast.convolution import Conv2d, ConvTranspose2d, channels_last
from mutoscope.nets.gan import Discriminator, Latents, Size, VideoGenerator
from mutoscope.nets.layers import discriminator_stages, smallest_maps, stage_widths, to_pixels

PERIODS = (14.0, 40.0)  # frames, at first: each action learns its own
# Positions run from -1 to 1 over the frame, and speeds are in those units for so many frames.
SPEED_FRAMES = 8
START_SPREAD, SPEED_SPREAD, STILL_BELOW = 0.3, 0.5, 0.6
FOREGROUND_ZOOM, FOREGROUND_RANGE, CAMERA_RANGE = 1.25, 1.5, 0.25
# A step that suits a kernel would throw the foreground across the frame.
PATH_GAIN, SWAY_GAIN, LIGHT_GAIN = 0.1, 0.03, 0.1
GROUP, MOTION_GAIN, STILL_GAIN = 4, 3.0, 0.9


def _initialised[Layer: nn.Linear | ConvTranspose2d](layer: Layer, deviation: float) -> Layer:
    nn.init.normal_(layer.weight, std=deviation)
    assert layer.bias is not None
    nn.init.zeros_(layer.bias)
    return layer


def _mlp(*widths: int) -> nn.Sequential:
    layers = ((_initialised(nn.Linear(a, b), (2 / a) ** 0.5), nn.LeakyReLU(0.2)) for a, b in pairwise(widths))
    return nn.Sequential(*[*pair for pair in layers])


def _decoder(code: int, seed: tuple[int, int], widths: list[int]) -> nn.Sequential:
    """Return layers from `(B, code, 1, 1)` to a map of `seed`'s size, which each later width doubles."""
    layers = nn.Sequential(_initialised(ConvTranspose2d(code, widths[0], seed), (2 / code) ** 0.5))
    gains = [*[1.0] * (len(widths) - 2), 0.3]  # the first pictures are nearly grey
    for (a, b), gain in zip(pairwise(widths), gains, strict=True):
        up = _initialised(ConvTranspose2d(a, b, 4, 2, 1), gain / (2 * a) ** 0.5)
        layers.extend([nn.BatchNorm2d(a), nn.LeakyReLU(0.2, inplace=True), up])
    return layers


class _Clamp(torch.autograd.Function):
    """Clamps to [0, 1], and passes each gradient that leads back inside. Behind a sigmoid, an empty mask stays so."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(x - (clamped := x.clamp(0, 1)))
        return clamped

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return gradient * (ctx.saved_tensors[0] * gradient >= 0)


def placed(pictures: Tensor, size: Size, centre: Tensor, zoom: Tensor) -> Tensor:
    """Draw pictures `(B, T or 1, C, h, w)` into empty frames. `centre` and `zoom` are `(B, T or 1, 2)`, x first."""

    def taps(axis: int) -> Tensor:
        """Return bilinear weights `(B, T, out, in)`. A matrix product has a quick and repeatable gradient."""
        length, source = as_size(size)[-1 - axis], pictures.shape[-1 - axis]
        outputs, inputs = (torch.arange(n, device=centre.device) - (n - 1) / 2 for n in (length, source))
        position = (outputs - centre[..., axis, None] * length / 2) / zoom[..., axis, None]
        return F.relu(1 - (position[..., None] - inputs).abs())

    wide = (pictures.flatten(2, 3) @ taps(0).mT).unflatten(2, pictures.shape[2:4])
    return taps(1)[:, :, None] @ wide


def reflected(position: Tensor, limit: float) -> Tensor:
    """Turn back at ±limit, so that a long clip's foreground returns and its camera stays on the background."""
    return ((position - limit).remainder(4 * limit) - 2 * limit).abs() - limit


def _side(code: Tensor) -> Tensor:
    """Return ±1, to mirror a layer by. Its network is told, so footage need not be symmetric."""
    return torch.where(code < 0, -1.0, 1.0)


class LayeredGenerator(VideoGenerator):
    """Moves a foreground with a mask over a background, which the camera may pan across. It draws any frame alone.

    Args:
        size: A frame's side, or its height and width: up to 128.
        frames: Frames in a training clip.
        width: Channels of the background's last hidden layer. All others grow with it.
        appearance: Length of the background's code, and of the foreground's.
        motion: Length of the action's code.
    """

    capturable = True
    rates: Tensor
    first_mask: Tensor

    def __init__(
        self, size: Size = 64, frames: int = 16, width: int = 16, appearance: int = 6, motion: int = 6
    ) -> None:
        super().__init__(size, frames)
        require_at_least(1, appearance=appearance, motion=motion)
        self.appearance, self.motion = appearance, motion
        stages, hidden, cycles = len(stage_widths(size, width)), 4 * width, len(PERIODS)
        widths = [width * stage for stage in range(stages, 0, -1)]
        rows, columns = smallest_maps(size, math.ceil)
        self.scene, self.look = _mlp(appearance, hidden, hidden), _mlp(appearance, hidden, 2 * width)
        self.light = _initialised(nn.Linear(2 * width, 3), 0)
        self.action, self.pose = _mlp(motion + 3, hidden, hidden), _mlp(hidden + 2 * cycles, hidden, hidden)
        self.path, self.sway = _initialised(nn.Linear(hidden, 8 + cycles), 0.02), _initialised(nn.Linear(hidden, 2), 0)
        with torch.no_grad():  # a foreground that begins by flickering is faded out
            self.get_parameter("pose.0.weight")[:, hidden:] *= 0.3
        wider = math.ceil(rows * (1 + CAMERA_RANGE)), math.ceil(columns * (1 + CAMERA_RANGE))
        self.background = _decoder(hidden, wider, [*widths, 3])
        self.foreground = _decoder(hidden + 2 * width, (rows, columns), [*widths[:-1], 4])

        y, x = (torch.linspace(-1, 1, side << (stages - 1)).square() for side in (rows, columns))
        disc = (1.5 - 5 * (y[:, None] + x)).clamp(min=-1.2)
        self.register_buffer("first_mask", F.pad(disc[None], (0, 0, 0, 0, 3, 0)), persistent=False)
        self.register_buffer("rates", 2 * math.pi / torch.tensor(PERIODS), persistent=False)

    def latent_shapes(self, frames: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The motion code has a row for each training clip's worth of frames. Only the first is read."""
        return (2 * self.appearance,), (math.ceil(frames / self.frames), 2 + 2 * len(PERIODS) + self.motion)

    def forward(self, appearance: Tensor, motion: Tensor) -> Tensor:
        return torch.cat(list(self.pieces(appearance, motion)), 1)

    def pieces(self, appearance: Tensor, motion: Tensor) -> Iterator[Tensor]:
        for times in torch.arange(motion.shape[1] * self.frames, device=motion.device).split(self.frames):
            yield self.frames_at(Latents(appearance, motion), times[None])

    def frames_at(self, latents: Latents, times: Tensor | None) -> Tensor:
        if times is None:
            return next(self.pieces(*latents))
        time = times[..., None] - (self.frames - 1) / 2
        start, speed, phases, code = latents.motion[:, :1].split([1, 1, 2 * len(PERIODS), self.motion], 2)
        side = _side(speed)
        start, speed, mirror = start * side, speed * side, F.pad(side, (0, 1), value=1)
        action = self.action(torch.cat([code, start, speed, 0.1 * side], 2))
        place, velocity, extent, pan, rate = (PATH_GAIN * self.path(action).float()).split([2] * 4 + [len(PERIODS)], 2)

        angles = torch.atan2(*phases.chunk(2, 2)) + self.rates * rate.exp() * time
        pose = self.pose(torch.cat([action.expand(-1, time.shape[1], -1), 4 * angles.sin(), 4 * angles.cos()], 2))
        # About half of the codes begin still, and half travelling. Training hardly moves codes from one to the other.
        velocity = velocity + F.pad(SPEED_SPREAD * F.relu(speed - STILL_BELOW), (0, 1))
        place = place + F.pad(START_SPREAD * start, (0, 1))
        centre = reflected(place + velocity * time / SPEED_FRAMES + SWAY_GAIN * self.sway(pose), FOREGROUND_RANGE)
        zoom = FOREGROUND_ZOOM * (extent / 2).exp()
        # Were each layer to see the other's code, the background would learn to hold whoever stands still.
        scene, look = latents.appearance[:, : self.appearance], self.look(latents.appearance[:, self.appearance :])
        foreground = placed(self._foreground(look, pose), self.size, centre * mirror, zoom * mirror)

        # Squared, so that a camera can stand quite still.
        shift = reflected(pan * pan.abs() * time / SPEED_FRAMES, CAMERA_RANGE)
        background = self._background(scene, LIGHT_GAIN * self.light(look), shift)
        return torch.addcmul(foreground[:, :, :3], background, 1 - foreground[:, :, 3:]).float()

    def _foreground(self, look: Tensor, pose: Tensor) -> Tensor:
        """Return `(B, T, 4, h, w)`: colours times the mask, and the mask."""
        codes = torch.cat([look[:, None].expand(-1, pose.shape[1], -1), pose], 2)
        drawn = self.foreground(codes.flatten(0, 1)[..., None, None]).contiguous() + self.first_mask
        colours, mask = _Clamp.apply(drawn / 2 + 0.5).split([3, 1], 1)
        return torch.cat([colours * mask, mask], 1).unflatten(0, pose.shape[:2])

    def _background(self, code: Tensor, light: Tensor, shift: Tensor) -> Tensor:
        side = _side(code[:, :1])
        scene = self.scene(torch.cat([code[:, 1:], 0.1 * side], 1))
        picture = to_pixels(self.background(scene[..., None, None]).contiguous() + light[..., None, None])
        return placed(picture[:, None], self.size, shift, F.pad(side[:, None], (0, 1), value=1))


class MotionDiscriminator(Discriminator):
    """A video discriminator of four frames at a time, in which what moves stands out, wherever in the frame it is.

    Args:
        width: Channels of the first layer.
    """

    capturable, mixes_samples = True, False

    def __init__(self, width: int = 24) -> None:
        super().__init__()
        require_at_least(1, width=width)
        convs = [Conv2d(a, b, 4, 2, 1) for a, b in pairwise([3 * GROUP, width, 2 * width, 3 * width, 3 * width])]
        stages = discriminator_stages([*convs, Conv2d(6 * width, 3 * width, 1), Conv2d(3 * width, 1, 1)], "spectral")
        self.body, self.last = (nn.Sequential(*[*stage for stage in part]) for part in (stages[:-2], stages[-2:]))

    def features(self, pixels: Tensor) -> Tensor:
        if not (groups := pixels.shape[1] // GROUP):
            raise UserError(f"MotionDiscriminator needs {GROUP} frames or more, not {pixels.shape[1]}.")
        frames = pixels[:, : groups * GROUP].unflatten(1, (groups, GROUP)).flatten(0, 1)
        still = frames.mean(1, keepdim=True)
        # With none of the still picture, the body of someone who waves would go unseen.
        seen = torch.add(STILL_GAIN * (still - 0.5) - MOTION_GAIN * still, frames, alpha=MOTION_GAIN)
        return self.body(channels_last(seen.flatten(1, 2))).unflatten(0, (-1, groups)).transpose(1, 2)

    def judge(self, features: Tensor) -> Tensor:
        maps = features.transpose(1, 2).flatten(0, 1)
        pooled = torch.cat([4 * maps.mean((2, 3), keepdim=True), maps.amax((2, 3), keepdim=True)], 1)
        return self.last(pooled).unflatten(0, (len(features), -1))
