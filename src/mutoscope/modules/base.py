"""What every module shares: steps that repeat exactly, averaged logs, and a versioned checkpoint."""

import math
from typing import Any

import torch
from lightning import LightningModule
from torch import Tensor

from mutoscope.checkpoints import FORMAT, SECTION, section_of
from mutoscope.devices import keep_freed_memory
from mutoscope.errors import UserError
from mutoscope.modules.schedule import is_logged
from mutoscope.nets.network import Network
from mutoscope.seeds import derive_seed


class StepModule(LightningModule):
    """A module that counts in steps. Each step's random numbers depend only on the seed, the rank and the step."""

    monitor: str
    """The logged figure that is lowest at the best checkpoint."""

    def __init__(self) -> None:
        super().__init__()
        self.seed = torch.initial_seed()
        self._window: list[Tensor] = []

    def product(self) -> Network:
        """The network that the run is for."""
        raise NotImplementedError

    def on_fit_start(self) -> None:
        if self.trainer.accumulate_grad_batches != 1:
            raise UserError("accumulate_grad_batches must be 1: mutoscope draws one batch for each step.")
        if self.device.type == "cpu":
            keep_freed_memory()

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        torch.manual_seed(derive_seed(self.seed, "step", self.global_rank, self.global_step))
        self._step = self.global_step + 1

    def report(self, figures: dict[str, Tensor]) -> None:
        """Log means over `log_every_n_steps`. One batch's are noisy, and reading them makes a GPU wait."""
        self._window.append(torch.stack(list(figures.values())).detach())
        if self._step == self.trainer.max_steps:
            self.trainer.should_stop = True  # has Lightning log and validate the last step too
        if is_logged(self.trainer, self._step):
            window, self._window = torch.stack(self._window), []
            means = dict(zip(figures, self.trainer.strategy.reduce(window.mean(0)).tolist(), strict=True))
            if broken := [name for name, mean in means.items() if not math.isfinite(mean)]:
                raise UserError(
                    f"{broken[0]} is no longer finite by step {self._step}. "
                    "Start a new run with a lower learning rate or a higher precision."
                )
            self.log_dict(means, prog_bar=True, batch_size=1)

    def on_validation_start(self) -> None:
        """Give every rank the first one's BatchNorm statistics, which drift apart in training."""
        if self.trainer.world_size > 1:
            for buffer in self.buffers():
                torch.distributed.broadcast(buffer, 0)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Add all that using the product needs, so that it never takes building the rest."""
        network = self.product()
        checkpoint[SECTION] = {
            "format": FORMAT,
            "seed": self.seed,
            "steps": self.global_step,
            "network": network.recipe(),
            "weights": network.state_dict(),
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.seed = section_of(checkpoint, "This checkpoint")["seed"]
