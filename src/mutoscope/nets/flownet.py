"""FlowNetS (Dosovitskiy et al., 2015), as one encoder and a decoder for each task, on an optional image pyramid."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mutoscope.batches import Estimate, Task
from mutoscope.errors import UserError, require_at_least
from mutoscope.nets.fast.convolution import Conv2d, ConvTranspose2d, channels_last
from mutoscope.nets.network import Network

FLOW_UNIT = 20
"""The layers predict flow in units of this many pixels."""
FINEST = 4
"""The finest prediction has one vector for this many pixels each way."""
SCALE_WEIGHTS = (4, 2, 1, 1, 1)
"""Of each scale in the loss, fine to coarse."""
# Each stage halves the size, the first twice. A layer is (channels over the width, kernel, stride).
STAGES = (
    ((1, 7, 2), (2, 5, 2)),
    ((4, 5, 2), (4, 3, 1)),
    ((8, 3, 2), (8, 3, 1)),
    ((8, 3, 2), (8, 3, 1)),
    ((16, 3, 2), (16, 3, 1)),
)


class FlowNetwork(Network):
    """What geometry pre-training and `mutoscope flow` ask of a network.

    Attributes:
        tasks: What it has been trained on.
    """

    tasks: list[Task]

    def forward(self, pairs: Tensor, task: Task = "flow") -> Tensor:
        """Map pairs `(B, 2, 3, H, W)` in [0, 1] to flow `(B, 2, H, W)`. For left and right views, it is (−d, 0)."""
        raise NotImplementedError

    def estimates(self, pairs: Tensor, tasks: Sequence[Task]) -> list[list[Estimate]]:
        """Return, for each task, the flows that training takes its loss over."""
        raise NotImplementedError

    def with_tasks(self, tasks: Sequence[Task], **changes: Any) -> Self:
        """Return a copy for these tasks, with any `changes` to the arguments that shape no weights."""
        raise NotImplementedError

    def freeze(self, task: Task) -> None:
        """Stop training any weights that only this task uses."""


class FlowEncoder(nn.Module):
    """Pairs `(B, 2, 3, H, W)` in [0, 1] to each stage's features, fine to coarse."""

    def __init__(self, width: int, stages: int, batch_norm: bool) -> None:
        super().__init__()
        require_at_least(1, width=width)
        if not 1 <= stages <= len(STAGES):
            raise UserError(f"stages must be from 1 to {len(STAGES)}, not {stages}.")
        self.stages, self.widths, inputs = nn.ModuleList(), [], 6
        for stage in STAGES[:stages]:
            layers: list[nn.Module] = []
            for factor, kernel, stride in stage:
                layers.append(
                    Conv2d(inputs, inputs := factor * width, kernel, stride, kernel // 2, bias=not batch_norm)
                )
                if batch_norm:
                    layers.append(nn.BatchNorm2d(inputs))
                layers.append(nn.LeakyReLU(0.1, inplace=True))
            self.stages.append(nn.Sequential(*layers))
            self.widths.append(inputs)
        self._initialise()

    @torch.no_grad()
    def _initialise(self) -> None:
        convs = [layer for layer in self.modules() if isinstance(layer, Conv2d)]
        for conv in convs:
            if conv.bias is not None:  # without BatchNorm, torch's default weights let the signal fade
                nn.init.kaiming_normal_(conv.weight, 0.1)
                conv.bias.zero_()
        # Half of the first filters start on the images' difference, and half on their sum. From filters that are
        # wholly random, training sits on a long plateau before it finds that motion shows in the difference.
        first = convs[0].weight
        first[:, 3:] = first[:, :3]
        first[::2, 3:] *= -1

    def forward(self, pairs: Tensor, for_decoder: bool = True) -> list[Tensor]:
        # A whole row of means is subtracted several times sooner than one pixel's.
        means = pairs.mean((1, 3, 4))[..., None, None].repeat(1, 2, 1, pairs.shape[4])
        x = torch.cat(pairs.movedim(2, -1).unbind(1), -1).movedim(-1, 1) - channels_last(means)
        # For a decoder every stage must halve the size exactly, or the scales would drift apart.
        below, right = (-side % (FINEST << len(self.stages) - 1) for side in x.shape[2:])
        x = channels_last(F.pad(x, (0, right, 0, below), "replicate") if for_decoder and (below or right) else x)
        return [x := stage(x) for stage in self.stages]


class FlowDecoder(nn.Module):
    """The encoder's features to flow in pixels of the input, at each stage's size, fine to coarse."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.heads, self.up, self.up_flow = nn.ModuleList(), nn.ModuleList(), nn.ModuleList()
        joined = widths[-1]
        for depth, skip in reversed(list(enumerate(widths[:-1]))):
            grown = widths[0] // 2 << depth
            self.heads.append(Conv2d(joined, 2, 3, padding=1, bias=False))
            self.up.append(ConvTranspose2d(joined, grown, 4, 2, 1, bias=False))
            self.up_flow.append(ConvTranspose2d(2, 2, 4, 2, 1, bias=False))
            joined = skip + grown + 2
        self.heads.append(Conv2d(joined, 2, 3, padding=1, bias=False))
        for weight in self.heads.parameters():  # so that the first guess is next to no motion
            weight.data /= 50

    def forward(self, features: Sequence[Tensor]) -> list[Tensor]:
        *skips, x = features
        flows = [self.heads[0](x)]
        for up, up_flow, head in zip(self.up, self.up_flow, self.heads[1:], strict=True):
            parts = skips.pop(), F.leaky_relu(up(x), 0.1, inplace=True), up_flow(flows[-1])
            x = torch.cat([part.movedim(1, -1) for part in parts], -1).movedim(-1, 1)
            flows.append(head(x))
        return [flow.float() * FLOW_UNIT for flow in reversed(flows)]


class FlowNetS(FlowNetwork):
    """Flow or disparity for pairs of any size.

    Args:
        width: Channels of the first layer.
        stages: How many of the five stages it has.
        batch_norm: BatchNorm after each of the encoder's layers.
        tasks: What it has a decoder for.
        pyramid: Predict from coarse to fine, which finds longer motions than it was trained on.
    """

    def __init__(
        self,
        width: int = 64,
        stages: int = 5,
        batch_norm: bool = False,
        tasks: Sequence[Task] = ("flow",),
        pyramid: bool = False,
    ) -> None:
        super().__init__()
        self.tasks, self.pyramid = list(tasks), pyramid
        self.encoder = FlowEncoder(width, stages, batch_norm)
        self.decoders = nn.ModuleDict({task: FlowDecoder(self.encoder.widths) for task in tasks})

    def forward(self, pairs: Tensor, task: Task = "flow") -> Tensor:
        if task not in self.decoders:
            raise UserError(f"This network has learned {self.tasks[0]} alone. Train a stage with --model.task {task}.")

        def estimate(pairs: Tensor) -> Tensor:
            return full_size(self.decode(self.encoder(pairs), task)[0], *pairs.shape[-2:])

        return coarse_to_fine(estimate, pairs) if self.pyramid else estimate(pairs)

    def estimates(self, pairs: Tensor, tasks: Sequence[Task]) -> list[list[Estimate]]:
        features = self.encoder(pairs)
        return [
            [Estimate(flow, FINEST << n, SCALE_WEIGHTS[n]) for n, flow in enumerate(self.decode(features, task))]
            for task in tasks
        ]

    def freeze(self, task: Task) -> None:
        self.decoders[task].requires_grad_(False)

    def decode(self, features: Sequence[Tensor], task: Task) -> list[Tensor]:
        flows = self.decoders[task](features)
        return flows if task == "flow" else [F.pad(flow[:, :1], (0, 0, 0, 0, 0, 1)) for flow in flows]

    def with_tasks(self, tasks: Sequence[Task], **changes: Any) -> Self:
        """Return a copy with these decoders. A new one starts from the old one: disparity is flow along one axis."""
        arguments: dict[str, Any] = {**self._init_args, "tasks": list(tasks), "pyramid": self.pyramid, **changes}
        copy = type(self)(**arguments)
        copy.encoder.load_state_dict(self.encoder.state_dict())
        for task, decoder in copy.decoders.items():
            decoder.load_state_dict(self.decoders[task if task in self.decoders else self.tasks[0]].state_dict())
        return copy


def full_size(finest: Tensor, height: int, width: int) -> Tensor:
    return F.interpolate(finest, scale_factor=FINEST, mode="bilinear")[..., :height, :width]


SMALLEST_SIDE = 32
WINDOW, SHARPNESS = 9, 8


def warp(images: Tensor, flow: Tensor) -> Tensor:
    """Sample `(B, C, H, W)` where each pixel's flow ends, with border padding."""
    height, width = flow.shape[2:]
    x = (flow[:, 0] + torch.arange(width, device=flow.device) + 0.5) / width
    y = (flow[:, 1] + torch.arange(height, device=flow.device)[:, None] + 0.5) / height
    return F.grid_sample(images, 2 * torch.stack([x, y], -1) - 1, padding_mode="border", align_corners=False)


def _mismatch(pairs: Tensor, flow: Tensor) -> Tensor:
    """Return how far the images still differ around each pixel, as a logarithm `(B, 1, H, W)`."""
    difference = (pairs[:, 0] - warp(pairs[:, 1], flow)).abs().mean(1, keepdim=True)
    return (F.avg_pool2d(difference, WINDOW, 1, WINDOW // 2, count_include_pad=False) + 1e-3).log()


def coarse_to_fine(estimate: Callable[[Tensor], Tensor], pairs: Tensor) -> Tensor:
    """Find the flow of the pairs at half their size, undo it in the second images, and `estimate` what is left."""
    height, width = pairs.shape[-2:]
    direct = estimate(pairs)
    if min(height, width) < 2 * SMALLEST_SIDE:
        return direct
    halved = F.avg_pool2d(pairs.flatten(0, 1), 2, ceil_mode=True).unflatten(0, (-1, 2))
    rough = 2 * F.interpolate(coarse_to_fine(estimate, halved), scale_factor=2, mode="bilinear")[..., :height, :width]
    left = estimate(torch.stack([pairs[:, 0], warp(pairs[:, 1], rough)], 1))
    refined = left + warp(rough, left)
    # Halving smears a small object's motion over its surroundings. There the direct estimate matches better.
    return torch.lerp(
        direct, refined, torch.sigmoid(SHARPNESS * (_mismatch(pairs, direct) - _mismatch(pairs, refined)))
    )
