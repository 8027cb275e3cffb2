"""`-c wandb`: a run's settings, metrics and pictures, in one wandb run however often it is resumed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
lazy import wandb

from mutoscope.errors import UserError
from mutoscope.files import write_text
from mutoscope.storage.run_folder import RunFolder
from mutoscope.training.processes import Stopped
from mutoscope.training.recorder import logged
from mutoscope.training.settings import flattened


@contextmanager
def wandb_run(run: RunFolder, settings: dict[str, Any]) -> Iterator[Any]:
    """Start or resume the folder's wandb run. wandb's own environment variables say where it goes."""
    if find_spec("wandb") is None:
        raise UserError("-c wandb needs wandb: pip install 'mutoscope[wandb]'")
    known = run.path / "wandb-id.txt"
    try:
        tracked = wandb.init(
            project=os.environ.get("WANDB_PROJECT", "mutoscope"),
            name=os.environ.get("WANDB_NAME", run.path.name),
            id=known.read_text().strip() if known.exists() else None,
            resume="allow",
            dir=run.path,
            config=flattened(settings),
            allow_val_change=True,  # a run may be extended
        )
    except wandb.Error as error:
        raise UserError(f"wandb didn't start: {error}\nRun wandb login, or set WANDB_MODE=offline.") from error
    status = 1
    try:
        write_text(known, tracked.id)
        # wandb's own step can't go back, as a run does that is resumed from a checkpoint.
        tracked.define_metric("*", step_metric="step")
        yield tracked
        status = 0
    except Stopped as stop:
        status = stop.status
        tracked.mark_preempting()  # so that a sweep's agent takes it up again
        raise
    finally:
        tracked.finish(status)


class WandbTracking(Checkpoint):
    """Logs metrics and `samples/` to wandb. As a `Checkpoint`, it runs after the callback that writes those."""

    def __init__(self, run: RunFolder, pictures_every: int) -> None:
        self.run, self.pictures_every = run, pictures_every
        self.tracked: Any = None

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, *_: Any, **__: Any) -> None:
        if self.tracked is not None:
            pictures = self._new_pictures(trainer) if pl_module.is_due(self.pictures_every) else {}
            self._send(trainer, (logged(trainer, validation=False) if pl_module.is_logged else {}) | pictures)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.tracked is not None:
            self._send(trainer, logged(trainer, validation=True))

    def _send(self, trainer: Trainer, metrics: dict[str, Any]) -> None:
        if metrics:
            self.tracked.log({"step": trainer.global_step, **metrics})

    def _new_pictures(self, trainer: Trainer) -> dict[str, Any]:
        stem, media = self.run.samples / f"step-{trainer.global_step:07}", dict[str, Any]()
        if (clips := stem.with_suffix(".gif")).exists():
            media["samples/generated"] = wandb.Video(str(clips), format="gif")
        for picture in self.run.samples.glob(f"{stem.name}-*.png"):
            media[f"samples/{picture.stem.removeprefix(f'{stem.name}-')}"] = wandb.Image(str(picture))
        return media


def send_result(run: RunFolder, settings: dict[str, Any], stage: str, result: dict[str, Any]) -> None:
    """Log the metrics of `validate` or `test`, and a classifier's confusion matrix."""
    with wandb_run(run, settings) as tracked:
        metrics: dict[str, Any] = {name: value for name, value in result.items() if isinstance(value, int | float)}
        if stage == "test" and (confusion := run.path / "confusion.png").exists():
            metrics["confusion"] = wandb.Image(str(confusion))
        tracked.log({"step": result.get("steps", 0)} | {f"{stage}/{name}": value for name, value in metrics.items()})
