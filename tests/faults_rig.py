"""Tiny runs in real processes, for `faults.py`. Run as a script, this is `mutoscope` with a stand-in for I3D."""

import atexit
import os
import signal
import socket
import sys
import time
import traceback
import zlib
from contextlib import suppress
from pathlib import Path

import torch
import torch._dynamo  # each fork would spend seconds on it at its first optimizer
from lightning import Callback
from lightning.fabric.utilities.rank_zero import _get_rank, rank_zero_only
from lightning.pytorch.utilities import move_data_to_device
from lightning_utilities import apply_to_collection

import mutoscope.cli.trainer  # imported once, before the forks
import mutoscope.modules  # noqa: F401
from mutoscope.cli.main import main
from mutoscope.clips.shapes import MovingShapes
from mutoscope.media import write_video
from mutoscope.metrics import i3d
from mutoscope.metrics.i3d import I3D_NAME, FeatureNetwork
from mutoscope.training.recorder import RunRecorder

PATIENCE_SECONDS = 900
LOOPBACK = {"MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
LAUNCHERS = ("lightning", "nodes", "three-nodes", "slurm", "torchrun")


class Colours(torch.nn.Module):
    def forward(self, clips):
        return 10 * torch.nn.functional.adaptive_avg_pool3d(clips.transpose(1, 2).contiguous(), (2, 2, 1)).flatten(1)


def class_folders(root):
    """The built-in shapes, with a folder for each. Two ranks get unequal shares of those that are scored."""
    shapes = MovingShapes(32, 6)
    for video in range(18):
        write_video(Path(root, f"shape{video % 3}", f"{video}.mkv"), shapes.read(video, slice(None)), 25)


def checksum(tensors):
    parts = []
    apply_to_collection(move_data_to_device(tensors, "cpu"), torch.Tensor, lambda t: parts.append(t.detach().numpy()))
    return zlib.crc32(b"".join(part.tobytes() for part in parts))


class Witness(Callback):
    """Has each rank say what it trained on and with, where it ended, and where it thinks the run lies."""

    def on_train_batch_end(self, trainer, pl_module, outputs, batch, batch_idx):
        self.drawn = f"{checksum(batch)} {torch.initial_seed()}"

    def on_train_end(self, trainer, pl_module):
        weights = checksum(list(pl_module.parameters()))
        (run,) = (callback.run for callback in trainer.callbacks if isinstance(callback, RunRecorder))
        os.write(2, f"witness {self.drawn} {weights} {run.path}\n".encode())


def mutoscope_with_stand_in(arguments):
    torch.set_num_threads(1)
    i3d.load_i3d = lambda weights=None: FeatureNetwork(Colours(), I3D_NAME)
    main(arguments)


def _become(arguments, environment, log):
    """In a fork, do what a new process would, without its seconds of imports."""
    status = 1
    try:
        os.setsid()
        for stream in (1, 2):
            os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), stream)
        os.environ.update(LOOPBACK | environment)
        if "TORCHRUN" in environment:
            torchrun = ["-m", "torch.distributed.run", *environment["TORCHRUN"].split()]
            os.execv(sys.executable, [sys.executable, *torchrun, __file__, *arguments])
        rank_zero_only.rank = _get_rank() or 0
        sys.argv = [__file__, *arguments]  # which Lightning starts the other ranks with
        mutoscope_with_stand_in(arguments)
        status = 0
    except SystemExit as stop:
        status = stop.code
    except BaseException:
        traceback.print_exc()
    finally:
        atexit._run_exitfuncs()
        sys.stdout.flush()
        os._exit(status)


def _launched(launcher):
    """The options, and an environment for each process that is started from outside."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    two_nodes, meeting = ["--trainer.num_nodes=2"], {"MASTER_PORT": port}
    slurm = {"SLURM_NTASKS": "2", "SLURM_NTASKS_PER_NODE": "1", "SLURM_NNODES": "2", "SLURM_LOCALID": "0"}
    torchrun = f"--nnodes=2 --nproc-per-node=1 --master-addr=127.0.0.1 --master-port={port} --node-rank="
    return {
        None: ([], [{}]),
        "lightning": (["--trainer.devices=2"], [meeting]),
        "nodes": (two_nodes, [meeting | {"NODE_RANK": node} for node in "01"]),
        "three-nodes": (["--trainer.num_nodes=3"], [meeting | {"NODE_RANK": node} for node in "012"]),
        "slurm": (two_nodes, [meeting | slurm | {"SLURM_PROCID": node, "SLURM_NODEID": node} for node in "01"]),
        "torchrun": (two_nodes, [{"TORCHRUN": torchrun + node} for node in "01"]),
    }[launcher]


class Job:
    """One command, under one of `LAUNCHERS` or none. Each process that is started here leads its own group."""

    def __init__(self, arguments, launcher=None):
        options, environments = _launched(launcher)
        self.log, self.pids, self.statuses = Path("job.log").resolve(), [], {}
        self.log.write_text("")
        sys.stdout.flush()
        for environment in environments:
            self.pids.append(os.fork() or _become([*arguments, *options], environment, self.log))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.signal(signal.SIGKILL)
        self.wait()

    def signal(self, number, whole_groups=True, which=slice(None)):
        for pid in self.pids[which]:
            with suppress(ProcessLookupError):
                (os.killpg if whole_groups else os.kill)(pid, number)

    def running(self):
        for pid in set(self.pids) - self.statuses.keys():
            ended, status = os.waitpid(pid, os.WNOHANG)
            if ended:
                self.statuses[pid] = os.waitstatus_to_exitcode(status)
        return len(self.statuses) < len(self.pids)

    def is_training(self):
        return "If it stops" in self.log.read_text()

    def until(self, condition):
        """Wait for `condition`, or for the job's end. Return the seconds that it took."""
        start = time.monotonic()
        while self.running() and not condition():
            assert time.monotonic() < start + PATIENCE_SECONDS, f"The job hangs:\n{self.log.read_text()}"
            time.sleep(0.005)
        return time.monotonic() - start

    def wait(self):
        self.until(lambda: False)
        return set(self.statuses.values())

    def ends_cleanly(self, status=0):
        """Require this status of every process, no traceback and no survivor. Return the output."""
        statuses, output = self.wait(), self.log.read_text()
        assert statuses == {status}, f"The statuses are {statuses}:\n{output}"
        assert "Traceback" not in output, output
        for pid in self.pids:
            with suppress(ProcessLookupError):
                os.killpg(pid, 0)
                raise AssertionError(f"A process was left behind:\n{output}")
        return output


def run(arguments, launcher=None):
    with Job(arguments, launcher) as job:
        return job.ends_cleanly()


if __name__ == "__main__":
    mutoscope_with_stand_in(sys.argv[1:])
