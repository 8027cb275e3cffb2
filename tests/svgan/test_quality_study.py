"""The quality study under `benchmarks/`, on a miniature of the strips."""

import json
from pathlib import Path

import numpy as np
import pytest
import quality
import torch
from PIL import Image
from quality_copying import nearest
from quality_runs import Study
from small_features import use_small_features
from tiny import NETWORKS

from mutoscope.training.experiment import Experiment


def test_a_copy_is_at_no_distance_and_a_brighter_one_at_its_offset():
    known = torch.randint(200, (6, 4, 3, 8, 8), dtype=torch.uint8)
    distances = nearest(torch.stack([known[4], known[1] + 7]), known.split(2))
    assert distances.tolist() == pytest.approx([0, 7])


@pytest.mark.parametrize("study", ["plus-tasks", "options"])
def test_no_two_recipes_of_a_study_are_the_same(study):
    commands = [["-c", "svgan/small", *recipe.split()] for recipe in quality.STUDIES[study].values()]
    assert len({str(Experiment("fit", command).settings()) for command in commands}) == len(commands)


def test_the_study_gives_equal_time_holds_a_person_out_and_repeats_nothing(monkeypatch, capsys):
    for action in ("bend", "wave"):
        Path("strips", action).mkdir(parents=True)
        for person, level in enumerate([100, 104, 130]):
            Image.fromarray(np.full((32, 32 * 33, 3), level, np.uint8)).save(f"strips/{action}/{person}.png")
    features = use_small_features(monkeypatch)
    monkeypatch.setattr(Study, "_timed", lambda _, recipe: [{quality.PLUS: 1, quality.PLAIN: 2, "": 4}[recipe]])
    narrow = [f"--model.{network}.width=2" for network in NETWORKS]
    command = ["strips", "--strips", "--out=out", "--steps=4", "--clips=4", "--seeds=0", "--data.batch_size=2", *narrow]

    quality.main(command)
    table, seen = capsys.readouterr().out, features.seen
    steps = [json.loads(Path(f"out/{name}-0/result.json").read_text())["steps"] for name in ("plus", "plain", "paper")]
    assert steps == [4, 2, 1]
    assert "the held-out person: median 26.0" in table
    quality.main(command)
    assert (capsys.readouterr().out, features.seen) == (table, seen)
