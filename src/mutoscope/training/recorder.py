"""Fills a run's folder with its metrics, its checkpoints and its result."""

import csv
import filecmp
from pathlib import Path
from typing import Any

import torch
from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins.io import TorchCheckpointIO

from mutoscope.errors import UserError
from mutoscope.files import copy_atomically, errors_naming, replacing, sync, write_json
from mutoscope.storage.checkpoints import write_checkpoint
from mutoscope.storage.run_folder import RunFolder
from mutoscope.training.processes import StopRequest


def logged(trainer: Trainer, validation: bool) -> dict[str, float]:
    values = trainer.callback_metrics
    return {name: float(value) for name, value in values.items() if name.startswith("val/") == validation}


class _AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning writes through the temporary folder, which is atomic only on the same filesystem."""

    def __init__(self, run: RunFolder) -> None:
        self.run = run

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        write_checkpoint(checkpoint, Path(path), self.run.previous if Path(path) == self.run.last else None)


class RunRecorder(Checkpoint):
    """Saves now and then, and when asked to stop.

    `best.ckpt` is a copy of `last.ckpt` from when the module's `monitor` was lowest, or from now if nothing is scored.

    Args:
        run: The folder. Only the first rank needs to know it.
        save_every: Steps between checkpoints.
        saved_step: The step that this rank resumes from.
    """

    def __init__(self, run: RunFolder, save_every: int, saved_step: int) -> None:
        self.run, self.save_every, self.saved_step = run, save_every, saved_step
        self.best: dict[str, float] = {}
        self.initial_scores: dict[str, float] = {}
        self.stop = StopRequest()

    def state_dict(self) -> dict[str, Any]:
        return {"best": self.best}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best = state_dict["best"]

    def on_save_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        checkpoint["processes"] = trainer.world_size

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self.run, first_step = trainer.strategy.broadcast((self.run, self.saved_step))
        trainer.strategy.checkpoint_io = _AtomicCheckpointIO(self.run)
        if not trainer.strategy.reduce_boolean_decision(first_step == self.saved_step):
            raise UserError(f"Not every node sees the checkpoint in {self.run.path}. Keep the run on a shared disk.")

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.stop.deferring = True
        if trainer.is_global_zero:
            self.run.result.unlink(missing_ok=True)
            self._keep_if_best()  # a kill may have come between saving it and copying it

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero:
            self.metrics = MetricsFile(self.run.metrics, trainer.global_step)
        self._log(trainer, self.initial_scores)
        if self.best and not trainer.enable_validation:  # or an old step would stand for all that comes after it
            kept = self.run.best.with_stem(f"best-of-step-{self.best['step']}")
            if trainer.is_global_zero and self.run.best.exists():
                copy_atomically(self.run.best, kept)
            self.best = {}

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, *_: Any, **__: Any) -> None:
        if pl_module.is_logged:
            self._log(trainer, logged(trainer, validation=False))
        # A step that is scored is saved afterwards: resuming from just before would skip its score.
        if not pl_module.ends_step or pl_module.is_scored(trainer.global_step):
            return
        # Scoring may outlast a scheduler's patience, so the step before it is saved too.
        due = pl_module.is_due(self.save_every) or pl_module.is_scored(trainer.global_step + 1)
        self._save_or_stop(trainer, due)

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        batches = trainer.num_sanity_val_batches if trainer.sanity_checking else trainer.num_val_batches
        # Ranks can ask each other at every batch only if they have equally many. Otherwise a stop waits for the score.
        alike = batches == trainer.strategy.broadcast(batches) and torch.inf not in batches
        in_step = trainer.world_size == 1 or trainer.strategy.reduce_boolean_decision(alike)
        self.may_stop_scoring = in_step and (trainer.sanity_checking or 0 < self.saved_step >= trainer.global_step - 1)

    def on_validation_batch_start(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        if self.may_stop_scoring and (stop := self.stop.poll(trainer)):
            raise stop

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        scores = logged(trainer, validation=True)
        if trainer.sanity_checking:
            self.initial_scores = scores
            return
        self._log(trainer, scores)
        monitor = pl_module.monitor
        if scores.get(monitor, torch.inf) < self.best.get(monitor, torch.inf):
            self.best = {"step": trainer.global_step, **scores}
        self._save_or_stop(trainer, due=True)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.saved_step != trainer.global_step:
            self._save(trainer)

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero and self.run.last.exists():
            values = MetricsFile(self.run.metrics, trainer.global_step).latest()
            best = self.best or {"step": trainer.global_step}
            setting = {"devices": trainer.world_size, "precision": trainer.precision}
            write_json(self.run.result, {"steps": trainer.global_step, **values, "best": best, **setting})

    def _log(self, trainer: Trainer, values: dict[str, float]) -> None:
        if trainer.is_global_zero and values:
            self.metrics.add(trainer.global_step, values)

    def _save_or_stop(self, trainer: Trainer, due: bool) -> None:
        stop = self.stop.poll(trainer)
        if due or stop:
            self._save(trainer)
        if stop:
            raise stop

    def _save(self, trainer: Trainer) -> None:
        if trainer.is_global_zero:
            self.metrics.sync()
        trainer.save_checkpoint(self.run.last, weights_only=False)
        self.saved_step = trainer.global_step
        if trainer.is_global_zero:
            self._keep_if_best()

    def _keep_if_best(self) -> None:
        last, best = self.run.last, self.run.best
        is_best = self.saved_step and self.best.get("step", self.saved_step) == self.saved_step
        if is_best and not (best.exists() and _same_bytes(last, best)):
            copy_atomically(last, best)


def _same_bytes(first: Path, second: Path) -> bool:
    filecmp.clear_cache()  # it trusts sizes and times, which a coarse clock can leave the same
    return filecmp.cmp(first, second, shallow=False)


class MetricsFile:
    def __init__(self, path: Path, step: int) -> None:
        """Go on from `step`. Later rows are from steps that were never saved, and will be trained again."""
        self.path = path
        self.rows: list[dict[str, str]] = []
        if path.exists():
            try:
                with path.open(newline="", encoding="utf-8-sig") as file:
                    # A short row is one that was being written when the process died.
                    whole = (row for row in csv.DictReader(file) if None not in row.values())
                    self.rows = [row for row in whole if int(row["step"]) <= step]
                self.latest()
            except (KeyError, ValueError, TypeError, csv.Error) as error:
                raise UserError(f"{path} is not as the run wrote it. Restore it, or move it away.") from error
        self.columns: list[str] = []

    def add(self, step: int, values: dict[str, float]) -> None:
        row = {"step": str(step)} | {name: f"{value:.6g}" for name, value in values.items()}
        if self.rows and self.rows[-1]["step"] == row["step"]:
            self.rows[-1] |= row
            self._rewrite()
            return
        self.rows.append(row)
        if row.keys() - self.columns:
            self._rewrite()
            return
        with errors_naming(self.path), self.path.open("a", newline="", encoding="utf-8") as file:
            csv.DictWriter(file, self.columns).writerow(row)

    def sync(self) -> None:
        """Flush to the disk before a checkpoint, so that a power cut leaves none without its rows."""
        if self.path.exists():
            sync(self.path)

    def latest(self) -> dict[str, float]:
        """Return each column's last value."""
        return {name: float(value) for row in self.rows for name, value in row.items() if value and name != "step"}

    def _rewrite(self) -> None:
        self.columns = list({name: None for row in self.rows for name in row})
        with replacing(self.path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, self.columns)
            writer.writeheader()
            writer.writerows(self.rows)
