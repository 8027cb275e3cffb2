"""Progress output during training."""

import time
from datetime import timedelta
from typing import Any

from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import ProgressBar, Timer
from lightning.pytorch.utilities import rank_zero_only
from rich.console import Group
from rich.live import Live
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn
from rich.text import Text

from mutoscope.storage.run_folder import RunFolder
from mutoscope.text import console
from mutoscope.training.recorder import logged

SECONDS_BETWEEN_LINES = 15


def describe(metrics: dict[str, float]) -> str:
    """Return one line for the losses, one for the accuracies, and so on."""
    groups: dict[str, list[str]] = {}
    for key, value in metrics.items():
        group, _, name = key.rpartition("/")
        shown = f"{value:.0%}" if group == "accuracy" else f"{value:.2f}"
        groups.setdefault(group, []).append(f"{name.replace('_', ' ')} {shown}")
    return "\n".join(f"  {group:9}{', '.join(parts)}" for group, parts in groups.items())


class TrainingProgress(ProgressBar):
    """A bar with the latest metrics under it on a terminal, and a few lines now and then in a log."""

    def __init__(self) -> None:
        super().__init__()
        columns = TextColumn("step"), MofNCompleteColumn(), BarColumn(), TextColumn("{task.description}")
        self.bar, self.metrics = Progress(*columns, console=console), Text()
        self.live = Live(Group(self.bar, self.metrics), console=console, refresh_per_second=2, transient=True)
        self.shown = True

    def disable(self) -> None:
        self.shown = False

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.task = self.bar.add_task("", total=trainer.max_steps if trainer.max_steps > 0 else None)
        self.bar.update(self.task, completed=trainer.global_step)
        self.first_step, self.start, self.printed = trainer.global_step, time.monotonic(), 0.0
        if self.shown and console.is_terminal:
            self.live.start()

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, *_: Any, **__: Any) -> None:
        if not self.shown or not pl_module.ends_step:
            return
        step, now = trainer.global_step, time.monotonic()
        pace = (now - self.start) / (step - self.first_step)
        timing = f"{1 / pace:.1f} steps a second" if pace < 1 else f"{pace:.1f} s a step"
        timers = (timer for timer in trainer.callbacks if isinstance(timer, Timer))  # type: ignore[attr-defined]
        limits = [pace * (trainer.max_steps - step), *(timer.time_remaining() or 0 for timer in timers)]
        if left := min((seconds for seconds in limits if seconds > 0), default=0):
            timing += f", {timedelta(seconds=round(left))} left" if step != trainer.max_steps else ""
        self.bar.update(self.task, completed=step, description=timing)
        if pl_module.is_logged:
            self.metrics.plain = describe(logged(trainer, validation=False))
        if step == trainer.max_steps or (not console.is_terminal and now - self.printed >= SECONDS_BETWEEN_LINES):
            self.printed = now
            total = f"/{trainer.max_steps}" if trainer.max_steps > 0 else ""
            console.print(f"step {step}{total}, {timing}\n{self.metrics.plain}".rstrip())

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.shown and (scores := logged(trainer, validation=True)):
            console.print(f"step {trainer.global_step}, scored\n{describe(scores)}")

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.live.stop()

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        self.live.stop()


class StartMessage(Callback):
    def __init__(self, run: RunFolder, command: str) -> None:
        self.run, self.command = run, command

    @rank_zero_only
    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        if report := pl_module.data.report:
            console.print(report.summary())
        weights = sum(weight.numel() for weight in pl_module.parameters() if weight.requires_grad)
        devices = f"{trainer.world_size} × {pl_module.device.type}" if trainer.world_size > 1 else pl_module.device.type
        console.print(f"{type(pl_module).__name__}: {weights:,} weights on {devices}, precision {trainer.precision}")
        start = (
            f"Resuming {self.run.path} from step {trainer.global_step}"
            if trainer.global_step
            else f"Run: {self.run.path}"
        )
        console.print(f"{start}. If it stops, go on with: {self.command}")
