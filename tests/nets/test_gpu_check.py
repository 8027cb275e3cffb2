"""The logic of `make gpu-check`, on the CPU."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch

from mutoscope.devices import has_compiler

TINY = {"model.width": 2, "model.stages": 2, "data.size": 16, "data.batch_size": 2, "data.score_pairs": 2}


@pytest.fixture(autouse=True)
def study(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    from benchmarks import gpu
    from benchmarks.gpu import checks

    return gpu, checks


def test_sound_steps_pass_and_a_step_that_is_too_short_fails(study, monkeypatch):
    _, checks = study
    assert checks.resumes("geometry/chairs", **TINY) == (True, "losses 0.00%, update 1.000")
    assert checks.against_eager("geometry/chairs", ["bfloat16"], **TINY).passed
    monkeypatch.setitem(checks.VARIANTS, "halved", checks.EAGER | {"model.learning_rate": 5e-6})
    passed, found = checks.against_eager("geometry/chairs", ["halved"], **TINY)
    assert (passed, float(found.split()[-1])) == (False, pytest.approx(0.5, abs=0.02))


def test_a_check_that_crashes_is_reported_and_stops_no_other(study):
    gpu, _ = study
    place = Mock(call=Mock(side_effect=[gpu.Failed("Traceback\nOut of memory\n"), ([True, "equal"], 1.0)]))
    with ThreadPoolExecutor(1) as pool:
        lines, passed = gpu._tables(place, pool, {"first": [], "second": []}, [], Path("log"))
    assert (lines[1:3], passed) == (["| first | FAILED | Out of memory |", "| second | passed | equal |"], False)
    assert "Traceback" in Path("log").read_text()


@pytest.mark.parametrize("lacking", [None, "triton", "compiler", "headers"])
def test_compiling_is_the_default_only_with_all_that_it_needs(lacking, monkeypatch):
    Path("other.h" if lacking == "headers" else "Python.h").touch()
    monkeypatch.setattr("sysconfig.get_path", lambda _: ".")
    monkeypatch.setattr("shutil.which", lambda name: None if lacking == "compiler" else name)
    monkeypatch.setattr("mutoscope.devices.find_spec", lambda name: None if lacking == name else Mock())
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (9, 0))
    assert has_compiler(torch.device("cuda")) == (lacking is None)
