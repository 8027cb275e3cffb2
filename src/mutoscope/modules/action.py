"""Fine-tuning an encoder for action recognition (Gan et al., CVPR 2018, Section 4.3)."""

from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
import torch
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn

from mutoscope.batches import LabelledBatch, merge_seen
from mutoscope.errors import UserError, require_at_least
from mutoscope.losses.svgan import LossAndAccuracy, classification
from mutoscope.metrics.predictions import Predictions, ranks
from mutoscope.models import DiscriminatorKind
from mutoscope.modules.recognition import Recognition
from mutoscope.nets import Encoder, SoftmaxClassifier

CLIPS_A_VIDEO = 25


class ActionFinetuneModule(Recognition):
    """An encoder and a linear head, trained on single clips. A video's score is the mean of its clips'.

    Args:
        init_from: The encoder: a run, checkpoint or export; motion, resnet18 or i3d; hf:ORG/NAME; or a list of these.
            In Python, also any `nn.Module`. Without it, a random FlowNetS encoder.
        discriminator: Which of a GAN's two to start from.
        width: Channels of a random encoder's first layer.
        stages: How many of the five stages a random encoder has.
        batch_norm: BatchNorm in a random encoder.
        freeze: Keep the convolutions as they are, and train only the head.
        dropout: The share of features that the head loses in training.
        learning_rate: SGD's highest learning rate.
        milestones: The steps at which it is divided by 10, as in [6000,12000].
        one_cycle: In place of milestones, rise to it and fall to nothing over the run.
        momentum: SGD's momentum.
        weight_decay: SGD's weight decay.
        classes: Their names, for a loader that has no datamodule to give them.
        compile: Use torch.compile. By default, on a GPU when the run is long enough to repay it.
        cuda_graph: On one GPU, replay what is compiled as CUDA graphs.
        untrained: Give the encoder fresh weights: the control for whether its training helped.
    """

    monitor = "val/soft_error"
    network: SoftmaxClassifier

    def __init__(
        self,
        init_from: str | Path | list[str] | None = None,
        discriminator: DiscriminatorKind = "video",
        width: int = 64,
        stages: int = 5,
        batch_norm: bool = False,
        freeze: bool = False,
        dropout: float = 0.1,
        learning_rate: float = 1e-2,
        milestones: list[int] | None = None,
        one_cycle: bool = False,
        momentum: float = 0.9,
        weight_decay: float = 5e-4,
        classes: list[str] | None = None,
        compile: bool | None = None,
        cuda_graph: bool = True,
        untrained: bool = False,
    ) -> None:
        super().__init__()
        require_at_least(0, learning_rate=learning_rate, weight_decay=weight_decay)
        if not (0 <= dropout < 1 and 0 <= momentum < 1):
            raise UserError(f"dropout and momentum must be from 0 to below 1, not {dropout} and {momentum}.")
        self.save_hyperparameters(ignore="init_from")
        encoder = self.start_from(init_from, discriminator, untrained, classes, width, stages, batch_norm)
        encoder.requires_grad_(not freeze)
        self.clip_spec = replace(self.clip_spec, per_video=CLIPS_A_VIDEO, augmentable=True)
        self.train()

    def forward(self, clips: Tensor) -> Tensor:
        return self.network.logits(clips)

    def training_step(self, batch: LabelledBatch, batch_idx: int) -> Tensor:
        loss, accuracy = self.loss(*batch)
        self.log_means({"loss/classification": loss, "accuracy/clip": accuracy})
        return loss

    def loss(self, clips: Tensor, labels: Tensor) -> LossAndAccuracy:
        return classification(self(clips), labels)

    def classifier(self, encoder: Encoder, classes: list[str]) -> SoftmaxClassifier:
        return SoftmaxClassifier(encoder, classes, self.hparams["dropout"])

    def clip_outputs(self, clips: Tensor, label: str) -> Tensor:
        """Return the scores, and whether each clip alone is right at top 1 and at top 5."""
        scores = self.network.clip_outputs(clips).cpu()
        places = torch.from_numpy(ranks(scores.numpy(), np.full(len(scores), self.network.classes.index(label))))
        return torch.column_stack([scores, places < 1, places < 5])

    def predict(self, summaries: np.ndarray, rows: Predictions, counts: np.ndarray) -> Predictions:
        right = (summaries[:, -2:] * counts[:, None]).round()
        return replace(rows, scores=summaries[:, :-2].astype(np.float64), clips=np.column_stack([right, counts]))

    def train(self, mode: bool = True) -> Self:
        """Frozen convolutions keep their BatchNorm statistics too."""
        super().train(mode)
        self.network.encoder.train(mode and not self.hparams["freeze"])
        return self

    def setup(self, stage: str) -> None:
        super().setup(stage)
        if stage == "fit" and self.trainer.world_size > 1 and not self.hparams["freeze"]:
            self._freeze_unused_weights()

    def on_train_start(self) -> None:
        super().on_train_start()
        self.record_training(self.seen)
        if not self.hparams["freeze"]:
            self.network.encoder.seen = merge_seen(self.network.encoder.seen, self.data.seen)

    def _freeze_unused_weights(self) -> None:
        """Freeze what is never run, such as a discriminator's last layer: DDP would wait for its gradients."""
        encoder, spec = self.network.encoder.eval(), self.data.clip_spec or self.clip_spec
        if weights := [weight for weight in encoder.parameters() if weight.requires_grad]:
            features = encoder.pooled(torch.zeros(1, spec.frames, 3, *spec.size, device=self.device))
            for weight, gradient in zip(
                weights, torch.autograd.grad(features.sum(), weights, allow_unused=True), strict=True
            ):
                weight.requires_grad_(gradient is not None)
        self.train()

    def configure_optimizers(self) -> OptimizerLRScheduler:
        optimizer = torch.optim.SGD(
            (self.network.head if self.hparams["freeze"] else self).parameters(),
            self.hparams["learning_rate"],
            self.hparams["momentum"],
            weight_decay=self.hparams["weight_decay"],
            fused=self.fused,
        )
        return self.scheduled(optimizer)

    def compilable(self) -> list[tuple[nn.Module, str]]:
        return [(self, "loss")]
