"""An encoder with a linear head: a video's scores, and where in its frames the evidence lies."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mutoscope.batches import Seen, to_uint8, to_unit
from mutoscope.clips import Video, read_clips, stack_clips
from mutoscope.errors import UserError
from mutoscope.nets.encoders import Encoder
from mutoscope.nets.network import Network, Recipe, build

# A pair's decision at the margin, 1, counts as odds of e² to 1.
LOG_ODDS_AT_MARGIN = 2
# Outputs that aim at 0 and 1 need about this factor, which leaves the temperature near 1.
LOGITS_OF_AN_OUTPUT = 8


def mean_and_trend(outputs: Tensor) -> tuple[Tensor, Tensor]:
    """Return what `Encoder.embeddings` takes, `(1, D)` each, for one video's clips' outputs `(N, D)`."""
    places = torch.arange(outputs.shape[0], device=outputs.device)[:, None]
    weights = (2 * places - places[-1]) / places[-1].clamp(min=1)
    return outputs.mean(0, keepdim=True), (weights * outputs).mean(0, keepdim=True)


class Classifier(Network):
    """A video's `scores` come from a summary of its clips' `clip_outputs`.

    Attributes:
        classes: Their names.
        seen: The labelled videos that it has learned from.
    """

    seen: Seen = frozendict()
    head: nn.Linear

    def __init__(self, encoder: Encoder | Recipe, classes: list[str]) -> None:
        super().__init__()
        self.encoder, self.classes = build(Encoder, encoder), classes

    def forward(self, videos: Tensor) -> Tensor:
        """Return the scores `(B, classes)` of videos `(B, T, 3, H, W)`, which are float in [0, 1] or uint8.

        Videos of any length and size are cut as in `classify`. One that has the shape of a clip is taken as it is.
        """
        spec, device = self.encoder.clip_spec, next(self.parameters()).device
        if videos.ndim != 5 or videos.shape[2] != 3:
            raise UserError(f"Videos must be (batch, frames, 3, height, width), not {tuple(videos.shape)}.")
        videos = to_unit(videos) if videos.dtype == torch.uint8 else videos
        if videos.shape[1:] == (spec.frames, 3, *spec.size):
            return self.clip_scores(videos)
        summaries = []
        for frames in to_uint8(videos).movedim(2, -1).cpu().numpy():
            clips = (stack_clips([cut], spec, 1) for cut in read_clips(Video(Path("a video"), pixels=frames), spec))
            with torch.no_grad():
                outputs = torch.cat([self.clip_outputs(to_unit(clip.to(device))) for clip in clips])
            summaries.append(self.summarise(*mean_and_trend(outputs)))
        return self.scores(torch.cat(summaries))

    def clip_scores(self, clips: Tensor) -> Tensor:
        """Return the scores of clips, each by itself."""
        outputs = self.clip_outputs(clips)
        with torch.autocast(clips.device.type, enabled=False):
            return self.scores(self.summarise(outputs, torch.zeros_like(outputs)))

    def clip_outputs(self, clips: Tensor) -> Tensor:
        """Return `(B, D)` for clips `(B, T, 3, H, W)` in [0, 1]."""
        raise NotImplementedError

    def summarise(self, means: Tensor, trends: Tensor) -> Tensor:
        """Return a row for each video, from the `mean_and_trend` of its clips' outputs."""
        return means

    def scores(self, summaries: Tensor) -> Tensor:
        """Return `(videos, classes)`. A row sums to 1, and its first highest entry is the prediction."""
        return summaries

    def class_weights(self) -> Tensor:
        """Return how much each channel speaks for each class, as `(classes, channels)`."""
        raise NotImplementedError

    def activation_maps(self, clips: Tensor, label: int) -> Tensor:
        """Return one class's activation maps (Zhou et al., 2016), `(B, h, w)`."""
        weights, blank = self.class_weights(), torch.full_like(clips[:1], 0.5)
        # What a blank clip gives comes from the padding, and what speaks for all classes alike changes no score.
        maps = self.encoder(clips) - self.encoder(blank)
        if maps.shape[2:] == (1, 1):
            raise UserError("This encoder gives no feature maps to explain. Use a convolutional one, such as resnet18.")
        return torch.einsum("bchw,c->bhw", maps, weights[label] - weights.mean(0))


class SoftmaxClassifier(Classifier):
    """Average pooling, dropout and one linear layer. A video's score is the mean of its clips' softmax."""

    def __init__(self, encoder: Encoder | Recipe, classes: list[str], dropout: float = 0.0) -> None:
        super().__init__(encoder, classes)
        self.head, self.dropout = nn.Linear(self.encoder.channels, len(classes)), nn.Dropout(dropout)

    def logits(self, clips: Tensor) -> Tensor:
        features = self.dropout(self.encoder.pooled(clips))
        with torch.autocast(clips.device.type, enabled=False):  # in bfloat16, close classes would tie
            return self.head(features)

    def clip_outputs(self, clips: Tensor) -> Tensor:
        return self.logits(clips).softmax(1)

    def class_weights(self) -> Tensor:
        return self.head.weight


class EmbeddingClassifier(Classifier):
    """One linear output for each class, on a video's embedding, with a temperature that calibrates the scores."""

    def __init__(self, encoder: Encoder | Recipe, classes: list[str]) -> None:
        super().__init__(encoder, classes)
        self.head = nn.Linear(sum(self.encoder.widths), self.outputs)
        self.temperature = nn.Buffer(torch.ones(()))

    @property
    def outputs(self) -> int:
        return len(self.classes)

    def clip_outputs(self, clips: Tensor) -> Tensor:
        return self.encoder.pooled(clips)

    def summarise(self, means: Tensor, trends: Tensor) -> Tensor:
        return self.encoder.embeddings(means, trends)

    def uncalibrated(self, outputs: Tensor) -> Tensor:
        return (LOGITS_OF_AN_OUTPUT * outputs).softmax(1)

    def scores(self, summaries: Tensor) -> Tensor:
        outputs = F.linear(summaries, self.head.weight.to(summaries), self.head.bias.to(summaries))
        return tempered(self.uncalibrated(outputs), self.temperature.to(summaries))

    def class_weights(self) -> Tensor:
        return self.head.weight


class SVMClassifier(EmbeddingClassifier):
    """A linear SVM for each pair of classes."""

    @property
    def outputs(self) -> int:
        return len(self.classes) * (len(self.classes) - 1) // 2

    def uncalibrated(self, outputs: Tensor) -> Tensor:
        return voted_scores(outputs, len(self.classes))

    def class_weights(self) -> Tensor:
        first, second = torch.triu_indices(len(self.classes), len(self.classes), 1, device=self.head.weight.device)
        total = self.head.weight.new_zeros(len(self.classes), self.head.in_features)
        return total.index_add(0, first, self.head.weight).index_add(0, second, -self.head.weight)


def voted_scores(decisions: Tensor, classes: int) -> Tensor:
    """Return scores `(N, classes)` from the decisions of class pairs (0, 1), (0, 2), ..., positive for the first.

    Classes rank by votes, as in libsvm. The values are the pairs' odds, coupled as by Price et al. (1994).
    """
    first, second = torch.triu_indices(classes, classes, 1, device=decisions.device)
    zeros = decisions.new_zeros(len(decisions), classes)
    votes = zeros.scatter_add(1, first.where(decisions > 0, second), torch.ones_like(decisions))
    odds = (LOG_ODDS_AT_MARGIN * decisions).clamp(-50, 50).exp()
    coupled = 1 / (1 + zeros.index_add(1, first, 1 / odds).index_add(1, second, odds))
    # Ties go to the earlier class. ONNX has no stable sort.
    ranking = (votes * classes - torch.arange(classes, device=votes.device)).argsort(dim=1, descending=True)
    return zeros.scatter(1, ranking, F.normalize(coupled, p=1, eps=1e-30).sort(descending=True).values)


def tempered(scores: Tensor, temperature: Tensor | float) -> Tensor:
    return (scores.log() / temperature).softmax(1)
