"""`fit`, in a run's folder, and `prepare`, which fills the cache for it."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from lightning import Callback, Trainer

from mutoscope.clips import Report
from mutoscope.errors import UserError, require_at_least
from mutoscope.media import write_picture, write_video
from mutoscope.modules.base import TaskModule, steps_between_scores
from mutoscope.storage.run_folder import RunFolder
from mutoscope.text import console
from mutoscope.training.experiment import Experiment
from mutoscope.training.processes import Stopped
from mutoscope.training.progress import StartMessage, TrainingProgress
from mutoscope.training.recorder import RunRecorder
from mutoscope.training.tracking import WandbTracking, wandb_run
from mutoscope.viz.sheets import FPS


class SamplePictures(Callback):
    """Writes the module's pictures into a run's `samples/`."""

    def __init__(self, folder: Path, every: int) -> None:
        self.folder, self.every = folder, every
        self.undrawn: Any = None

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        self.undrawn = batch
        if pl_module.is_due(self.every):
            self.on_train_end(trainer, pl_module)

    def on_train_end(self, trainer: Trainer, pl_module: Any) -> None:
        """Draw the latest step, once. Under `max_time`, no step knows that it is the last."""
        batch, self.undrawn = self.undrawn, None
        if batch is None or not trainer.is_global_zero:
            return
        for name, picture in pl_module.pictures(batch).items():
            if isinstance(picture, np.ndarray):
                write_picture(self.folder / f"step-{trainer.global_step:07}-{name}.png", picture)
            else:
                write_video(self.folder / f"step-{trainer.global_step:07}.gif", picture, FPS)


def fit(experiment: Experiment) -> RunFolder | None:
    """Train or resume. Only rank 0 writes to the folder and returns it; the others return None."""
    with experiment.folder() as run:
        return run if _fit_in(run, experiment).is_global_zero else None


def _fit_in(run: RunFolder, experiment: Experiment) -> Trainer:
    config, settings = experiment.config, experiment.settings()
    resumed, command = experiment.resumed, experiment.command_to_resume(run)
    recorder = RunRecorder(run, config.save_every, resumed.step if resumed else 0)
    tracking = WandbTracking(run, config.save_every)
    module = experiment.model
    callbacks = [StartMessage(run, command), tracking, recorder, recorder.stop, *module.scorers(config.weights)]
    callbacks.append(SamplePictures(run.samples, config.save_every))
    if config.trainer.enable_progress_bar is not False:
        callbacks.append(TrainingProgress())
    sanity = {"num_sanity_val_steps": -1} if module.scores_first else {}
    trainer = experiment.make_trainer(callbacks, default_root_dir=run.path, **sanity)
    require_trainable(trainer, module)
    if resumed:
        resumed.require_compatible(trainer.max_steps, trainer.world_size)
    try:
        with (
            recorder.stop.listening(),
            experiment.claim(run, trainer),
            wandb_run(run, settings) if config.wandb and trainer.is_global_zero else nullcontext() as tracking.tracked,
        ):
            if resumed and trainer.is_global_zero:
                resumed.restore_as_last(run)
            path = resumed.path if resumed else None
            trainer.fit(module, datamodule=experiment.datamodule, ckpt_path=path, weights_only=True)
    except Stopped as stop:
        if trainer.is_global_zero:
            saved = f"Step {recorder.saved_step} is saved. Go on with: {command}"
            console.print(f"Stopped by {stop.name}. {saved if recorder.saved_step else 'No step was saved.'}")
        raise
    return trainer


def prepare(experiment: Experiment) -> Report | None:
    """Fill the cache with what this model will ask for, and return the datamodule's report, if it makes one."""
    experiment.datamodule.prepare_data()
    experiment.model.connect(experiment.datamodule, training=True)
    return experiment.model.data.report


def require_trainable(trainer: Trainer, module: TaskModule) -> None:
    if not module.trains:
        raise UserError(f"{type(module).__name__} trains no network. Give the same options to `mutoscope test`.")
    if trainer.max_steps == 0:
        raise UserError("--trainer.max_steps must be at least 1, not 0.")
    counts = {"accumulate_grad_batches": trainer.accumulate_grad_batches}
    if (every := steps_between_scores(trainer)) is not None:
        counts["val_check_interval"] = every
    require_at_least(1, **{f"--trainer.{name}": count for name, count in counts.items()})
    if isinstance(limit := trainer.limit_train_batches, int) and limit % trainer.accumulate_grad_batches:
        raise UserError("--trainer.limit_train_batches would cut steps short. Leave it out: max_steps ends a run.")
    if trainer.precision not in ("32-true", "bf16-mixed", "16-mixed"):
        raise UserError(f"--trainer.precision {trainer.precision} can't be trained in. Use 32, bf16-mixed or 16-mixed.")
    if module.automatic_optimization:
        return
    refusal = f"can't be used with {type(module).__name__}, which updates its networks in turn within a step."
    if trainer.accumulate_grad_batches != 1:
        raise UserError(
            f"--trainer.accumulate_grad_batches {refusal} Lower --data.batch_size, or spread it over --trainer.devices."
        )
    if trainer.gradient_clip_val:
        raise UserError(f"--trainer.gradient_clip_val {refusal} Leave it out.")
