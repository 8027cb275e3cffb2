"""A table's cells, filled with whatever its runs have found so far."""

import json
import statistics
from collections.abc import Collection
from typing import NamedTuple

from mutoscope.inference.fusion import fuse_runs
from mutoscope.reproduce.cells import Cell, Column, Row, Table
from mutoscope.reproduce.plan import Job, Plan

MARKS = {
    "quoted": "quoted from the paper, and not run",
    "partial": "from a partial copy of a dataset",
    "shortened": "trained for fewer steps than the paper's schedule",
    "rendered": "pre-trained on rendered pairs in place of films or FlyingChairs",
    "built-in": "on built-in moving shapes in place of the dataset",
    "changed": "with settings other than the paper's",
    "our reading": "our reading of what the paper leaves open",
    "incomplete": "not every seed has finished",
}


class Figure(NamedTuple):
    row: str
    column: str
    status: str
    """done, quoted, not run or failed."""
    value: float | None
    """The mean over seeds."""
    spread: float | None
    """The standard deviation over seeds."""
    paper: float
    marks: list[str]
    values: list[float]
    runs: list[str]


def jobs_by_seed(plan: Plan, cell: Cell) -> list[tuple[Job, ...]]:
    """None at all unless every run of the cell has its data."""
    runnable = all([plan.can_run(run) for run in cell.runs])  # noqa: C419 (each look notes what is missing)
    return list(zip(*map(plan.jobs_of, cell.runs), strict=True)) if runnable else []


def figures_of(plan: Plan, table: Table, failed: Collection[Job] = ()) -> list[list[Figure]]:
    return [
        [_figure(plan, row, column, cell, failed) for column, cell in zip(table.columns, row.cells, strict=True)]
        for row in table.rows
    ]


def _figure(plan: Plan, row: Row, column: Column, cell: Cell, failed: Collection[Job]) -> Figure:
    seeds = jobs_by_seed(plan, cell)
    jobs = [job for together in seeds for job in together]
    finished = [together for together in seeds if not any(job.commands for job in together)]
    values = [_value(together, column) for together in finished]
    marks = {mark for job in jobs for mark in job.marks} | ({"our reading"} if row.our_reading else set())
    marks |= {"incomplete"} if len(values) < len(seeds) else set()
    marks |= {"partial" for together in finished for job in together if _lacked_videos(job)}
    if values:
        status = "done"
    else:
        status = "quoted" if not cell.runs else "failed" if any(job in failed for job in jobs) else "not run"
        marks = {status}
    return Figure(
        row.name,
        column.title,
        status,
        statistics.mean(values) if values else None,
        statistics.stdev(values) if len(values) > 1 else None,
        cell.paper,
        [mark for mark in MARKS if mark in marks],
        values,
        [job.name for job in jobs],
    )


def _value(jobs: tuple[Job, ...], column: Column) -> float:
    result = (
        fuse_runs([job.folder.path for job in jobs])[1] if len(jobs) > 1 else json.loads(jobs[0].tested.read_bytes())
    )
    return result[column.figure] * (100 if column.figure == "accuracy" else 1)


def _lacked_videos(job: Job) -> bool:
    """Whether videos that were there could not be scored."""
    result = json.loads(job.tested.read_bytes())
    return bool(result.get("partial") or result.get("skipped"))
