"""One `mutoscope reproduce`: working through the jobs, beside any number of other processes that do the same."""

import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import timedelta

from filelock import FileLock, Timeout

from mutoscope.errors import UserError
from mutoscope.host import STOP_SIGNALS
from mutoscope.metrics import load_i3d
from mutoscope.reproduce.datasets import FINDERS, Copy, make_once
from mutoscope.reproduce.pace import seconds_left, trial_arguments
from mutoscope.reproduce.pictures import draw_chart, draw_samples
from mutoscope.reproduce.plan import Job, Plan
from mutoscope.reproduce.report import jobs_by_seed, results_of, write_table
from mutoscope.reproduce.tables import Table
from mutoscope.text import console, counted

SECONDS_BETWEEN_LOOKS = 2


class Reproduction:
    def __init__(self, tables: dict[str, Table], plan: Plan) -> None:
        self.tables, self.plan = tables, plan
        for cell in (cell for table in tables.values() for row in table.rows for cell in row.cells):
            jobs_by_seed(plan, cell)
        self.jobs = list(plan.jobs.values())
        if self.jobs and plan.unused:
            raise UserError(f"No run of {', '.join(tables)} takes {min(plan.unused)}. Mend it, or leave it out.")

    def dry_run(self) -> Iterator[str]:
        for table in self.tables.values():
            yield table.title
            for row in table.rows:
                for column, cell in zip(table.columns, row.cells, strict=True):
                    left = [job.commands for jobs in jobs_by_seed(self.plan, cell) for job in jobs]
                    status = "quoted" if not cell.runs else "no data" if not left else "to do" if any(left) else "done"
                    yield f"  {status:8} {row.name}, {column.title}"
        yield f"Runs, in {self.plan.out / 'runs'}"
        for job in self.jobs:
            steps = f", {job.steps_left:,} of {job.steps:,} steps left" if job.steps_left else ""
            yield f"  {'to do' if job.commands else 'done':8} {job.name}{steps}"
        yield from self.datasets()

    def datasets(self) -> Iterator[str]:
        yield "Datasets"
        lines = (
            f"  {'partial' if copy.partial else 'found':8} {FINDERS[name].title} in {copy.root}"
            if isinstance(copy, Copy)
            else f"  {'missing':8} {copy}"
            for name, copy in self.plan.datasets.items()
        )
        yield from dict.fromkeys(lines)

    def run(self) -> dict[Job, str]:
        """Run the jobs, and return the cause of each failure."""
        datasets = "\n".join(self.datasets())
        if not self.jobs:
            raise UserError(
                f"None of the cells has its data.\n{datasets}\nPut each dataset in a folder of its name, and name the "
                "folder above them with --data (for make, DATA=). To try it small, on built-in data, add --quick "
                "(for make, QUICK=1)."
            )
        console.print(datasets)
        if left := [job for job in self.jobs if job.commands]:
            if any(job.run.family == "svgan" for job in left):  # now, and not after days of training
                load_i3d(self.plan.overrides.last("weights"))
            trials = {job: trial_arguments(self.plan, job) for job in left if "fit" in job.commands}
            for folder, fill in self.plan.folders_to_make.items():
                make_once(folder, fill)
            console.print(f"{counted(len(left), 'run')} to do, of {len(self.jobs)}. Timing a few steps of each kind.")
            seconds = seconds_left(trials)
            timed = f", for the {len(seconds)} of {len(trials)} runs that could be timed"
            untimed = timed if len(seconds) < len(trials) else ""
            console.print(
                f"Training and FVD will take about {timedelta(seconds=round(sum(seconds.values())))} on this "
                f"machine{untimed}. Decoding and testing classifiers come on top."
            )
        failed = work_through(self.jobs, self.write)
        self.write(failed, pictures=True)
        return failed

    def write(self, failed: Collection[Job] = (), pictures: bool = False) -> None:
        # Under a lock, so that of several processes the one that knows most writes last.
        with FileLock(self.plan.out / ".lock"):
            for name, table in self.tables.items():
                results = results_of(self.plan, table, failed)
                stem = self.plan.out / (f"{name}-quick" if self.plan.quick else name)
                write_table(stem, table, results, self.plan.quick)
                if pictures:
                    draw_chart(stem.with_suffix(".png"), table, results, self.plan.quick)
                if pictures and table.columns[0].metric == "fvd":
                    draw_samples(stem.with_name(f"{stem.name}-samples.png"), self.plan, table, results)


def run_command(arguments: list[str]) -> int:
    """Return a command's status. It runs in a new process, so a crash costs one cell, and DDP can start ranks."""
    with subprocess.Popen([sys.executable, "-m", "mutoscope", *arguments], stdout=subprocess.DEVNULL) as child:
        asked: list[int] = []

        def pass_on(number: int, _: object) -> None:
            if not asked:  # it saves first. A terminal's Ctrl-C has reached it already, and a second would abort that
                child.terminate()
            asked.append(number)

        before = {number: signal.signal(number, pass_on) for number in STOP_SIGNALS}
        try:
            status = child.wait()
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
    if asked:
        sys.exit(128 + asked[0])
    return status


def work_through(jobs: Sequence[Job], on_finished: Callable[[], None]) -> dict[Job, str]:
    """Run until every job is done or has failed, and return the cause of each failure."""
    failed: dict[Job, str] = {}
    said_waiting = False
    while left := [job for job in jobs if job.commands and job not in failed]:
        place = f"{len(jobs) - len(left) + 1}/{len(jobs)}"
        for job in left:
            if job.needs in failed:
                failed[job] = f"it needs {job.needs.name}"
                break
            if not (job.needs and job.needs.commands) and _try_job(job, place, failed):
                on_finished()
                said_waiting = False
                break
        else:
            if not said_waiting:
                console.print("Waiting for the runs that other processes are working on.")
            said_waiting = True
            time.sleep(SECONDS_BETWEEN_LOOKS)
    return failed


def _try_job(job: Job, place: str, failed: dict[Job, str]) -> bool:
    """Run the job, or return False if another process has it."""
    job.folder.path.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(job.folder.path.with_name(f".{job.name}.lock")).acquire(blocking=False)
    except Timeout:
        return False
    with lock:
        for command in job.commands:
            # Training goes on if only the process that started it is killed.
            if job.folder.is_in_use():
                return False
            console.print(f"[{place}] {command} {job.name}")
            if (status := run_command([command, *job.arguments])) or command in job.commands:
                if job.folder.is_in_use():
                    return False
                ending = f"ended with status {status}" if status else "stopped early"
                failed[job] = f"this {ending}: {shlex.join(['mutoscope', command, *job.arguments])}"
                break
    return True
