"""Metrics that keep every digit of their sums."""

from collections.abc import Callable, Sequence

import torch
from torch import nn
from torchmetrics import Metric


class SummingMetric(Metric):
    """A metric whose state is float64 sums, which add up over ranks."""

    is_differentiable = False
    full_state_update = False

    def _add_sum(self, name: str, *shape: int) -> None:
        self.add_state(name, torch.zeros(shape, dtype=torch.float64, device="cpu"), dist_reduce_fx="sum")

    def _apply(self, fn: Callable, exclude_state: Sequence[str] = "") -> nn.Module:
        """Follow `.to` between devices but never to another type. MPS has no float64, so there the CPU serves."""
        device = fn(torch.empty(0, device=self.device)).device
        return super()._apply(lambda state: state.to("cpu" if device.type == "mps" else device), exclude_state)
