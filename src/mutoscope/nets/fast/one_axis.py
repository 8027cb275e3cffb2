"""Winograd's minimal filtering along the first axis alone, with torch's own convolution over the others.

This is the route for bfloat16. Its products are so quick that changing the basis of a second axis costs what it saves,
and each axis multiplies the rounding errors.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional as F

from mutoscope.nets.fast.winograd import Axis, transforms

# Within these, errors are at most about 1.3% of the output's size. A direct convolution's are 0.3%.
MAX_TILE, MAX_TAPS = 5, 4
# Times, in multiplications: to change the basis of a number, to prepare a weight, and to launch a point's convolution.
COST_OF_A_NUMBER, COST_OF_A_WEIGHT, COST_OF_A_POINT = 110, 150, 30e6


@lru_cache(maxsize=256)
def plan(axes: tuple[Axis, ...], batch: int, inputs: int, outputs: int) -> Axis | None:
    """Return the first axis with its quickest tile, or None where direct convolution should win."""
    first, *others = axes
    weights = inputs * outputs * math.prod(a.kernel for a in others)
    fine, coarse = math.prod(a.length for a in others), math.prod(a.outputs for a in others)

    def cost(axis: Axis) -> float:
        if axis.tile == 1:
            return axis.kernel * weights * (batch * axis.outputs * coarse + COST_OF_A_WEIGHT / 2)
        moved = axis.stride * fine * inputs * (COST_OF_A_NUMBER + axis.length)
        moved += coarse * outputs * (COST_OF_A_NUMBER + axis.outputs)
        products = axis.stride * weights * (batch * axis.tiles * coarse + COST_OF_A_WEIGHT)
        return axis.points * (COST_OF_A_POINT + products + batch * axis.tiles * moved)

    if first.taps > MAX_TAPS or min(a.outputs for a in axes) < 1:
        return None
    best = min((first._replace(tile=tile) for tile in range(1, MAX_TILE + 1)), key=cost)
    return best if best.tile > 1 else None


def _along_first(matrix: Tensor, x: Tensor) -> Tensor:
    """Multiply the first axis of `(B, n, ..., C)` by a matrix."""
    return (matrix.expand(len(x), -1, -1) @ x.flatten(2)).unflatten(2, x.shape[2:])


def convolve(
    x: Tensor, weight: Tensor, axis: Axis, transposed: bool, plain: Callable[[Tensor, Tensor], Tensor]
) -> Tensor:
    """Return a convolution or its transpose, in channels-last memory.

    Args:
        x: `(B, C, ...)`.
        weight: As torch has it.
        axis: The first. For a transposed convolution, it describes the ordinary one that goes the other way.
        transposed: Which of the two.
        plain: The same convolution, but for no padding along the first axis, where its kernel is as long as its stride.
    """
    fine, spread, coarse = transforms(axis, x.dtype)
    enter, leave = (coarse, fine.T) if transposed else (fine, coarse.T)
    taps = weight.movedim(1, -1).to(x.dtype)
    if spare := -axis.kernel % axis.stride:  # to a whole number of taps in each phase
        taps = F.pad(taps, (0, 0) * (taps.ndim - 2) + (0, spare))
    taps = taps.unflatten(1, (axis.taps, axis.stride)).transpose(0, 1)
    filters = (spread @ taps.flatten(1)).unflatten(1, taps.shape[1:])
    points = _along_first(enter, x.movedim(1, -1)).chunk(axis.points, 1)
    products = [
        plain(point.contiguous().movedim(-1, 1), kernel.movedim(-1, 1)).movedim(1, -1)
        for point, kernel in zip(points, filters, strict=True)
    ]
    return _along_first(leave, torch.cat(products, 1)).movedim(-1, 1)
