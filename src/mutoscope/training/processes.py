"""A run's processes: starting them as the options say, stopping them on a signal, and ending them together."""

import gc
import logging
import os
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from subprocess import TimeoutExpired
from typing import Any

import torch
from jsonargparse import Namespace
from lightning import Callback, Trainer
from lightning.fabric.utilities.warnings import PossibleUserWarning
from lightning.pytorch.plugins.environments import (
    LightningEnvironment,
    LSFEnvironment,
    MPIEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)
from lightning.pytorch.strategies import DDPStrategy, SingleDeviceStrategy
from lightning.pytorch.utilities import rank_zero_only

from mutoscope.errors import UserError
from mutoscope.host import STOP_SIGNALS

SECONDS_TO_EXIT = 60
CLUSTERS = (TorchElasticEnvironment, SLURMEnvironment, LSFEnvironment, MPIEnvironment)  # in Lightning's order


def is_first(options: Namespace) -> bool:
    """Return whether this process will be rank 0 of a Trainer with these options."""
    if options.num_nodes > 1 and LightningEnvironment().node_rank():
        return False
    alone = options.num_nodes == 1 and str(options.devices) == "1"  # whatever rank its environment names
    return alone or not rank_zero_only.rank  # type: ignore[attr-defined]


def require_runnable(trainer: Trainer) -> None:
    """Refuse what would crash, hang, or silently train many copies of one run."""
    strategy = trainer.strategy
    forks = strategy.launcher is not None and not hasattr(strategy.launcher, "num_nodes")  # only a script's has that
    if forks or not isinstance(strategy, SingleDeviceStrategy | DDPStrategy):
        raise UserError("--trainer.strategy must be auto or ddp: runs are saved and resumed under no other.")
    detected = (kind() for kind in CLUSTERS if kind.detect())
    cluster = strategy.cluster_environment if isinstance(strategy, DDPStrategy) else next(detected, None)
    if cluster is None:
        return
    if trainer.world_size == 1 and isinstance(cluster, SLURMEnvironment) and "SLURM_STEP_ID" not in os.environ:
        return  # a line of a batch script, without srun, is one process however many tasks the job has
    if cluster.creates_processes_externally and cluster.world_size() != trainer.num_devices * trainer.num_nodes:
        raise UserError(
            f"{cluster.world_size()} processes were started, and the options ask for {trainer.num_devices} on each of "
            f"{trainer.num_nodes} nodes. Set --trainer.devices to the processes on a node, and --trainer.num_nodes."
        )
    cluster.validate_settings(trainer.num_devices, trainer.num_nodes)


def end_processes(trainer: Trainer | None, together: bool) -> None:
    """End the ranks that this process started. Wait for them only if all are ending `together`."""
    # Taken from Lightning's watcher, which would answer their status by killing this process before it reports.
    watched = getattr(trainer and trainer.strategy.launcher, "procs", [])
    children, watched[:] = watched[:], []
    try:
        if together:
            leave_process_group()
            for child in children:
                with suppress(TimeoutExpired):
                    child.wait(SECONDS_TO_EXIT)
    finally:
        for child in children:
            child.kill()
            child.wait()


def leave_process_group() -> None:
    """Join the group's threads now: one of gloo's that is still busy when Python exits aborts the process."""
    if torch.distributed.is_initialized():
        torch.distributed.barrier()
        gc.collect()  # DDP's wrapper is in a cycle, and would keep the group alive
        torch.distributed.destroy_process_group()


class Stopped(SystemExit):
    """Ends the process with the status that a shell gives to one that the signal killed."""

    def __init__(self, number: int, together: bool = False) -> None:
        self.status, self.name, self.together = 128 + number, signal.Signals(number).name, together
        super().__init__(self.status)


class StopRequest(Callback):
    """Handles stop signals. They raise `Stopped` at once, or, while `deferring`, wait for `poll`."""

    def __init__(self) -> None:
        self.deferring = False
        self._received = 0
        self._hosts: Any = None

    @contextmanager
    def listening(self) -> Iterator[None]:
        before = self._listen()
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        """Replace the handlers that Lightning has just set. They talk to other ranks mid-step, which hangs DDP."""
        self._listen()

    on_sanity_check_start = on_validation_start = on_test_start = on_train_start

    def _listen(self) -> dict[signal.Signals, Any]:
        is_main = threading.current_thread() is threading.main_thread()
        return {number: signal.signal(number, self._receive) for number in STOP_SIGNALS if is_main}

    def poll(self, trainer: Trainer) -> Stopped | None:
        """Return the stop to raise if any rank has had a signal. All ranks must call this together."""
        number = self._received
        if trainer.world_size > 1:
            # Between the hosts: to read a number from its GPU, a host would wait for the whole step.
            if self._hosts is None and torch.distributed.get_backend() != "gloo":
                self._hosts = torch.distributed.new_group(backend="gloo")
            torch.distributed.all_reduce(highest := torch.tensor(number), torch.distributed.ReduceOp.MAX, self._hosts)
            number = int(highest)
        return Stopped(number, together=True) if number else None

    def _receive(self, number: int, _: Any) -> None:
        if not self.deferring or number == self._received == signal.SIGINT:  # a second Ctrl-C doesn't wait
            raise Stopped(number)
        self._received = number


def quieten_libraries() -> None:
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", category=PossibleUserWarning)
    warnings.filterwarnings("ignore", "You passed in a `val_dataloader`")  # an objective need not validate
    for category in (FutureWarning, DeprecationWarning):
        warnings.filterwarnings("ignore", category=category, module="lightning")
