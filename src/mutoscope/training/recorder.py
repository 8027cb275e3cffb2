"""Fills a run's folder with its metrics, its checkpoints and its result."""

import os
import shutil
from pathlib import Path
from typing import Any

import torch
from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins.io import TorchCheckpointIO

from mutoscope.errors import UserError
from mutoscope.files import replacing
from mutoscope.modules.schedule import is_due, is_logged
from mutoscope.run_folder import RunFolder
from mutoscope.training.metrics_file import MetricsFile


def logged(trainer: Trainer, validation: bool) -> dict[str, float]:
    figures = trainer.callback_metrics
    return {name: float(value) for name, value in figures.items() if name.startswith("val/") == validation}


class _AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning writes through the temporary folder, which is atomic only on the same filesystem."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        if not all(tensor.isfinite().all() for tensor in checkpoint["state_dict"].values()):
            raise UserError(
                f"The weights are no longer finite by step {checkpoint['global_step']}, and were not saved. "
                "Start a new run with a lower learning rate or a higher precision."
            )
        with replacing(Path(path)) as partial, partial.open("wb") as file:
            torch.save(checkpoint, file)
            file.flush()
            os.fsync(file.fileno())


class RunRecorder(Checkpoint):
    """`best.ckpt` is where the module's `monitor` was lowest, or the last checkpoint while nothing is scored."""

    def __init__(self, run: RunFolder, save_every: int) -> None:
        self.run, self.save_every = run, save_every
        self.best: dict[str, float] = {}
        self.opening_scores: dict[str, float] = {}
        self.saved_step = 0

    def state_dict(self) -> dict[str, Any]:
        return {"best": self.best}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best = state_dict["best"]

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        trainer.strategy.checkpoint_io = _AtomicCheckpointIO()

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero:
            self.run.result.unlink(missing_ok=True)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.saved_step = trainer.global_step
        self.metrics = MetricsFile(self.run.metrics, trainer.global_step)
        if trainer.is_global_zero and self.opening_scores:
            self.metrics.add(trainer.global_step, self.opening_scores)
        if self.best and not trainer.enable_validation:  # or an old step would stand for all that comes after it
            if trainer.is_global_zero and self.run.best.exists():
                shutil.copyfile(self.run.best, self.run.best.with_stem(f"best-of-step-{self.best['step']}"))
            self.best = {}

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        if trainer.is_global_zero and is_logged(trainer):
            self.metrics.add(trainer.global_step, logged(trainer, validation=False))
        # A step that is scored is saved afterwards: resuming from just before would skip its score.
        will_validate = trainer.enable_validation and is_due(trainer, trainer.val_check_batch or 1)
        if is_due(trainer, self.save_every) and not will_validate:
            self._save(trainer)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        scores = logged(trainer, validation=True)
        if trainer.sanity_checking:
            self.opening_scores = scores
            return
        if trainer.is_global_zero and scores:
            self.metrics.add(trainer.global_step, scores)
        monitor = getattr(pl_module, "monitor", "")
        if scores.get(monitor, torch.inf) < self.best.get(monitor, torch.inf):
            self.best = {"step": trainer.global_step, **scores}
            trainer.save_checkpoint(self.run.best, weights_only=False)
        self._save(trainer)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.saved_step != trainer.global_step:
            self._save(trainer)

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero and self.run.last.exists():
            figures = MetricsFile(self.run.metrics, trainer.global_step).latest()
            best = self.best or {"step": trainer.global_step}
            setting = {"devices": trainer.world_size, "precision": trainer.precision}
            self.run.write_json(
                self.run.result.name, {"steps": trainer.global_step, **figures, "best": best, **setting}
            )

    def _save(self, trainer: Trainer) -> None:
        trainer.save_checkpoint(self.run.last, weights_only=False)
        self.saved_step = trainer.global_step
        if trainer.is_global_zero and not self.best:
            with replacing(self.run.best) as partial:
                shutil.copyfile(self.run.last, partial)
