"""Check and time all that runs on a GPU, and print tables for a report. This is `make gpu-check`."""

import os
import platform
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import torch

from benchmarks import speed
from benchmarks.speed.processes import Failed, Scratch, scratch
from mutoscope.devices import has_bfloat16, has_compiler
from mutoscope.host import usable_cores

GAN_VARIANTS = ["bfloat16", "graphed", "compiled"]
# Each preset, and the kinds of step that are held against its eager float32 one. Long runs are compiled by default.
PRESETS = {
    "svgan/mocogan": GAN_VARIANTS,
    "svgan/g3an": GAN_VARIANTS,
    "svgan/laptop": GAN_VARIANTS,
    "geometry/chairs": ["bfloat16", "compiled"],
    "geometry/quick": [],
    "action/quick": ["bfloat16", "compiled"],
    "pretrain/quick": [],
}
GIGABYTES_A_JOB = 5
TIMED = ["baseline", "bfloat16", "cli"]


def check_calls(device: torch.device) -> dict[str, list]:
    """Return the function of `checks` and its arguments for each row, the slowest first."""
    can = {"bfloat16": has_bfloat16(device), "graphed": device.type == "cuda", "compiled": has_compiler(device)}
    rows = {}
    for preset, variants in PRESETS.items():
        if usable := [variant for variant in variants if can[variant]]:
            rows[f"`{preset}` against eager float32"] = ["against_eager", preset, usable]
    rows |= {f"`{preset}` fits and resumes": ["resumes", preset] for preset in PRESETS}
    rows["`probe` and `classify` against the CPU"] = ["recognises"]
    if "MUTOSCOPE_I3D_WEIGHTS" in os.environ:
        rows["FVD's known answers"] = ["known_answers"]
    return rows


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--only", nargs="+", default=[""], help="Only the rows that hold one of these words")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="cpu rehearses what it can")
    parser.add_argument("--jobs", type=int, help="Processes at once: by default, as many as cores and memory allow")
    parser.add_argument("--timeout", type=float, default=480, help="Seconds after which a process is killed")
    parser.add_argument("--out", type=Path, default=Path("runs/gpu-check"))


def run(options: Namespace) -> None:
    device, start = torch.device(options.device), time.perf_counter()
    if device.type == "cuda" and not torch.cuda.is_available():
        sys.exit("torch sees no CUDA device. ARGS='--device cpu' rehearses the checks without one.")
    name, jobs = "CPU", 1
    if device.type == "cuda":
        card = torch.cuda.get_device_properties(device)
        name, jobs = card.name, max(min(usable_cores(), card.total_memory // 10**9 // GIGABYTES_A_JOB), 1)
    rows = {row: call for row, call in check_calls(device).items() if any(word in row for word in options.only)}
    steps = speed.first_of(speed.STEPS, list(speed.cases(device.type == "cuda")))
    steps = [case for case in steps if any(word in case.work for word in options.only)]
    options.out.mkdir(parents=True, exist_ok=True)
    (log := options.out / "failures.log").write_text("")
    with scratch(options.device, timeout=options.timeout) as place, ThreadPoolExecutor(options.jobs or jobs) as pool:
        lines, passed = _tables(place, pool, rows, steps, log)
    if "MUTOSCOPE_I3D_WEIGHTS" not in os.environ:
        lines.append("\nFVD was not checked, since MUTOSCOPE_I3D_WEIGHTS is not set.")
    software = f"torch {torch.__version__}, Python {platform.python_version()}"
    outcome = "All passed" if passed else f"FAILED: see {log}"
    lines.append(f"\n{name}, {usable_cores()} cores, {software}, {time.perf_counter() - start:.0f} s. {outcome}.")
    (options.out / "report.md").write_text(report := "\n".join(lines) + "\n", encoding="utf-8")
    print(report)
    if not passed:
        sys.exit(1)


def _tables(
    place: Scratch, pool: ThreadPoolExecutor, rows: dict[str, list], steps: list[speed.Case], log: Path
) -> tuple[list[str], bool]:
    """Run everything, and return the report's lines and whether all passed. One failure stops nothing else."""

    def submit(name: str, work: Callable, *arguments: object) -> Future:
        def attempt() -> object:
            try:
                print(f"{name}: {(result := work(*arguments))}", file=sys.stderr)
            except Failed as failure:
                with log.open("a", encoding="utf-8") as file:
                    file.write(f"## {name}\n{failure}\n")
                print(f"{name}: failed", file=sys.stderr)
                return failure
            return result

        return pool.submit(attempt)

    def check(*call: object) -> object:
        return place.call("benchmarks.gpu.checks", *call, OMP_NUM_THREADS="1")[0]  # the cores are shared among them

    # Those that compile go first.
    ours = [submit(case.work, speed.measure, place, case, "cli") for case in steps]
    checked = {row: submit(row, check, *call) for row, call in rows.items()}
    plain = {
        key: [submit(f"{case.workload}, {side}", speed.measure, place, case, side) for side in TIMED[:-1]]
        for key, case in {str(speed.baseline_of(case)): case for case in steps}.items()
    }
    lines, passed = [speed.table_head(["Check", "Result", "Found"])], True
    for row, future in checked.items():
        result = future.result()
        holds, found = (False, _last_line(result)) if isinstance(result, Failed) else result
        lines.append(speed.table_line([row, "passed" if holds else "FAILED", found]))
        passed &= holds
    lines += ["", speed.table_head(["Work", "Size", *map(speed.COLUMNS.get, TIMED)])]
    for case, own in zip(steps, ours, strict=True):
        results = [future.result() for future in (*plain[str(speed.baseline_of(case))], own)]
        if failures := [result for result in results if isinstance(result, Failed)]:
            cells, passed = ["FAILED", "", _last_line(failures[0])], False
        else:
            cells = speed.time_cells(dict(zip(TIMED, results, strict=True)), TIMED)
        lines.append(speed.table_line([case.work, case.size, *cells]))
    return lines, passed


def _last_line(failure: Failed) -> str:
    return str(failure).strip().rpartition("\n")[2].replace("|", "/")[:200]
