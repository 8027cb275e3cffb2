"""Runs the examples of docs/python.md."""

import re
import shlex
from functools import partial
from pathlib import Path

import lightning
from miniatures import video_folder
from small_features import use_small_features
from tiny import tiny_module

import mutoscope

PAGE = (Path(__file__).parents[2] / "docs/python.md").read_text(encoding="utf-8")
TRAIN, LOAD, NETWORKS, CONFIG, COMMANDS = re.findall(r"```\w+\n(.*?)```", PAGE, re.DOTALL)


def test_training_and_loading(cli, monkeypatch):
    use_small_features(monkeypatch)
    video_folder(Path("videos"))
    monkeypatch.setattr(mutoscope, "SVGANModule", tiny_module)
    monkeypatch.setattr(mutoscope, "ClipDataModule", partial(mutoscope.ClipDataModule, size=32, batch_size=4))
    monkeypatch.setattr(lightning, "Trainer", partial(lightning.Trainer, devices=1))
    exec(TRAIN.replace("100_000", "2"), names := {})
    assert names["trainer"].callback_metrics["val/fvd"] > 0
    cli("export", "svgan.ckpt", "--out", "export")
    exec(LOAD, names)
    assert names["clips"].shape == (8, 32, 3, 32, 32)


def test_own_networks(cli, monkeypatch):
    use_small_features(monkeypatch)
    Path("my_networks.py").write_text(NETWORKS)
    Path("mine.yaml").write_text(CONFIG + "trainer: {max_steps: 2, devices: 1}\n")
    monkeypatch.syspath_prepend(Path.cwd())
    for command in COMMANDS.splitlines()[1:]:
        cli(*shlex.split(command)[1:])
    assert len(mutoscope.read_video("mine.gif")) == 16
    assert "FVD" in cli("test", "-c", "runs/mine/config.yaml", "--trust_code").out
    assert mutoscope.load_generator("runs/mine").generator.layers[0].out_features == 128
