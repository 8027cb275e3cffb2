import errno
import os
import signal
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
from tiny import quiet_trainer
from toy_run import FIT, Numbers, Toy, require_equal, rows, saved

from mutoscope.cli.main import main
from mutoscope.modules.optimizers import learning_rate_schedule
from mutoscope.storage.run_folder import RunFolder
from mutoscope.training import recorder

ACCUMULATING = [*FIT, "--trainer.accumulate_grad_batches=3"]


class Killed(BaseException): ...


def die(*_):
    raise Killed


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    main([*ACCUMULATING, f"--trainer.default_root_dir={folder}"])
    return folder


@contextmanager
def during(hook, step, action):
    """Do something whenever the module's hook is called with `step` steps done."""
    original = getattr(Toy, hook)

    def patched(self, batch, batch_idx):
        changed = action() if self.global_step == step else None
        return original(self, batch if changed is None else changed, batch_idx)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Toy, hook, patched)
        yield


def kill_after(step, cli):
    with during("training_step", step, die), pytest.raises(Killed):
        cli(*ACCUMULATING)


def flip_a_weight(path):
    content = bytearray(path.read_bytes())
    content[content.index(saved(path.stem)["state_dict"]["line.weight"].numpy().tobytes())] ^= 1
    path.write_bytes(content)


def test_accumulating_draws_new_batches_and_counts_everything_in_steps(whole):
    # Steps 1 to 3 draw batches 0 to 8, whose mean is 4.
    assert rows(whole) == [("3", "4", ""), ("4", "", "0"), ("6", "13", ""), ("8", "", "4"), ("9", "22", "5")]
    assert [saved(name, whole)["global_step"] for name in ("last", "previous", "best")] == [9, 8, 4]
    assert saved(run=whole)["optimizer_states"][0]["state"][0]["step"] == 9


def test_a_run_that_is_scored_by_the_clock_is_saved_by_steps(cli):
    with during("training_step", 3, die), pytest.raises(Killed):
        cli(*FIT, "--trainer.val_check_interval=01:00:00:00")
    assert saved()["global_step"] == 2


def test_a_stop_in_the_middle_of_a_step_waits_for_its_end():
    trainer = quiet_trainer(max_steps=9, accumulate_grad_batches=3, max_time="00:00:00:00")
    trainer.callbacks[0].on_fit_start = lambda *_: None  # or the timer would stop it before the first batch
    trainer.fit(Toy(), datamodule=Numbers())
    assert (trainer.global_step, trainer.fit_loop.total_batch_idx) == (1, 2)


@pytest.mark.parametrize(
    ("name", "hook", "step", "kept"),
    [("SIGTERM", "training_step", 4, 5), ("SIGINT", "validation_step", 8, 7), ("SIGTERM", "training_step", 3, 3)],
)
def test_a_signal_saves_first(name, hook, step, kept, whole, cli, capsys):
    number, sent = signal.Signals[name], []
    handler = signal.getsignal(number)
    with during(hook, step, lambda: None if sent else sent.append(signal.raise_signal(number))):  # noqa: SIM117
        with pytest.raises(SystemExit, match=str(128 + number)):
            cli(*ACCUMULATING)
    assert f"Stopped by {name}. Step {kept} is saved. Go on with" in capsys.readouterr().err
    assert (saved()["global_step"], signal.getsignal(number)) == (kept, handler)
    assert not Path("run/result.json").exists()
    cli(*ACCUMULATING)
    require_equal("run", whole)


def test_a_second_ctrl_c_does_not_wait(cli):
    with during("training_step", 4, lambda: signal.raise_signal(signal.SIGINT)), pytest.raises(SystemExit, match="130"):
        cli(*ACCUMULATING)
    assert saved()["global_step"] == 4


@pytest.mark.parametrize("damage", [flip_a_weight, lambda path: os.truncate(path, 999), Path.unlink])
def test_a_damaged_last_checkpoint_costs_only_its_own_steps(damage, whole, cli):
    kill_after(7, cli)
    damage(Path("run/checkpoints/last.ckpt"))
    Path("run/checkpoints/.last.0123.partial.ckpt").touch()
    assert "Resuming run from step 6" in cli(*ACCUMULATING).err
    require_equal("run", whole)


def test_a_run_with_no_intact_checkpoint_is_left_as_it_is(cli, refused):
    kill_after(7, cli)
    for path in Path("run/checkpoints").iterdir():
        path.write_bytes(b"")
    assert "Every checkpoint in run/checkpoints is damaged" in refused(*ACCUMULATING)
    assert len(rows()) == 3


def test_a_kill_before_the_best_is_copied(whole, cli, monkeypatch):
    copy = recorder.copy_atomically
    with monkeypatch.context() as patch:
        patch.setattr(
            recorder, "copy_atomically", lambda *paths: die() if saved()["global_step"] == 4 else copy(*paths)
        )
        with pytest.raises(Killed):
            cli(*ACCUMULATING)
    cli(*ACCUMULATING)
    require_equal("run", whole)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.parametrize("step", [0, 5])
def test_a_full_disk_is_named_and_costs_no_checkpoint(step, whole, cli, refused):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        with during("training_step", step, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))):
            message = refused(*ACCUMULATING)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert f"Can't write run/checkpoints/last.ckpt: {os.strerror(errno.EFBIG)}. Make room" in message
    assert not step or saved()["global_step"] == 4
    cli(*ACCUMULATING)
    require_equal("run", whole)


def test_a_loss_that_is_not_finite_is_never_saved_even_between_logs(refused):
    with during("training_step", 4, lambda: torch.tensor(torch.inf)):
        assert "loss/number is no longer finite by step 6" in refused(*FIT, "--trainer.log_every_n_steps=100")
    assert saved()["global_step"] == saved("best")["global_step"] == 4


def test_two_runs_cannot_share_a_folder(refused):
    with RunFolder(Path("run")).claimed({}, lambda: None):
        assert "Another process is training in run" in refused(*FIT)


def test_a_run_goes_on_only_with_as_many_devices(cli, refused):
    kill_after(3, cli)
    torch.save(saved() | {"processes": 4}, "run/checkpoints/last.ckpt")
    assert "trained on 4 devices, and 1 would change its batches" in refused(*ACCUMULATING)


def test_a_config_that_an_edit_broke_is_named(cli, refused):
    kill_after(3, cli)
    with Path("run/config.yaml").open("a") as file:
        file.write("data: [")
    assert "run/config.yaml is no longer valid YAML" in refused(*ACCUMULATING)


def test_metrics_that_a_spreadsheet_saved_are_named(cli, refused):
    kill_after(5, cli)
    Path("run/metrics.csv").write_text("step;loss/number\n3;4,0\n")
    assert "metrics.csv is not as the run wrote it" in refused(*ACCUMULATING)


def test_extending_keeps_the_cycle_and_adds_another():
    def rates(cycle, steps, state=None):
        optimizer = torch.optim.SGD([torch.zeros(1)], 1)
        schedule, seen = learning_rate_schedule(optimizer, [], cycle), []
        if state:
            schedule.load_state_dict(state)
        for _ in range(steps):
            seen.append(optimizer.param_groups[0]["lr"])
            optimizer.step()
            schedule.step()
        return seen, schedule.state_dict()

    for stopped_at in (15, 40):
        before, state = rates(40, stopped_at)
        after, _ = rates(60, 60 - stopped_at, state)
        assert before + after == rates(40, 40)[0] + rates(20, 20)[0]
