"""An encoder with a linear head: a video's scores, and where in its frames the evidence lies."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mutoscope.batches import Seen
from mutoscope.nets.encoders import Encoder
from mutoscope.nets.network import Network, Recipe, build

# A pair's decision at the margin, 1, counts as odds of e² to 1.
LOG_ODDS_AT_MARGIN = 2


class Classifier(Network):
    """A video's `scores` come from the mean of its clips' `clip_outputs`."""

    seen: Seen = frozendict()

    def __init__(self, encoder: Recipe, classes: list[str], outputs: int) -> None:
        super().__init__()
        self.encoder, self.classes = build(Encoder, encoder), classes
        self.head = nn.Linear(self.encoder.channels, outputs)

    def clip_outputs(self, clips: Tensor) -> Tensor:
        """Map clips `(B, T, 3, H, W)` in [0, 1] to `(B, D)`."""
        raise NotImplementedError

    def scores(self, means: Tensor) -> Tensor:
        """Map `(videos, D)` to `(videos, classes)`. A row sums to 1, and its first highest entry is the prediction."""
        raise NotImplementedError

    def class_weights(self) -> Tensor:
        """Return how much each channel counts for each class, as `(classes, channels)`."""
        raise NotImplementedError

    def activation_maps(self, clips: Tensor, label: int) -> Tensor:
        """Return one class's activation maps (Zhou et al., 2016), `(B, h, w)`."""
        weights, blank = self.class_weights(), torch.full_like(clips[:1], 0.5)
        # What a blank clip gives comes from the padding, and what speaks for all classes alike changes no score.
        maps = self.encoder(clips) - self.encoder(blank)
        return torch.einsum("bchw,c->bhw", maps, weights[label] - weights.mean(0))


class SoftmaxClassifier(Classifier):
    """Average pooling, dropout and one linear layer. A video's score is the mean of its clips' softmax."""

    def __init__(self, encoder: Recipe, classes: list[str], dropout: float = 0.0) -> None:
        super().__init__(encoder, classes, len(classes))
        self.dropout = nn.Dropout(dropout)

    def forward(self, clips: Tensor) -> Tensor:
        return self.head(self.dropout(self.encoder.pooled(clips)))

    def clip_outputs(self, clips: Tensor) -> Tensor:
        return self(clips).softmax(1)

    def scores(self, means: Tensor) -> Tensor:
        return means

    def class_weights(self) -> Tensor:
        return self.head.weight


class SVMClassifier(Classifier):
    """A linear SVM for each pair of classes, on a video's mean features at unit length."""

    def __init__(self, encoder: Recipe, classes: list[str]) -> None:
        super().__init__(encoder, classes, len(classes) * (len(classes) - 1) // 2)

    def clip_outputs(self, clips: Tensor) -> Tensor:
        return self.encoder.pooled(clips)

    def scores(self, means: Tensor) -> Tensor:
        weight, bias = (tensor.cpu().double() for tensor in (self.head.weight, self.head.bias))
        return voted_scores(F.linear(self.encoder.normalize(means.cpu().double()), weight, bias), len(self.classes))

    def class_weights(self) -> Tensor:
        first, second = torch.triu_indices(len(self.classes), len(self.classes), 1, device=self.head.weight.device)
        total = self.head.weight.new_zeros(len(self.classes), self.encoder.channels)
        return total.index_add(0, first, self.head.weight).index_add(0, second, -self.head.weight)


def voted_scores(decisions: Tensor, classes: int) -> Tensor:
    """Return scores `(N, classes)` from the decisions of class pairs (0, 1), (0, 2), ..., positive for the first.

    Classes rank by votes, as in libsvm. The values are the pairs' odds, coupled as by Price et al. (1994).
    """
    first, second = torch.triu_indices(classes, classes, 1)
    zeros = decisions.new_zeros(len(decisions), classes)
    votes = zeros.scatter_add(1, first.where(decisions > 0, second), torch.ones_like(decisions))
    odds = (LOG_ODDS_AT_MARGIN * decisions).clamp(-50, 50).exp()
    coupled = 1 / (1 + zeros.index_add(1, first, 1 / odds).index_add(1, second, odds))
    ranking = votes.argsort(dim=1, descending=True, stable=True)
    return zeros.scatter(1, ranking, F.normalize(coupled, p=1, eps=1e-300).sort(descending=True).values)
