"""Generation metrics during validation and testing."""

from typing import Any, NamedTuple

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.trainer.states import TrainerFn
from torch import Tensor, nn

from mutoscope.batches import ScoringBatch
from mutoscope.clips import Crop, VideoIndex, as_size
from mutoscope.clips.sources import TrainingVideos
from mutoscope.errors import UserError
from mutoscope.metrics.copied import fingerprints_of
from mutoscope.metrics.generation import ClipFeatures, Comparison, Result, metrics_for, score_result
from mutoscope.metrics.i3d import FeatureNetwork, Weights, cached_features, feature_network
from mutoscope.modules.base import gather
from mutoscope.nets.gan import VideoGenerator, generate
from mutoscope.seeds import derive_seed
from mutoscope.storage.hub import WeightsUnavailable
from mutoscope.text import console


class _Scored(NamedTuple):
    """One batch of real clips and as many generated ones, on the CPU."""

    ids: Tensor
    videos: Tensor | None
    real: Tensor
    fake: Tensor
    shape: torch.Size


class GenerationScoring(Callback):
    """Generates a clip for each real one in the validation or test loader, and logs each of `METRICS`.

    The module is a `TaskModule` that exports a generator. The loader yields `ScoringBatch`es, or clips
    `(B, T, 3, H, W)`, alone or first in a tuple.

    Args:
        weights: I3D's state dict. By default, the file in `MUTOSCOPE_I3D_WEIGHTS`, or else the model hub's.
        network: Another network, from clips to `(B, D)`. Its distance is not FVD, and is logged as `val/fd`.
        train: The training videos. With them, the share of copies is logged too, as `val/copied`.

    Attributes:
        result: The latest score with its protocol, as `mutoscope score --json` gives it.
    """

    def __init__(
        self, weights: Weights = None, network: nn.Module | FeatureNetwork | None = None, train: str | None = None
    ) -> None:
        self._train = None if train is None else VideoIndex.named(train)
        self._training: TrainingVideos | None = None
        self._fingerprints: list[np.ndarray] = []
        self._source = weights, network
        self._network: FeatureNetwork | None = None
        self._generator: VideoGenerator | None = None
        self._batches: list[_Scored] = []
        self.result: Result | None = None

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        fitting = stage == TrainerFn.FITTING
        if stage == TrainerFn.PREDICTING or (fitting and not trainer.enable_validation):
            return
        problem = "Another rank couldn't get I3D's weights."
        try:
            self._network = self._network or feature_network(*self._source)
        except WeightsUnavailable as error:
            problem = str(error)
        # Ranks that disagreed would wait for each other for ever.
        if not trainer.strategy.reduce_boolean_decision(self._network is not None) or self._network is None:
            if not fitting:
                raise WeightsUnavailable(problem)
            trainer.limit_val_batches = 0
            if trainer.is_global_zero:
                console.print(f"Training without scores. {problem}")

    def on_fit_start(self, trainer: Trainer, pl_module: Any) -> None:
        if self._network and trainer.enable_validation and (spec := pl_module.data.clip_spec):  # not hours from now
            self._network.require_frames(spec.frames, "Or train unscored: limit_val_batches 0.")

    def on_validation_epoch_start(self, trainer: Trainer, pl_module: Any) -> None:
        self._batches, self._fingerprints = [], []
        self._generator = None if trainer.sanity_checking else pl_module.exported()

    def on_validation_batch_end(
        self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Any, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        if self._network is None or self._generator is None or dataloader_idx > 0:
            return
        clips, ids, videos = batch if isinstance(batch, ScoringBatch) else self._numbered(trainer, batch)
        if not len(clips):
            return
        real = cached_features(self._network, self._network.rounded(clips), clips.device)
        # The test has its own latents, so that it doesn't reward the luck that chose the checkpoint.
        seed = derive_seed(pl_module.seed, "score", _stage(trainer))
        generated = self._network.rounded(generate(self._generator, ids.tolist(), seed, clips.shape[1]))
        fake = self._network(generated)
        if self._train:
            self._fingerprints.append(fingerprints_of(generated))
        self._batches.append(
            _Scored(ids.cpu(), None if videos is None else videos.cpu(), real, fake.cpu(), clips.shape)
        )

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        if self._network is None or self._generator is None:
            return
        batches = gather(self._batches) if trainer.world_size > 1 else self._batches  # a clip's features are 1.6 kB
        if not batches:
            raise UserError("The loader gave no real clips to score against.")
        spec, report = pl_module.data.clip_spec, pl_module.data.report
        ids, videos, real, fake = _in_order(batches)
        _, frames, _, height, width = batches[0].shape
        copied = self._copied(trainer, spec.crop if spec else "centre", len(ids), frames)
        self.result = score_result(
            Comparison(
                ClipFeatures(real, videos, (height, width), spec and spec.strides),
                ClipFeatures(fake, ids, as_size(self._generator.size), (1,)),
            ),
            self._network,
            frames=frames,
            crop=spec and spec.crop,
            mirrored=spec and spec.mirror,
            seed=pl_module.seed,
            notes=[f"{report.summary()}."] if report and report.partial else [],
            copied=copied,
        )
        self._generator, self._batches, self._fingerprints = None, [], []
        keys = [metric.key for metric in metrics_for(self._network.is_i3d, self._network.gives_logits)]
        for place, key in enumerate([*keys, "copied"] if copied else keys):
            pl_module.log(f"{_stage(trainer)}/{key}", self.result[key], prog_bar=place == 0, sync_dist=True)

    on_test_epoch_start = on_validation_epoch_start
    on_test_batch_end = on_validation_batch_end
    on_test_epoch_end = on_validation_epoch_end

    def _copied(self, trainer: Trainer, crop: Crop, clips: int, frames: int) -> Result | None:
        """Return the share of copies over all ranks, each of which looks for its own clips."""
        if self._train is None or self._generator is None:
            return None
        self._training = self._training or TrainingVideos(self._train, as_size(self._generator.size), crop)
        own = [len(self._training.sources_of(np.concatenate(self._fingerprints)))] if self._fingerprints else []
        return self._training.summary(sum(gather(own) if trainer.world_size > 1 else own), clips, frames)

    def _numbered(self, trainer: Trainer, batch: Any) -> tuple[Tensor, Tensor, None]:
        """Return a plain batch's clips, with ids that no other rank has."""
        clips = batch[0] if isinstance(batch, list | tuple) else batch
        if not isinstance(clips, Tensor):
            raise UserError(f"To be scored, a batch must be a tensor of clips, not {type(clips).__name__}.")
        seen = sum(len(scored.ids) for scored in self._batches)
        return clips, torch.arange(seen, seen + len(clips)) * trainer.world_size + trainer.global_rank, None


def _stage(trainer: Trainer) -> str:
    return "test" if trainer.testing else "val"


def _in_order(batches: list[_Scored]) -> tuple[Tensor, Tensor | None, Tensor, Tensor]:
    """Return ids, videos, real and fake features, sorted by id so that the number of ranks changes nothing."""
    ids, videos, real, fake, _ = zip(*batches, strict=True)
    ordered, order = torch.cat(ids).sort()
    sources = None if videos[0] is None else torch.cat(videos)[order]
    return ordered, sources, torch.cat(real)[order], torch.cat(fake)[order]
