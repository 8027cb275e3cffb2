"""A module that trains in no time, for tests of what every module inherits."""

import csv
import os
from pathlib import Path

import torch
from lightning import Callback

from mutoscope.data.base import StepDataModule, TrainingLoader
from mutoscope.modules.base import TaskModule
from mutoscope.modules.optimizers import learning_rate_schedule
from mutoscope.nets.network import Network

FIT = ["fit", "--model=toy_run.Toy", "--data=toy_run.Numbers", "--trainer.accelerator=cpu", "--save_every=2"]
FIT += ["--trainer.max_steps=9", "--trainer.log_every_n_steps=3", "--trainer.val_check_interval=4"]
FIT += ["--trainer.default_root_dir=run"]


class Line(Network):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(4096))


class Toy(TaskModule):
    """Its loss is the number of its batch, plus noise. Its score is best at step 4."""

    kind, monitor = "toy", "val/error"

    def __init__(self):
        super().__init__()
        self.line = Line()

    def exported(self):
        return self.line

    def training_step(self, number, batch_idx):
        self.log_means({"loss/number": number})
        return (self.line.weight - number - torch.rand(())).square().mean()

    def validation_step(self, batch, batch_idx):
        self.log("val/error", abs(self.global_step - 4.0), batch_size=1)

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), 0.1)
        schedule = learning_rate_schedule(optimizer, [], self.trainer.max_steps)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}


class Numbers(StepDataModule):
    report = None

    def __init__(self):
        super().__init__(None, 1, 0, None)

    def train_dataloader(self):
        return TrainingLoader(lambda number: torch.tensor(float(number)), self._current_step)

    def val_dataloader(self):
        return torch.utils.data.DataLoader(range(2))


class SignalGroup(Callback):
    """Signals the process group that this process leads: at the fifth training batch, or before the probe's SVM."""

    def __init__(self, number: int):
        self.number = number

    def on_train_batch_start(self, trainer, pl_module, batch, batch_idx):
        if batch_idx == 4:
            os.killpg(os.getpid(), self.number)

    def on_test_epoch_end(self, trainer, pl_module):
        os.killpg(os.getpid(), self.number)


def saved(name="last", run="run"):
    return torch.load(f"{run}/checkpoints/{name}.ckpt", weights_only=True)


def rows(run="run"):
    with Path(run, "metrics.csv").open() as file:
        return [tuple(row.values()) for row in csv.DictReader(file)]


def require_equal(first, second):
    for name in ("last", "best"):
        torch.testing.assert_close(saved(name, first)["state_dict"], saved(name, second)["state_dict"], rtol=0, atol=0)
    for name in ("metrics.csv", "result.json"):
        assert Path(first, name).read_text() == Path(second, name).read_text(), f"{name} differs"
    assert not list(Path(first).rglob("*.partial.*"))
