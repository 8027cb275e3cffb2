"""Kills and stops tiny runs of each module, and checks that each ends equal to a run that was left alone."""

import contextlib
import json
import math
import os
import random
import shutil
import signal
import tempfile
import time
from functools import partial
from pathlib import Path

import torch
from faults_rig import Job, class_folders, run

NETWORKS = ("generator", "image_discriminator", "video_discriminator")
MODULES = {
    "svgan": ["-c=svgan/quick", "--data.score_clips=4", *(f"--model.{network}.width=2" for network in NETWORKS)],
    "geometry": ["-c=geometry/quick", "--data.score_pairs=6", "--model.width=2", "--trainer.accumulate_grad_batches=2"],
    "action": ["-c=action/quick", "--data.samples=3", "--model.width=2", "--trainer.accumulate_grad_batches=3"],
}
MODULES["action"].append("--data.root=videos")
# Intervals that share no factor, so that checkpoints fall inside logging windows.
COMMON = ["--data.size=32", "--data.batch_size=2", "--trainer.accelerator=cpu", "--trainer.enable_progress_bar=false"]
COMMON += ["--save_every=2", "--trainer.log_every_n_steps=3", "--trainer.val_check_interval=5"]


def fit(module, steps, folder):
    if module == "action" and not Path("videos").exists():
        class_folders("videos")
    return ["fit", *MODULES[module], *COMMON, f"--trainer.max_steps={steps}", f"--trainer.default_root_dir={folder}"]


def require_equal(first, second):
    for name in ("last", "best"):
        ours, theirs = (torch.load(f"{run}/checkpoints/{name}.ckpt", weights_only=True) for run in (first, second))
        torch.testing.assert_close(ours["state_dict"], theirs["state_dict"], rtol=0, atol=0)
    for name in ("metrics.csv", "result.json"):
        assert Path(first, name).read_text() == Path(second, name).read_text(), f"{name} differs"
    assert not list(Path(first).rglob("*.partial.*"))


def kill(module, steps, count, chance):
    """SIGKILL a new run at a random moment of its life, `count` times. Return the steps that they went on from."""
    with Job(fit(module, steps, "whole")) as job:
        starting, training, resumed = job.until(job.is_training), job.until(lambda: False), []
        job.ends_cleanly()
    while len(resumed) < count:
        shutil.rmtree("killed", ignore_errors=True)
        before, after = ([*fit(module, steps, "killed"), f"--data.num_workers={chance.randrange(3)}"] for _ in "12")
        with Job(before) as job:
            early = len(resumed) % 5 == 4  # start-up is most of a tiny run, and would get most of the kills
            if not early:
                job.until(job.is_training)
            moment = time.monotonic() + chance.uniform(0, starting if early else training)
            job.until(lambda moment=moment: time.monotonic() > moment)
            job.signal(signal.SIGKILL, whole_groups=False)
            if job.wait() == {0}:
                continue
            last = Path("killed/checkpoints/last.ckpt")
            resumed.append(torch.load(last, weights_only=True)["global_step"] if last.exists() else 0)
            run(after)
        require_equal("killed", "whole")
    return sorted(resumed)


def saved_since(path, moment):
    with contextlib.suppress(FileNotFoundError):  # between a save's two renames
        return path.stat().st_mtime > moment


def stop(module, count, chance, launcher, number=signal.SIGTERM):
    """Stop one run `count` times in a row, and then finish it. Return the steps at which it stopped."""
    constant_rate = [] if module == "svgan" else ["--model.one_cycle=false"]  # the run's length is chosen afterwards
    endless, stopped = [*fit(module, 10**6, "stopped"), *constant_rate, "--data.num_workers=1"], []
    last = Path("stopped/checkpoints/last.ckpt")
    for attempt in range(count):
        with Job(endless, launcher) as job:
            job.until(job.is_training)
            if attempt % 2:  # or a slow score would catch every signal, and the run would never get past it
                job.until(partial(saved_since, last, time.time()))
            time.sleep(chance.uniform(0, 1))
            # In turn: every process, as a scheduler or a terminal does it; only the first; only the last one started.
            job.signal(number, attempt % 3 == 0, [slice(None), slice(1), slice(-1, None)][attempt % 3])
            output = job.ends_cleanly(128 + number)
        stopped.append(torch.load(last, weights_only=True)["global_step"])
        assert output.count(f"Step {stopped[-1]} is saved") == 1, output
    for folder in ("stopped", "unstopped"):
        run([*fit(module, stopped[-1] + 2, folder), *constant_rate], launcher)
    require_equal("stopped", "unstopped")
    return stopped


def spread(module, launcher):
    """Train and score on several ranks, in a run that has no name. Return the score."""
    output = run([*fit(module, 3, "")[:-1], "--trainer.callbacks+=faults_rig.Witness"], launcher)
    seen = [line.split()[1:] for line in output.splitlines() if line.startswith("witness")]
    assert len(seen) > 1, output
    batches, seeds, weights, folders = map(set, zip(*seen, strict=True))
    assert (len(batches), len(seeds), len(weights), folders) == (len(seen), len(seen), 1, {"runs/001"}), output
    assert os.listdir("runs") == ["001"]  # noqa: PTH208
    scores = []
    for ranks in (launcher, None):
        run(["test", "-c=runs/001", "--trust_code", "--trainer.devices=1", "--trainer.num_nodes=1"], ranks)
        result = json.loads(Path("runs/001/test.json").read_text())
        scores.append(next(result[name] for name in ("fvd", "epe", "accuracy") if name in result))
    assert math.isclose(*scores, rel_tol=1e-4), f"Several ranks and one score {scores}"
    return scores[0]


@contextlib.contextmanager
def scratch():
    """A new working folder. Forks run this process's exit handlers, so `TemporaryDirectory` would be removed early."""
    folder = tempfile.mkdtemp()
    with contextlib.chdir(folder):
        yield
    shutil.rmtree(folder)  # kept after a failure


def check(module, kills=0, steps=16, stops=0, stop_under="lightning", stop_signal="SIGTERM", launchers=(), seed=0):
    """Run these checks on one module, and print a line for each. Call it in a process that has used no threads."""
    chance = random.Random(seed)
    torch.set_num_threads(1)  # a fork can't use its parent's threads
    with scratch():
        os.environ["MUTOSCOPE_CACHE"] = str(Path("cache").resolve())
        if kills:
            with scratch():
                resumed = kill(module, steps, kills, chance)
            print(f"{module}: {len(resumed)} of {kills} kills ended equal, going on from steps {resumed}")
        if stops:
            with scratch():
                stopped = stop(module, stops, chance, stop_under, signal.Signals[stop_signal])
            print(f"{module}: {len(stopped)} of {stops} {stop_signal}s ended cleanly, at steps {stopped}")
        for launcher in launchers:
            with scratch():
                print(f"{module}: the ranks under {launcher} score {spread(module, launcher):.4g}, as one does")
