import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from miniatures import ucf101, video_folder
from small_features import use_small_features
from tiny import TINY, assert_same, stored_weights

from mutoscope import SVGANModule, read_video
from mutoscope.media import find_videos
from mutoscope.modules import scoring

FIT = ["fit", "-c", "svgan/quick", *TINY]
UNSCORED = "--trainer.limit_val_batches=0"


def column(run, name):
    with Path(run, "metrics.csv").open() as file:
        return [row[name] for row in csv.DictReader(file)]


def everything_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def in_a_process(*arguments):
    loopback = {"MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    command = [sys.executable, "-m", "mutoscope", *arguments]
    ran = subprocess.run(command, env=os.environ | loopback, capture_output=True, text=True, timeout=240)
    assert ran.returncode == 0, ran.stderr
    return ran


def test_a_run_fills_its_folder_and_prints_only_its_own_lines():
    ran = in_a_process(*FIT[:-1], UNSCORED)
    assert ran.stdout.splitlines()[-1] == "Generated clips: runs/001/samples/step-0000002.gif"
    ours = ("Built-in moving shapes", "SVGANModule", "Run: runs/001", "step ", "  loss ", "  accuracy ")
    assert [line for line in ran.stderr.splitlines() if not line.startswith(ours)] == []
    assert len(read_video("runs/001/samples/step-0000002.gif")) == 16
    assert json.loads(Path("runs/001/result.json").read_text())["steps"] == 2
    assert_same(stored_weights("runs/001", "best"), stored_weights("runs/001"))
    module = SVGANModule.load_from_checkpoint("runs/001/checkpoints/last.ckpt", weights_only=True)
    assert_same(module.state_dict(), stored_weights("runs/001"))


def test_a_preset_that_changes_its_dataset_warns_of_nothing():
    assert in_a_process("prepare", "-c", "svgan/g3an-ucf101", *TINY, "--data.root", ucf101(Path())).stderr == ""


def test_a_stopped_run_goes_on_to_the_weights_of_one_that_never_stopped(cli, monkeypatch):
    arguments = [*FIT, UNSCORED, "--trainer.max_steps=5", "--save_every=2", "--trainer.log_every_n_steps=1"]
    cli(*arguments, "--trainer.default_root_dir=whole")
    with monkeypatch.context() as patch:
        patch.setattr(SVGANModule, "on_train_batch_end", lambda self, *_: 1 / (self.global_step - 3))
        with pytest.raises(ZeroDivisionError):
            cli(*arguments)
    assert not Path("run/result.json").exists()
    assert "Resuming run from step 2" in cli(*arguments).err
    assert_same(stored_weights("run"), stored_weights("whole"))
    assert Path("run/metrics.csv").read_text() == Path("whole/metrics.csv").read_text()


def test_a_finished_run_is_left_alone_or_extended_wherever_it_lies(cli, refused):
    cli(*FIT, UNSCORED)
    before = everything_in("run")
    cli(*FIT, UNSCORED)
    assert everything_in("run") == before
    assert "must be at least 2" in refused(*FIT, UNSCORED, "--trainer.max_steps=1")
    assert "model.lambda_g: 0.1 in the run, 0.3 now" in refused(*FIT, UNSCORED, "--model.lambda_g=0.3")
    assert everything_in("run") == before
    Path("run").rename("moved")
    cli("fit", "-c", "moved", "--trainer.max_steps=3")
    assert column("moved", "step") == ["2", "3"]


def test_a_run_beside_its_videos_hides_only_its_samples(cli):
    cli(*FIT, UNSCORED, "--data.root", video_folder(Path("run")))
    assert sorted(path.name for path in find_videos(".")) == ["0.mkv", "1.mkv", "2.mkv"]


def test_a_config_as_people_type_it(cli, refused):
    typed = "extends: svgan/quick\nmodel:\n  init_args:\n    learning_rate: 1e-4\ndata:\n  init_args:\ntrainer:\n"
    Path("mine.yaml").write_text(typed, "utf-8-sig", newline="\r\n")
    cli("fit", "-c", "mine.yaml", *TINY, UNSCORED)
    assert "learning_rate: 0.0001\n" in Path("run/config.yaml").read_text()
    Path("mine.yaml").write_text(typed + "  max_steps:\n")
    assert "--trainer.max_steps is empty" in refused("fit", "-c", "mine.yaml")
    Path("mine.yaml").write_text(typed.replace("1e-4", ""))
    assert "--model.learning_rate is empty" in refused("fit", "-c", "mine.yaml")


def test_someone_elses_files_are_not_overwritten(refused):
    Path("run").mkdir()
    Path("run/config.yaml").write_text("mine")
    assert "not from a mutoscope run" in refused(*FIT)
    assert Path("run/config.yaml").read_text() == "mine"


def test_scoring_keeps_the_best_checkpoint_and_changes_nothing_that_is_learned(cli, monkeypatch):
    use_small_features(monkeypatch)
    scores, score = iter([5.0, 3.0, 4.0]), scoring.score_result
    with monkeypatch.context() as patch:
        patch.setattr(scoring, "score_result", lambda *a, **k: score(*a, **k) | {"fvd": next(scores)})
        cli(*FIT, "--trainer.max_steps=5", "--trainer.val_check_interval=2")
    cli(*FIT, "--trainer.max_steps=5", UNSCORED, "--trainer.default_root_dir=unscored")
    assert list(zip(column("run", "step"), column("run", "val/fvd"), strict=True)) == [
        ("2", "5"),
        ("4", "3"),
        ("5", "4"),
    ]
    assert json.loads(cli("test", "-c", "run/config.yaml", "--json").out)["steps"] == 4
    assert_same(stored_weights("run"), stored_weights("unscored"))


def test_a_run_that_has_lost_its_last_checkpoint_is_not_started_again(cli, refused):
    cli(*FIT, UNSCORED)
    for name in ("last", "previous"):
        Path(f"run/checkpoints/{name}.ckpt").unlink(missing_ok=True)
    before = everything_in("run")
    assert "last.ckpt is gone" in refused(*FIT, UNSCORED)
    assert everything_in("run") == before


def test_a_scored_run_that_goes_on_unscored_ends_at_its_last_step(cli, monkeypatch):
    with monkeypatch.context() as patch:
        use_small_features(patch)
        cli(*FIT)
    scored = stored_weights("run", "best")
    cli(*FIT, "--trainer.max_steps=3")
    assert_same(stored_weights("run", "best"), stored_weights("run"))
    assert_same(stored_weights("run", "best-of-step-2"), scored)


def test_a_score_on_other_data_does_not_replace_the_runs_own(cli, monkeypatch):
    use_small_features(monkeypatch)
    cli(*FIT)
    own = json.loads(cli("test", "-c", "run/config.yaml", "--data.score_clips=6", "--json").out)
    other = json.loads(cli("test", "-c", "run/config.yaml", "--data.stride=1", "--json").out)
    assert "data.stride: 2 in the run, 1 now" in other["notes"]
    assert json.loads(Path("run/test.json").read_text()) == own


def test_real_clips_are_mirrored_for_a_run_that_trained_so(cli, monkeypatch):
    network, real = use_small_features(monkeypatch), video_folder(Path("real"))
    cli(*FIT, UNSCORED, "--data.root", real, "--data.mirror=true")
    seen = []
    network.register_forward_pre_hook(lambda _, clips: seen.append(clips[0]))
    assert json.loads(cli("score", real, "run", "--clips=16", "--json").out)["mirrored"]
    blue_rises = seen[0][:, 0, 2, 0, -1] > seen[0][:, 0, 2, 0, 0]  # the real clips come first
    assert 3 < blue_rises.sum() < 13


def test_without_weights_fit_goes_on_and_test_says_how_to_get_them(cli, refused):
    assert cli(*FIT).err.count("Training without scores") == 1
    assert_same(stored_weights("run", "best"), stored_weights("run"))
    assert "MUTOSCOPE_I3D_WEIGHTS" in refused("test", "-c", "run/config.yaml")


def test_two_processes_train_score_and_write_one_run():
    in_a_process(*FIT, UNSCORED, "--trainer.devices=2")
    assert column("run", "step") == ["2"]


def test_prepare_reports_what_it_found_and_skipped(cli):
    video_folder(Path("videos"), lengths=(40, 50, 5))
    report = json.loads(cli("prepare", "-c", "svgan/quick", "--data.root", "videos", "--json").out)
    assert (report["videos"], report["frames"], report["clips"]) == (2, 90, 30)
    assert report["skipped"] == [{"path": "videos/2.mkv", "cause": "it has 5 of the 31 frames that a clip needs"}]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-c svgan/quik", "Did you mean svgan/quick?"),
        ("--data.root nowhere", "nowhere does not exist"),
        ("--data.size 200", "from 16 to 128"),
        ("--data.batch_size 0", "batch_size must be at least 1"),
        ("--data.batch_size 1", "batch_size of 2 or more"),
        ("--model.lambda_d -1", "lambda_d must be at least 0"),
        ("--model.lamda_d 1", "error: --model: Option 'lamda_d' is not accepted. Did you mean lambda_d?\n"),
        ("--model.generator.width x", "error: --model.generator.width: Expected type: int. Got value: x\n"),
        ("--data.stride [1,x]", "error: --data.stride: Expected type: int. Got value: x\n"),
        ("--data.root [1]", "error: --data.root: Expected a path. Put it in quotes.\n"),
        ("--data gone.Clips", "error: --data: No module named 'gone'\n"),
        ("--trainer.callbacks Gone", "error: --trainer.callbacks: Expected a dot import path or the name of"),
        ("--trainer.max_steps many", "max_steps"),
        ("--trainer.accelerator abacus", "abacus"),
        ("--trainer.accumulate_grad_batches 2", "accumulate_grad_batches can't be used with SVGANModule"),
        ("--trainer.gradient_clip_val 1", "gradient_clip_val can't be used with SVGANModule"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_run(arguments, message, refused):
    assert message in refused(*FIT[:-1], *arguments.split())
    assert list(Path().glob("runs/*")) == []


@pytest.mark.gpu
def test_a_gpu_run_resumes_scores_and_samples_anywhere(cli, monkeypatch):
    use_small_features(monkeypatch)
    on_gpu = [*FIT, "--trainer.accelerator=auto", "--trainer.devices=1", "--trainer.val_check_interval=6"]
    assert "on cuda, precision bf16-mixed" in cli(*on_gpu, "--trainer.max_steps=8").err
    cli(*on_gpu, "--trainer.max_steps=16")
    assert column("run", "step") == ["6", "8", "12", "16"]
    for device in ("cpu", "cuda"):
        cli("sample", "run", "--out", device, "--count=1", "--device", device)
    torch.testing.assert_close(read_video("cpu/00000.mkv"), read_video("cuda/00000.mkv"), rtol=0, atol=1)
