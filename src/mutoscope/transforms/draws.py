"""Random numbers, one a sample, made on the samples' own device so that a GPU never waits for the host."""

import torch
from torch import Tensor


def uniform(samples: Tensor, low: float, high: float) -> Tensor:
    return torch.rand(len(samples), device=samples.device) * (high - low) + low


def chance(samples: Tensor, probability: float) -> Tensor:
    return uniform(samples, 0, 1) < probability


def below(samples: Tensor, limit: int) -> Tensor:
    return torch.randint(limit, (len(samples),), device=samples.device)


def each(values: Tensor, samples: Tensor) -> Tensor:
    """`(B,)` shaped to broadcast against `samples`."""
    return values.view(-1, *[1] * (samples.ndim - 1))
