"""Measurements that are too slow or too noisy for the tests. Run one with `python -m benchmarks STUDY [options]`.

A study is a module here with a docstring, `add_arguments(parser)` and `run(options)`.
"""

import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests"))  # for the plain baseline and the fault checks, which the tests use too
