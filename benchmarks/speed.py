"""Times mutoscope's commands beside `baseline.py`, one after the other, and prints a table.

A command runs twice, short and long. The difference leaves out start-up, and keeps data loading, augmentation,
logging and writing files.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

MUTOSCOPE = [sys.executable, "-m", "mutoscope"]
HERE = Path(__file__).parent
NO_TASKS = ["--model.lambda_d=0", "--model.lambda_g=0"]
GROUPS = ("mocogan", "g3an", "flownets", "sample", "i3d")


class Measured(NamedTuple):
    seconds: float
    gigabytes: float
    output: str = ""


def run(*command: object) -> Measured:
    """A process's wall time and peak memory on the host."""
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        log.seek(0)
        if status:
            sys.exit(log.read())
        return Measured(seconds, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024), log.read())


def per_unit(command: Callable[[int], Measured], short: int, long: int) -> Measured:
    command(short)  # fills the caches, which would otherwise make the short run look slow and the step quick
    first, second = command(short), command(long)
    return Measured((second.seconds - first.seconds) / (long - short), second.gigabytes)


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.scratch = options, scratch
        self.device, self.on_cpu = options.device, options.device == "cpu"

    def fresh_path(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def batch_of(self, workload: str) -> int:
        return self.options.batch or (8 if workload == "flownets" else 16 if self.on_cpu else 32)

    def script(self, name: str, workload: str) -> Measured:
        """Those two scripts print the median seconds of one batch."""
        steps = 3 if self.on_cpu else 30
        options = [f"--batch={self.batch_of(workload)}", f"--steps={steps}", f"--device={self.device}"]
        measured = run(sys.executable, HERE / name, workload, *options)
        return measured._replace(seconds=float(measured.output.split()[-1]))

    def fit(self, preset: str, extra: list[str], steps: int, folder: Path | None = None) -> Measured:
        return run(
            *[*MUTOSCOPE, "fit", f"-c={preset}", *extra],
            *[f"--trainer.accelerator={self.device}", "--trainer.devices=1", "--trainer.limit_val_batches=0"],
            *[f"--trainer.max_steps={steps}", f"--trainer.default_root_dir={folder or self.fresh_path()}"],
        )

    def sample(self, trained: Path, batches: int) -> Measured:
        options = [
            f"--count={batches * self.batch_of('sample')}",
            f"--device={self.device}",
            f"--out={self.fresh_path()}",
        ]
        return run(*MUTOSCOPE, "sample", trained, *options)

    def rows(self, group: str) -> Iterator[tuple[str, str, Measured]]:
        """A title, the baseline's workload, and our figures."""
        lengths = (2, 12) if self.on_cpu else (50, 1000)
        batch = [f"--data.batch_size={self.batch_of(group)}"]
        if group in ("mocogan", "g3an"):
            options = batch + ["--model.compile=true"] * self.options.compile
            options += [f"--data.root={self.options.data}"] * bool(self.options.data)
            for title, extra in (("no pretext tasks", NO_TASKS), ("both tasks", [])):
                step = per_unit(partial(self.fit, f"svgan/{group}", options + extra), *lengths)
                yield f"`fit`, {group}, {title}", group, step
        elif group == "flownets":
            sources = {"rendered pairs": "--data=PairDataModule"}
            if self.options.chairs:
                sources["FlyingChairs"] = f"--data.root={self.options.chairs}"
            for title, source in sources.items():
                step = per_unit(partial(self.fit, "geometry/chairs", [source, *batch]), *lengths)
                yield f"`fit`, FlowNetS, {title}", group, step
        elif group == "sample":
            for backbone in ("mocogan", "g3an"):
                workload, trained = f"{backbone}-sample", self.fresh_path()
                self.fit(f"svgan/{backbone}", [*NO_TASKS, "--data.batch_size=2"], 1, trained)
                yield f"`generate`, {backbone}", workload, self.script("python_calls.py", workload)
                files = per_unit(partial(self.sample, trained), 1, 21 if self.on_cpu else 101)
                yield f"`sample` to lossless files, {backbone}", workload, files
        elif "MUTOSCOPE_I3D_WEIGHTS" in os.environ:
            yield "`FrechetVideoDistance.update`", "i3d", self.script("python_calls.py", "i3d")
        else:
            print("I3D is left out. To time it, name its weights in MUTOSCOPE_I3D_WEIGHTS.", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=GROUPS)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--batch", type=int, help="By default 8 pairs, and 16 clips on the CPU or 32 on a GPU")
    parser.add_argument("--chairs", help="A copy of FlyingChairs, whole or not, to time as well as rendered pairs")
    parser.add_argument("--data", help="A folder of videos to train on, in place of the built-in clips")
    parser.add_argument("--compile", action="store_true", help="Compile, as long runs on a GPU do by default")
    options = parser.parse_args()
    print("| Work | Baseline, ms | mutoscope, ms | Ratio | Peak memory, GB |\n|---|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options, Path(scratch))
        baseline = cache(partial(bench.script, "baseline.py"))
        for group in options.only:
            for title, workload, ours in bench.rows(group):
                plain = baseline(workload).seconds
                figures = f"{plain * 1e3:,.1f} | {ours.seconds * 1e3:,.1f} | {plain / ours.seconds:.2f}x"
                print(f"| {title} | {figures} | {ours.gigabytes:.1f} |", flush=True)


if __name__ == "__main__":
    main()
