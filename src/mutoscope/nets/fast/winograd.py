"""Convolution with fewer multiplications, by Winograd's minimal filtering (Lavin and Gray, 2016).

Along one axis, `m` outputs of a filter with `r` taps need only `m + r - 1` multiplications, in another basis:

    y = Aᵀ[(G w) ⊙ (Bᵀ x)]

A stride splits the axis into phases that act as more channels, so a 4-tap filter at stride 2 has r = 2. The
savings multiply across axes: about 6x in MoCoGAN's video discriminator.
"""

import itertools
import math
from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import NamedTuple

import torch
from torch import Tensor

from mutoscope.nets.fast.matmul import Basis, Layer, TiledConvolution, Tiling

# More points save more multiplications and lose more digits. Within these, errors stay near 1e-5 of the output's size.
MAX_POINTS, MAX_POINTS_OF_ALL_AXES = 9, 8**3
# Writing one number to memory takes about as long as this many multiplications inside a large matrix product.
# With narrower vectors than AVX-512's, a multiplication takes twice as long.
COST_OF_A_WRITE = 48 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 24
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

    @property
    def fine(self) -> Tiling:
        return Tiling(self.length, self.padding, self.stride, self.points, self.tile, self.tiles)

    @property
    def coarse(self) -> Tiling:
        return Tiling(self.outputs, 0, 1, self.tile, self.tile, self.tiles)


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
def _of_a_tile(tile: int, taps: int, dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor]:
    """Return Bᵀ as (point, input), G as (point, tap) and A as (point, output)."""
    x, y = points = _points(count := tile + taps - 1, dtype)
    # Lagrange's denominators go into G, which leaves whole numbers in Bᵀ if the points are whole.
    denominators = (x * y.T - y * x.T).fill_diagonal_(1).prod(1, keepdim=True)
    inputs = (_evaluation(points, count).inverse().T * denominators).contiguous()
    return inputs.to(dtype), (_evaluation(points, taps) / denominators).to(dtype), _evaluation(points, tile).to(dtype)


@lru_cache(maxsize=256)
@torch.inference_mode(False)
def transforms(axis: Axis, dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor]:
    """Return a whole axis's Bᵀ as (point · tile · phase, length), G, and A as (point · tile, output).

    Padding, tiling and phases are built into them, which spares copies on a short axis.
    """
    inputs, kernel, outputs = _of_a_tile(axis.tile, axis.taps, dtype)
    with torch.autocast("cpu", enabled=False):
        whole = [
            Basis([matrix], [tiling]).transform(torch.eye(tiling.length, dtype=dtype, device="cpu")[None])
            for matrix, tiling in ((inputs, axis.fine), (outputs, axis.coarse))
        ]
    return whole[0].view(-1, axis.length), kernel, whole[1].view(-1, axis.outputs)


def _cost(axes: Sequence[Axis], batch: int, inputs: int, outputs: int) -> float:
    """Estimate the time, in multiplications, of the products and of changing the basis of all three tensors."""
    points, tiles = math.prod(a.points for a in axes), batch * math.prod(a.tiles for a in axes)
    depth = inputs * math.prod(a.stride for a in axes)
    writes = sum(a.points > 1 for a in axes) + 1.5  # one along each axis, one to gather, and a smaller one to pad
    moved = COST_OF_A_WRITE * (writes * tiles * (depth + outputs) + 2 * depth * outputs)
    return FIXED_COST + points * (tiles * depth * outputs + moved)


@lru_cache(maxsize=256)
def plan(axes: tuple[Axis, ...], batch: int, inputs: int, outputs: int) -> tuple[Axis, ...] | None:
    """Return the quickest tiling, or None where direct convolution should win. Nothing is timed to decide."""
    if any(a.taps > MAX_POINTS or a.outputs < 1 for a in axes):
        return None
    choices = [[a._replace(tile=m) for m in range(1, MAX_POINTS - a.taps + 2 if a.taps > 1 else 2)] for a in axes]
    exact = [t for t in itertools.product(*choices) if math.prod(a.points for a in t) <= MAX_POINTS_OF_ALL_AXES]
    best = min(exact, key=lambda tiled: _cost(tiled, batch, inputs, outputs), default=None)
    direct = batch * inputs * outputs * math.prod(a.outputs * a.kernel for a in axes)
    return best if best and _cost(best, batch, inputs, outputs) < direct else None


def convolve(x: Tensor, weight: Tensor, axes: Sequence[Axis], transposed: bool) -> Tensor:
    """Return what `F.conv2d`, `F.conv3d` or their transposes give, in channels-last memory.

    For a transposed convolution, `axes` describe the ordinary one that goes the other way.
    """
    inputs, kernels, outputs = zip(*(_of_a_tile(axis.tile, axis.taps, x.dtype) for axis in axes), strict=True)
    fine, coarse = Basis(inputs, [axis.fine for axis in axes]), Basis(outputs, [axis.coarse for axis in axes])
    if any(spare := [n for a in reversed(axes) for n in (0, a.taps * a.stride - a.kernel)]):
        weight = torch.nn.functional.pad(weight, spare)  # to a whole number of taps in each phase
    taps = weight.movedim(1, -1).reshape(len(weight), *(n for a in axes for n in (a.taps, a.stride)), -1)
    taps = taps.movedim(tuple(range(1, 2 * len(axes), 2)), tuple(range(len(axes))))
    spread = reduce(torch.kron, kernels)
    layer = Layer(fine, coarse, spread, False)
    taps = taps.reshape(spread.shape[1], len(weight), -1).contiguous()
    return TiledConvolution.apply(x.movedim(1, -1), taps, layer.adjoint if transposed else layer).movedim(-1, 1)
