"""Every preset and every ablation, through `fit`, `validate` and `test`."""

import json
import re
from pathlib import Path

import miniatures
import pytest
import yaml
from small_features import use_small_features
from tiny import TINY

from mutoscope.reproduce.plan import LATER_DEFAULTS
from mutoscope.storage.presets import presets
from mutoscope.training.experiment import ParsedExperiment

RESOLVED = yaml.safe_load(Path(__file__).with_name("resolved_settings.yaml").read_text())
OUR_OWN = {"svgan/plus", "svgan/laptop"}
DATASETS = {
    "weizmann": miniatures.weizmann,
    "mug": miniatures.mug,
    "uva": miniatures.uva_nemo,
    "ucf101": miniatures.ucf101,
}


@pytest.mark.parametrize("words", RESOLVED)
def test_a_command_line_resolves_to_the_settings_that_it_was_released_with(words):
    expected = {name: value for name, value in RESOLVED[words].items() if value is not None}
    chosen = ParsedExperiment("fit", words.split()).chosen()
    assert {name: value for name, value in chosen.items() if (name, value) not in LATER_DEFAULTS.items()} == expected


def test_every_preset_has_its_settings_recorded():
    assert {f"-c {name}" for name in presets() if "/" in name and not name.endswith("plus")} <= RESOLVED.keys()


@pytest.fixture
def whole_run(cli, monkeypatch):
    """Returns the names of the accuracies that were logged, and the run's settings."""

    def run(*arguments):
        use_small_features(monkeypatch)
        result = json.loads(cli("fit", *arguments, *TINY, "--json").out)
        validated, tested = (
            json.loads(cli(stage, "-c", "run/config.yaml", "--json").out) for stage in ("validate", "test")
        )
        assert result["steps"] == tested["steps"] == 2
        assert result["val/fvd"] == pytest.approx(validated["fvd"], rel=1e-5)
        assert tested == json.loads(Path("run/test.json").read_text())
        assert tested["fvd"] != validated["fvd"]
        accuracies = {name.removeprefix("accuracy/") for name in result if name.startswith("accuracy/")}
        return accuracies, yaml.safe_load(Path("run/config.yaml").read_text())

    return run


@pytest.mark.parametrize("preset", sorted(set(filter(re.compile("svgan/").match, presets())) - OUR_OWN))
def test_each_preset_runs_with_the_papers_settings(preset, whole_run, tmp_path):
    backbone, _, dataset = preset.removeprefix("svgan/").partition("-")
    data = ["--data.root", DATASETS[dataset](tmp_path).parent] if dataset else []
    accuracies, settings = whole_run("-c", preset, *data)
    model, data = settings["model"]["init_args"], settings["data"]["init_args"]

    assert accuracies == {"appearance", "puzzle", "appearance_generated", "puzzle_generated"}
    assert ("G3AN" in model["generator"]["class_path"]) == (backbone == "g3an")
    assert model["lambda_d"] == (1.0 if backbone != "g3an" else 0.1 if dataset == "ucf101" else 0.5)
    assert (model["lambda_g"], model["temperature"], model["segment_crop"]) == (0.1, 0.07, dataset == "ucf101")
    assert data["stride"] == ([2, 3] if backbone == "g3an" else 2)
    assert data["crop"] == {"weizmann": "stretch", "mug": "face", "uva": "face"}.get(dataset, "centre")
    assert data["mirror"] == (dataset == "weizmann")


@pytest.mark.parametrize("backbone", ["mocogan", "g3an"])
@pytest.mark.parametrize(
    ("options", "tasks"),
    [
        ("--model.lambda_d 0 --model.lambda_g 0", []),
        ("--model.video_task none --model.lambda_g 0.2", ["appearance"]),
        ("--model.image_task none --model.lambda_g 0.2", ["puzzle"]),
        ("--model.image_task rotation", ["rotation", "puzzle"]),
        ("--model.temporal_sampling false", ["appearance", "puzzle"]),
        ("--model.video_task segments", ["appearance", "puzzle"]),
        ("--model.literal_contrastive true", ["appearance", "puzzle"]),
    ],
)
def test_each_ablation_runs(backbone, options, tasks, whole_run):
    accuracies, _ = whole_run("-c", f"svgan/{backbone}", *options.split())
    assert accuracies == {task + ending for task in tasks for ending in ("", "_generated")}


def test_g3an_with_attention_runs(whole_run):
    _, settings = whole_run("-c", "svgan/g3an", "--model.generator.attention", "true")
    assert settings["model"]["init_args"]["generator"]["init_args"]["attention"]


def test_presets_are_listed_a_line_each(cli):
    lines = dict(line.split(maxsplit=1) for line in cli("presets").out.splitlines())
    assert list(lines) == list(presets())
    assert lines["svgan/g3an-mug"] == "Table 1: G3AN on MUG"
