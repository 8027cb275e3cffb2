"""The short form of `benchmarks/faults.py`, in real processes."""

import subprocess
import sys
from pathlib import Path

import faults
import pytest


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_each_module_is_killed_and_stopped():
    """Each under another launcher, as starting processes is what takes the time."""
    script = """if True:
        import sys, faults
        for module, more in [
            ("svgan", "--stop_under=slurm --launchers=nodes"),
            ("geometry", "--stop_under=nodes --launchers"),
            ("action", "--stop_under=three-nodes --launchers"),
        ]:
            faults.main(f"--modules={module} --kills=1 --steps=6 --stops=1 {more}".split())
    """
    folder = Path(faults.__file__).parent
    ran = subprocess.run([sys.executable, "-c", script], cwd=folder, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert (ran.stdout.count("1 of 1"), ran.stdout.count("as one does")) == (6, 1)
