"""The base classes of the metrics: float64 sums, and sums over a frozen network's features."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torchmetrics import Metric

from mutoscope.errors import UserError
from mutoscope.metrics.i3d import FeatureNetwork, Weights, feature_network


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


class FeatureMetric(SummingMetric):
    """A metric whose state is sums over features."""

    def __init__(
        self, weights: Weights, network: nn.Module | FeatureNetwork | None, width: int, **options: Any
    ) -> None:
        super().__init__(**options)
        self.width = width
        self._source = weights, network  # inside a tuple, a module isn't registered as a child

    @cached_property
    def network(self) -> FeatureNetwork:
        """Loaded at first use, so that precomputed features need no weights."""
        return feature_network(*self._source)

    def forward(self, *args: Any, **kwargs: Any) -> None:
        """The same as `update`: the score of one batch would mean nothing."""
        self.update(*args, **kwargs)

    def _features(self, clips: Tensor | None, features: Tensor | None) -> Tensor:
        """Return the features, computed or given, in float64 on the state's device."""
        if features is None and clips is not None:
            features = self.network(clips) if len(clips) else torch.empty(0, self.width)
        elif features is None or clips is not None:
            raise UserError(f"{type(self).__name__}.update takes clips or features, one of the two.")
        if features.shape[1:] != (self.width,):
            raise UserError(
                f"Features must be (batch, {self.width}), not {tuple(features.shape)}. "
                f"For another network's, give {type(self).__name__} their width."
            )
        if not features.isfinite().all():
            raise UserError("Some features are NaN or infinite. Check the clips and the network that made them.")
        return features.detach().to(self.device).double()
