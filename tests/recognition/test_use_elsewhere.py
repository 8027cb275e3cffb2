"""A classifier on tensors and arrays, and in ONNX."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hub_models import image_model
from labelled_videos import COLOURS, FIT, PEOPLE, PROBE, blinking, class_folders
from moving_videos import moving, write

from mutoscope import classify_videos, load_classifier
from mutoscope.errors import UserError

(SCRIPT,) = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/onnx.md").read_text("utf-8"), re.S)
WITHOUT_US = "import sys; sys.modules.update(torch=None, mutoscope=None)\n"


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    return class_folders(tmp_path_factory.mktemp("videos"), PEOPLE[:3])


@pytest.mark.parametrize("command", [PROBE, FIT], ids=["probe", "tuned"])
def test_tensors_arrays_and_files_get_the_same_scores(command, cli, videos):
    cli(*command, f"--data.root={videos}")
    frames = np.array([moving([("left", 9)], seed) for seed in range(2)])
    expected = classify_videos("runs/001", [write(Path(f"{n}.mkv"), frames[n]) for n in range(2)]).scores
    classifier, pixels = load_classifier("runs/001"), torch.from_numpy(frames).movedim(-1, 2)
    assert classifier.classes == list(COLOURS)
    for given in (pixels, pixels / 255):
        assert classifier(given).detach().numpy() == pytest.approx(expected, abs=1e-5)
        assert classify_videos("runs/001", given).scores == pytest.approx(expected, abs=1e-5)
    assert classify_videos("runs/001", frames).scores == pytest.approx(expected, abs=1e-5)
    assert classifier(torch.rand(4, 2, 3, 32, 32)).sum(1).tolist() == pytest.approx([1] * 4)
    with pytest.raises(UserError, match="batch, frames, 3, height, width"):
        classifier(torch.from_numpy(frames))


@pytest.mark.parametrize(
    "command", [PROBE, [*PROBE[:3], "--model.init_from=hf:m"], FIT], ids=["geometry", "hub", "tuned"]
)
def test_the_documented_script_gives_the_scores_of_classify(command, cli, videos):
    image_model("m")
    cli(*command, f"--data.root={videos}")
    cli("export", "runs/001", "--out=c.onnx")
    frames = np.concatenate([blinking("red", 7, 21), blinking("blue", 8, 21)], 2).repeat(2, 1)[:, :44]
    video = write(Path("new.mp4"), frames, fps=30, codec="libx264", pix_fmt="yuv420p")
    scores = json.loads(subprocess.check_output([sys.executable, "-c", WITHOUT_US + SCRIPT, "c.onnx", video]))
    assert list(scores) == list(COLOURS)
    assert list(scores.values()) == pytest.approx(classify_videos("runs/001", video).scores[0], abs=1e-3)


def test_an_encoder_that_cannot_be_exported_says_so(cli, refused):
    cli("probe", class_folders(Path("v"), PEOPLE[:2]), "--encoder=motion", "--out=run")
    assert "can't be exported to ONNX" in refused("export", "run", "--out=c.onnx")
    assert not Path("c.onnx").exists()
