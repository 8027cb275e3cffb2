"""Runs each measurement in a process of its own, in a scratch folder."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import ROOT


class Failed(Exception):
    """Holds all that a process printed."""


class Scratch(NamedTuple):
    """A folder with the inputs, and a cache. A process that takes over `timeout` seconds is killed."""

    folder: Path
    device: str
    timeout: float

    def run(self, *arguments: str, **variables: str) -> tuple[float, float]:
        """Return a Python process's wall time, and its peak memory on the host in GB."""
        variables |= {"MUTOSCOPE_CACHE": str(self.folder / "cache"), "BENCH_DEVICE": self.device}
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
        start = time.perf_counter()
        with tempfile.TemporaryFile("w+") as log:
            command, environment = [sys.executable, *arguments], os.environ | variables
            process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.folder, env=environment)
            (timer := threading.Timer(self.timeout, process.kill)).start()
            try:
                _, status, usage = os.wait4(process.pid, 0)
            finally:
                timer.cancel()
            seconds = time.perf_counter() - start
            if status:
                log.seek(0)
                raise Failed(log.read() + (f"\nKilled after {seconds:.0f} s." if seconds >= self.timeout else ""))
        return seconds, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)

    def call(self, module: str, *arguments: Any, **variables: str) -> tuple[Any, float]:
        """Run a module on JSON arguments and a file's name. Return the JSON that it writes there, and its memory."""
        with tempfile.NamedTemporaryFile("r", dir=self.folder) as out:
            _, gigabytes = self.run("-m", module, json.dumps(arguments), out.name, **variables)
            return json.load(out), gigabytes


@contextmanager
def scratch(device: str, workloads: Iterable[str] = (), timeout: float = 3600) -> Iterator[Scratch]:
    with tempfile.TemporaryDirectory() as folder:
        place = Scratch(Path(folder), device, timeout)
        place.run("-m", "benchmarks.speed.inputs", *workloads)
        yield place
