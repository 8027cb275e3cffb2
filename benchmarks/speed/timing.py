"""How a benchmark's worker times things."""

import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

import torch
lazy from torch.utils.flop_counter import FlopCounterMode


class Timing(NamedTuple):
    seconds: float
    flops: float = 0
    """Those of the convolutions and matrix products that were run."""


def now() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def flop_counter():
    return FlopCounterMode(display=False)


def timed(work: Callable[[], object], count_flops: bool = False, least_seconds: float = 2) -> Timing:
    """The median of two calls or more, after one that warms up."""
    work()
    seconds: list[float] = []
    while len(seconds) < 2 or sum(seconds) < least_seconds:
        start = now()
        work()
        seconds.append(now() - start)
    if not count_flops:
        return Timing(statistics.median(seconds))
    with flop_counter() as counter:  # not in the first call, which may also check the weights
        work()
    return Timing(statistics.median(seconds), counter.get_total_flops())
