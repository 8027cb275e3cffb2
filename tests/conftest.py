import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from mutoscope.cli.main import main

# A result must not depend on the processor that runs the test. The `bfloat16` fixture undoes this.
os.environ["MUTOSCOPE_TURN_OFF"] = "bfloat16"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(autouse=True)
def isolated(tmp_path_factory, monkeypatch):
    """Each test has its own cache, working folder and seed, and no way to the model hub."""
    monkeypatch.setenv("MUTOSCOPE_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.delenv("MUTOSCOPE_I3D_WEIGHTS", raising=False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path_factory.mktemp("hub")))
    monkeypatch.chdir(tmp_path_factory.mktemp("cwd"))
    torch.manual_seed(0)


@pytest.fixture
def bfloat16(monkeypatch):
    """Call it to say whether the processor seems to have instructions for bfloat16."""
    monkeypatch.setattr("mutoscope.devices._TURNED_OFF", set())
    monkeypatch.delenv("ONEDNN_MAX_CPU_ISA", raising=False)
    real = torch.cpu.get_capabilities()
    return lambda has: monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {**real, "avx512_bf16": has})


def path_from_environment(name):
    if not os.environ.get(name):
        pytest.skip(f"{name} is not set")
    return Path(os.environ[name])


@pytest.fixture(scope="session")
def test_data():
    """A folder of real videos, which the project doesn't ship."""
    return path_from_environment("MUTOSCOPE_TEST_DATA")


@pytest.fixture(scope="session")
def i3d_weights():
    """The FVD network's weights, which the project doesn't ship."""
    return path_from_environment("MUTOSCOPE_TEST_I3D")


@pytest.fixture
def cli(capsys):
    """Runs a command in-process, and returns what it printed as `.out` and `.err`."""

    def run(*arguments):
        capsys.readouterr()
        main([str(argument) for argument in arguments])
        return capsys.readouterr()

    return run


@pytest.fixture
def refused(cli, capsys):
    """Runs a command that must end as a user's mistake, and returns the message."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            cli(*arguments)
        assert stop.value.code == 1
        return capsys.readouterr().err

    return run
