"""The baseline: the published networks and update schedules in plain eager PyTorch.

Each workload does the arithmetic of its authors' public code, and takes about as long. Inputs are random tensors,
so data loading is not counted against it. Prints the median seconds a step.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import spectral_norm

Step = Callable[[], object]
FRAMES = 16


def adam(net: nn.Module) -> torch.optim.Adam:
    return torch.optim.Adam(net.parameters(), 2e-4, (0.5, 0.999))


def descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def called_real(logits: Tensor) -> Tensor:
    return F.softplus(-logits).mean()


def critic_loss(critic: nn.Module, real: Tensor, fake: Tensor) -> Tensor:
    return called_real(critic(real)) + called_real(-critic(fake.detach()))


class MoCoGANGenerator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.motion = nn.GRUCell(10, 10)
        layers: list[nn.Module] = [nn.ConvTranspose2d(60, 512, 4, bias=False)]
        for a, b in pairwise([512, 256, 128, 64, 3]):
            layers += [nn.BatchNorm2d(a), nn.ReLU(True), nn.ConvTranspose2d(a, b, 4, 2, 1, bias=False)]
        self.decode = nn.Sequential(*layers, nn.Tanh())

    def forward(self, count: int, frames: int = FRAMES) -> Tensor:
        content, state, codes = torch.randn(count, 50), torch.randn(count, 10), []
        for _ in range(frames):
            state = self.motion(torch.randn(count, 10), state)
            codes.append(torch.cat([content, state], 1))
        images = self.decode(torch.stack(codes, 1).view(-1, 60, 1, 1))
        return images.unflatten(0, (count, frames)).transpose(1, 2)


def mocogan_critic(widths: list[int], conv: Callable, norm: Callable, last: nn.Module) -> nn.Module:
    layers: list[nn.Module] = []
    for a, b in pairwise(widths):
        layers += [conv(a, b), norm(b) if a > 3 else nn.Identity(), nn.LeakyReLU(0.2, True)]
    return nn.Sequential(*layers, last)


def mocogan(batch: int) -> Step:
    generator = MoCoGANGenerator()
    image = mocogan_critic(
        [3, 64, 128, 256],
        lambda a, b: nn.Conv2d(a, b, 4, 2, 1, bias=False),
        nn.BatchNorm2d,
        nn.Conv2d(256, 1, 4, 2, 1, bias=False),
    )
    video = mocogan_critic(
        [3, 64, 128, 256, 512],
        lambda a, b: nn.Conv3d(a, b, 4, (1, 2, 2), (0, 1, 1), bias=False),
        nn.BatchNorm3d,
        nn.Conv3d(512, 1, 4, bias=False),
    )
    for_generator, for_image, for_video = map(adam, (generator, image, video))
    real = torch.randn(batch, 3, FRAMES, 64, 64)

    def step() -> None:
        descend(for_image, critic_loss(image, real[:, :, 0], generator(batch, 1)[:, :, 0]))
        descend(for_video, critic_loss(video, real, generator(batch)))
        fooled = called_real(image(generator(batch, 1)[:, :, 0])) + called_real(video(generator(batch)))
        descend(for_generator, fooled)

    return step


def up(a: int, b: int, time_: tuple = (1, 1, 0), space: tuple = (1, 1, 0)) -> nn.Module:
    """A transposed convolution with BatchNorm and ReLU; each tuple is (kernel, stride, padding)."""
    shape = [(t, s, s) for t, s in zip(time_, space, strict=True)]
    return nn.Sequential(spectral_norm(nn.ConvTranspose3d(a, b, *shape)), nn.BatchNorm3d(b), nn.ReLU(True))


class G3ANGenerator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        seed, double, keep = (4, 1, 0), (4, 2, 1), (1, 1, 0)
        plan = [
            (128, 10, 512, seed, seed),
            (512, 512, 512, double, double),
            (512, 512, 256, double, double),
            (256, 256, 128, keep, double),
            (128, 128, 64, keep, double),
        ]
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
        self.to_rgb = nn.Conv3d(128, 3, (1, 3, 3), padding=(0, 1, 1))

    def forward(self, count: int) -> Tensor:
        still, moving = torch.randn(count, 128, 1, 1, 1), torch.randn(count, 10, 1, 1, 1)
        clip = torch.cat([still, moving], 1)
        for spatial, temporal, both in self.blocks:
            still, moving, clip = spatial(still), temporal(moving), both(clip)
            _, _, t, h, w = clip.shape
            clip = torch.cat([still.repeat(1, 1, t, 1, 1), clip + moving.repeat(1, 1, 1, h, w)], 1)
        return self.to_rgb(clip).tanh()


def g3an_critic(convs: list[nn.Module]) -> nn.Module:
    layers = [layer for conv in convs for layer in (spectral_norm(conv), nn.LeakyReLU(0.2, True))]
    return nn.Sequential(*layers[:-1])


def g3an(batch: int) -> Step:
    generator, widths = G3ANGenerator(), list(pairwise([3, 64, 128, 256, 512]))
    image = g3an_critic([*(nn.Conv2d(a, b, 4, 2, 1) for a, b in widths), nn.Conv2d(512, 1, 4)])
    body = [
        conv
        for a, b in widths
        for conv in (nn.Conv3d(a, b, (1, 4, 4), (1, 2, 2), (0, 1, 1)), nn.Conv3d(b, b, (4, 1, 1)))
    ]
    video = g3an_critic([*body, nn.Conv3d(512, 512, (1, 4, 4)), nn.Conv3d(512, 1, (4, 1, 1))])
    for_generator, for_image, for_video = map(adam, (generator, image, video))
    real = torch.randn(batch, 3, FRAMES, 64, 64)

    def step() -> None:
        fake = generator(batch)
        descend(for_video, critic_loss(video, real, fake))
        descend(for_image, critic_loss(image, real[:, :, 0], fake[:, :, 0]))
        descend(for_generator, called_real(video(fake)) + called_real(image(fake[:, :, 0])))

    return step


class FlowNetS(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        stages = [
            [(6, 64, 7, 2), (64, 128, 5, 2)],
            [(128, 256, 5, 2), (256, 256, 3, 1)],
            [(256, 512, 3, 2), (512, 512, 3, 1)],
            [(512, 512, 3, 2), (512, 512, 3, 1)],
            [(512, 1024, 3, 2), (1024, 1024, 3, 1)],
        ]
        self.down = nn.ModuleList(
            nn.Sequential(
                *(layer for a, b, k, s in stage for layer in (nn.Conv2d(a, b, k, s, k // 2), nn.LeakyReLU(0.1, True)))
            )
            for stage in stages
        )
        joined = [1024, 1026, 770, 386, 194]
        self.heads = nn.ModuleList(nn.Conv2d(a, 2, 3, padding=1, bias=False) for a in joined)
        self.up = nn.ModuleList(
            nn.ConvTranspose2d(a, b, 4, 2, 1, bias=False) for a, b in zip(joined, [512, 256, 128, 64], strict=False)
        )
        self.up_flow = nn.ModuleList(nn.ConvTranspose2d(2, 2, 4, 2, 1, bias=False) for _ in range(4))

    def forward(self, x: Tensor) -> list[Tensor]:
        *skips, x = [x := stage(x) for stage in self.down]
        flows = [self.heads[0](x)]
        for features, flow, head in zip(self.up, self.up_flow, self.heads[1:], strict=True):
            x = torch.cat([skips.pop(), F.leaky_relu(features(x), 0.1, True), flow(flows[-1])], 1)
            flows.append(head(x))
        return flows


def flownets(batch: int) -> Step:
    net = FlowNetS()
    optimizer, pairs, truth = adam(net), torch.randn(batch, 6, 320, 448), torch.randn(batch, 2, 320, 448)

    def step() -> None:
        errors = [
            (flow - F.interpolate(truth, flow.shape[2:], mode="area")).norm(dim=1).sum() / batch for flow in net(pairs)
        ]
        descend(optimizer, sum(w * e for w, e in zip([0.32, 0.08, 0.02, 0.01, 0.005], errors, strict=True)))

    return step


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


def i3d(batch: int) -> Step:
    weights = torch.load(os.environ["MUTOSCOPE_I3D_WEIGHTS"], map_location=torch.get_default_device())
    clips = torch.rand(batch, 3, FRAMES, 224, 224)
    return torch.inference_mode()(lambda: i3d_logits(weights, clips))


def sampling(generator: nn.Module, batch: int) -> Step:
    generator.eval()
    return torch.inference_mode()(lambda: generator(batch))


WORKLOADS: dict[str, Callable[[int], Step]] = {
    "mocogan": mocogan,
    "g3an": g3an,
    "flownets": flownets,
    "i3d": i3d,
    "mocogan-sample": lambda batch: sampling(MoCoGANGenerator(), batch),
    "g3an-sample": lambda batch: sampling(G3ANGenerator(), batch),
}


def main(workloads: dict[str, Callable[[int], Step]]) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workload", choices=workloads)
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--steps", type=int, default=3)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    torch.set_default_device(args.device)
    torch.backends.cudnn.benchmark = True
    step, seconds = workloads[args.workload](args.batch), []
    for _ in range(1 + args.steps):
        start = time.perf_counter()
        step()
        if args.device != "cpu":
            torch.accelerator.synchronize()
        seconds.append(time.perf_counter() - start)
    print(f"{statistics.median(seconds[1:]):.6f}")


if __name__ == "__main__":
    main(WORKLOADS)
