"""Spectral normalisation (Miyato et al., 2018) that leaves a kernel's memory layout alone."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import parametrize


class _Divided(torch.autograd.Function):
    """W / σ, where σ = uᵀWv. Autograd's own gradient takes five passes over the weights, and this one three."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, left: Tensor, right: Tensor, largest: Tensor) -> Tensor:
        ctx.save_for_backward(weight, left, right, scale := largest.reciprocal())
        return weight * scale

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, None]:
        weight, left, right, scale = ctx.saved_tensors
        scaled = grad.reshape(len(left), len(right)) * scale
        along = scaled.flatten() @ weight.flatten() * scale
        return scaled.addcmul_(left[:, None] * -along, right).reshape(weight.shape), None, None, None


class _SpectralNorm(nn.Module):
    """Divides by the largest singular value, which is tracked by one power iteration a training pass.

    Torch's own copies a channels-last kernel into a matrix at each pass. The order of that matrix's columns doesn't
    change its singular values, so this one takes them as they lie.
    """

    direction: Tensor

    def __init__(self, weight: Tensor, transposed: bool) -> None:
        super().__init__()
        self.transposed = transposed
        self.register_buffer("direction", F.normalize(torch.randn(weight.shape[int(transposed)]), dim=0))
        for _ in range(15):
            self(weight.detach())

    def forward(self, weight: Tensor) -> Tensor:
        flat = weight.movedim(1, -1)
        matrix = flat.flatten(0, -2).T if self.transposed else flat.flatten(1)
        with torch.autocast(weight.device.type, enabled=False):
            with torch.no_grad():
                right = F.normalize(self.direction @ matrix, dim=0)
                stretched = matrix @ right
                left = F.normalize(stretched, dim=0)
                if self.training:
                    self.direction.copy_(left)
            # As the matrix lies in memory, whose rows are a transposed kernel's inputs and taps.
            rows, columns = (right, left) if self.transposed else (left, right)
            return _Divided.apply(flat, rows, columns, stretched.norm()).movedim(-1, 1)


def spectral_norm[Conv: nn.Conv2d | nn.Conv3d | nn.ConvTranspose3d](conv: Conv) -> Conv:
    # `unsafe` skips a trial pass, which would count as one more power iteration.
    parametrize.register_parametrization(conv, "weight", _SpectralNorm(conv.weight, conv.transposed), unsafe=True)
    return conv
