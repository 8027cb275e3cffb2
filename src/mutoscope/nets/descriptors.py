"""Local descriptors of motion and shape, after Wang and Schmid (2013), without their trajectories.

A clip is cut into slices of three frames. With the camera's motion taken out, points are placed where things move,
and each is described by histograms of directions around it, in its own slice and the two beside it. Nothing is
mirrored, and colour is not used.
"""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
lazy import cv2

from mutoscope.batches import to_uint8

BINS = 8  # directions in a histogram
BLOCK = 4  # pixels on a side of the blocks in which directions are counted
SLICE = 3  # pairs of frames in a slice of time
POSITION = 4  # numbers that say where and when a point is


class Descriptor(NamedTuple):
    """A square grid of histograms of one of the `histograms`' fields, with `cells` a side, each of `blocks` a side."""

    field: str
    channels: int
    cells: int
    blocks: int

    @property
    def width(self) -> int:
        return 3 * self.channels * BINS * self.cells**2


DESCRIPTORS = (
    Descriptor("flow_edges", channels=2, cells=2, blocks=2),
    Descriptor("flow_edges", channels=2, cells=2, blocks=4),
    Descriptor("normal_flow", channels=1, cells=3, blocks=2),
    Descriptor("edges", channels=1, cells=3, blocks=2),
    Descriptor("change_edges", channels=1, cells=3, blocks=2),
)


def describe(clips: Tensor, points_a_slice: int) -> list[Tensor]:
    """Return each of the `DESCRIPTORS` for clips `(B, T, 3, H, W)`, with positions: `(B, points, width + POSITION)`."""
    greys, described = 0.299 * clips[:, :, :1] + 0.587 * clips[:, :, 1:2] + 0.114 * clips[:, :, 2:], []
    for grey, flow in zip(greys, optical_flows(greys), strict=True):  # one at a time stays in the processor's cache
        fields, motion = histograms(grey, flow)
        where = positions(points := place_points(motion, points_a_slice))
        described.append([torch.cat([read_cells(fields[kind.field], points, kind), where], 1) for kind in DESCRIPTORS])
    return list(map(torch.stack, zip(*described, strict=True)))


def optical_flows(greys: Tensor) -> Iterator[Tensor]:
    """Yield each clip's DIS flow in pixels, `(T - 1, 2, H, W)`, for clips `(B, T, 1, H, W)`.

    This is two thirds of the work, so a pair that several clips share is matched once, and threads match ahead.
    """
    frames = to_uint8(greys[:, :, 0]).cpu().numpy()
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        match = cache(lambda pair: pool.submit(_dis, np.frombuffer(pair, np.uint8).reshape(2, *frames.shape[2:])))
        for pending in [[match(clip[time : time + 2].tobytes()) for time in range(len(clip) - 1)] for clip in frames]:
            yield (
                torch.from_numpy(np.stack([flow.result() for flow in pending]))
                .movedim(-1, 1)
                .contiguous()
                .to(greys.device)
            )


def _dis(pair: np.ndarray) -> np.ndarray:
    dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    dis.setFinestScale(0)
    dis.setVariationalRefinementIterations(2)
    return dis.calc(pair[0], pair[1], None)  # type: ignore[call-overload]


def pixel_grid(like: Tensor) -> Tensor:
    """Return the (x, y) of each pixel's centre, from -1 to 1: (H, W, 2)."""
    identity = torch.eye(2, 3, device=like.device)[None]
    return F.affine_grid(identity, [1, 1, *like.shape[-2:]], align_corners=False)[0]


def camera_motion(flow: Tensor) -> Tensor:
    """Return the affine flow that fits most of each frame, trusting its rim more than its middle."""
    basis = F.pad(pixel_grid(flow), (1, 0), value=1.0)
    x, y = basis[2::6, 2::6].flatten(0, 1), flow[..., 2::6, 2::6].flatten(2).mT
    rim = 0.15 + x[:, 1:].square().amax(1, keepdim=True)
    ridge = 1e-5 * torch.eye(3, device=flow.device)
    fit = y.median(1, keepdim=True).values
    for _ in range(6):  # reweighted least squares, with Geman and McClure's weights
        error = (y - fit).square().sum(-1, keepdim=True)
        weight = rim / (error + error.median(1, keepdim=True).values + 1e-4).square()
        weighted = (x * weight / weight.sum(1, keepdim=True)).mT
        affine = torch.linalg.solve(weighted @ x + ridge, weighted @ y)
        fit = x @ affine
    return (affine.mT @ basis.flatten(0, 1).T).view_as(flow)


def gradients(images: Tensor) -> tuple[Tensor, Tensor]:
    """Return central differences along x and y."""
    x = F.pad(images, (1, 1, 1, 1), mode="replicate")
    return x[..., 1:-1, 2:] - x[..., 1:-1, :-2], x[..., 2:, 1:-1] - x[..., :-2, 1:-1]


def count_directions(x: Tensor, y: Tensor) -> Tensor:
    """Return each block's mean vector length by direction: (T, C, H, W) to (T, C * BINS, H', W')."""
    rows, columns = x.shape[2] // BLOCK, x.shape[3] // BLOCK
    block = torch.arange(rows * columns, device=x.device).view(rows, columns)
    block = block.repeat_interleave(BLOCK, 0).repeat_interleave(BLOCK, 1).flatten()
    length = (x * x + y * y).sqrt().flatten(2) / BLOCK**2
    angle = torch.atan2(y, x).flatten(2) * (BINS / math.tau) + BINS
    below, share = angle.long(), angle.frac()
    counts = x.new_zeros(*x.shape[:2], BINS * rows * columns)
    for direction, vote in (below, length * (1 - share)), (below + 1, length * share):
        counts.scatter_add_(2, (direction & (BINS - 1)) * (rows * columns) + block, vote)
    return counts.view(len(x), -1, rows, columns)


def by_slice(x: Tensor) -> Tensor:
    """Return the mean over each slice's frames."""
    return x.unflatten(0, (-1, SLICE)).mean(1)


def histograms(grey: Tensor, flow: Tensor) -> tuple[dict[str, Tensor], Tensor]:
    """Return maps of histograms for each slice of a clip, and a map of how much moves in each."""
    camera = camera_motion(flow)
    shift = camera.permute(0, 2, 3, 1) * 2 / grey.new_tensor([grey.shape[3], grey.shape[2]])
    grid = pixel_grid(grey) + shift
    change = F.grid_sample(grey[1:], grid, padding_mode="border", align_corners=False) - grey[:-1]
    x, y = gradients(grey[:-1])
    across = -change * (x * x + y * y + 1e-3).rsqrt()  # which sees thin, fast limbs that the flow misses
    fields = {
        "flow_edges": count_directions(*gradients(by_slice(flow - camera))),  # MBH
        "normal_flow": by_slice(count_directions(across * x, across * y)),
        "edges": count_directions(x[SLICE // 2 :: SLICE], y[SLICE // 2 :: SLICE]),  # HOG
        "change_edges": count_directions(*gradients(by_slice(change))),
    }
    # Flow is noisy on blank walls, and change on sharp edges: ask for both.
    changed = F.avg_pool2d(by_slice(change.abs()), BLOCK)[:, 0]
    return fields, (fields["flow_edges"].sum(1) * changed).sqrt()


def place_points(motion: Tensor, count: int) -> Tensor:
    """Spread points over each slice as its motion is, with no randomness: (slices, count, 2)."""
    _, rows, columns = motion.shape
    motion = motion.flatten(1)
    total = ((motion - motion.median(1, keepdim=True).values).relu() + 1e-7).cumsum(1)
    k = torch.arange(count, device=motion.device)
    block = torch.searchsorted(total, total[:, -1:] * (k + 0.5) / count)
    x = block % columns + k * 0.7548777 % 1  # the R2 sequence fills a block evenly
    y = block // columns + k * 0.5698403 % 1
    return torch.stack([x / columns, y / rows], -1) * 2 - 1


def positions(points: Tensor) -> Tensor:
    """Return each point's height, place in what moves, and time in the clip, with variances near 1."""
    relative = (points - points.mean(1, keepdim=True)) / (points.std(1, keepdim=True) + 0.02)
    height = points[..., 1:] / 0.45
    time = torch.linspace(-1.4, 1.4, len(points), device=points.device)
    return torch.cat([height, relative, time[:, None, None].expand_as(height)], -1).flatten(0, 1)


def read_cells(field: Tensor, points: Tensor, kind: Descriptor) -> Tensor:
    """Return the descriptors of all points: (slices * count, kind.width)."""
    slices, _, rows, columns = field.shape
    half = kind.blocks // 2
    field = field.contiguous(memory_format=torch.channels_last)
    cells = F.avg_pool2d(field, kind.blocks, half, half, count_include_pad=False)
    cells = torch.cat([cells[:1], cells, cells[-1:]])
    cells = torch.cat([cells[i : i + slices] for i in range(3)], 1)
    steps = (torch.arange(kind.cells, device=field.device) - (kind.cells - 1) / 2) * kind.blocks
    grid = points[:, :, None] + torch.cartesian_prod(steps, steps) * 2 / steps.new([columns, rows])
    x = F.grid_sample(cells, grid, padding_mode="border", align_corners=True)
    x = x.transpose(1, 2).reshape(-1, kind.width)
    return (x / (x.sum(1, keepdim=True) + 1e-3)).sqrt()
