"""Figures on standard output, as a table or as JSON."""

import json
from collections.abc import Iterator

from rich.console import Console
from rich.table import Table

from mutoscope.metrics.result import Result


def print_result(result: Result, as_json: bool) -> None:
    if as_json:
        print(json.dumps(result, indent=2))
        return
    table = Table(box=None, show_header=False, pad_edge=False)
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for row in _score_rows(result) if "protocol" in result else _plain_rows(result):
        table.add_row(*row)
    for note in result["notes"]:
        table.add_row("Note", note)
    Console(markup=False, emoji=False, highlight=False).print(table)


def _plain_rows(result: Result) -> Iterator[tuple[str, str]]:
    for name, value in result.items():
        if name != "notes":
            yield name, f"{value:.3f}" if isinstance(value, float) else str(value)


def _score_rows(result: Result) -> Iterator[tuple[str, str]]:
    def listed(values: list[int] | None, separator: str) -> str:
        return separator.join(map(str, values)) if values else "unknown"

    def side(name: str) -> str:
        videos = f" of {result[f'{name}_videos']:,} videos" if result[f"{name}_videos"] else ""
        size, strides = listed(result[f"{name}_size"], "×"), listed(result[f"{name}_strides"], " or ")
        return f"{result[f'{name}_clips']:,} clips{videos}, {size}, stride {strides}"

    label, key = ("FVD", "fvd") if "fvd" in result else ("Fréchet distance", "fd")
    error = result["standard_error"]
    spread = "(too few videos for a standard error)" if error is None else f"± {error:.2f} (standard error over videos)"
    yield label, f"{result[key]:.2f} {spread}"
    if result["floor"] is not None:
        counts = listed(result["floor_clips"], " and ")
        yield "Floor", f"{result['floor']:.2f} (between halves of the real videos, {counts} clips)"
    yield "IS", f"{result['is']:.3f}"
    cut = (f", crop {result['crop']}" if result["crop"] else "") + ", mirrored at random" * bool(result["mirrored"])
    yield "Real", side("real") + cut
    yield "Generated", side("fake")
    yield "Protocol", "{protocol}: {frames} frames, covariance over {covariance_over}, seed {seed}".format_map(result)
    yield "Network", f"{result['network']}, weights {result['weights_sha256'][:12]}"
    if "steps" in result:
        yield "Checkpoint", f"step {result['steps']:,}"
