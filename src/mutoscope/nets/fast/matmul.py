"""The matrix products of a Winograd convolution and of its gradients, at full speed and in bounded memory.

In the other basis, a batch is up to three times its size and the filters ten. So only a few samples and a few points
are there at once, and what is large is made again for the gradients and not kept.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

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


def _along_axes(x: Tensor, matrices: Sequence[Tensor | None]) -> Tensor:
    """Multiply each axis of `(B, *axes, C)` by its matrix, those that shrink it most first."""
    steps = [(dim, matrix) for dim, matrix in enumerate(matrices, 1) if matrix is not None]
    for dim, matrix in sorted(steps, key=lambda step: step[1].shape[0] / step[1].shape[1]):
        before, after = x.shape[:dim], x.shape[dim + 1 :]
        slabs = x.reshape(before.numel(), x.shape[dim], after.numel())
        x = matmul(matrix.expand(len(slabs), -1, -1), slabs).view(*before, -1, *after)
    return x


class Basis(NamedTuple):
    """Takes one side of a convolution from `(B, *axes, C)` to `(point, B · tile, phase · C)`, or back."""

    matrices: list[Tensor | None]
    shapes: list[tuple[int, int, int]]

    def transform(self, x: Tensor) -> Tensor:
        split = _along_axes(x, self.matrices).reshape(len(x), *sum(self.shapes, ()), -1)
        points, tiles, _ = map(math.prod, zip(*self.shapes, strict=True))
        return split.permute(self._order()).reshape(points, len(x) * tiles, -1)

    def untransform(self, x: Tensor, batch: int) -> Tensor:
        points, tiles, phases = zip(*self.shapes, strict=True)
        split = x.view(*points, batch, *tiles, *phases, -1).movedim(tuple(range(len(order := self._order()))), order)
        joined = split.reshape(batch, *map(math.prod, self.shapes), -1)
        return _along_axes(joined, [None if matrix is None else matrix.T for matrix in self.matrices])

    def _order(self) -> tuple[int, ...]:
        channel = 3 * len(self.shapes) + 1
        return (*range(1, channel, 3), 0, *range(2, channel, 3), *range(3, channel, 3), channel)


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
        each = math.prod(tiles for _, tiles, _ in self.source.shapes) * max(taps.shape[1:])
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
