"""Gradients whose singular values are evened out, as in Muon (Jordan et al., 2024).

A kernel's gradient is ruled by a few directions, such as overall brightness. Evened out, the weak ones learn too.
"""

import torch
from torch import Tensor, nn

# Muon's polynomial. Five rounds of it take singular values from 0.002 up to between 0.68 and 1.21.
LINEAR, CUBIC, QUINTIC, ROUNDS = 3.4445, -4.775, 2.0315, 5
TINY = 1e-20


def orthogonalised(matrix: Tensor) -> Tensor:
    """About UVᵀ for USVᵀ, by Newton-Schulz iteration. It keeps the norm, so weight decay and loss scaling still fit."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    norm = matrix.norm()
    x = matrix / (norm + TINY)
    for _ in range(ROUNDS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=CUBIC, alpha=QUINTIC), x, beta=LINEAR)
    return x * (norm / (x.norm() + TINY))


def orthogonalise_gradients(network: nn.Module) -> None:
    """In place, for each convolution's kernel, taken as a matrix of its first axis by all the others."""
    for weight in network.parameters():
        if weight.grad is not None and weight.ndim >= 4:
            gradient = weight.grad.movedim(1, -1)  # as it lies in memory
            gradient.copy_(orthogonalised(gradient.flatten(1)).reshape(gradient.shape))
