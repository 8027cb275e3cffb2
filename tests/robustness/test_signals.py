"""A scheduler signals a job's whole process group. These are real processes."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from labelled_videos import BRIEF, SMALL, class_folders
from toy_run import saved

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
GEOMETRY = ["-c", "geometry/quick", "--model.width=2", "--data.size=16", "--data.score_pairs=2", "--data.batch_size=2"]
ACTION = ["-c", "action/quick", "--data.root=videos", *BRIEF]


def signalled(name, *arguments):
    """Run a command that `SignalGroup` interrupts, and return its standard error."""
    number = signal.Signals[name]
    callback = json.dumps({"class_path": "toy_run.SignalGroup", "init_args": {"number": number}})
    options = [f"--trainer.callbacks={callback}", "--trainer.accelerator=cpu", "--trainer.default_root_dir=run"]
    search = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    environment = {"PYTHONPATH": search, "WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
    environment |= {f"WANDB_{kind}_DIR": str(Path.cwd() / kind) for kind in ("CACHE", "CONFIG", "DATA")}
    command = [sys.executable, "-m", "mutoscope", *arguments, *options]
    ran = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, start_new_session=True)
    assert (ran.returncode, "Traceback" in ran.stderr) == (128 + number, False), ran.stderr
    return ran.stderr


@pytest.mark.parametrize(("name", "options"), [("SIGTERM", [*GEOMETRY, "-c", "wandb"]), ("SIGUSR1", ACTION)])
def test_training_with_workers_and_accumulation_ends_its_step_and_saves(name, options):
    class_folders(Path("videos"))
    more = ["--data.num_workers=2", "--trainer.accumulate_grad_batches=3", "--trainer.max_steps=9"]
    assert f"Stopped by {name}. Step 2 is saved" in signalled(name, "fit", *options, *more)
    assert saved()["global_step"] == 2


def test_the_probe_stops_and_leaves_nothing():
    signalled("SIGTERM", "test", "-c", "scene/folder", f"--data.root={class_folders(Path('videos'))}", *SMALL)
    assert not Path("run").exists()
