"""A linear classifier on a fixed encoder's features, as for dynamic scenes (Gan et al., CVPR 2018, Section 4.2)."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from mutoscope.batches import DataNeeds
from mutoscope.clips.cache import Cache
from mutoscope.errors import UserError, require_at_least
from mutoscope.metrics.predictions import Predictions
from mutoscope.metrics.ridge import fit_ridge
from mutoscope.metrics.summaries import feature_cache
from mutoscope.metrics.svm import (
    FOLDS,
    MOST_LEFT_OUT_SINGLY,
    LinearFit,
    fit_and_leave_out,
    fit_temperature,
    folds_of,
    penalty_from_spread,
    require_few_enough,
)
from mutoscope.models import DiscriminatorKind
from mutoscope.modules.recognition import Recognition
from mutoscope.nets import EmbeddingClassifier, Encoder, SVMClassifier
from mutoscope.nets.classifier import tempered
from mutoscope.text import first_few

UNTRAINED = "untrained; --model.init_from names a trained one"
IN_FOLDS = (
    f"With over {MOST_LEFT_OUT_SINGLY:,} videos, whole groups were left out in {FOLDS} folds, and not one at a time."
)
ONE_GROUP = (
    "Everything lies in one group, so nothing can be left out to test on. Label a second recording, give the table a "
    "column `group`, or if these are near-copies by design, use test -c scene/folder --data.join_copies false."
)
MOST_CLIPS_A_SEGMENT = 16
# With steeper decisions a class's score follows its closest contest, and one temperature calibrates that better.
SHARPENING = 4


def _training_rows(videos: np.ndarray) -> np.ndarray:
    """Return every whole video's row, and a few of each segment's: its neighbouring clips are much alike."""
    _, firsts, lengths = np.unique(videos, return_index=True, return_counts=True)
    most = min(max(MOST_LEFT_OUT_SINGLY // len(firsts), 1), MOST_CLIPS_A_SEGMENT)
    return np.unique(firsts[:, None] + lengths[:, None] * (2 * np.arange(most) + 1) // (2 * most))


def _equal_spreads(features: np.ndarray, widths: list[int]) -> np.ndarray:
    """Return a factor for each feature, by which joined encoders vary equally much. It uses no label."""
    spreads = np.add.reduceat(features.var(0, dtype=np.float64), np.cumsum([0, *widths[:-1]])) + 1e-12
    return np.repeat(np.sqrt(spreads.mean() / spreads), widths)


class SceneProbeModule(Recognition):
    """A linear head on a fixed encoder. Its test scores each video by one that never saw its group, then fits all.

    Args:
        init_from: The encoder: a run, checkpoint or export; motion, resnet18 or i3d; hf:ORG/NAME; or a list of these.
            In Python, also any `nn.Module`. Without it, a random FlowNetS encoder.
        discriminator: Which of a GAN's two to use.
        width: Channels of a random encoder's first layer.
        stages: How many of the five stages a random encoder has.
        batch_norm: BatchNorm in a random encoder.
        C: The penalty on errors. By default, 10 over the features' mean squared distance from their mean.
        classes: Their names, for a loader that has no datamodule to give them.
        untrained: Give the encoder fresh weights: the control for whether its training helped.
        head: An SVM for each pair of classes, as in the paper; or ridge regression, which mutoscope probe uses.

    Attributes:
        leaves_out: Set it to false to test the classifier that it has, on other videos.
    """

    trains = False
    network: EmbeddingClassifier

    def __init__(
        self,
        init_from: str | Path | list[str] | None = None,
        discriminator: DiscriminatorKind = "video",
        width: int = 64,
        stages: int = 5,
        batch_norm: bool = False,
        C: float | None = None,
        classes: list[str] | None = None,
        untrained: bool = False,
        head: Literal["svm", "ridge"] = "svm",
    ) -> None:
        super().__init__()
        require_at_least(1e-12, C=C)
        self.save_hyperparameters(ignore="init_from")
        self.start_from(init_from, discriminator, untrained, classes, width, stages, batch_norm)
        self.penalty, self.leaves_out = C, True
        names = init_from if isinstance(init_from, list | tuple) else [init_from]
        name = ", ".join(str(one) if isinstance(one, str | Path) else type(one).__name__ for one in names)
        self._encoder_name = UNTRAINED if init_from is None else f"{name}, untrained" if untrained else name
        self._head_notes: list[str] = []

    def needs(self) -> DataNeeds:
        """Cross-validation fits a new head, so only what the encoder has seen counts."""
        encoder = self.network.encoder
        anew = DataNeeds(clip_spec=encoder.clip_spec, cross_validates=True, seen=encoder.seen, is_known=self.is_known)
        return anew if self.leaves_out else super().needs()

    def connect(self, datamodule: object, training: bool) -> None:
        super().connect(datamodule, training)
        if self.data.report and self.leaves_out:
            require_few_enough(sum(self.data.report.counts["videos"].values()))

    def load_for_scoring(self, checkpoint: dict[str, Any]) -> None:
        super().load_for_scoring(checkpoint)
        self.leaves_out = False

    def classifier(self, encoder: Encoder, classes: list[str]) -> EmbeddingClassifier:
        return (SVMClassifier if self.hparams["head"] == "svm" else EmbeddingClassifier)(encoder, classes)

    def clip_outputs(self, clips: Tensor, label: str) -> Tensor:
        return self.network.clip_outputs(clips)

    def feature_cache(self, dtype: torch.dtype) -> Cache | None:
        return feature_cache(self.network.encoder, self.data.clip_spec, dtype) if self.data.clip_spec else None

    def predict(self, summaries: np.ndarray, rows: Predictions, counts: np.ndarray) -> Predictions:
        if not self.leaves_out:
            return replace(rows, scores=self.network.scores(torch.from_numpy(summaries).double()).numpy())
        present, labels = np.unique(rows.labels, return_inverse=True)
        if len(present) < 2:
            raise UserError("Only one class has videos that can be read. A classifier needs two.")
        if len(np.unique(rows.groups)) < 2:
            raise UserError(ONE_GROUP)
        classes, trains = rows.classes[present], _training_rows(rows.videos)
        scales = _equal_spreads(summaries[trains], self.network.encoder.widths)
        summaries *= scales
        self.penalty = self.hparams["C"] or penalty_from_spread(summaries[trains])
        self._head_notes = []
        fit_head = self._fit_svm if self.hparams["head"] == "svm" else fit_ridge
        weights, biases, held_out = map(
            torch.from_numpy, fit_head(summaries, labels, rows.groups, self.penalty, trains)
        )
        with torch.inference_mode(False):  # the classifier outlives the test
            self.use_classes(classes.tolist())
            scores = self.network.uncalibrated(held_out)
            self.network.temperature.fill_(temperature := fit_temperature(scores, torch.from_numpy(labels)))
            self.network.head.load_state_dict({"weight": weights * torch.from_numpy(scales), "bias": biases})
        self.record_training(self.network.encoder.seen)

        if lone := [name for label, name in enumerate(classes) if len(set(rows.groups[labels == label])) == 1]:
            self._head_notes.append(
                f"A class of one video or group is always wrong when that is left out: {first_few(lone)}."
            )
        return replace(rows, classes=classes, labels=labels, scores=tempered(scores, temperature).numpy())

    def _fit_svm(
        self, features: np.ndarray, labels: np.ndarray, groups: np.ndarray, penalty: float, trains: np.ndarray
    ) -> LinearFit:
        if (folds := folds_of(groups[trains], labels[trains])) is not None:
            fold_of = dict(zip(groups[trains], folds, strict=True))
            groups = np.array([fold_of[group] for group in groups])
            self._head_notes.append(IN_FOLDS)
        return LinearFit(*(SHARPENING * part for part in fit_and_leave_out(features, labels, groups, penalty, trains)))

    def result(self, split: str, logged: dict[str, float]) -> dict[str, Any]:
        result = super().result(split, logged)
        if not self.leaves_out:
            return result
        return result | {"encoder": self._encoder_name, "C": self.penalty, "notes": self._head_notes + result["notes"]}
