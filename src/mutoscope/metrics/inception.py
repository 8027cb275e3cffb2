"""Inception Score (Salimans et al., 2016), on I3D's Kinetics-400 classes."""

from typing import Any

from torch import Tensor, nn
from torch.special import entr

from mutoscope.errors import UserError
from mutoscope.metrics.base import Array, FeatureMetric
from mutoscope.metrics.i3d import FeatureNetwork, Weights
from mutoscope.nets.i3d import CLASSES


class VideoInceptionScore(FeatureMetric):
    """exp(H(mean p) − mean H(p)) for class probabilities p, over all clips as one split. Higher is better.

    It doesn't compare with scores from C3D, which most papers on UCF101 report.

    Args:
        weights: I3D's state dict. By default, the file in `MUTOSCOPE_I3D_WEIGHTS`, or else the model hub's.
        network: Another network, from clips to logits `(B, width)`.
        width: How many classes the network has.
        options: Those of `torchmetrics.Metric`.
    """

    higher_is_better = True
    count: Tensor
    probabilities: Tensor
    entropy: Tensor

    def __init__(
        self,
        weights: Weights = None,
        network: nn.Module | FeatureNetwork | None = None,
        width: int = CLASSES,
        **options: Any,
    ) -> None:
        super().__init__(weights, network, width, **options)
        self._add_sum("count")
        self._add_sum("probabilities", width)
        self._add_sum("entropy")

    def update(self, clips: Array | None = None, *, features: Array | None = None) -> None:
        """Add clips `(B, T, 3, H, W)`, float in [0, 1] or uint8, or else their logits as `features`."""
        probabilities = self._features(clips, features).softmax(1)
        self.count = self.count + len(probabilities)
        self.probabilities = self.probabilities + probabilities.sum(0)
        self.entropy = self.entropy + entr(probabilities).sum()

    def compute(self) -> Tensor:
        if self.count < 2:
            raise UserError(f"An Inception Score needs 2 clips or more, not {int(self.count)}.")
        return (entr(self.probabilities / self.count).sum() - self.entropy / self.count).exp().clamp(min=1)
