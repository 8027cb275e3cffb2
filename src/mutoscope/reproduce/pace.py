"""How long jobs will take on this machine, from a few steps of each kind of run on built-in data."""

import math
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any

import torch
from lightning import Callback, Trainer

from mutoscope.errors import UserError
from mutoscope.metrics import load_i3d
from mutoscope.modules.cuda_graph import EAGER_STEPS
from mutoscope.reproduce.plan import Job, Plan
from mutoscope.training.experiment import Experiment
from mutoscope.training.processes import quieten_libraries

SECONDS_TIMED = 1.0


class _Timed(Exception):
    """Ends training, with the seconds that a step takes."""


class _Stopwatch(Callback):
    def __init__(self) -> None:
        self.ends: list[float] = []

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, *_: Any, **__: Any) -> None:
        on_cpu = pl_module.device.type == "cpu"
        if not on_cpu:
            torch.accelerator.synchronize()
        self.ends.append(time.perf_counter())
        warm = self.ends[0 if on_cpu else EAGER_STEPS + 1 :]
        if warm and warm[-1] - warm[0] > SECONDS_TIMED:
            raise _Timed((warm[-1] - warm[0]) / (len(warm) - 1) * trainer.accumulate_grad_batches)


def time_run(arguments: list[str]) -> tuple[float, float]:
    """Return the seconds that a step takes, and those that all of a GAN's scoring takes."""
    experiment = Experiment("fit", arguments)
    config, quiet = experiment.config, {"enable_progress_bar": False, "enable_checkpointing": False}
    trainer = experiment.make_trainer(
        [_Stopwatch()], max_steps=10**4, limit_val_batches=0, devices=1, num_nodes=1, **quiet
    )
    step = 0.0
    try:
        trainer.fit(experiment.model, datamodule=experiment.datamodule)
    except _Timed as timed:
        (step,) = timed.args
    if not experiment.model.scorers(config.weights):
        return step, 0.0
    network, clips = load_i3d(config.weights), torch.zeros(2, 16, 3, 8, 8, device=trainer.strategy.root_device)
    network(clips)
    start = time.perf_counter()
    network(clips).cpu()
    options = config.trainer
    validations = math.ceil(options.max_steps / options.val_check_interval) if options.limit_val_batches != 0 else 0
    return step, (time.perf_counter() - start) / len(clips) * config.data.init_args.score_clips * (validations + 1)


def trial_arguments(plan: Plan, job: Job) -> list[str]:
    """Return the job's arguments for built-in data and random weights, with which a step takes as long."""
    return [*plan.arguments(job.run, plan.stand_in_options(job.run)), "--model.compile=false"]


def kind_of(job: Job) -> tuple[str, str]:
    """Jobs of one kind differ only in their data, and their seed."""
    return job.run.preset.partition("-")[0], str(job.run.settings)


def seconds_left(trials: dict[Job, list[str]]) -> dict[Job, float]:
    """Return the estimate for each job whose trial runs. The others report their error when they start."""
    paces: dict[tuple[str, str], tuple[float, float] | None] = {}
    # In a process of its own, which gives all its memory back.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        start = time.perf_counter()
        pool.submit(quieten_libraries).result()
        start_up = time.perf_counter() - start
        for job, arguments in trials.items():
            try:
                if kind_of(job) not in paces:
                    paces[kind_of(job)] = pool.submit(time_run, arguments).result()
            except UserError, RuntimeError, BrokenProcessPool:
                paces[kind_of(job)] = None
    timed = {job: pace for job in trials if (pace := paces[kind_of(job)])}
    return {job: step * job.steps_left + scores + start_up * len(job.commands) for job, (step, scores) in timed.items()}
