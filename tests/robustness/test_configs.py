"""Configs and options as people write them."""

from importlib.metadata import version
from pathlib import Path

import pytest
from toy_run import FIT

from mutoscope.errors import UserError
from mutoscope.training import presets
from mutoscope.training.experiment import Experiment, ParsedExperiment
from mutoscope.training.presets import read_config

TYPED = "extends: geometry/quick  # größer\nmodel:\n  learning_rate: 1e-4\ndata:\n  root: ~/vidéos 🎞\n  size: 040\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows(encoding, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "mine.yaml").write_text(TYPED, encoding, newline="\r\n")
    experiment = Experiment("fit", ["-c", "~/mine.yaml", "--trainer.default_root_dir=~/run"])
    model, data = (experiment.settings()[section]["init_args"] for section in ("model", "data"))
    assert (model["learning_rate"], data["size"], data["root"]) == (1e-4, 40, str(tmp_path / "vidéos 🎞"))
    assert experiment.named_run.path == tmp_path / "run"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TYPED.encode("cp1252", "ignore"), "Save it as UTF-8"),
        (b'data: {root: "C:\\Users\\me"}', "single quotes"),
        (b"trainer: {max_steps: 5}\ntrainer: {devices: 2}", r"(?s)`trainer` is given twice.*line 2"),
        (b"data: &loop {root: *loop}", "not valid YAML"),
        (b"data: {root: 2024-13-01}", "not valid YAML"),
    ],
)
def test_a_config_that_cannot_be_read_is_named(content, message):
    Path("mine.yaml").write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_config(Path("mine.yaml"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--trainer.maxsteps=3", "Did you mean --trainer.max_steps?"),
        ("--batch-size 3", "Did you mean --data.batch_size?"),
        ("-c mine.yaml", "In mine.yaml: Group 'trainer' does not accept option 'max_stps'. Did you mean trainer.max_s"),
        ("--trainer.max_st=3", "Did you mean --trainer.max_steps?"),
        ("--trainer.precision 16-true", "--trainer.precision 16-true"),
        ("--trainer.strategy ddp_spawn", "--trainer.strategy must be auto or ddp"),
        ("--trainer.val_check_interval 0", "--trainer.val_check_interval must be at least 1"),
    ],
)
def test_a_wrong_option_is_named(arguments, message, refused):
    Path("mine.yaml").write_text("trainer: {max_stps: 3}")
    assert message in refused(*FIT, *arguments.split())


@pytest.mark.parametrize(
    "environment",
    [
        {"TORCHELASTIC_RUN_ID": "none", "WORLD_SIZE": "2"},
        {"SLURM_NTASKS": "2", "SLURM_NTASKS_PER_NODE": "2", "SLURM_STEP_ID": "0"},
    ],
)
def test_processes_that_would_each_train_alone_are_refused(environment, refused, monkeypatch):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert "2 processes were started, and the options ask for 1" in refused(*FIT)


def test_a_batch_script_may_run_one_process_without_srun(cli, monkeypatch):
    for name in ("SLURM_NTASKS", "SLURM_NTASKS_PER_NODE"):
        monkeypatch.setenv(name, "2")
    assert "Finished" in cli(*FIT).out


def test_plus_is_that_of_the_preset_before_it(monkeypatch, tmp_path):
    for package in ("storage", "training"):
        monkeypatch.setattr(f"mutoscope.{package}.presets.FOLDER", tmp_path)
    for name in ("a/base", "a/plus", "b/base", "b/plus", "c/base", "wandb"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.yaml").write_text("save_every: 1")
    Path("mine.yaml").write_text("extends: b/base")
    for before, family in [("-c a/base", "a"), ("-c a/base -c mine.yaml -c wandb", "b")]:
        assert presets.expand_configs([*before.split(), "-c", "plus"])[1][-1] == tmp_path / family / "plus.yaml"
    for before in ("", "-c c/base"):
        with pytest.raises(UserError, match=r"must be one of a/\*, b/\*"):
            presets.expand_configs([*before.split(), "-c", "plus"])


def test_leading_zeros_make_a_decimal_number_and_stay_in_a_name():
    arguments = ["-c", "geometry/quick", "--seed_everything=010", "--data.root=007", "--trainer.default_root_dir=001"]
    config = ParsedExperiment("fit", arguments).config
    assert (config.seed_everything, str(config.data.init_args.root)) == (10, "007")
    assert str(config.trainer.default_root_dir) == "001"


def test_the_version_flag(cli):
    assert cli("--version").out == f"mutoscope {version('mutoscope')}\n"
