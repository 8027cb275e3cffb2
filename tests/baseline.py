"""The baseline: the published networks and update schedules in plain eager PyTorch.

Each workload does the arithmetic of its authors' public code, and takes about as long. Inputs are random tensors,
so data loading is not counted against it.
"""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import spectral_norm

Step = Callable[[], object]
FRAMES = 16


def widths_of(size: int, width: int) -> list[int]:
    """From the colours down to 4×4. At the published size: 3, 64, 128, 256, 512."""
    return [3, *(width * min(2**stage, 8) for stage in range(size.bit_length() - 3))]


def adam(net: nn.Module) -> torch.optim.Adam:
    return torch.optim.Adam(net.parameters(), 2e-4, (0.5, 0.999))


def optimizer_step(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def called_real(logits: Tensor) -> Tensor:
    return F.softplus(-logits).mean()


def discriminator_loss(discriminator: nn.Module, real: Tensor, fake: Tensor) -> Tensor:
    return called_real(discriminator(real)) + called_real(-discriminator(fake.detach()))


class MoCoGANGenerator(nn.Module):
    def __init__(self, size: int = 64, width: int = 64) -> None:
        super().__init__()
        widths = widths_of(size, width)[::-1]
        self.motion = nn.GRUCell(10, 10)
        layers: list[nn.Module] = [nn.ConvTranspose2d(60, widths[0], 4, bias=False)]
        for a, b in pairwise(widths):
            layers += [nn.BatchNorm2d(a), nn.ReLU(True), nn.ConvTranspose2d(a, b, 4, 2, 1, bias=False)]
        self.decode = nn.Sequential(*layers, nn.Tanh())

    def forward(self, count: int, frames: int = FRAMES) -> Tensor:
        content, state, codes = torch.randn(count, 50), torch.randn(count, 10), []
        for _ in range(frames):
            state = self.motion(torch.randn(count, 10), state)
            codes.append(torch.cat([content, state], 1))
        images = self.decode(torch.stack(codes, 1).view(-1, 60, 1, 1))
        return images.unflatten(0, (count, frames)).transpose(1, 2)


def mocogan_discriminator(widths: list[int], conv: Callable, norm: Callable, last: nn.Module) -> nn.Module:
    layers: list[nn.Module] = []
    for depth, (a, b) in enumerate(pairwise(widths)):
        layers += [conv(a, b, 4 if depth < 4 else 1), norm(b) if a > 3 else nn.Identity(), nn.LeakyReLU(0.2, True)]
    return nn.Sequential(*layers, last)


def mocogan(batch: int, size: int = 64, frames: int = FRAMES, width: int = 64) -> Step:
    generator, widths = MoCoGANGenerator(size, width), widths_of(size, width)
    image = mocogan_discriminator(
        widths_of(32, width),
        lambda a, b, _: nn.Conv2d(a, b, 4, 2, 1, bias=False),
        nn.BatchNorm2d,
        nn.Conv2d(4 * width, 1, 4, 2, 1, bias=False),
    )
    video = mocogan_discriminator(
        widths,
        lambda a, b, taps: nn.Conv3d(a, b, (taps, 4, 4), (1, 2, 2), (0, 1, 1), bias=False),
        nn.BatchNorm3d,
        nn.Conv3d(widths[-1], 1, 4, bias=False),
    )
    for_generator, for_image, for_video = map(adam, (generator, image, video))
    real = torch.randn(batch, 3, frames, size, size)

    def step() -> None:
        optimizer_step(for_image, discriminator_loss(image, real[:, :, 0], generator(batch, 1)[:, :, 0]))
        optimizer_step(for_video, discriminator_loss(video, real, generator(batch, frames)))
        fooled = called_real(image(generator(batch, 1)[:, :, 0])) + called_real(video(generator(batch, frames)))
        optimizer_step(for_generator, fooled)

    return step


def up(a: int, b: int, time_: tuple = (1, 1, 0), space: tuple = (1, 1, 0)) -> nn.Module:
    """A transposed convolution with BatchNorm and ReLU; each tuple is (kernel, stride, padding)."""
    shape = [(t, s, s) for t, s in zip(time_, space, strict=True)]
    return nn.Sequential(spectral_norm(nn.ConvTranspose3d(a, b, *shape)), nn.BatchNorm3d(b), nn.ReLU(True))


class G3ANGenerator(nn.Module):
    def __init__(self, size: int = 64, width: int = 64) -> None:
        super().__init__()
        seed, double, keep = (4, 1, 0), (4, 2, 1), (1, 1, 0)
        widths = [8 * width, *widths_of(size, width)[:0:-1]]
        plan = [(128, 10, widths[0], seed, seed)]
        plan += [(a, a, b, double if depth < 2 else keep, double) for depth, (a, b) in enumerate(pairwise(widths))]
        self.blocks = nn.ModuleList(
            nn.ModuleList(
                [
                    up(still, out, space=s),
                    up(moving, out, t),
                    nn.Sequential(up(still + moving, out, t), up(out, out, space=s)),
                ]
            )
            for still, moving, out, t, s in plan
        )
        self.to_rgb = nn.Conv3d(2 * width, 3, (1, 3, 3), padding=(0, 1, 1))

    def forward(self, count: int, frames: int = FRAMES) -> Tensor:
        still, moving = torch.randn(count, 128, 1, 1, 1), torch.randn(count, 10, frames // 4 - 3, 1, 1)
        clip = torch.cat([still.repeat(1, 1, moving.shape[2], 1, 1), moving], 1)
        for spatial, temporal, both in self.blocks:
            still, moving, clip = spatial(still), temporal(moving), both(clip)
            _, _, t, h, w = clip.shape
            clip = torch.cat([still.repeat(1, 1, t, 1, 1), clip + moving.repeat(1, 1, 1, h, w)], 1)
        return self.to_rgb(clip).tanh()


def g3an_discriminator(convs: list[nn.Module]) -> nn.Module:
    layers = [layer for conv in convs for layer in (spectral_norm(conv), nn.LeakyReLU(0.2, True))]
    return nn.Sequential(*layers[:-1])


def g3an(batch: int, size: int = 64, frames: int = FRAMES, width: int = 64) -> Step:
    generator, widths = G3ANGenerator(size, width), list(pairwise(widths_of(size, width)))
    last = widths[-1][1]
    image = g3an_discriminator([*(nn.Conv2d(a, b, 4, 2, 1) for a, b in widths), nn.Conv2d(last, 1, 4)])
    body = [
        conv
        for depth, (a, b) in enumerate(widths)
        for conv in (nn.Conv3d(a, b, (1, 4, 4), (1, 2, 2), (0, 1, 1)), nn.Conv3d(b, b, (4 if depth < 4 else 1, 1, 1)))
    ]
    video = g3an_discriminator([*body, nn.Conv3d(last, last, (1, 4, 4)), nn.Conv3d(last, 1, (4, 1, 1))])
    for_generator, for_image, for_video = map(adam, (generator, image, video))
    real = torch.randn(batch, 3, frames, size, size)

    def step() -> None:
        fake = generator(batch, frames)
        optimizer_step(for_video, discriminator_loss(video, real, fake))
        optimizer_step(for_image, discriminator_loss(image, real[:, :, 0], fake[:, :, 0]))
        optimizer_step(for_generator, called_real(video(fake)) + called_real(image(fake[:, :, 0])))

    return step


def flow_encoder(width: int = 64, stages: int = 5) -> nn.Sequential:
    plan = [[(1, 7, 2), (2, 5, 2)], [(4, 5, 2), (4, 3, 1)], *([(wide, 3, 2), (wide, 3, 1)] for wide in (8, 8, 16))]
    encoder, a = nn.Sequential(), 6
    for stage in plan[:stages]:
        encoder.append(nn.Sequential())
        for factor, k, s in stage:
            encoder[-1].extend([nn.Conv2d(a, a := factor * width, k, s, k // 2), nn.LeakyReLU(0.1, True)])
    return encoder


class FlowDecoder(nn.Module):
    def __init__(self, width: int, stages: int) -> None:
        super().__init__()
        *skips, top = [factor * width for factor in (2, 4, 8, 8, 16)[:stages]]
        grown = [width << depth for depth in range(stages - 1)][::-1]
        joined = [top, *(skip + more + 2 for skip, more in zip(skips[::-1], grown, strict=True))]
        self.heads = nn.ModuleList(nn.Conv2d(a, 2, 3, padding=1, bias=False) for a in joined)
        self.up = nn.ModuleList(
            nn.ConvTranspose2d(a, b, 4, 2, 1, bias=False) for a, b in zip(joined, grown, strict=False)
        )
        self.up_flow = nn.ModuleList(nn.ConvTranspose2d(2, 2, 4, 2, 1, bias=False) for _ in grown)

    def forward(self, stages: list[Tensor]) -> list[Tensor]:
        *skips, x = stages
        flows = [self.heads[0](x)]
        for features, flow, head in zip(self.up, self.up_flow, self.heads[1:], strict=True):
            x = torch.cat([skips.pop(), F.leaky_relu(features(x), 0.1, True), flow(flows[-1])], 1)
            flows.append(head(x))
        return flows


class FlowNetS(nn.Module):
    def __init__(self, width: int = 64, stages: int = 5, decoders: int = 1) -> None:
        super().__init__()
        self.down = flow_encoder(width, stages)
        self.decoders = nn.ModuleList(FlowDecoder(width, stages) for _ in range(decoders))

    def forward(self, x: Tensor) -> list[list[Tensor]]:
        stages = [x := stage(x) for stage in self.down]
        return [decoder(stages) for decoder in self.decoders]


def flownets(batch: int, size: tuple = (320, 448), width: int = 64, stages: int = 5, distil: bool = False) -> Step:
    """With `distil`, the second stage: a second decoder keeps to a frozen copy of the first stage."""
    net, teacher = FlowNetS(width, stages, 1 + distil), distil and FlowNetS(width, stages).requires_grad_(False)
    optimizer, pairs, truth = adam(net), torch.randn(batch, 6, *size), torch.randn(batch, 2, *size)

    def step() -> None:
        new, *old = net(pairs)
        errors = [(flow - F.interpolate(truth, flow.shape[2:], mode="area")).norm(dim=1).sum() / batch for flow in new]
        loss = sum(w * e for w, e in zip([0.32, 0.08, 0.02, 0.01, 0.005], errors, strict=False))
        if teacher:
            loss += sum((a - b).norm(dim=1).mean() for a, b in zip(old[0], teacher(pairs)[0], strict=True))
        optimizer_step(optimizer, loss)

    return step


def classifier(width: int = 64, stages: int = 5, classes: int = 4) -> nn.Sequential:
    encoder = flow_encoder(width, stages)
    head = nn.Linear(encoder[-1][-2].out_channels, classes)
    return nn.Sequential(encoder, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(0.1), head)


def finetune(batch: int, size: int = 224, width: int = 64, stages: int = 5) -> Step:
    net, pairs, labels = classifier(width, stages), torch.randn(batch, 6, size, size), torch.randint(4, (batch,))
    optimizer = torch.optim.SGD(net.parameters(), 1e-2, 0.9, weight_decay=5e-4)
    return lambda: optimizer_step(optimizer, F.cross_entropy(net(pairs), labels))


def same(x: Tensor, kernel: tuple, stride: tuple) -> Tensor:
    """Pad as TensorFlow's SAME does."""
    total = [max(k - (n % s or s), 0) for n, k, s in zip(x.shape[2:], kernel, stride, strict=True)]
    return F.pad(x, [side for t in reversed(total) for side in (t // 2, t - t // 2)])


def pool(x: Tensor, kernel: tuple, stride: tuple) -> Tensor:
    return F.max_pool3d(same(x, kernel, stride), kernel, stride)


def i3d_logits(weights: dict[str, Tensor], clips: Tensor) -> Tensor:
    """FVD's features for clips (B, 3, T, 224, 224) in [-1, 1], from I3D's state dict."""

    def unit(name: str, x: Tensor, stride: tuple = (1, 1, 1)) -> Tensor:
        kernel = weights[f"{name}.conv3d.weight"]
        norm = [weights[f"{name}.bn.{part}"] for part in ("running_mean", "running_var", "weight", "bias")]
        return F.batch_norm(F.conv3d(same(x, kernel.shape[2:], stride), kernel, stride=stride), *norm, eps=1e-3).relu()

    x = pool(unit("Conv3d_1a_7x7", clips, (2, 2, 2)), (1, 3, 3), (1, 2, 2))
    x = unit("Conv3d_2c_3x3", unit("Conv3d_2b_1x1", x))
    for window, stride, blocks in [
        ((1, 3, 3), (1, 2, 2), "3b 3c"),
        ((3, 3, 3), (2, 2, 2), "4b 4c 4d 4e 4f"),
        ((2, 2, 2), (2, 2, 2), "5b 5c"),
    ]:
        x = pool(x, window, stride)
        for at in (f"Mixed_{block}" for block in blocks.split()):
            x = torch.cat(
                [
                    unit(f"{at}.b0", x),
                    unit(f"{at}.b1b", unit(f"{at}.b1a", x)),
                    unit(f"{at}.b2b", unit(f"{at}.b2a", x)),
                    unit(f"{at}.b3b", pool(x, (3, 3, 3), (1, 1, 1))),
                ],
                1,
            )
    x = F.conv3d(F.avg_pool3d(x, (2, 7, 7), 1), weights["logits.conv3d.weight"], weights["logits.conv3d.bias"])
    return x.flatten(2).mean(2)
