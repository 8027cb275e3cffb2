"""A module that trains in no time, for tests of what every module inherits."""

import csv
from pathlib import Path

import torch
from torch.utils.data import Dataset

from mutoscope.data.base import StepDataModule
from mutoscope.data.loaders import TrainingLoader
from mutoscope.modules.base import StepModule
from mutoscope.modules.schedule import learning_rate_schedule
from mutoscope.nets.network import Network

FIT = ["fit", "--model=toy_run.Toy", "--data=toy_run.Numbers", "--trainer.accelerator=cpu", "--save_every=2"]
FIT += ["--trainer.max_steps=9", "--trainer.log_every_n_steps=3", "--trainer.val_check_interval=4"]
FIT += ["--trainer.default_root_dir=run"]


class Line(Network):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(4096))


class Toy(StepModule):
    """Its loss is the number of its batch, plus noise. Its score is best at step 4."""

    monitor = "val/error"

    def __init__(self):
        super().__init__()
        self.line = Line()

    def product(self):
        return self.line

    def training_step(self, number, batch_idx):
        self.report({"loss/number": number})
        return (self.line.weight - number - torch.rand(())).square().mean()

    def validation_step(self, batch, batch_idx):
        self.log("val/error", abs(self.global_step - 4.0), batch_size=1)

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), 0.1)
        schedule = learning_rate_schedule(optimizer, [], self.trainer.max_steps)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}


class _Counting(Dataset):
    def __getitem__(self, number):
        return torch.tensor(float(number))


class Numbers(StepDataModule):
    def __init__(self):
        super().__init__(None, 1, 0, None)

    def train_dataloader(self):
        return TrainingLoader(_Counting(), self._current_step)

    def val_dataloader(self):
        return torch.utils.data.DataLoader(range(2))


def saved(name="last", run="run"):
    return torch.load(f"{run}/checkpoints/{name}.ckpt", weights_only=True)


def rows(run="run"):
    with Path(run, "metrics.csv").open() as file:
        return [tuple(row.values()) for row in csv.DictReader(file)]
