"""What the metrics on a frozen network's features share."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from mutoscope.errors import UserError
from mutoscope.metrics.features import FeatureNetwork
from mutoscope.metrics.i3d_weights import Weights, feature_network
from mutoscope.metrics.summing import SummingMetric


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
        """The features, computed or given, in float64 beside the state."""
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
