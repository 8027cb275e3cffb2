"""Convolution with fewer multiplications, by Winograd's minimal filtering (Lavin and Gray, 2016).

Along one axis, `m` outputs of a filter with `r` taps need only `m + r - 1` multiplications, in another basis:

    y = Aᵀ[(G w) ⊙ (Bᵀ x)]

A stride splits the axis into phases that act as more channels, so a 4-tap filter at stride 2 has r = 2. The
savings multiply across axes: about 6x in MoCoGAN's video discriminator. Padding, tiling and phases are all built
into the three matrices, so the whole convolution is matrix products.
"""

import itertools
import math
from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import NamedTuple

import torch
from torch import Tensor

from mutoscope.nets.fast.matmul import Basis, Layer, TiledConvolution

# More points save more multiplications and lose more digits. With 8, errors stay near 1e-5 of the output's size.
MAX_POINTS = 8
# Writing one number to memory takes about as long as this many multiplications inside a large matrix product.
COST_OF_A_WRITE = 48
# Launching the dozen small operations here, in the same unit.
FIXED_COST = 100e6


class Axis(NamedTuple):
    """One axis of a convolution, and the `tile` of outputs that are computed together."""

    length: int
    kernel: int
    stride: int
    padding: int
    tile: int = 1

    @property
    def outputs(self) -> int:
        return (self.length + 2 * self.padding - self.kernel) // self.stride + 1

    @property
    def taps(self) -> int:
        return math.ceil(self.kernel / self.stride)

    @property
    def points(self) -> int:
        return self.tile + self.taps - 1

    @property
    def tiles(self) -> int:
        return math.ceil(self.outputs / self.tile)


def _points(count: int, dtype: torch.dtype) -> Tensor:
    """Return `(2, count, 1)` points, evenly round the projective line, which is well conditioned."""
    if dtype == torch.bfloat16:  # nearly as even, and with matrices that bfloat16 holds exactly
        exact = [[0, 1, 1, -1, 2, -1, -2, 1], [1, 0, 1, 1, 1, 2, 1, 2]]
        return torch.tensor(exact, dtype=torch.float64, device="cpu")[:, :count, None]
    angle = torch.arange(count, dtype=torch.float64, device="cpu")[:, None] * math.pi / count
    return torch.stack([angle.sin(), angle.cos()])


def _evaluation(points: Tensor, terms: int) -> Tensor:
    """Return the matrix that evaluates a polynomial at these points."""
    power = torch.arange(terms, device="cpu")
    return points[0] ** power * points[1] ** power.flip(0)


@lru_cache(maxsize=256)
@torch.inference_mode(False)  # a matrix first made while sampling must also serve training
def transforms(axis: Axis, dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor]:
    """Return Bᵀ as (point · tile · phase, length), G as (point, tap) and A as (point · tile, output)."""
    margin = (axis.padding, axis.stride * (axis.tiles * axis.tile + axis.taps))
    pixels = torch.nn.functional.pad(torch.eye(axis.length, dtype=torch.float64, device="cpu"), margin)
    windows = pixels.unfold(1, axis.points * axis.stride, axis.tile * axis.stride)[:, : axis.tiles]
    x, y = points = _points(axis.points, dtype)
    # Lagrange's denominators go into G, which leaves whole numbers in Bᵀ if the points are whole.
    denominators = (x * y.T - y * x.T).fill_diagonal_(1).prod(1, keepdim=True)
    interpolation = _evaluation(points, axis.points).inverse() * denominators.T
    inputs = torch.einsum("jp,ltjs->ptsl", interpolation, windows.unflatten(2, (axis.points, axis.stride)))
    tiles = torch.eye(axis.tiles, dtype=torch.float64, device="cpu")
    outputs = torch.einsum("pm,tu->ptum", _evaluation(points, axis.tile), tiles).flatten(0, 1).flatten(1)
    kernel = _evaluation(points, axis.taps) / denominators
    return inputs.flatten(0, 2).to(dtype), kernel.to(dtype), outputs[:, : axis.outputs].to(dtype)


def _cost(axes: Sequence[Axis], batch: int, inputs: int, outputs: int) -> float:
    """Estimate the time, in multiplications, of the products and of changing the basis of all three tensors."""
    points, tiles = math.prod(a.points for a in axes), batch * math.prod(a.tiles for a in axes)
    depth = inputs * math.prod(a.stride for a in axes)
    passes = [a for a in axes if a.kernel > 1]
    per_input = sum(max(COST_OF_A_WRITE, a.length) for a in passes) + COST_OF_A_WRITE
    per_output = sum(max(COST_OF_A_WRITE, a.outputs) for a in passes) + COST_OF_A_WRITE
    moved = tiles * (depth * per_input + outputs * per_output) + 2 * COST_OF_A_WRITE * depth * outputs
    return FIXED_COST + points * (tiles * depth * outputs + moved)


@lru_cache(maxsize=256)
def plan(axes: tuple[Axis, ...], batch: int, inputs: int, outputs: int) -> tuple[Axis, ...] | None:
    """Return the quickest tiling, or None where direct convolution should win. Only shapes decide, not timing."""
    if any(a.taps > MAX_POINTS or a.outputs < 1 for a in axes):
        return None
    choices = [[a._replace(tile=m) for m in range(1, MAX_POINTS - a.taps + 2 if a.taps > 1 else 2)] for a in axes]
    best = min(itertools.product(*choices), key=lambda tiled: _cost(tiled, batch, inputs, outputs))
    direct = batch * inputs * outputs * math.prod(a.outputs * a.kernel for a in axes)
    return best if _cost(best, batch, inputs, outputs) < direct else None


def convolve(x: Tensor, weight: Tensor, axes: Sequence[Axis], transposed: bool) -> Tensor:
    """Return what `F.conv2d`, `F.conv3d` or their transposes give, in channels-last memory.

    For a transposed convolution, `axes` describe the ordinary one that goes the other way.
    """
    inputs, kernels, outputs = zip(*(transforms(axis, x.dtype) for axis in axes), strict=True)
    needed = [(axis.kernel, axis.stride, axis.padding) != (1, 1, 0) for axis in axes]
    fine = Basis(
        [m if n else None for m, n in zip(inputs, needed, strict=True)], [(a.points, a.tiles, a.stride) for a in axes]
    )
    coarse = Basis(
        [m if n else None for m, n in zip(outputs, needed, strict=True)], [(a.points, a.tiles, 1) for a in axes]
    )
    if any(spare := [n for a in reversed(axes) for n in (0, a.taps * a.stride - a.kernel)]):
        weight = torch.nn.functional.pad(weight, spare)  # to a whole number of taps in each phase
    taps = weight.movedim(1, -1).reshape(len(weight), *(n for a in axes for n in (a.taps, a.stride)), -1)
    taps = taps.movedim(tuple(range(1, 2 * len(axes), 2)), tuple(range(len(axes))))
    spread = reduce(torch.kron, kernels)
    layer = Layer(fine, coarse, spread, False)
    taps = taps.reshape(spread.shape[1], len(weight), -1).contiguous()
    return TiledConvolution.apply(x.movedim(1, -1), taps, layer.adjoint if transposed else layer).movedim(-1, 1)
