"""Results on standard output, as a table or as JSON."""

import json
from collections.abc import Iterator
from typing import Any

from rich.console import Console
from rich.table import Table

from mutoscope.text import counted, printable
lazy from mutoscope.inference.score_text import score_rows

type Result = dict[str, Any]
MOST_CLASSES = 10


def print_result(result: Result, kind: str, as_json: bool) -> None:
    """Print the result of scoring a module of this `kind`."""
    if as_json:
        print(json.dumps(result, indent=2))
        return
    table = Table(box=None, show_header=False, pad_edge=False)
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    rows = {"gan": score_rows, "classifier": _accuracy_rows, "comparison": _comparison_rows}.get(kind, _plain_rows)
    for name, value in (*rows(result), *(("Note", note) for note in result.get("notes", ()))):
        table.add_row(name, "\n".join(map(printable, value.split("\n"))))
    Console(markup=False, emoji=False, highlight=False).print(table)


def _plain_rows(result: Result) -> Iterator[tuple[str, str]]:
    for name, value in result.items():
        if name != "notes":
            yield name, f"{value:.3f}" if isinstance(value, float) else str(value)


def _accuracy_rows(result: Result) -> Iterator[tuple[str, str]]:
    def accuracy(metrics: Result, noun: str) -> str:
        return (
            "{accuracy:.1%} of {count:,} {noun} (95%: {interval[0]:.1%} to {interval[1]:.1%}); "
            "balanced {balanced_accuracy:.1%}; largest class {largest_class_share:.1%}"
        ).format(**metrics, noun=noun)

    noun = "segments" if "frame_accuracy" in result else "videos"
    yield "Accuracy", accuracy(result, noun)
    others = {"top5": ("Top 5", noun), "clip": ("Clips", "clips"), "clip_top5": ("Clips, top 5", "clips")}
    for key, (title, noun) in others.items():
        if key in result and (result["classes"] > 5 or "top5" not in key):
            yield title, accuracy(result[key], noun)
    yield "Calibration", f"expected error {result['calibration_error']:.1%}"
    if "frame_accuracy" in result:
        yield "By frame", f"{result['frame_accuracy']:.1%} of {result['seconds']:,.0f} s, after smoothing"
        yield (
            "F1 by segment",
            ", ".join(f"{f1:.1%} at overlap {overlap}" for overlap, f1 in result["segment_f1"].items()),
        )
    for run in result.get("runs", []):
        yield "Alone", "{accuracy:.1%}, {run}".format_map(run)
    for key in ("gain", "lose") if "runs" in result else ():
        largest = [f"{name} {change:+.0%}" for name, change in result[key].items()][:MOST_CLASSES]
        yield key.capitalize(), f"{len(result[key])} of {len(result['by_class'])} classes. {', '.join(largest)}".strip()
    for key, title in {"data": "Data", "encoder": "Encoder", "C": "Penalty C", "steps": "Step", "run": "Run"}.items():
        if key in result:
            yield title, f"{result[key]:.3g}" if key == "C" else str(result[key])


def _comparison_rows(result: Result) -> Iterator[tuple[str, str]]:
    for run in result["runs"]:
        yield "Accuracy", "{accuracy:.1%}, {run}".format_map(run)
    for pair in result["differences"]:
        line = "{run} against {against}: {difference:+.1%} (95%: {interval[0]:+.1%} to {interval[1]:+.1%}), {verdict}"
        yield "Difference", line.format_map(pair)
    yield "Paired on", f"{counted(result['count'], 'video')} in {counted(result['groups'], 'group')}"
