"""A table's cells, filled with what its runs have found so far, as Markdown, CSV and JSON."""

import json
import statistics
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from mutoscope.files import write_json, write_text
from mutoscope.inference.fusion import fuse_runs
from mutoscope.reproduce.plan import Job, Plan
from mutoscope.reproduce.tables import Cell, Column, Row, Table
from mutoscope.text import write_csv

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


class CellResult(NamedTuple):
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
    """Return the cell's jobs for each seed, or nothing unless every run of the cell has its data."""
    runnable = [plan.can_run(run) for run in cell.runs]  # each call notes what is missing
    return list(zip(*map(plan.jobs_of, cell.runs), strict=True)) if all(runnable) else []


def results_of(plan: Plan, table: Table, failed: Collection[Job] = ()) -> list[list[CellResult]]:
    return [
        [_result(plan, row, column, cell, failed) for column, cell in zip(table.columns, row.cells, strict=True)]
        for row in table.rows
    ]


def _result(plan: Plan, row: Row, column: Column, cell: Cell, failed: Collection[Job]) -> CellResult:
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
    return CellResult(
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
    folders = [job.folder.path for job in jobs]
    result = fuse_runs(folders)[1] if len(jobs) > 1 else json.loads(jobs[0].tested.read_bytes())
    return result[column.metric] * (100 if column.metric == "accuracy" else 1)


def _lacked_videos(job: Job) -> bool:
    """Return whether videos that were there could not be scored."""
    result = json.loads(job.tested.read_bytes())
    return bool(result.get("partial") or result.get("skipped"))


NOT_COMPARABLE = "a quick run, NOT COMPARABLE with the paper"


def title_of(table: Table, quick: bool) -> str:
    return f"{table.title} ({NOT_COMPARABLE})" if quick else table.title


def mark_letters(one: CellResult) -> str:
    return f" ({' '.join(mark[0] for mark in one.marks)})" if one.marks else ""


def legend(results: list[list[CellResult]]) -> list[str]:
    used = {mark for row in results for one in row for mark in one.marks}
    return [f"{mark[0]}: {meaning}" for mark, meaning in MARKS.items() if mark in used]


def as_markdown(table: Table, results: list[list[CellResult]], quick: bool) -> str:
    def ours(one: CellResult) -> str:
        if one.value is None:
            return one.status
        return f"{one.value:.2f}" + ("" if one.spread is None else f" ± {one.spread:.2f}") + mark_letters(one)

    rows = [["Method", *(title for column in table.columns for title in (column.title, "paper"))]]
    rows += [[row[0].row, *(text for one in row for text in (ours(one), f"{one.paper:g}"))] for row in results]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    lines = ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows]
    seeds = max(len(one.values) for row in results for one in row)
    notes = [*legend(results), f"±: the standard deviation over up to {seeds} seeds" if seeds > 1 else "", table.note]
    return "\n".join([f"## {title_of(table, quick)}", "", *lines, "", *(f"- {note}" for note in notes if note), ""])


def as_json(table: Table, results: list[list[CellResult]], quick: bool) -> dict[str, Any]:
    cells = [one._asdict() for row in results for one in row]
    return {"title": title_of(table, quick), "quick": quick, "note": table.note, "cells": cells}


def write_table(stem: Path, table: Table, results: list[list[CellResult]], quick: bool) -> None:
    write_text(stem.with_suffix(".md"), as_markdown(table, results, quick))
    write_json(stem.with_suffix(".json"), as_json(table, results, quick))
    rows = [
        [*one[:6], len(one.values), "; ".join([NOT_COMPARABLE, *one.marks] if quick else one.marks)]
        for row in results
        for one in row
    ]
    write_csv(stem.with_suffix(".csv"), [[*CellResult._fields[:6], "seeds", "marks"], *rows])
