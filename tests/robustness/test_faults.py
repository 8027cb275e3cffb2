"""The short form of `python -m benchmarks faults`, in real processes."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_each_module_is_killed_and_stopped():
    """Each under another launcher, as starting processes is what takes the time."""
    script = """if True:
        from faults import check
        check("svgan", kills=1, steps=6, stops=1, stop_under="slurm", launchers=["nodes"])
        check("geometry", kills=1, steps=6, stops=1, stop_under="nodes")
        check("action", kills=1, steps=6, stops=1, stop_under="three-nodes")
    """
    ran = subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert (ran.stdout.count("1 of 1"), ran.stdout.count("as one does")) == (6, 1)
