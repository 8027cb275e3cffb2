"""The usual error of optical flow."""

from typing import Any

from torch import Tensor

from mutoscope.errors import UserError
from mutoscope.losses.flow import end_point, is_known
from mutoscope.metrics.base import SummingMetric


class EndPointError(SummingMetric):
    """The mean distance in pixels between predicted and true vectors, over all known pixels.

    Args:
        options: Those of `torchmetrics.Metric`.
    """

    higher_is_better = False
    total: Tensor
    pixels: Tensor

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._add_sum("total")
        self._add_sum("pixels")

    def update(self, flow: Tensor, truth: Tensor, valid: Tensor | None = None) -> None:
        """Add flow `(B, 2, H, W)`. Truth is unknown where it is NaN or over 1e9, or `valid` `(B, H, W)` is false."""
        if flow.shape != truth.shape or flow.ndim != 4 or flow.shape[1] != 2:
            raise UserError(f"Flow and truth must both be (B, 2, H, W), not {tuple(flow.shape)}, {tuple(truth.shape)}.")
        known = is_known(truth)[:, 0]
        if valid is not None:
            known = known & valid.bool().reshape(known.shape)
        errors = end_point(flow.detach().float(), truth.float()).where(known, 0)
        self.total = self.total + errors.to(self.device).double().sum()
        self.pixels = self.pixels + known.sum().to(self.device)

    def compute(self) -> Tensor:
        """Return NaN if no pixel was known."""
        return self.total / self.pixels
