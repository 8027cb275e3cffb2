"""What earlier releases wrote."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from fixtures.stored_runs import HERE, copy_here, next_losses, output
from tiny import assert_same, stored_weights

import mutoscope
from mutoscope.storage.checkpoints import read_checkpoint
from mutoscope.storage.formats import FORMAT
from mutoscope.training.experiment import ParsedExperiment

MODULES = {"geometry": "GeometryPretrainModule", "action": "ActionFinetuneModule", "probe": "SceneProbeModule"}
MODULES |= {"pretrain": "MotionPretrainModule"}


def stored(pattern):
    folders = sorted(HERE.glob(pattern))
    return pytest.mark.parametrize("folder", folders, ids=[f"{path.parent.name}-{path.name}" for path in folders])


def read(path):
    return json.loads(Path(path).read_text())


def test_every_format_has_fixtures():
    assert {path.name for path in HERE.glob("format-*")} == {f"format-{number + 1}" for number in range(FORMAT)}


@stored("format-*/*")
@pytest.mark.parametrize("form", ["run", "run/checkpoints/last.ckpt", "export"])
def test_a_stored_network_gives_the_output_that_it_gave(folder, form, bfloat16):
    bfloat16(True)
    assert output(folder.name, folder / form) == pytest.approx(read(folder / "answer.json")["output"], abs=1e-5)


@stored("format-1/*")
def test_every_form_of_a_stored_network_holds_the_same_encoder(folder, cli):
    cli("export", folder / "run", "--out=again")
    run, *others = (mutoscope.load_encoder(path) for path in (folder / "run", folder / "export", "again"))
    for encoder in others:
        assert_same(encoder.state_dict(), run.state_dict())
        assert encoder.clip_spec == run.clip_spec


@stored("format-*/*")
def test_a_stored_run_loads_and_goes_on_as_it_would_have(folder, capsys, bfloat16):
    bfloat16(True)
    copy_here(folder)
    last = Path("run/checkpoints/last.ckpt")
    module = getattr(mutoscope, MODULES.get(folder.name, "SVGANModule")).load_from_checkpoint(last)
    assert_same(module.state_dict(), dict(read_checkpoint(last)["state_dict"]))
    loaded = module.state_dict()
    if (folder.parent.name, folder.name) == ("format-1", "probe"):
        assert loaded.pop("network.temperature") == 1
    assert_same(list(loaded.values()), list(stored_weights("run").values()))
    if module.trains:
        assert next_losses() == pytest.approx(read(folder / "answer.json")["next_losses"], rel=1e-3)
        assert "Resuming run from step 2" in capsys.readouterr().err


@stored("format-*/action")
@pytest.mark.parametrize("moved", [False, True])
def test_a_stored_classifier_keeps_its_split(folder, moved, cli):
    """Also where the videos have other names, which a new split would be made from."""
    copy_here(folder)
    with np.load("run/scores.npz") as scores:
        held_out, accuracy = scores["videos"].tolist(), read("run/test.json")["accuracy"]
    if moved:
        for video in list(Path("videos").rename("moved").glob("*/*")):
            video.rename(video.with_name(f"new-{video.name}"))
    result = json.loads(cli("test", "-c", "run", f"--data.root={'moved' if moved else 'videos'}", "--json").out)
    assert (result["count"], result["accuracy"]) == (len(held_out), accuracy)
    with np.load("run/scores.npz") as scores:
        assert scores["videos"].tolist() == held_out


@stored("format-*/probe")
def test_stored_scores_fuse_with_new_ones(folder, cli):
    copy_here(folder)
    cli("test", "-c", "scene/folder", "--data.root=videos", "--data.size=32", "--trainer.default_root_dir=new")
    fused, before = json.loads(cli("fuse", "run", "new", "--weights=[1,0]", "--json").out), read("run/test.json")
    assert (fused["count"], fused["accuracy"]) == (18, before["accuracy"])


@pytest.mark.parametrize(
    ("line", "option", "difference"),
    [
        ("lambda_g: 0.1", "--model.lambda_g=0.2", "model.lambda_g: 0.1 in the run, 0.2 now"),
        ("motion: 10", "--model.generator.motion=5", "model.generator.motion: 10 in the run, 5 now"),
        ("mirror: false", "--data.mirror=true", "data.mirror: False in the run, True now"),
        ("num_sanity_val_steps: 0", "--trainer.num_sanity_val_steps=1", "num_sanity_val_steps: 0 in the run, 1 now"),
    ],
)
def test_a_setting_that_a_run_lacks_had_its_default(line, option, difference, refused):
    config = Path(shutil.copytree(HERE / "format-1/mocogan/run", "run"), "config.yaml")
    older, removed = re.subn(rf" +{line}\n", "", config.read_text())
    config.write_text(older)
    assert removed == 1
    assert f"{difference}\nUse the run's settings" in refused("fit", "-c", config, option)
    experiment = ParsedExperiment("fit", ["-c", str(config)])
    assert not experiment.changes(experiment.named_run)
