"""Which steps something happens at."""

from lightning import Trainer


def is_due(trainer: Trainer, every: float) -> bool:
    """Whether the step that has just ended is a multiple of `every`, or the last."""
    return trainer.should_stop or trainer.global_step % max(every, 1) == 0


def is_logged(trainer: Trainer) -> bool:
    return is_due(trainer, trainer.log_every_n_steps)  # type: ignore[attr-defined]
