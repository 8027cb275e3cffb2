"""Runs the Python and the YAML in the manual."""

import ast
import csv
import inspect
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch
from labelled_videos import BRIEF, COLOURS, PEOPLE, blinking, class_folders
from miniatures import encode, video_folder
from pages import PAGES, ROOT, blocks, prose
from small_features import WIDTH, use_small_features
from tiny import TINY

import mutoscope.metrics
from mutoscope import models
from mutoscope.metrics import generation
from mutoscope.storage import presets

TRAIN, LOAD, PROBE, CLASSIFY, ENCODE, COMMANDS = blocks(ROOT / "docs/python.md", "python|sh")
NETWORKS, CONFIG, DATASET, DATASET_CONFIG, OBJECTIVE, OBJECTIVE_CONFIG, ENCODER, METRIC = blocks(
    ROOT / "docs/architecture.md", "python|yaml"
)
IN_ONE_PROCESS = """
import json, sys
from mutoscope.cli.main import main
for words in json.loads(sys.argv[1]):
    main(words)
"""
SMALLER = """
from functools import partial
import lightning, mutoscope, pytest
from small_features import use_small_features
from tiny import tiny_module

use_small_features(pytest.MonkeyPatch())
mutoscope.SVGANModule = tiny_module
mutoscope.ClipDataModule = partial(mutoscope.ClipDataModule, size=32, batch_size=4, num_workers=2)
lightning.Trainer = partial(lightning.Trainer, devices=1)
"""


def test_no_page_has_python_that_is_not_run():
    run_here, run_with_onnx = {"python", "architecture", "scoring"}, {"onnx"}
    assert {page.stem for page in PAGES if blocks(page, "python")} == run_here | run_with_onnx


@pytest.mark.parametrize("package", [mutoscope, mutoscope.metrics, mutoscope.nets], ids=lambda one: one.__name__)
def test_every_public_name_is_listed(package):
    imports = (node for node in ast.parse(inspect.getsource(package)).body if isinstance(node, ast.ImportFrom))
    names = {alias.name for node in imports if node.module.startswith("mutoscope") for alias in node.names}
    table = prose(ROOT / "docs/python.md").partition("## Every public name")[2]
    assert names
    assert names <= set(re.findall(r"`(\w+)", table))


def test_the_scripts_run_from_a_file_with_no_main_guard(cli):
    video_folder(Path("videos"))
    class_folders(Path("classes"), PEOPLE[:2], length=31)
    encode(Path("new-videos/new.mkv"), blinking("red", 99, length=31))
    parts = [SMALLER, TRAIN.replace("100_000", "2"), "assert trainer.callback_metrics['val/fvd'] > 0", PROBE]
    Path("script.py").write_text("\n".join(parts))
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT / "src"), str(ROOT / "tests")])}
    printed = subprocess.check_output([sys.executable, "script.py"], env=environment, encoding="utf-8")
    assert printed.endswith("['red']\n")

    cli("export", "svgan.ckpt", "--out", "export")
    exec(LOAD + CLASSIFY + ENCODE, names := {})
    assert names["clips"].shape == (8, 32, 3, 32, 32)
    assert names["scores"].shape == (2, 3)
    assert names["features"].shape == (4, names["encoder"].channels)


def test_the_metrics(monkeypatch):
    as_wide_as_i3d = torch.nn.ZeroPad1d((0, 400 - WIDTH))
    use_small_features(monkeypatch).register_forward_hook(lambda _, clips, features: as_wide_as_i3d(features))
    (example,) = blocks(ROOT / "docs/scoring.md", "python")
    exec(example, names := {"batches": torch.rand(2, 2, 4, 16, 3, 8, 8)})
    assert names["fvd"].compute() > 0


def test_a_config_that_extends_a_preset(cli, monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    video_folder(Path("videos"))
    Path("mine.yaml").write_text(*blocks(ROOT / "docs/runs.md", "yaml"))
    assert json.loads(cli("fit", "-c=mine.yaml", *TINY, "--trainer.limit_val_batches=0", "--json").out)["steps"] == 2


def test_own_networks(cli, monkeypatch):
    use_small_features(monkeypatch)
    Path("my_networks.py").write_text(NETWORKS)
    Path("mine.yaml").write_text(
        CONFIG.replace("mutoscope.nets.mine", "my_networks") + "trainer: {max_steps: 2, devices: 1}\n"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    for command in COMMANDS.splitlines()[1:]:
        cli(*shlex.split(command)[1:])
    assert len(mutoscope.read_video("mine.gif")) == 16
    assert "FVD" in cli("test", "-c", "runs/mine/config.yaml", "--trust_code").out
    assert mutoscope.load_generator("runs/mine").generator.layers[0].out_features == 128


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    """A folder of runs from a copy of the package, with a file and a preset for each example.

    The examples share their processes, since starting one takes longer than their runs.
    """
    root = tmp_path_factory.mktemp("extended")
    package = shutil.copytree(Path(mutoscope.__file__).parent, root / "mutoscope")
    shutil.copytree(presets.FOLDER, package / "configs", dirs_exist_ok=True)
    for file, code, preset, settings in (
        ("nets/mine.py", NETWORKS, "svgan/mine", CONFIG),
        ("data/datasets/gestures.py", DATASET, "svgan/gestures", DATASET_CONFIG),
        ("modules/arrow.py", OBJECTIVE, "arrow", OBJECTIVE_CONFIG),
    ):
        (package / file).write_text(code)
        (package / f"configs/{preset}.yaml").write_text(settings)
    for seed, (person, colour) in enumerate(product(PEOPLE, COLOURS)):
        encode(root / f"data/gestures/{person}-{colour}.mkv", blinking(colour, seed, length=31))
    for seed in range(4):  # these brighten, so time has a direction
        noise = np.random.default_rng(seed).integers(0, 20, (8, 32, 32, 3))
        encode(root / f"videos/{seed}.mkv", (noise + 30 * np.arange(8).reshape(8, 1, 1, 1)).astype(np.uint8))

    def run(*commands):
        environment = os.environ | {"PYTHONPATH": str(root), "MUTOSCOPE_CACHE": str(root / "cache")}
        script = [sys.executable, "-c", IN_ONE_PROCESS, json.dumps(commands)]
        subprocess.run(script, cwd=root, env=environment, check=True)

    into, unscored, cpu = "--trainer.default_root_dir", "--trainer.limit_val_batches=0", "--trainer.accelerator=cpu"
    small = ["--model.width=4", "--model.learning_rate=0.01", "--data.size=32", "--data.batch_size=4"]
    short = ["--trainer.max_steps=20", "--trainer.log_every_n_steps=5", cpu]
    classes = "--data=mutoscope.data.datasets.gestures.GestureClasses"
    run(
        ["fit", "-c=svgan/mine", "--trainer.max_steps=2", "--data.batch_size=2", unscored, cpu, into, "backbone"],
        ["fit", "-c=svgan/gestures", "--data.root=data", *TINY, unscored, into, "gan"],
        ["fit", "-c=action/quick", classes, "--data.root=data", *BRIEF, into, "classifier"],
        ["test", "-c=classifier/config.yaml"],
        ["fit", "-c=arrow", "--data.root=videos", *small, *short, into, "objective"],
    )
    run(["sample", "backbone", "--out=new.gif"])  # in a process that has not imported it, and without --trust_code
    return root


def test_a_new_dataset_is_one_file_and_one_preset(extended):
    assert json.loads((extended / "gan/result.json").read_text())["steps"] == 2
    result = json.loads((extended / "classifier/test.json").read_text())
    assert (list(result["by_class"]), result["count"], result["groups"]) == (list(COLOURS), 3, 1)


def test_a_new_backbone_is_one_file_and_one_preset(extended):
    assert len(mutoscope.read_video(extended / "new.gif")) == 16


def test_a_new_objective_is_one_file_and_one_preset_and_its_run_is_an_encoder(extended, cli):
    run = extended / "objective"
    *_, last = csv.DictReader((run / "metrics.csv").read_text().splitlines())
    assert float(last["accuracy/arrow"]) > 0.9

    # From here on, in a process that doesn't have the objective's code.
    assert mutoscope.load_encoder(run).clip_spec == mutoscope.ClipSpec((32, 32), frames=2, strides=(2,))
    result = probe(cli, run)
    assert result["count"] == 15
    assert result["accuracy"] > 0.8


def probe(cli, encoder):
    options = [f"--data.root={class_folders(Path('classes'))}", "--trainer.default_root_dir=probe", "--json"]
    return json.loads(cli("test", "-c=scene/folder", f"--model.init_from={encoder}", *options).out)


def test_a_new_source_of_encoders_is_one_row(cli, monkeypatch):
    monkeypatch.setattr(models, "NAMED_ENCODERS", dict(models.NAMED_ENCODERS))
    exec(ENCODER, dict(vars(models)))
    assert probe(cli, "energy")["accuracy"] == 1
    assert mutoscope.classify_videos("probe", blinking("green", 99)).labels == ["green"]
    assert mutoscope.embed_videos("energy", "classes").features.shape == (15, 48)


def test_a_new_generation_metric_is_one_row(cli, monkeypatch):
    use_small_features(monkeypatch)
    monkeypatch.setattr(generation, "METRICS", list(generation.METRICS))
    exec(METRIC, dict(vars(generation)))
    video_folder(Path("videos"))
    assert json.loads(cli("score", "videos", "videos", "--clips=4", "--json").out)["variety"] == pytest.approx(1)
    cli("fit", "-c=svgan/small", *TINY)
    assert "val/variety" in Path("run/metrics.csv").read_text()
    assert "Variety" in cli("test", "-c=run/config.yaml").out
