"""Time everything that users call beside a plain baseline, one after the other. Write a table and a chart."""

import ast
import json
import os
import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

lazy from matplotlib.figure import Figure

from benchmarks import ROOT

SIDES = ("cli", "python")
SMALL_GAN, UNTUNED_GAN = {"batch": 16, "size": 32, "width": 16}, {"batch": 2, "size": 128, "frames": 32}
SMALL_ENCODER = {"width": 16, "stages": 3}


class Case(NamedTuple):
    work: str
    size: str
    workload: str
    options: dict
    sides: tuple[str, ...] = SIDES


class Measured(NamedTuple):
    seconds: float
    flops: float
    gigabytes: float


def cases(on_gpu: bool) -> Iterator[Case]:
    """A workload's first case is the short form. On a GPU the large batches are the papers' own."""
    for backbone, name, batch in (("mocogan", "MoCoGAN", 16), ("g3an", "G3AN", 8)):
        batch = 32 if on_gpu else batch
        for tasks in (False, True):
            work, gan = f"{name} step, both tasks" if tasks else f"{name} step", {"backbone": backbone, "tasks": tasks}
            yield Case(work, f"64×64, batch {batch}", "gan", gan | {"batch": batch})
            yield Case(work, "32×32, width 16, batch 16", "gan", gan | SMALL_GAN)
            yield Case(work, "128×128, 32 frames, batch 2", "gan", gan | UNTUNED_GAN, ("cli",))
            yield Case(work, "64×64, batch 3", "gan", gan | {"batch": 3}, ("cli",))
    for work, distil in (("FlowNetS step", False), ("FlowNetS step, distilling", True)):
        yield Case(work, "320×448, batch 8", "geometry", {"distil": distil, "batch": 8})
        small = {"distil": distil, "batch": 16, "size": [64, 64], **SMALL_ENCODER}
        yield Case(work, "64×64, width 16, batch 16", "geometry", small)
        yield Case(work, "192×256, batch 3", "geometry", {"distil": distil, "batch": 3, "size": [192, 256]}, ("cli",))
    work, batch = "Fine-tuning step", 200 if on_gpu else 50
    yield Case(work, f"224×224, batch {batch}", "finetune", {"batch": batch})
    yield Case(work, "64×64, width 16, batch 64", "finetune", {"batch": 64, "size": 64, **SMALL_ENCODER})
    yield Case(work, "160×160, batch 13", "finetune", {"batch": 13, "size": 160}, ("cli",))
    for backbone, name, count in (("mocogan", "MoCoGAN", 64), ("g3an", "G3AN", 16)):
        work, gan = f"`sample`, {name}", {"backbone": backbone}
        yield Case(work, f"{count} clips", "sample", gan | {"count": count})
        yield Case(work, "64 clips of 32×32, width 16", "sample", gan | {"count": 64, "size": 32, "width": 16})
        yield Case(work, "3 clips of 128×128, 32 frames", "sample", gan | {"count": 3, "size": 128, "frames": 32})
    if "MUTOSCOPE_I3D_WEIGHTS" in os.environ:
        yield Case("I3D", "16 clips", "i3d", {"clips": 16}, ("python",))
        yield Case("I3D", "4 clips", "i3d", {"clips": 4}, ("python",))
        yield Case("I3D", "1 clip of 27 frames", "i3d", {"clips": 1, "frames": 27}, ("python",))
        yield Case("`score`", "4 clips a side", "score", {"clips": 4})
    for verb, videos, title in (("embed", "few/0", "1 video"), ("classify", "few", "4 videos")):
        yield Case(f"`{verb}`", f"{title}, 224×224", "recognise", {"verb": verb, "videos": videos})
        small = {"verb": verb, "videos": "videos/0", "size": 64, **SMALL_ENCODER}
        yield Case(f"`{verb}`", "8 videos, 64×64, width 16", "recognise", small)
    yield Case("`flow`", "a pair of 436×1024", "flow", {"source": "0.png 1.png"})
    yield Case("`flow`", "a video, width 16", "flow", {"source": "few/0/0.avi", **SMALL_ENCODER})
    for kind, root, title in (
        ("clips", "videos", "32 videos"),
        ("pairs", "videos", "32 videos"),
        ("films", "films", "2 films"),
    ):
        yield Case(f"`prepare`, {kind}", title, "prepare", {"kind": kind, "root": root})
    if find_spec("decord"):
        yield Case("A cached batch, against decord", "32 clips", "load", {"batch": 32}, ("python",))
    yield Case(
        "Leave-one-out SVM", "420 × 1024, 14 classes", "svm", {"videos": 420, "width": 1024, "classes": 14}, ("python",)
    )
    yield Case(
        "Leave-one-out SVM", "37 × 128, 3 classes", "svm", {"videos": 37, "width": 128, "classes": 3}, ("python",)
    )


def run_python(command: list[str], folder: Path) -> tuple[float, float]:
    """A process's wall time and peak memory on the host."""
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen([sys.executable, *command], stdout=log, stderr=log, cwd=folder)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            sys.exit(log.read())
    return time.perf_counter() - start, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def measure(folder: Path, workload: str, side: str, options: dict) -> Measured:
    _, gigabytes = run_python(
        ["-m", "benchmarks.speed.workloads", workload, side, json.dumps(options), "timing"], folder
    )
    seconds, flops = ast.literal_eval((folder / "timing").read_text())
    return Measured(seconds, flops or 0, gigabytes)


def row(case: Case, plain: Measured, ours: dict[str, Measured], limit: float) -> str:
    times = [
        f"{ours[side].seconds * 1e3:,.1f} ({plain.seconds / ours[side].seconds:.2f}x)" if side in ours else ""
        for side in SIDES
    ]
    share = [f"{one.flops / one.seconds / limit:.0%}" for one in ours.values() if one.flops] or [""]
    memory = f"{plain.gigabytes:.1f} / {max(one.gigabytes for one in ours.values()):.1f}"
    return "| " + " | ".join([case.work, case.size, f"{plain.seconds * 1e3:,.1f}", *times, *share, memory]) + " |"


def plot(path: Path, ratios: dict[str, dict[str, float]]) -> None:
    figure = Figure((10, 1.5 + 0.24 * len(ratios)), layout="constrained")
    axes = figure.subplots()
    for side, marker in zip(SIDES, "o+", strict=True):
        points = [(each[side], place) for place, each in enumerate(ratios.values()) if side in each]
        axes.scatter([x for x, _ in points], [y for _, y in points], marker=marker, label=side)
    axes.axvline(1, color="black")
    axes.set(xscale="log", xlabel="Times the baseline's speed", ylim=(len(ratios), -1))
    axes.set_xticks(ticks := [1, 1.5, 2, 3, 5, 10, 30, 100], map(str, ticks))
    axes.set_yticks(range(len(ratios)), [name.replace("`", "") for name in ratios], fontsize=8)
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=110)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--short", action="store_true", help="One size and one interface of each kind of work")
    parser.add_argument("--only", nargs="+", default=[""], help="Only the rows that hold one of these words")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--out", type=Path, default=Path("runs/bench"))


def run(options: Namespace) -> None:
    chosen = [c for c in cases(options.device != "cpu") if any(word in f"{c.work} {c.size}" for word in options.only)]
    if options.short:
        chosen = [
            next(c._replace(sides=c.sides[:1]) for c in chosen if c.work == w)
            for w in dict.fromkeys(c.work for c in chosen)
        ]
    lines, ratios, baselines = [], {}, {}

    def say(line: str) -> None:
        print(line, flush=True)
        lines.append(line)

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ |= {"MUTOSCOPE_CACHE": str(folder / "cache"), "BENCH_DEVICE": options.device}
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
        measure(folder, "make_inputs", "", {})
        product = measure(folder, "multiply", "", {})
        say(
            "| Work | Size | Baseline, ms | Command, ms | Python, ms | Of the limit | Memory, GB |\n" + "|---" * 7 + "|"
        )
        for case in chosen:
            key = case.workload, str(case.options | {"tasks": None})  # the baseline has no pretext tasks
            plain = baselines[key] = baselines.get(key) or measure(folder, case.workload, "baseline", case.options)
            ours = {side: measure(folder, case.workload, side, case.options) for side in case.sides}
            say(row(case, plain, ours, product.flops / product.seconds))
            ratios[f"{case.work}: {case.size}"] = {side: plain.seconds / one.seconds for side, one in ours.items()}
        starts = {"`--help`": "-m mutoscope --help", "`presets`": "-m mutoscope presets"}
        starts |= {"`fit --help`": "-m mutoscope fit --help", "Python's `import torch`": "-c __import__('torch')"}
        seconds = (
            f"{name} {min(run_python(words.split(), folder)[0] for _ in range(2)):.2f} s"
            for name, words in starts.items()
        )
        say(f"\nThe limit: {product.flops / product.seconds / 1e9:,.0f} GFLOP/s. Start-up: {', '.join(seconds)}.")
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "speed.md").write_text("\n".join(lines) + "\n", encoding="utf-8")
    plot(options.out / "speed.png", ratios)
