"""Which steps something happens at. A step is one update of the weights, however many batches it accumulates."""

import math
from collections.abc import Sequence
from typing import Any

from lightning import Trainer
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR

from mutoscope.errors import UserError

RISING_SHARE = 0.1


def ends_step(trainer: Trainer) -> bool:
    """Whether the current batch is the last of its step."""
    return not trainer.fit_loop._should_accumulate()


def is_due(trainer: Trainer, every: float, step: int | None = None) -> bool:
    """Whether this batch ends a step that is a multiple of `every`, or the last. By default it has just ended."""
    step = step or trainer.global_step
    return ends_step(trainer) and (step == trainer.max_steps or step % max(every, 1) == 0)


def is_logged(trainer: Trainer, step: int | None = None) -> bool:
    return is_due(trainer, trainer.log_every_n_steps, step)  # type: ignore[attr-defined]


def steps_between_scores(trainer: Trainer) -> int | None:
    """None if the clock or the epoch decides."""
    every = getattr(trainer, "val_check_interval", None)
    return every if isinstance(every, int) else None


def is_scored(trainer: Trainer, step: int) -> bool:
    """Whether validation follows `step`, as far as steps decide that."""
    every = steps_between_scores(trainer)
    return trainer.enable_validation and (step == trainer.max_steps or (every is not None and step % every == 0))


class _Cycles(LambdaLR):
    """A rise and a cosine's fall. A run that is extended keeps its cycle, and gets another over the added steps."""

    def __init__(self, optimizer: Optimizer, steps: int) -> None:
        self.ends = [steps]
        super().__init__(optimizer, lambda step: self._factor(step))  # the state would hold a method's whole object

    def _factor(self, step: int) -> float:
        start = max((end for end in self.ends[:-1] if end <= step), default=0)
        length = min(end for end in self.ends if end > start) - start
        done = step - start
        return min((done + 1) / (RISING_SHARE * length), (1 + math.cos(math.pi * done / length)) / 2)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        end = self.ends[-1]
        super().load_state_dict(state_dict)
        if end > self.ends[-1]:
            self.ends = [*self.ends, end]
        for group, highest in zip(self.optimizer.param_groups, self.base_lrs, strict=True):
            group["lr"] = highest * self._factor(self.last_epoch)


def learning_rate_schedule(optimizer: Optimizer, milestones: Sequence[int], cycle: int | None) -> LambdaLR:
    """A tenth at each milestone; or a rise and a cosine's fall over `cycle` steps."""
    if cycle is None:
        return LambdaLR(optimizer, lambda step: 0.1 ** sum(step >= milestone for milestone in milestones))
    if cycle < 1:
        raise UserError("one_cycle needs the run's length. Set --trainer.max_steps.")
    return _Cycles(optimizer, cycle)
