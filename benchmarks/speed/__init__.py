"""Time everything that users call beside a plain baseline, one after the other. Write a table and a chart."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

lazy from matplotlib.figure import Figure

from benchmarks.speed.processes import Scratch, scratch
lazy from mutoscope.devices import has_bfloat16, pick_device

SIDES = ("cli", "python")
COLUMNS = {
    "baseline": "Plain, ms",
    "bfloat16": "Plain in bfloat16",
    "cli": "Command",
    "python": "Python",
    "without": "Command, without bfloat16",
}
# The workloads in which we use bfloat16 where the device has it.
ROUNDED = ("gan", "geometry", "finetune", "recognise", "transformer")
STEPS = ("MoCoGAN step", "MoCoGAN step, both tasks", "G3AN step", "G3AN step, both tasks")
STEPS += ("FlowNetS step", "Fine-tuning step")
SHORT = (*STEPS, "`score`", "`embed`", "`classify`", "`probe`")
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
    """On a GPU the large batches are the papers' own."""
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
        yield Case("`score`", "256 clips a side", "score", {"clips": 256, "plain_clips": 8}, ("cli",))
        yield Case("`score`", "4 clips a side", "score", {"clips": 4, "plain_clips": 4})
    for verb, videos, title in (("embed", "few/0/0.avi", "1 video"), ("classify", "few", "4 videos")):
        yield Case(f"`{verb}`", f"{title}, 224×224", "recognise", {"verb": verb, "videos": videos})
        small = {"verb": verb, "videos": "videos/0", "size": 64, **SMALL_ENCODER}
        yield Case(f"`{verb}`", "8 videos, 64×64, width 16", "recognise", small)
    if find_spec("transformers"):
        yield Case("`embed`", "2 videos, DINOv2-small", "transformer", {"verb": "embed", "videos": "few/0"})
        yield Case("`probe`", "4 videos, DINOv2-small", "transformer", {"verb": "probe", "videos": "few"}, ("cli",))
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


def first_of(works: tuple[str, ...], among: list[Case]) -> list[Case]:
    """Return the first case of each of these kinds of work, through the command alone."""
    firsts = {case.work: case for case in reversed(among)}
    return [firsts[work]._replace(sides=("cli",)) for work in works if work in firsts]


def baseline_of(case: Case) -> Case:
    """The baseline has no pretext tasks, so two cases may share one."""
    return Case("", "", case.workload, case.options | ({"tasks": False} if "tasks" in case.options else {}))


def measure(place: Scratch, case: Case, side: str) -> Measured:
    # This holds oneDNN to the instructions of the last processors that had no bfloat16.
    side, variables = ("cli", {"ONEDNN_MAX_CPU_ISA": "AVX512_CORE_VNNI"}) if side == "without" else (side, {})
    timing, gigabytes = place.call("benchmarks.speed.workloads", case.workload, side, case.options, **variables)
    return Measured(*timing, gigabytes)


def table_line(cells: list[str]) -> str:
    return "| " + " | ".join(cells) + " |"


def table_head(titles: list[str]) -> str:
    return table_line(titles) + "\n" + "|---" * len(titles) + "|"


def time_cells(measured: dict[str, Measured], sides: list[str]) -> list[str]:
    """Return the baseline's time, and each other side's time and ratio."""
    plain = measured["baseline"].seconds
    times = {side: f"{one.seconds * 1e3:,.1f} ({plain / one.seconds:.2f}x)" for side, one in measured.items()}
    return [(times | {"baseline": f"{plain * 1e3:,.1f}"}).get(side, "") for side in sides]


def plot(path: Path, ratios: dict[str, dict[str, float]]) -> None:
    figure = Figure((10, 1.5 + 0.24 * len(ratios)), layout="constrained")
    axes = figure.subplots()
    for side, marker in zip(list(COLUMNS)[1:], "xo+.", strict=True):
        points = [(each[side], place) for place, each in enumerate(ratios.values()) if side in each]
        axes.scatter([x for x, _ in points], [y for _, y in points], marker=marker, label=COLUMNS[side])
    axes.axvline(1, color="black")
    axes.set(xscale="log", xlabel="Times the baseline's speed", ylim=(len(ratios), -1))
    axes.set_xticks(ticks := [1, 1.5, 2, 3, 5, 10, 30, 100], map(str, ticks))
    axes.set_yticks(range(len(ratios)), [name.replace("`", "") for name in ratios], fontsize=8)
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=110)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--short", action="store_true", help="The main kinds of work, at one size, through the command")
    parser.add_argument("--only", nargs="+", default=[""], help="Only the rows that hold one of these words")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--out", type=Path, default=Path("runs/bench"))


def run(options: Namespace) -> None:
    chosen = [c for c in cases(options.device != "cpu") if any(word in f"{c.work} {c.size}" for word in options.only)]
    chosen = first_of(SHORT, chosen) if options.short else chosen
    rounds = has_bfloat16(pick_device(options.device))
    is_shown = {"bfloat16": rounds, "python": not options.short, "without": rounds and options.device == "cpu"}
    columns = [side for side in COLUMNS if is_shown.get(side, True)]
    lines, ratios, baselines = [], {}, {}

    def say(line: str) -> None:
        print(line, flush=True)
        lines.append(line)

    with scratch(options.device, {case.workload for case in chosen}) as place:
        limits = {}  # operations are counted only through Python
        for rounded in () if options.short else (False, True):
            product = measure(place, Case("", "", "multiply", {"rounded": rounded}), "")
            limits[rounded] = product.flops / product.seconds
        say(
            table_head(
                ["Work", "Size", *map(COLUMNS.get, columns), *(["Of the limit"] if limits else []), "Memory, GB"]
            )
        )
        for case in chosen:
            rounded = case.workload in ROUNDED
            plain = [side for side in columns if side == "baseline" or (side == "bfloat16" and rounded)]
            if (key := str(baseline_of(case))) not in baselines:
                baselines[key] = {side: measure(place, case, side) for side in plain}
            sides = [side for side in columns if side in case.sides or (side == "without" and rounded)]
            ours = {side: measure(place, case, side) for side in sides}
            measured = baselines[key] | ours
            shares = [f"{one.flops / one.seconds / limits[rounded]:.0%}" for one in ours.values() if one.flops]
            memory = f"{measured['baseline'].gigabytes:.1f} / {max(one.gigabytes for one in ours.values()):.1f}"
            share = (shares or [""]) if limits else []
            say(table_line([case.work, case.size, *time_cells(measured, columns), *share, memory]))
            ratios[f"{case.work}: {case.size}"] = {
                side: measured["baseline"].seconds / one.seconds for side, one in measured.items()
            }
        if limits:
            say(f"\nThe limit, GFLOP/s: {limits[False] / 1e9:,.0f} in float32, {limits[True] / 1e9:,.0f} by default.")
            say(f"Start-up: {', '.join(_start_up_times(place))}.")
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "speed.md").write_text("\n".join(lines) + "\n", encoding="utf-8")
    plot(options.out / "speed.png", ratios)


def _start_up_times(place: Scratch) -> Iterator[str]:
    starts = {f"`{words}`": f"-m mutoscope {words}" for words in ("--help", "presets", "fit --help")}
    for name, words in (starts | {"Python's `import torch`": "-c __import__('torch')"}).items():
        yield f"{name} {min(place.run(*words.split())[0] for _ in range(2)):.2f} s"
