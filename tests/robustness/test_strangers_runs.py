"""A run from someone else imports and runs nothing."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import torch
import yaml
from fixtures.stored_runs import HERE

from mutoscope import ClipDataModule, SVGANModule
from mutoscope.errors import UserError
from mutoscope.storage.run_folder import HEADER

LAST, CONFIG = Path("run/checkpoints/last.ckpt"), Path("run/config.yaml")
THEIRS = {"class_path": "theirs.Hook"}


@pytest.fixture(autouse=True)
def stranger(monkeypatch):
    shutil.copytree(HERE / "format-1/mocogan/run", "run")
    Path("theirs.py").write_text("open('ran', 'w').close()\nfrom lightning import Callback\nclass Hook(Callback): ...")
    monkeypatch.syspath_prepend(Path.cwd())
    yield
    sys.modules.pop("theirs", None)


def edit_checkpoint(edit):
    checkpoint = torch.load(LAST, weights_only=True)
    edit(checkpoint)
    torch.save(checkpoint, LAST)


def edit_config(changes, header=HEADER):
    settings = yaml.safe_load(CONFIG.read_text())
    for key, value in changes.items():
        settings[key] = settings[key] | value if key == "trainer" else value
    CONFIG.write_text(header + yaml.safe_dump(settings))


class Pickled:
    def __reduce__(self):
        return open, ("ran", "w")


def test_a_pickle(refused, monkeypatch):
    edit_checkpoint(lambda checkpoint: checkpoint.update(extra=Pickled()))
    for command in (["fit", "-c", CONFIG], ["test", "-c", CONFIG], ["sample", "run", "--out=a.gif"]):
        assert "holds more than tensors and plain data" in refused(*command)
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")  # which other projects ask their users to set
    with pytest.raises(Exception, match="Weights only load failed"):
        SVGANModule.load_from_checkpoint(LAST)
    assert not Path("ran").exists()


def test_a_class_path_in_a_checkpoint(refused):
    def edit(checkpoint):
        instantiator = {"_instantiator": "lightning.pytorch.cli.instantiate_module"}
        checkpoint["hyper_parameters"] |= {"generator": THEIRS, **instantiator}
        checkpoint["datamodule_hyper_parameters"] = {"size": THEIRS, **instantiator}
        checkpoint["mutoscope"]["network"] = THEIRS

    edit_checkpoint(edit)
    assert "--trust_code" in refused("sample", "run", "--out=a.gif")
    with pytest.raises(UserError, match="import the class first"):
        SVGANModule.load_from_checkpoint(LAST)
    assert ClipDataModule.load_from_checkpoint(LAST, size=8).clip_spec.size == (8, 8)
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "changes",
    [
        {"model": THEIRS},
        {"model": json.dumps(THEIRS)},
        {"model.init_args.generator": "theirs.Hook"},
        {"trainer": {"callbacks": ["theirs.Hook"]}, "trust_code": True},
        {"trainer": {"profiler": "theirs.Hook"}},
        {"trainer": {"strategy": {"class_path": "DDPStrategy", "init_args": {"ddp_comm_hook": "theirs.Hook"}}}},
        {"extends": "../more.yaml", "trainer": {}},
    ],
)
def test_a_class_path_in_a_runs_config(changes, refused):
    Path("more.yaml").write_text(json.dumps({"trainer": {"callbacks": [THEIRS]}}))
    edit_config(changes)
    assert "error: " in refused("fit", "-c", CONFIG)
    assert not Path("ran").exists()


@pytest.mark.parametrize("header", [HEADER, ""])
def test_trust_is_asked_for_however_the_config_is_reached(header, refused):
    edit_config({"trainer": {"callbacks": [THEIRS]}}, header)
    Path("mine.yaml").write_text(f"extends: {CONFIG}")
    for config in (f"-c{CONFIG}", f"--conf={CONFIG}", "-c=mine.yaml"):
        message = refused("validate", config)
        assert "theirs.Hook is not one of mutoscope's classes" in message
        assert "--trust_code" in message
    assert not Path("ran").exists()


def test_the_users_word_is_enough(cli):
    edit_config({"trainer": {"callbacks": [THEIRS]}})
    assert "config.yaml --trust_code" in cli("fit", "-c", CONFIG, "--trust_code", "--trainer.max_steps=3").err
    assert "trust_code" not in CONFIG.read_text()
