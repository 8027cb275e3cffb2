"""The matrix products of a Winograd convolution and of its gradients, at full speed and in bounded memory.

In the other basis, a batch is up to three times its size and the filters ten. So only a few samples and a few points
are there at once, and what is large is made again for the gradients and not kept.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from mutoscope.devices import quick_products


def _multiply(a: Tensor, b: Tensor) -> Tensor:
    with quick_products():
        return a @ b


class _MatMul(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        ctx.save_for_backward(a if b.requires_grad else None, b if a.requires_grad else None)
        ctx.b_is_transposed = b.stride(-1) != 1
        return _multiply(a, b)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
        a, b = ctx.saved_tensors
        for_a = None if b is None else matmul(grad, b.mT)
        if a is None:
            return for_a, None
        # In `b`'s own memory layout: turning it afterwards is slow.
        return for_a, matmul(grad.mT, a).mT if ctx.b_is_transposed else matmul(a.mT, grad)


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """Return `a @ b`, for two matrices or two equally long stacks of them."""
    return a @ b if torch.compiler.is_compiling() else _MatMul.apply(a, b)


NUMBERS_AT_ONCE = 10_000_000


def _along_axes(x: Tensor, matrices: Sequence[Tensor]) -> Tensor:
    """Multiply each leading axis of a contiguous tensor by its matrix. Return `(all those axes, the rest)`."""
    before = 1
    for matrix in matrices:
        if matrix.numel() > 1:  # or it is 1
            x = matmul(matrix.expand(before, -1, -1), x.view(before, matrix.shape[1], -1))
        before *= len(matrix)
    return x.view(before, -1)


class Tiling(NamedTuple):
    """How one axis is cut into `tiles` windows, after `padding` zeros. `window` and `step` count groups of `phases`."""

    length: int
    padding: int
    phases: int
    window: int
    step: int
    tiles: int

    @property
    def padded(self) -> int:
        return ((self.tiles - 1) * self.step + self.window) * self.phases


class Basis(NamedTuple):
    """Takes one side of a convolution from `(B, *axes, C)` to `(point, B · tile, phase · C)`, or back.

    Attributes:
        matrices: `(point, window)`, for each axis.
    """

    matrices: Sequence[Tensor]
    tilings: Sequence[Tiling]

    @property
    def tiles(self) -> int:
        return math.prod(axis.tiles for axis in self.tilings)

    def transform(self, x: Tensor) -> Tensor:
        windows = self._windows(self._padded(x, 1)).contiguous()
        return _along_axes(windows, self.matrices).unflatten(1, (len(x) * self.tiles, -1))

    def untransform(self, x: Tensor, batch: int) -> Tensor:
        channels = x.shape[2] // math.prod(axis.phases for axis in self.tilings)
        windows = _along_axes(x, [matrix.T for matrix in self.matrices])
        # Windows that overlap are added in pieces that don't.
        pieces = list(product(*([slice(n, n + a.step) for n in range(0, a.window, a.step)] for a in self.tilings)))
        new, write = (x.new_zeros, Tensor.add_) if len(pieces) > 1 else (x.new_empty, Tensor.copy_)
        total = new((batch, *(axis.padded for axis in self.tilings), channels))
        for piece in pieces:
            places = self._windows(total)
            write(places[piece], windows.view(places.shape)[piece])
        return self._padded(total, -1)

    def _padded(self, x: Tensor, sign: int) -> Tensor:
        """Add the margins, or with a `sign` of -1 remove them. Pixels that no window reaches are a negative margin."""
        margins = [sign * n for a in reversed(self.tilings) for n in (a.padding, a.padded - a.padding - a.length)]
        return F.pad(x, (0, 0, *margins)) if any(margins) else x

    def _windows(self, padded: Tensor) -> Tensor:
        """Return the view `(*window, B, *tile, *phase, C)`."""
        for place, axis in enumerate(self.tilings):
            padded = padded.unflatten(2 * place + 1, (-1, axis.phases)).unfold(2 * place + 1, axis.window, axis.step)
        channel = 2 * len(self.tilings) + 1
        return padded.permute(
            *range(channel + 1, padded.ndim), 0, *range(1, channel, 2), *range(2, channel, 2), channel
        )


class Layer(NamedTuple):
    """Inputs are `(B, *axes, C)`, and taps `(tap, out, phase · in)`."""

    source: Basis
    target: Basis
    spread: Tensor
    """G for all axes, as (point, tap)."""
    transposed: bool

    @property
    def adjoint(self) -> Layer:
        return Layer(self.target, self.source, self.spread, not self.transposed)

    def parts(self, batch: Tensor, taps: Tensor) -> tuple[Tensor, ...]:
        """Split a batch. Each part transforms the filters again, so none is smaller than they are."""
        each = self.source.tiles * max(taps.shape[1:])
        return batch.chunk(math.ceil(len(batch) * each / max(NUMBERS_AT_ONCE / len(self.spread), 2 * taps[0].numel())))

    def filtered(self, transformed: Tensor, taps: Tensor, batch: int) -> Tensor:
        products = []
        for inputs, spread in self._by_points(taps, transformed):
            filters = matmul(spread, taps.flatten(1)).view(-1, *taps.shape[1:])
            products.append(matmul(inputs, filters if self.transposed else filters.mT))
        return self.target.untransform(_joined(products), batch)

    def gradients_of_taps(self, inputs: Tensor, grads: Tensor, taps: Tensor) -> Iterator[Tensor]:
        """Yield the terms of the taps' gradient, from transformed inputs and output gradients."""
        for fine, coarse, spread in self._by_points(taps, *((grads, inputs) if self.transposed else (inputs, grads))):
            yield matmul(spread.T, matmul(coarse.mT, fine).flatten(1)).view_as(taps)

    def _by_points(self, taps: Tensor, *tensors: Tensor) -> Iterator[tuple[Tensor, ...]]:
        count = math.ceil(len(self.spread) / max(NUMBERS_AT_ONCE / taps[0].numel(), 2 * len(taps)))
        return zip(*(tensor.chunk(count) for tensor in (*tensors, self.spread)), strict=True)


def _joined(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts)


class TiledConvolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, taps: Tensor, layer: Layer) -> Tensor:
        results = [layer.filtered(layer.source.transform(part), taps, len(part)) for part in layer.parts(x, taps)]
        ctx.layer = layer
        ctx.save_for_backward(taps, x if taps.requires_grad else None)
        return _joined(results).detach()  # autograd forbids changing a view in place

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        layer, (taps, x) = ctx.layer, ctx.saved_tensors
        of_x, of_taps = [], None
        for place, part in enumerate(layer.parts(grad, taps)):
            transformed = layer.target.transform(part)
            if ctx.needs_input_grad[0]:
                of_x.append(layer.adjoint.filtered(transformed, taps, len(part)))
            if x is not None:
                inputs = layer.source.transform(layer.parts(x, taps)[place])
                for term in layer.gradients_of_taps(inputs, transformed, taps):
                    of_taps = term if of_taps is None else of_taps.add_(term)
        return _joined(of_x) if of_x else None, of_taps, None
