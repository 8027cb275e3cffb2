"""A linear SVM on a fixed encoder's features, for dynamic scenes (Gan et al., CVPR 2018, Section 4.2)."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mutoscope.batches import DataNeeds
from mutoscope.errors import UserError, require_at_least
from mutoscope.metrics.predictions import Predictions
from mutoscope.metrics.svm import (
    FOLDS,
    MOST_LEFT_OUT_SINGLY,
    fit_and_leave_out,
    folds_of,
    penalty_from_spread,
    require_few_enough,
)
from mutoscope.models import DiscriminatorKind
from mutoscope.modules.recognition import Recognition
from mutoscope.nets import Encoder, SVMClassifier
from mutoscope.nets.classifier import voted_scores
from mutoscope.text import first_few

UNTRAINED = "untrained; --model.init_from names a trained one"
IN_FOLDS = (
    f"With over {MOST_LEFT_OUT_SINGLY:,} videos, whole groups were left out in {FOLDS} folds, and not one at a time."
)


class SceneProbeModule(Recognition):
    """An SVM on a fixed encoder. Its test scores each video by one that never saw its group, then fits one on all.

    Args:
        init_from: A run folder, a checkpoint or an export; or resnet18 or i3d. Without it, a random FlowNetS encoder.
        discriminator: Which of a GAN's two to use.
        width: Channels of a random encoder's first layer.
        stages: How many of the five stages a random encoder has.
        batch_norm: BatchNorm in a random encoder.
        C: The SVM's penalty. By default, 10 over the features' mean squared distance from their mean.
        classes: Their names, for a loader that has no datamodule to give them.

    Attributes:
        leaves_out: Set it to false to test the SVM that it has, on other videos.
    """

    trains = False

    def __init__(
        self,
        init_from: str | Path | None = None,
        discriminator: DiscriminatorKind = "video",
        width: int = 64,
        stages: int = 5,
        batch_norm: bool = False,
        C: float | None = None,
        classes: list[str] | None = None,
    ) -> None:
        super().__init__()
        require_at_least(1e-12, C=C)
        self.save_hyperparameters(ignore="init_from")
        self.start_from(init_from, discriminator, classes, width, stages, batch_norm)
        self.penalty, self.leaves_out = C, True
        self._encoder_name = str(init_from) if isinstance(init_from, str | Path) else UNTRAINED
        self._svm_notes: list[str] = []

    def needs(self) -> DataNeeds:
        """Cross-validation fits a new SVM, so only what the encoder has seen counts."""
        encoder = self.network.encoder
        anew = DataNeeds(clip_spec=encoder.clip_spec, cross_validates=True, seen=encoder.seen)
        return anew if self.leaves_out else super().needs()

    def connect(self, datamodule: object, training: bool) -> None:
        super().connect(datamodule, training)
        if self.data.report and self.leaves_out:
            require_few_enough(sum(self.data.report.counts["videos"].values()))

    def load_for_scoring(self, checkpoint: dict[str, Any]) -> None:
        super().load_for_scoring(checkpoint)
        self.leaves_out = False

    def classifier(self, encoder: Encoder, classes: list[str]) -> SVMClassifier:
        return SVMClassifier(encoder.recipe(), classes)

    def clip_outputs(self, clips: Tensor, label: str) -> Tensor:
        return self.network.clip_outputs(clips)

    def predict(self, means: np.ndarray, videos: Predictions, counts: np.ndarray) -> Predictions:
        if not self.leaves_out:
            return replace(videos, scores=self.network.scores(torch.from_numpy(means)).numpy())
        present, labels = np.unique(videos.labels, return_inverse=True)
        if len(present) < 2:
            raise UserError("Only one class has videos that can be read. An SVM needs two.")
        features, classes = self.network.encoder.normalize(torch.from_numpy(means)).numpy(), videos.classes[present]
        self.penalty, folds = self.hparams["C"] or penalty_from_spread(features), folds_of(videos.groups, labels)
        svm = fit_and_leave_out(features, labels, videos.groups if folds is None else folds, self.penalty)
        with torch.inference_mode(False):  # the classifier outlives the test
            self.use_classes(classes.tolist())
            self.network.head.load_state_dict({"weight": torch.tensor(svm.weights), "bias": torch.tensor(svm.biases)})
        self.record_training(self.network.encoder.seen)

        self._svm_notes = [] if folds is None else [IN_FOLDS]
        if lone := [name for label, name in enumerate(classes) if len(set(videos.groups[labels == label])) == 1]:
            self._svm_notes.append(
                f"A class of one video or group is always wrong when that is left out: {first_few(lone)}."
            )
        scores = voted_scores(torch.from_numpy(svm.held_out), len(present)).numpy()
        return replace(videos, classes=classes, labels=labels, scores=scores)

    def result(self, split: str, logged: dict[str, float]) -> dict[str, Any]:
        result = super().result(split, logged)
        if not self.leaves_out:
            return result
        return result | {"encoder": self._encoder_name, "C": self.penalty, "notes": self._svm_notes + result["notes"]}
