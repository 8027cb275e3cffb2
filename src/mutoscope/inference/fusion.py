"""Several tested runs together: the mean of their scores for each video, and their differences."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, count
from pathlib import Path
from typing import Any

import numpy as np

from mutoscope.errors import UserError
from mutoscope.files import expand_home
from mutoscope.metrics.predictions import NO_GROUPS, SCORES, UNRECORDED_LABELS, Predictions, paired_difference
from mutoscope.storage.run_folder import RunFolder


def fuse_runs(runs: Sequence[str | Path], weights: Sequence[float] | None = None) -> tuple[Predictions, dict[str, Any]]:
    """Return the fused scores, and what `mutoscope fuse --json` prints. Gains and losses are against the first run."""
    if len(runs) < 2:
        raise UserError("Fusion takes two tested runs or more.")
    weights = [1.0] * len(runs) if weights is None else weights
    if len(weights) != len(runs) or not (np.isfinite(weights).all() and min(weights) >= 0 < sum(weights)):
        raise UserError(f"--weights must be {len(runs)} numbers, none negative, as in {[1] * len(runs)}.")
    folders = list(map(_tested_folder, runs))
    parts, left_out = _in_common(folders, [Predictions.read(folder / SCORES) for folder in folders])
    grouped = next((part for part in parts if part.has_groups), parts[0])
    fused = replace(grouped, scores=np.average([part.scores for part in parts], 0, weights))

    before, after = parts[0].by_class(), fused.by_class()
    changes = {name: after[name]["accuracy"] - before[name]["accuracy"] for name in after}
    by_size = sorted(changes.items(), key=lambda change: -abs(change[1]))
    return fused, fused.metrics() | {
        "runs": [
            {"run": str(run), "weight": weight, "accuracy": part.metrics()["accuracy"]}
            for run, weight, part in zip(runs, weights, parts, strict=True)
        ],
        "gain": {name: change for name, change in by_size if change > 0},
        "lose": {name: change for name, change in by_size if change < 0},
        "missing": left_out,
        "notes": _notes(folders, parts, left_out),
    }


def compare_runs(runs: Sequence[str | Path]) -> dict[str, Any]:
    """Return what `mutoscope compare --json` prints: accuracies, and each run's gain over each earlier one."""
    if len(runs) < 2:
        raise UserError("A comparison takes two tested runs or more.")
    folders = list(map(_tested_folder, runs))
    parts, left_out = _in_common(folders, [Predictions.read(folder / SCORES) for folder in folders])
    groups = min((part.groups for part in parts), key=lambda groups: len(set(groups)))  # the most cautious
    right = [part.predicted == part.labels for part in parts]
    differences = []
    for (first, first_right), (second, second_right) in combinations(zip(runs, right, strict=True), 2):
        gain, low, high = paired_difference(first_right, second_right, groups)
        verdict = "better" if low > 0 else "worse" if high < 0 else "not told apart"
        differences.append(
            {"run": str(second), "against": str(first), "difference": gain, "interval": [low, high], "verdict": verdict}
        )
    return {
        "runs": [{"run": str(run), "accuracy": float(own.mean())} for run, own in zip(runs, right, strict=True)],
        "differences": differences,
        "count": len(groups),
        "groups": len(set(groups)),
        "notes": _notes(folders, parts, left_out),
    }


def _notes(folders: list[Path], parts: list[Predictions], left_out: int) -> list[str]:
    notes = [] if all(part.has_groups for part in parts) else [NO_GROUPS]
    if any(map(_may_have_seen, folders)):
        notes.append(UNRECORDED_LABELS)
    if left_out:
        notes.append(f"Left out, {left_out:,} videos that only some of the runs were tested on.")
    return notes


def _tested_folder(run: str | Path) -> Path:
    path = expand_home(run)
    folder = path.parent if path.is_file() else path
    if not (folder / SCORES).is_file() or (RunFolder(folder).exists() and not RunFolder(folder).is_tested()):
        raise UserError(
            f"{run} has no scores of its latest training. Test it first: mutoscope test -c {folder / 'config.yaml'}"
        )
    return folder


def _may_have_seen(folder: Path) -> bool:
    """Return whether a test's notes say that its network learned from videos of which it has no record."""
    report = RunFolder(folder).report_of("test")
    notes = json.loads(report.read_bytes()).get("notes", []) if report.exists() else []
    return any(note.startswith((UNRECORDED_LABELS, "The encoder had been fine-tuned")) for note in notes)  # format 1's


def _keys(folders: list[Path], whole: list[Predictions]) -> list[list[str]]:
    """Return what each run's videos are joined by: their content, or in format 1 their names within one folder."""
    if all(part.ids is not None and all(part.ids) for part in whole):
        # An official list may hold one content twice.
        return [_numbered(part.ids.tolist()) for part in whole if part.ids is not None]
    runs = list(map(RunFolder, folders))
    if len({run.settings()["data"]["init_args"].get("root") if run.exists() else run for run in runs}) > 1:
        raise UserError(
            "Some of these scores know their videos only by name, and the folders differ. Test each run again."
        )
    return [part.videos.tolist() for part in whole]


def _numbered(ids: list[str]) -> list[str]:
    counters: dict[str, Iterator[int]] = defaultdict(count)
    return [f"{one} {next(counters[one])}" for one in ids]


def _in_common(runs: list[Path], whole: list[Predictions]) -> tuple[list[Predictions], int]:
    """Return each run's scores for the videos that all have, in one order; and how many other videos there are."""
    classes = whole[0].classes.tolist()
    for run, part in zip(runs, whole, strict=True):
        if odd := sorted(set(classes) ^ set(part.classes.tolist())):
            raise UserError(f"Only one of {runs[0]} and {run} has the class {odd[0]}. Name runs with the same classes.")
    rows = [{key: row for row, key in enumerate(keys)} for keys in _keys(runs, whole)]
    if not (shared := [key for key in rows[0] if all(key in others for others in rows)]):
        raise UserError("These runs have no test video in common. Train them on one folder, with one --data.split.")
    parts = [
        part.select([own[key] for key in shared]).with_classes(classes) for part, own in zip(whole, rows, strict=True)
    ]
    for run, part in zip(runs, parts, strict=True):
        if len(differing := np.flatnonzero(part.labels != parts[0].labels)):
            raise UserError(f"{runs[0]} and {run} differ on the class of {part.videos[differing[0]]}. Test both again.")
    return parts, len(set().union(*rows)) - len(shared)
