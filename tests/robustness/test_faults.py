"""The short form of `benchmarks/faults.py`, in real processes."""

import subprocess
import sys

import faults
import pytest


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_each_module_is_killed_stopped_and_spread_over_two_nodes():
    short = ["--kills=1", "--steps=6", "--stops=1", "--stop_under=slurm", "--launchers=nodes"]
    ran = subprocess.run([sys.executable, faults.__file__, *short], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert ran.stdout.count("1 of 1") == 2 * len(faults.MODULES)
    assert ran.stdout.count("as one does") == len(faults.MODULES)
