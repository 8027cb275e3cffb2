"""What any video GAN needs: an optimizer for each network, an averaged generator, samples and scores."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from dataclasses import asdict
from functools import partial, wraps
from typing import Any, Literal, cast

import torch
from lightning import Callback
from lightning.pytorch.core.optimizer import LightningOptimizer
from lightning.pytorch.strategies import DDPStrategy
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from mutoscope.batches import DataNeeds
from mutoscope.clips import ClipSpec, as_size
from mutoscope.errors import UserError
from mutoscope.modules.base import Pictures, TaskModule
from mutoscope.modules.cuda_graph import GraphedStep, Step
from mutoscope.modules.discriminator import MultiTaskDiscriminator
from mutoscope.modules.optimizers import Soap
from mutoscope.modules.scoring import GenerationScoring
from mutoscope.nets.conditional import ConditionalGenerator, FirstFrameGenerator, LabelGenerator
from mutoscope.nets.gan import VideoGenerator, generate, seeded_latents
from mutoscope.storage.formats import SECTION
from mutoscope.viz.sheets import side_by_side

CALIBRATION_BATCHES, CALIBRATION_CLIPS = 4, 16
CLIPS_SHOWN = 16
Condition = Literal["none", "label", "first_frame"]
BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.SyncBatchNorm)


class AveragedGenerator(nn.Module):
    """A running average of the generator's weights, which gives steadier clips than the generator itself."""

    def __init__(self, generator: VideoGenerator, decay: float) -> None:
        super().__init__()
        self.decay = decay
        self.generator = deepcopy(generator).requires_grad_(False)
        for layer in self.generator.modules():
            if isinstance(layer, BATCH_NORMS):
                layer.momentum = None  # a plain mean over the calibration batches

    def update(self, live: VideoGenerator, step: int) -> None:
        # The decay grows with the run, so that the untrained weights are soon forgotten.
        decay = min(self.decay, step / (9 + step))
        get_ema_multi_avg_fn(decay)(list(self.generator.parameters()), list(live.parameters()), None)

    @torch.no_grad()
    def calibrated(self, live: VideoGenerator) -> VideoGenerator:
        """Return the average, with BatchNorm statistics of its own: those of the live weights don't fit it."""
        for ours, theirs in zip(self.generator.buffers(), live.buffers(), strict=True):
            ours.copy_(theirs)
        for layer in self.generator.train().modules():
            if isinstance(layer, BATCH_NORMS):
                layer.reset_running_stats()
        with torch.autocast(live.device.type, enabled=False):
            for seed in range(CALIBRATION_BATCHES):
                self.generator(*seeded_latents(live, range(CALIBRATION_CLIPS), seed, live.frames))
        return self.generator


@contextmanager
def frozen(networks: Iterable[nn.Module]) -> Iterator[None]:
    """Let gradients pass through `networks` without computing any for their weights."""
    weights = [weight for network in networks for weight in network.parameters() if weight.requires_grad]
    for weight in weights:
        weight.requires_grad_(False)
    try:
        yield
    finally:
        for weight in weights:
            weight.requires_grad_(True)


def gan_step(updates: Step) -> Callable[..., None]:
    """Make a `training_step` of a method that calls `minimize`, last for the generator, and returns metrics to log."""

    @wraps(updates)
    def training_step(gan: VideoGAN, batch: Any, *_: int) -> None:
        gan.run_step(partial(updates, gan), batch)

    return training_step


class VideoGAN(TaskModule):
    """A generator and its discriminators, with an optimizer each. A subclass's `training_step` is a `gan_step`."""

    kind, monitor = "gan", "val/fvd"

    def __init__(
        self,
        generator: VideoGenerator,
        discriminators: dict[str, MultiTaskDiscriminator],
        average_decay: float,
        condition: Condition,
        classes: list[str] | None,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.generator, self.average_decay = generator, average_decay
        self.discriminators = cast(dict[str, MultiTaskDiscriminator], nn.ModuleDict(discriminators))
        self.condition, self.classes = condition, classes
        self._steer()
        self._graph: Step | None = None
        self._real_clips: list[Tensor] = []

    @property
    def backbone(self) -> VideoGenerator:
        return self.generator.backbone if isinstance(self.generator, ConditionalGenerator) else self.generator

    def needs(self) -> DataNeeds:
        return DataNeeds(labels=self.condition == "label", classes=self.classes)

    def connect(self, datamodule: object, training: bool) -> None:
        super().connect(datamodule, training)
        if self.condition == "label" and not self.classes:
            if not self.data.classes:
                raise UserError("A loader has no names for its labels. Give the module its classes.")
            self._set_classes(self.data.classes)

    def minimize(self, network: nn.Module, loss: Tensor) -> None:
        """Take one optimizer step on `network`."""
        optimizer, strategy = self._optimizer_of(network).optimizer, self.trainer.strategy
        optimizer.zero_grad()
        with (
            torch.autocast(self.device.type, enabled=False),  # or gradients that must be exact would be rounded
            strategy.block_backward_sync() if isinstance(strategy, DDPStrategy) else nullcontext(),
        ):
            self.manual_backward(loss)
        if self.trainer.world_size > 1:  # DDP would wait for the other networks' gradients, and reduce those too
            gradients = [weight.grad for weight in network.parameters() if weight.grad is not None]
            means = strategy.reduce(torch.cat([gradient.flatten() for gradient in gradients]))
            for gradient, mean in zip(gradients, means.split([g.numel() for g in gradients]), strict=True):
                gradient.copy_(mean.view(gradient.shape))
        # Past Lightning's wrapper, which would count each discriminator's update as a step.
        if network is not self.generator:
            strategy.optimizer_step(optimizer, lambda: None)

    def run_step(self, updates: Step, batch: Any) -> None:
        real, *labels = self._checked(batch)
        if self._graph is None and self.uses_cuda_graph and self.fused:
            self._graph = GraphedStep(updates, self.trainer.optimizers)
        if len(self._real_clips) < CLIPS_SHOWN:
            self._real_clips += real[: CLIPS_SHOWN - len(self._real_clips)].cpu()
        metrics = (self._graph or updates)(real, *labels)
        # Outside the graph, so that Lightning counts the step even when that is replayed.
        self._optimizer_of(self.generator).step()
        for optimizer in self.trainer.optimizers:
            if isinstance(optimizer, Soap):
                optimizer.update_bases(self.global_step)
        if self.average is not None:
            self.average.update(self.generator, self.global_step)
        self.log_means(metrics)

    def exported(self) -> VideoGenerator:
        """Return the generator to sample from: the averaged one, if there is one."""
        return self.generator if self.average is None else self.average.calibrated(self.generator)

    def stored(self) -> dict[str, Any]:
        networks = {kind: discriminator.network for kind, discriminator in self.discriminators.items()}
        return {
            "clip_spec": asdict(self.generator.clip_spec),
            "discriminators": {kind: network.recipe() for kind, network in networks.items()},
            "discriminator_weights": nn.ModuleDict(networks).state_dict(),
        }

    def restore(self, checkpoint: dict[str, Any]) -> None:
        super().restore(checkpoint)
        if self.condition == "label":
            self._set_classes(checkpoint[SECTION]["network"]["init_args"]["classes"])
        self.generator.clip_spec = ClipSpec(**checkpoint[SECTION]["clip_spec"])

    def pictures(self, batch: Any) -> Pictures:
        """Return clips from the same latents each time, beside real clips."""
        fake = generate(self.exported(), range(CLIPS_SHOWN), self.seed)
        return {"generated": side_by_side({"real": self._real_clips, f"generated, step {self.step}": list(fake)})}

    def scorers(self, weights: str | None) -> list[Callback]:
        return [GenerationScoring(weights)]

    def result(self, split: str, logged: dict[str, float]) -> dict[str, Any]:
        callbacks = self.trainer.callbacks  # type: ignore[attr-defined]
        return next(scoring.result for scoring in reversed(callbacks) if isinstance(scoring, GenerationScoring)) or {}

    def on_train_start(self) -> None:
        super().on_train_start()
        self.generator.clip_spec, self._real_clips = self.data.clip_spec or self.generator.clip_spec, []

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        kind: Any = Soap if self.hparams["optimizer"] == "soap" else partial(torch.optim.Adam, fused=self.fused)
        rate, betas, decay = (self.hparams[name] for name in ("learning_rate", "betas", "weight_decay"))
        rates: dict[nn.Module, float] = {self.discriminators["video"]: rate * self.hparams["video_learning_factor"]}
        return [
            kind(net.parameters(), rates.get(net, rate), tuple(betas), weight_decay=decay) for net in self._networks()
        ]

    def teardown(self, stage: str) -> None:
        super().teardown(stage)
        self._graph = None

    def on_validation_model_zero_grad(self) -> None:
        """Keep the gradients: a CUDA graph goes on writing to their memory."""

    def validation_step(self, batch: Any, batch_idx: int) -> None:
        """`GenerationScoring` does the scoring, so that its network never enters a checkpoint or DDP."""

    def test_step(self, batch: Any, batch_idx: int) -> None:
        """As `validation_step`."""

    def compilable(self) -> list[tuple[nn.Module, str]]:
        losses = ("discriminator_loss", "generator_loss", "pretext")
        return [
            (self.generator, "sample_with_losses"),
            *((owner, loss) for owner in self.discriminators.values() for loss in losses),
        ]

    def _set_classes(self, classes: list[str]) -> None:
        if classes != self.classes:
            self.classes = self.hparams["classes"] = classes
            self._steer()

    def _steer(self) -> None:
        """Give the generator its condition. What it has already learned of the same one, it keeps."""
        generator = self.generator
        if self.condition == "none":
            self.generator = self.backbone
        elif self.condition == "first_frame" and not isinstance(generator, FirstFrameGenerator):
            self.generator = FirstFrameGenerator(self.backbone)
        elif self.condition == "label" and self.classes:
            if not isinstance(generator, LabelGenerator) or generator.classes != self.classes:
                self.generator = LabelGenerator(self.backbone, self.classes)
            for discriminator in self.discriminators.values():
                discriminator.add_classifier(len(self.classes))
        self.average = AveragedGenerator(self.generator, self.average_decay) if self.average_decay else None

    def _networks(self) -> list[nn.Module]:
        return [self.generator, *self.discriminators.values()]

    def _optimizer_of(self, network: nn.Module) -> LightningOptimizer:
        optimizers = self.optimizers()
        assert isinstance(optimizers, list)
        return optimizers[self._networks().index(network)]

    def _checked(self, batch: Any) -> Sequence[Tensor]:
        """Return the batch as clips, and their labels if there must be any."""
        if self.condition == "label" and not (isinstance(batch, tuple | list) and len(batch) == 2):
            raise UserError("To be steered by label, a GAN needs batches of clips and their labels, as a pair.")
        parts = batch if self.condition == "label" else [batch]
        clips, shape = parts[0], (self.generator.frames, 3, *as_size(self.generator.size))
        if not isinstance(clips, Tensor) or not clips.is_floating_point() or clips.shape[1:] != shape:
            given = f"{clips.dtype} {tuple(clips.shape)}" if isinstance(clips, Tensor) else type(clips).__name__
            raise UserError(
                f"A batch must be float clips (B, {', '.join(map(str, shape))}) in [0, 1], like the generator's, not "
                f"{given}. Give the data and the networks the same size and frames."
            )
        return parts
