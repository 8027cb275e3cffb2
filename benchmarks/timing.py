"""How a benchmark's worker times things."""

import statistics
import time
from collections.abc import Callable
from contextlib import nullcontext
from typing import NamedTuple

import torch


class Timing(NamedTuple):
    seconds: float
    flops: float = 0
    """Those of the convolutions and matrix products that were run."""


def now() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def flop_counter():
    from torch.utils.flop_counter import FlopCounterMode

    return FlopCounterMode(display=False)


def timed(work: Callable[[], object], count_flops: bool = False, least_seconds: float = 2) -> Timing:
    """The median of two calls or more, after one that warms up."""
    with flop_counter() if count_flops else nullcontext() as counter:
        work()
    seconds: list[float] = []
    while len(seconds) < 2 or sum(seconds) < least_seconds:
        start = now()
        work()
        seconds.append(now() - start)
    return Timing(statistics.median(seconds), counter.get_total_flops() if counter else 0)
