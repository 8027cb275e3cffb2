"""Experimental."""

import math
from itertools import pairwise

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

from mutoscope.nets.fast.convolution import Conv2d, ConvTranspose2d, channels_last
from mutoscope.nets.fast.spectral_norm import spectral_norm
from mutoscope.nets.gan import Discriminator, VideoGenerator


def mlp(*widths):
    return nn.Sequential(*[l for a, b in pairwise(widths) for l in (he(nn.Linear(a, b)), nn.LeakyReLU(0.2))])


def he(layer, gain=1.0):
    nn.init.kaiming_normal_(layer.weight, 0.2)
    layer.weight.data *= gain
    nn.init.zeros_(layer.bias)
    return layer


class Decoder(nn.Module):
    def __init__(self, code, grid, widths, bn):
        super().__init__()
        self.grid = grid
        self.seed = he(nn.Linear(code, grid * grid * widths[0]))
        layers = []
        for a, b in pairwise(widths):
            layers += [nn.BatchNorm2d(a)] * bn + [nn.LeakyReLU(0.2), ConvTranspose2d(a, b, 4, 2, 1)]
            nn.init.normal_(layers[-1].weight, 0, (2 / (4 * a)) ** 0.5 * (0.3 if b < 5 else 1))
        self.layers = nn.Sequential(*layers)

    def forward(self, code):
        return self.layers(self.seed(code).unflatten(1, (self.grid, self.grid, -1)).permute(0, 3, 1, 2))


def taps(length, source, centre, scale):
    pixel = torch.arange(length, device=centre.device) - (length - 1) / 2
    texel = torch.arange(source, device=centre.device) - (source - 1) / 2
    at = (pixel - centre[..., None] * length / 2) / scale[..., None]
    return F.relu(1 - (at[..., None] - texel).abs())


class LayeredGenerator(VideoGenerator):
    capturable = True

    def __init__(self, size: int = 64, frames: int = 16, width: int = 16, appearance: int = 12, motion: int = 8,
                 cycles: int = 2, grid: int = 4, bn: bool = False, camera: bool = False, joint: bool = True,
                 travel: float = 1.0, slow: float = 0.1, hidden: int = 128, bgw: int = 16, stages: int = 3,
                 zoom: float = 1.25, direct: bool = True, alpha: float = 0.0, symmetric: bool = False):
        super().__init__(size, frames)
        self.appearance, self.motion, self.cycles, self.camera, self.joint = appearance, motion, cycles, camera, joint
        self.travel, self.slow, self.zoom, self.direct, self.alpha = travel, slow, zoom, direct, alpha
        self.symmetric = symmetric
        self.look = mlp(appearance, hidden, hidden)
        self.action = mlp(motion + 2 + appearance * joint, hidden, hidden)
        self.path = he(nn.Linear(hidden, 8 + cycles), 0)
        self.pose = mlp(hidden + 16 * cycles, hidden, hidden)
        self.sway = he(nn.Linear(hidden, 2), 0)
        self.back = Decoder(hidden, 5 if camera else 4, [8 * bgw, 4 * bgw, 2 * bgw, bgw, 3], bn)
        self.front = Decoder(2 * hidden, grid, [8 * width, 4 * width, 2 * width, width][:stages] + [4], bn)
        self.register_buffer("rates", 2 * math.pi / torch.tensor([14.0, 40, 7, 20])[:cycles], persistent=False)

    def latent_shapes(self, frames):
        return (self.appearance,), (self.motion + 4 + 2 * self.cycles + 1,)

    def forward(self, appearance, motion):
        start, speed, side, phase, code = motion.split([2, 2, 1, 2 * self.cycles, self.motion], 1)
        look = self.look(appearance)
        action = self.action(torch.cat([code, start[:, :1], speed[:, :1]] + [appearance] * self.joint, 1))
        time = torch.arange(self.frames, device=motion.device)[:, None] - (self.frames - 1) / 2
        path = self.path(action).float()[:, None] * self.slow
        place, velocity, extent, pan, rate = path.split([2, 2, 2, 2, self.cycles], 2)
        angle = torch.atan2(*phase[:, None].chunk(2, 2)) + self.rates * rate.exp() * time
        waves = torch.cat([angle.sin(), angle.cos()], 2).repeat(1, 1, 8)
        every = lambda x: x[:, None].expand(-1, self.frames, -1)
        pose = self.pose(torch.cat([every(action), waves], 2))
        if self.direct:
            place = place + F.pad(0.3 * start[:, None, :1], (0, 1))
            velocity = velocity + F.pad(0.2 * speed[:, None, :1], (0, 1))
        centre = (place + velocity * time / 8 + 0.3 * self.slow * self.sway(pose).float()) * self.travel
        sprite = self.front(torch.cat([every(look), pose], 2).flatten(0, 1)).unflatten(0, (len(look), -1)).float()
        back = self.back(look).float().mul(2).sigmoid()
        with torch.autocast(motion.device.type, enabled=False):
            colour, alpha = sprite.mul(2).add(self.alpha * (torch.arange(4, device=motion.device) == 3)[:, None, None]).sigmoid().split([3, 1], 2)
            sprite = torch.cat([colour * alpha, alpha], 2)
            scale = self.zoom * (0.5 * extent).exp().expand_as(centre)
            n = sprite.shape[-1]
            rows, columns = taps(self.size, n, centre[..., 1], scale[..., 1]), taps(self.size, n, centre[..., 0], scale[..., 0])
            if self.symmetric:
                columns = torch.where(side[:, :, None, None] > 0, columns, columns.flip(2))
            colour, alpha = torch.einsum("btyh,btchw,btxw->btcyx", rows, sprite, columns).split([3, 1], 2)
            if self.camera:
                shift = 0.25 * (pan * time / 8).tanh()
                one = torch.ones_like(shift[..., 0])
                back = torch.einsum("btyh,bchw,btxw->btcyx", taps(self.size, 80, shift[..., 1], one), back, taps(self.size, 80, shift[..., 0], one))
            else:
                back = back[:, None]
            return torch.addcmul(colour, back, 1 - alpha)


class MotionDiscriminator(Discriminator):
    capturable = True

    def __init__(self, width: int = 32, signal: str = "diff", amp: float = 4.0, head: str = "mean", gain: float = 2.0,
                 merges: tuple = (4, 1, 2, 2), noise: float = 0.0, norm: str = "spectral", std: bool = False, cap: int = 128):
        super().__init__()
        self.signal, self.amp, self.head, self.gain, self.merges, self.noise, self.std = signal, amp, head, gain, merges, noise, std
        self.mixes_samples = std or norm == "batch"
        widths = [6 if signal == "both" else 3, width, 2 * width, min(4 * width, cap), min(8 * width, cap)]
        sn = spectral_norm if norm == "spectral" else lambda x: x
        self.convs = nn.ModuleList(
            nn.Sequential(sn(Conv2d(a * m, b, 4, 2, 1)), *[nn.BatchNorm2d(b)] * (norm == "batch" and i > 0), nn.LeakyReLU(0.2, inplace=True))
            for i, ((a, b), m) in enumerate(zip(pairwise(widths), merges)))
        c = widths[-1]
        self.mix = sn(Conv2d(c, c, 4)) if head == "dense" else sn(Conv2d(c, c, 1))
        self.last = sn(Conv2d(c + std, 1, 1))

    def features(self, pixels):
        if self.signal == "raw":
            x = pixels * 2 - 1
        elif self.signal == "mean":
            x = (pixels - pixels.mean(1, keepdim=True)) * self.amp
        else:
            x = F.pad(pixels.diff(dim=1), (0, 0, 0, 0, 0, 0, 0, 1)) * self.amp
            if self.signal == "key":
                x = torch.cat([x[:, :-1], pixels[:, 8:9] * 2 - 1], 1)
            if self.signal == "both":
                x = torch.cat([x, pixels * 2 - 1], 2)
        if self.noise:
            x = x + self.noise * torch.randn_like(x)
        batch = len(x)
        x = x.flatten(0, 1)
        for conv, m in zip(self.convs, self.merges):
            x = conv(rearrange(x, "(b m) c h w -> b h w (m c)", m=m).contiguous().permute(0, 3, 1, 2))
        return x.unflatten(0, (batch, -1)).transpose(1, 2)

    def judge(self, features):
        x = features.transpose(1, 2).flatten(0, 1)
        if self.head == "mean":
            x = x.mean((2, 3), keepdim=True) * 4
        elif self.head == "max":
            x = x.amax((2, 3), keepdim=True)
        x = F.leaky_relu(self.mix(x), 0.2)
        if self.std:
            x = torch.cat([x, (x.float().var(0) + 1e-8).sqrt().mean().expand_as(x[:, :1]) * 4], 1)
        return self.gain * self.last(x).unflatten(0, (len(features), -1))
