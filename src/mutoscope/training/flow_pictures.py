"""Pictures of input, prediction and truth, as training goes on."""

from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer

from mutoscope.batches import Pairs, Task
from mutoscope.media.pictures import write_picture
from mutoscope.modules.schedule import is_due
from mutoscope.viz.flow import comparison

PAIRS = 4


class FlowPictures(Callback):
    def __init__(self, folder: Path, every: int) -> None:
        self.folder, self.every = folder, every

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: Any, outputs: Any, batch: dict[Task, Pairs], batch_idx: int
    ) -> None:
        if not trainer.is_global_zero or not is_due(trainer, self.every):
            return
        for task, (images, truth) in batch.items():
            with torch.no_grad():
                predicted = pl_module.network.eval()(images[:PAIRS], task)
            pl_module.network.train()
            picture = comparison(Pairs(images[:PAIRS], truth[:PAIRS]), predicted, task)
            write_picture(self.folder / f"step-{trainer.global_step:07}-{task}.png", picture)
