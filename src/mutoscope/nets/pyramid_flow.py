"""A small flow network: one update block, applied again and again from the top of an image pyramid to its base.

Matching is fixed arithmetic. What is learned is what to trust, so it needs few pairs and carries over to real ones.
Within a level, flow has one vector for each cell of 2×2 pixels, and is measured in cells.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mutoscope.batches import Estimate, Task
from mutoscope.errors import UserError, require_at_least
from mutoscope.nets.fast.convolution import channels_last
from mutoscope.nets.flownet import FlowNetwork

RING = [(x, y) for y in (-1, 0, 1) for x in (-1, 0, 1) if x or y]
WINDOW = [(x, y) for y in range(-2, 3) for x in range(-2, 3)]
NEIGHBOURS = [(0, 0), *((x * far, y * far) for x, y in RING for far in ((3,) if x and y else (2, 9)))]
SWEEPS, OVER_RELAXATION = 10, 1.5
SMALLEST_SIDE = 6
# Updates at a stride of 2 pixels, of 4, and at each coarser level.
ITERATIONS, TRAINING_ITERATIONS = (1, 2, 4), (1, 2, 2)
WEIGHT_POWER = -1.35
"""An estimate's weight in the loss is its stride to this power."""


def shifted(x: Tensor, offsets: Sequence[tuple[int, int]]) -> list[Tensor]:
    """Return `(B, C, H, W)` as it is at each offset (right, down), with border padding."""
    reach, (height, width) = max([abs(n) for offset in offsets for n in offset]), x.shape[2:]
    x = F.pad(x, (reach,) * 4, "replicate")
    return [x.narrow(3, reach + right, width).narrow(2, reach + down, height) for right, down in offsets]


def blur(x: Tensor) -> Tensor:
    """Apply the 3×3 binomial filter."""
    x = F.pad(x, (1, 1, 1, 1), "replicate")
    x = (x[..., 2:] + x[..., :-2]).add_(x[..., 1:-1], alpha=2)
    return (x[:, :, 2:] + x[:, :, :-2]).add_(x[:, :, 1:-1], alpha=2).div_(16)


def gradients(x: Tensor) -> tuple[Tensor, Tensor]:
    """Return the central differences along x and along y."""
    right, left, below, above = shifted(x, [(1, 0), (-1, 0), (0, 1), (0, -1)])
    return (right - left) / 2, (below - above) / 2


def _end_points(flows: Tensor) -> tuple[Tensor, Tensor]:
    """Return where `(B, N, 2, H, W)` end, as a grid `(B, N · H, W, 2)`, and whether that is in view, `(B, N, H, W)`."""
    height, width = flows.shape[3:]
    x = (flows[:, :, 0] + torch.arange(0.5, width, device=flows.device)) * (2 / width) - 1
    y = (flows[:, :, 1] + torch.arange(0.5, height, device=flows.device)[:, None]) * (2 / height) - 1
    return torch.stack([x, y], -1).flatten(1, 2), (torch.maximum(x.abs(), y.abs()) < 1).float()


def _sample(x: Tensor, grid: Tensor, mode: str = "bilinear") -> Tensor:
    return F.grid_sample(x, grid, mode, "border", align_corners=False)


def range_map(flow: Tensor) -> Tensor:
    """Return how many cells' flow ends at each cell, by bilinear splatting, as `(B, 1, H, W)`."""
    batch, _, height, width = flow.shape
    # What leaves the view lands on a margin. So does NaN, which must not become an index.
    x = (flow[:, 0] + torch.arange(1, width + 1, device=flow.device)).nan_to_num().clamp(0, width + 1)
    y = (flow[:, 1] + torch.arange(1, height + 1, device=flow.device)[:, None]).nan_to_num().clamp(0, height + 1)
    row, right, down = width + 3, x.frac(), y.frac()
    corner = y.long() * row + x.long()
    index = torch.cat([corner, corner + 1, corner + row, corner + row + 1], 1)
    shares = torch.cat([across * along for across in (1 - down, down) for along in (1 - right, right)], 1)
    counts = flow.new_zeros(batch, (height + 3) * row).scatter_add_(1, index.flatten(1), shares.flatten(1))
    return counts.view(batch, 1, height + 3, row)[..., 1:-2, 1:-2]


def _occlusion(flow: Tensor, grid: Tensor) -> Tensor:
    """Return how many other cells end where each does."""
    return _sample(range_map(flow), grid).clamp(max=3) - 1


def _log(x: Tensor, floor: float) -> Tensor:
    return (x / floor + 1).log() / 2


def _upsample(flow: Tensor, factor: int, size: Sequence[int]) -> Tensor:
    return F.interpolate(flow, scale_factor=factor, mode="bilinear")[..., : size[0], : size[1]]


def _census(images: Tensor) -> Tensor:
    """Return the soft census transform: whether each of eight neighbours is brighter. It outlasts changes of light."""
    grey = images.mean(1, keepdim=True)
    steps = torch.cat(shifted(grey, RING), 1) - grey
    return steps * (steps.square().mean(1, keepdim=True) + 1e-4).rsqrt()


class Level(NamedTuple):
    """Each tensor is `(2, B, C, ...)`: the first images and the second. `band_pass` is by pixel, the others by cell."""

    stride: int
    band_pass: Tensor
    census: Tensor
    colour: Tensor


def _pyramid(pairs: Tensor, finest: int) -> list[Level]:
    """Return the levels, coarse to fine."""
    cells, stride = pairs.transpose(0, 1).flatten(0, 1).contiguous(), 1
    levels: list[Level] = []
    while not levels or min(cells.shape[2:]) >= 2 * SMALLEST_SIDE - 1:
        pixels = F.pad(cells, (0, cells.shape[3] % 2, 0, cells.shape[2] % 2), "replicate")
        cells, stride = F.avg_pool2d(smooth := blur(pixels), 2), 2 * stride
        if stride >= finest:
            fields = (pixels + smooth) / 2 - blur(blur(smooth)), _census(cells), cells
            levels.append(Level(stride, *(field.unflatten(0, (2, -1)) for field in fields)))
    return levels[::-1]


class Propagation(nn.Module):
    """Each cell may take a neighbour's vector, as in PatchMatch. That sharpens edges and mends coarse mistakes."""

    distances: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.hidden, self.head = nn.Linear(14, 16), nn.Linear(16, 1, bias=False)
        self.head.weight.data /= 10  # so that at first the matching cost decides
        distances = torch.tensor([math.log1p(math.hypot(*offset)) / 2 for offset in NEIGHBOURS])
        self.register_buffer("distances", distances[:, None, None], persistent=False)

    def forward(self, level: Level, flow: Tensor) -> Tensor:
        candidates = torch.stack(shifted(flow, NEIGHBOURS), 1)
        grid, inside = _end_points(candidates)
        cost, colour_cost = (
            _sample(images[1], grid).unflatten(2, (len(NEIGHBOURS), -1)).sub_(images[0, :, :, None]).abs_().mean(1)
            for images in (level.census, level.colour)
        )
        near, colour_cost = blur(cost), _log(colour_cost, 0.01)
        wide = blur(blur(near))
        own = torch.cat([2 * near[:, :1], _occlusion(flow, grid[:, : flow.shape[2]]), level.colour[0]], 1)
        theirs = torch.stack(shifted(own, NEIGHBOURS), 2)
        contrast = _log((theirs[:, 2:] - own[:, 2:, None]).abs().mean(1), 0.01)
        change = _log((candidates - flow[:, None]).abs().sum(2), 0.2)
        inputs = [2 * cost, 2 * near, 2 * wide, colour_cost, blur(colour_cost), contrast, 1 - inside, 1 - inside[:, :1]]
        inputs += [self.distances, theirs[:, 0], theirs[:, 1], own[:, :1], own[:, 1:2], change]
        learned = self.head(self.hidden(torch.stack(torch.broadcast_tensors(*inputs)).flatten(1).T).relu_())
        logits = 4 * learned.view_as(cost) - 12 * wide - 2 * self.distances
        return (logits.softmax(1)[:, :, None] * candidates).sum(1)


def _lucas_kanade(gradient: Sequence[Tensor], residual: Tensor, floor: float) -> tuple[Tensor, Tensor]:
    """Return each cell's normal equations (xx, yy, xy, xt, yt), scaled to about one, and seven features of them."""
    x, y = gradient
    sums = torch.stack([(a * b).mean(1) for a, b in ((x, x), (y, y), (x, y), (x, residual), (y, residual))], 1)
    texture, error = sums[:, :1] + sums[:, 1:2], residual.square().mean(1, keepdim=True)
    total = texture + error + floor
    sums = sums / total
    shape = sums[:, :1] - sums[:, 1:2], sums[:, 2:3], 4 * sums[:, 3:]
    return sums, torch.cat([*shape, _log(texture, floor) - 1, _log(error, floor) - 1, 2 * error / total], 1)


def _solve(diagonal: Tensor, xy: Tensor, target: Tensor, right: Tensor, down: Tensor) -> Tensor:
    """Solve a 2×2 system for each cell, tied to its neighbours by `right` and `down`, in accelerated Jacobi sweeps."""
    left, up = right.roll(1, 3), down.roll(1, 2)
    diagonal = diagonal + (right + down + left + up)
    determinant = diagonal[:, :1] * diagonal[:, 1:] - xy * xy
    same, other = diagonal.flip(1) / determinant, -xy / determinant
    before = step = torch.addcmul(same * target, other, target.flip(1))
    for _ in range(SWEEPS):
        total = target.addcmul(right, step.roll(-1, 3)).addcmul(left, step.roll(1, 3))
        total = total.addcmul(down, step.roll(-1, 2)).addcmul(up, step.roll(1, 2))
        before, step = step, before.lerp(torch.addcmul(same * total, other, total.flip(1)), OVER_RELAXATION)
    return step


class Refinement(nn.Module):
    """One step of variational flow, in which a few convolutions on a local cost volume set the weight of every term."""

    window: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.stem, self.head = nn.Conv2d(53, width, 1), nn.Conv2d(width, 10, 1)
        self.body = nn.ModuleList(nn.Conv2d(width, width, 3, padding=n, dilation=n) for n in (1, 2, 1))
        self.head.weight.data /= 10  # so that it starts as the classical method, with even weights
        assert self.head.bias is not None
        nn.init.zeros_(self.head.bias)
        self.register_buffer("window", torch.tensor(WINDOW).float(), persistent=False)

    def forward(self, level: Level, flow: Tensor) -> tuple[Tensor, Tensor]:
        """Return the refined flow, and the last hidden features."""
        (grid, inside), (height, width) = _end_points(flow[:, None]), flow.shape[2:]
        first, second = level.census[0], _sample(level.census[1], grid)
        costs = blur(torch.stack([(each - first).abs_().mean(1) for each in shifted(second, WINDOW)], 1))
        cost = costs[:, len(WINDOW) // 2, None]
        best_match = torch.einsum("bkhw,kc->bchw", (-20 * blur(costs)).softmax(1), self.window)
        colour_cost = (_sample(level.colour[1], grid) - level.colour[0]).abs().mean(1, keepdim=True)

        pixel_grid, _ = _end_points(2 * F.interpolate(flow, scale_factor=2)[:, None])
        residual = F.pixel_unshuffle(_sample(level.band_pass[1], pixel_grid, "bicubic") - level.band_pass[0], 2)
        gradient = [2 * F.pixel_unshuffle(each, 2) for each in gradients(level.band_pass[0])]
        by_pixel, pixel_features = _lucas_kanade(gradient, residual, 1e-5)
        by_census, census_features = _lucas_kanade(gradients(first), second - first, 1e-2)

        both = torch.cat([flow, level.colour[0]], 1)
        steps, edges = (torch.stack(shifted(both, [(1, 0), (0, 1)]), 1) - both[:, None]).split([2, 3], 2)
        inputs = [2 * (costs - cost), 2 * cost, best_match, pixel_features, census_features, inside]
        inputs += [_occlusion(flow, grid), _log(colour_cost, 0.01), _log(edges.abs().mean(2), 0.01)]
        inputs += [_log(steps.abs(), 0.1).copysign(steps).flatten(1, 2), _log(steps.abs().sum(2), 0.05)]
        x = self.stem(channels_last(torch.cat(inputs, 1)))
        for conv in self.body:
            x = x + conv(x.relu())
        hidden = x.relu()
        prior, gate, slant, weights = self.head(hidden).contiguous().split([2, 1, 2, 5], 1)
        on_pixels, on_census, on_prior, right, down = (6 * (weights / 3).tanh()).exp().split(1, 1)

        diagonal, xy, xt = (inside * (on_pixels * by_pixel + on_census * by_census)).split([2, 1, 2], 1)
        right = right * (torch.arange(width, device=flow.device) < width - 1)
        down = down * (torch.arange(height, device=flow.device) < height - 1)[:, None]
        smoothed = (2 - 2 * slant).sigmoid()  # the share of each step in the flow: a slanted surface keeps its own
        along, across = right * smoothed[:, :1] * steps[:, 0], down * smoothed[:, 1:] * steps[:, 1]
        target = on_prior / 10 * (prior + (2 * gate).sigmoid() * best_match) - xt
        target = target + along - along.roll(1, 3) + across - across.roll(1, 2)
        return flow + _solve(diagonal + on_prior / 10, xy, target, right, down), hidden


class PyramidFlow(FlowNetwork):
    """Flow and disparity for pairs of any size, from the same weights: disparity is flow that is held to one axis.

    Args:
        width: Channels of the update block.
        tasks: What it has been trained on.
        stride: It predicts one vector for this many pixels each way: 4, or 2 for less error in more time. Training is
            the same for both, so this can be set on a trained network.
    """

    def __init__(self, width: int = 24, tasks: Sequence[Task] = ("flow",), stride: int = 4) -> None:
        super().__init__()
        require_at_least(1, width=width)
        self.tasks, self.stride = list(tasks), stride
        self.propagation, self.refinement = Propagation(), Refinement(width)

    def forward(self, pairs: Tensor, task: Task = "flow") -> Tensor:
        if self.stride not in (2, 4):
            raise UserError(f"stride must be 2 or 4, not {self.stride}.")
        estimates, _ = self.coarse_to_fine(pairs, task, self.stride, ITERATIONS)
        return _upsample(estimates[-1].flow, estimates[-1].stride, pairs.shape[3:])

    def estimates(self, pairs: Tensor, tasks: Sequence[Task]) -> list[list[Estimate]]:
        return [self.coarse_to_fine(pairs, task, 2, TRAINING_ITERATIONS)[0] for task in tasks]

    def coarse_to_fine(
        self, pairs: Tensor, task: Task, finest: int, iterations: Sequence[int]
    ) -> tuple[list[Estimate], Tensor]:
        """Return every estimate on the way, and the last one's hidden features. No gradient passes between them."""
        # Half precision would round the coordinates, and the convolutions are too small to gain from it.
        with torch.autocast(pairs.device.type, enabled=False):
            levels = _pyramid(pairs.float(), finest)
            flows: list[tuple[Tensor, int]] = []
            flow = torch.zeros_like(levels[0].colour[0, :, :2])
            for number, level in enumerate(levels):
                if number:
                    flow = 2 * _upsample(flow.detach(), 2, level.colour.shape[3:])
                for _ in range(iterations[min(int(math.log2(level.stride)), len(iterations)) - 1]):
                    if flows:
                        flow = self.propagation(level, flow.detach())
                        flows.append((flow, level.stride))
                    flow, hidden = self.refinement(level, flow.detach())
                    if task == "disparity":
                        flow = F.pad(flow[:, :1], (0, 0, 0, 0, 0, 1))
                    flows.append((flow, level.stride))
        return [Estimate(stride * flow, stride, stride**WEIGHT_POWER) for flow, stride in flows], hidden

    def with_tasks(self, tasks: Sequence[Task], **changes: Any) -> Self:
        arguments: dict[str, Any] = {**self._init_args, "tasks": list(tasks), "stride": self.stride, **changes}
        copy = type(self)(**arguments)
        copy.load_state_dict(self.state_dict())
        return copy
