"""Times a training run's steps from the inside, so that loading, augmenting and logging count and start-up doesn't."""

import json
import os
from pathlib import Path

from lightning import Callback

from benchmarks.speed.timing import Timing, flop_counter, now, take_device


class StepClock(Callback):
    """Ends the process once it has written the time to `out`."""

    def __init__(self, out: str, count_flops: bool = False) -> None:
        self.out, self.counter, self.start = Path(out), flop_counter() if count_flops else None, 0.0

    def on_train_batch_start(self, trainer, pl_module, batch, batch_idx) -> None:
        if self.counter and batch_idx == 0:
            self.counter.__enter__()

    def on_train_batch_end(self, trainer, pl_module, outputs, batch, batch_idx) -> None:
        if self.counter and batch_idx == 0:
            self.counter.__exit__(None, None, None)
        # A GPU is waited for seldom, since running ahead of it is part of the speed.
        warm_up, every = (0, 1) if pl_module.device.type == "cpu" else (20, 50)
        if (steps := batch_idx - warm_up) == 0:
            take_device()
            self.start = now()
        elif steps > 0 and steps % every == 0 and (seconds := now() - self.start) >= 2:
            self.out.write_text(
                json.dumps(Timing(seconds / steps, self.counter.get_total_flops() if self.counter else 0))
            )
            os._exit(0)
