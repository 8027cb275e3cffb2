"""Which steps something happens at."""

import math
from collections.abc import Sequence

from lightning import Trainer
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR

from mutoscope.errors import UserError

RISING_SHARE = 0.1


def is_due(trainer: Trainer, every: float, step: int | None = None) -> bool:
    """Whether a step, by default the one that has just ended, is a multiple of `every`, or the last."""
    return trainer.should_stop or (step or trainer.global_step) % max(every, 1) == 0


def is_logged(trainer: Trainer, step: int | None = None) -> bool:
    return is_due(trainer, trainer.log_every_n_steps, step)  # type: ignore[attr-defined]


def learning_rate_schedule(optimizer: Optimizer, milestones: Sequence[int], cycle: int | None) -> LambdaLR:
    """A tenth at each milestone; or a rise and a cosine's fall over `cycle` steps. Either depends on the step alone."""
    if cycle is not None and cycle < 1:
        raise UserError("one_cycle needs the run's length. Set --trainer.max_steps.")

    def factor(step: int) -> float:
        if cycle is None:
            return 0.1 ** sum(step >= milestone for milestone in milestones)
        return min((step + 1) / (RISING_SHARE * cycle), (1 + math.cos(math.pi * step / cycle)) / 2)

    return LambdaLR(optimizer, factor)
