"""`pretrain/quick`, and the footage that the motion encoder must serve."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from moving_videos import moving, write
from tiny import assert_same, stored_weights

from mutoscope import embed_videos, load_encoder, read_video

SMALL = ["--model.dimensions=4", "--model.words=4", "--model.points=16", "--model.whitening_steps=2"]
CLIPS = ["--data.size=[32,48]", "--data.frames=7", "--data.batch_size=4", "--data.cached_clips=16"]
FIT = ["fit", "-c=pretrain/quick", *SMALL, *CLIPS, "--trainer.accelerator=cpu", "--trainer.log_every_n_steps=1"]


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    root = tmp_path_factory.mktemp("videos")
    for seed in range(8):
        direction = ("left", "right")[seed % 2]
        write(root / direction / f"{seed}.mkv", moving([(direction, 14)], seed, speed=1.5))
    return root


def test_a_run_learns_resumes_exactly_and_serves_as_an_encoder(cli, videos):
    fit = [*FIT, f"--data.root={videos}"]
    cli(*fit, "--trainer.max_steps=8", "--trainer.default_root_dir=whole")
    for steps in (1, 4, 8):
        cli(*fit, f"--trainer.max_steps={steps}", "--trainer.default_root_dir=parts")
    assert_same(stored_weights("parts"), stored_weights("whole"))
    rows = csv.DictReader(Path("whole/metrics.csv").read_text().splitlines())
    losses = [float(row["loss/negative_log_likelihood"]) for row in rows]
    assert losses[-1] < losses[2]  # the first along the final axes
    assert len(read_video("whole/samples/step-0000008.gif")) == 7

    cli("export", "whole", "--out=export")
    features = embed_videos("export", videos).features
    assert features.shape == (8, 6 * 4 * 2 * (4 + 4))
    assert np.array_equal(features, embed_videos("whole", videos).features)
    assert json.loads(cli("probe", videos, "--encoder=whole", "--out=probe", "--json").out)["count"] == 8
    cli("probe", videos, "--encoder=whole", "--untrained", "--out=control")
    trained, control = load_encoder("probe"), load_encoder("control")
    assert control.clip_spec == trained.clip_spec
    assert not torch.equal(control.codebooks[0].axes, trained.codebooks[0].axes)


def test_two_ranks_average_their_statistics(cli, videos):
    fit = [*FIT, f"--data.root={videos}", "--trainer.max_steps=4"]
    subprocess.run([sys.executable, "-m", "mutoscope", *fit, "--trainer.devices=2"], check=True, capture_output=True)
    cli(*fit)
    two, one = stored_weights("runs/001"), stored_weights("runs/002")
    assert not torch.equal(two["scatters.0"], one["scatters.0"])  # the second rank's clips count
    assert two["scatters.0"][0, 0] == pytest.approx(1)  # a mean of ones, and not a sum
    assert two["encoder.codebooks.0.moments"][:, 0].sum() == pytest.approx(1, abs=1e-4)


def test_a_short_videos_clips_are_cached_once_each(cli, videos):
    report = json.loads(cli("prepare", *FIT[1:], f"--data.root={videos}", "--data.cached_clips=800", "--json").out)
    assert report["clips"] == 8 * (14 - 7 + 1)


def test_clips_that_it_cannot_take_are_refused(refused, videos):
    assert "Change --data.frames or --data.size" in refused(*FIT, f"--data.root={videos}", "--data.frames=8")


@pytest.mark.parametrize(
    ("one", "other", "speed"),
    [
        ([("left", 16)], [("right", 16)], 1),
        ([("left", 16)], [("right", 16)], 0.1),
        ([("left", 15), ("still", 15), ("up", 16)], [("up", 15), ("still", 15), ("left", 16)], 1),
    ],
    ids=["direction", "small", "order"],
)
def test_grey_classes_that_differ_only_in_motion(one, other, speed, cli):
    for seed in range(8):
        write(Path(f"v/{seed % 2}/{seed}.mkv"), moving((one, other)[seed % 2], seed, speed))
    result = json.loads(cli("probe", "v", "--encoder=motion", "--json").out)
    assert (result["count"], result["accuracy"]) == (8, 1)
    assert not any("Near-copies" in note for note in result["notes"])
