"""A 2D convolution of small, wide maps as one matrix product.

oneDNN reorders a kernel for each pass and for each gradient. On small maps that takes longer than the arithmetic, and
a matrix product reads a channels-last kernel as it lies.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional as F

from mutoscope.nets.fast.matmul import matmul
from mutoscope.nets.fast.winograd import Axis

# Gathering a number costs this many multiplications, and one more for each pixel of the map.
COST_OF_A_NUMBER = 50


def suits(axes: Sequence[Axis], outputs: int) -> bool:
    """Return whether gathering the patches takes at most half as long as multiplying them."""
    pixels, patches = math.prod(a.length for a in axes), math.prod(a.outputs for a in axes)
    return (
        len(axes) == 2
        and min(a.outputs for a in axes) > 0
        and (patches == 1 or 2 * (COST_OF_A_NUMBER + pixels) <= outputs)
    )


@lru_cache(maxsize=256)
@torch.inference_mode(False)  # a matrix first made while sampling must also serve training
def _patches(axes: tuple[Axis, ...], dtype: torch.dtype) -> Tensor:
    """Return the matrix `(patch · tap, pixel)` that gathers a map's patches."""
    lengths, kernel, stride, padding, _ = zip(*axes, strict=True)
    pixels = torch.eye(math.prod(lengths), device="cpu").view(-1, 1, *lengths)
    return F.unfold(pixels, kernel, 1, padding, stride).permute(2, 1, 0).flatten(0, 1).to(dtype)


def convolve(x: Tensor, weight: Tensor, axes: tuple[Axis, ...], transposed: bool) -> Tensor:
    """Return what `F.conv2d` or its transpose gives. `axes` describe the ordinary convolution."""
    gather, kernel = _patches(axes, x.dtype).expand(len(x), -1, -1), weight.movedim(1, -1).flatten(1).to(x.dtype)
    pixels = x.movedim(1, -1).flatten(1, 2)
    if transposed:
        patches = matmul(pixels.flatten(0, 1), kernel).view(*gather.shape[:2], weight.shape[1])
        return matmul(gather.mT, patches).unflatten(1, [a.length for a in axes]).movedim(-1, 1)
    y = matmul(matmul(gather, pixels).view(-1, kernel.shape[1]), kernel.T)
    return y.view(len(x), *(a.outputs for a in axes), len(kernel)).movedim(-1, 1)
