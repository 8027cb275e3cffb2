"""How a benchmark's worker times things."""

import fcntl
import statistics
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import IO, NamedTuple

import torch
lazy from torch.utils.flop_counter import FlopCounterMode


class Timing(NamedTuple):
    seconds: float
    flops: float = 0
    """Those of the convolutions and matrix products that were run."""


@cache
def _lock() -> IO:
    return Path("device.lock").open("w")


def share_device() -> None:
    """Wait until no other worker is being timed. Workers may start and compile side by side."""
    fcntl.flock(_lock(), fcntl.LOCK_SH)


def take_device() -> None:
    """Wait until every other worker has ended or is waiting here too, and hold them until this process ends."""
    now()
    fcntl.flock(_lock(), fcntl.LOCK_EX)


def now() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def flop_counter():
    return FlopCounterMode(display=False)


def timed(
    work: Callable[[], object],
    count_flops: bool = False,
    least_seconds: float = 2,
    warm_up: Callable[[], object] | None = None,
) -> Timing:
    """The median of as many calls as fill `least_seconds`, after one that warms up."""
    (warm_up or work)()
    take_device()
    seconds: list[float] = []
    while sum(seconds) < least_seconds:
        start = now()
        work()
        seconds.append(now() - start)
    if not count_flops:
        return Timing(statistics.median(seconds))
    with flop_counter() as counter:  # not in the first call, which may also check the weights
        work()
    return Timing(statistics.median(seconds), counter.get_total_flops())
