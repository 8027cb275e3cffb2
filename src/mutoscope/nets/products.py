"""Float32 matrix products at the CPU's full speed."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch import Tensor


@contextmanager
def _precision(allowed: str) -> Iterator[None]:
    switch = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    before, switch.fp32_precision = switch.fp32_precision, allowed
    try:
        yield
    finally:
        switch.fp32_precision = before


@cache
def _fastest_exact_precision() -> str:
    """Torch multiplies with MKL, which leaves half of an AMD processor's AVX-512 unused.

    Allowing bfloat16 hands the product to oneDNN, which uses all of it, and takes up the permission only on
    processors with matrix units. So it is allowed where a trial shows that no digit is lost.
    """
    needs_every_digit = torch.full((4, 256, 256), 1 + 2**-23, dtype=torch.float32, device="cpu")
    identity = torch.eye(256, dtype=torch.float32, device="cpu").repeat(4, 1, 1)
    with _precision("bf16"):
        return "bf16" if torch.equal(needs_every_digit @ identity, needs_every_digit) else "ieee"


def _multiply(a: Tensor, b: Tensor) -> Tensor:
    with _precision(_fastest_exact_precision()):
        return a @ b


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        ctx.save_for_backward(a if b.requires_grad else None, b if a.requires_grad else None)
        ctx.b_is_transposed = b.stride(-1) != 1
        return _multiply(a, b)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
        a, b = ctx.saved_tensors
        for_a = None if b is None else product(grad, b.mT)
        if a is None:
            return for_a, None
        # In `b`'s own memory layout: turning it afterwards is slow.
        return for_a, product(grad.mT, a).mT if ctx.b_is_transposed else product(a.mT, grad)


def product(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b`, for two matrices or two equally long stacks of them."""
    return a @ b if torch.compiler.is_compiling() else _Product.apply(a, b)
