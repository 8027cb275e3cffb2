"""The quality study, through its command line, on a miniature of the strips."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from tiny import NETWORKS

from mutoscope.training.experiment import ParsedExperiment

ROOT = Path(__file__).parents[2]
# Runs `python -m benchmarks` for each command, with a stand-in for I3D.
SCRIPT = """
import contextlib, io, json, runpy, sys
import pytest
from small_features import use_small_features

features, results = use_small_features(pytest.MonkeyPatch()), []
for command in json.loads(sys.argv[1]):
    sys.argv[1:] = ["quality", *command]
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        runpy.run_module("benchmarks", run_name="__main__")
    results.append([printed.getvalue(), features.seen])
print(json.dumps(results))
"""


def study(*commands):
    """Return what each command printed, and how many clips had been scored by its end."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [ROOT, ROOT / "tests", ROOT / "src"]))}
    return json.loads(subprocess.check_output([sys.executable, "-c", SCRIPT, json.dumps(commands)], env=environment))


def test_no_two_recipes_of_a_study_are_the_same():
    for listed, _ in study(*([".", "--out=out", "--list", f"--study={name}"] for name in ("tasks", "laptop"))):
        commands = [recipe.split() for recipe in json.loads(listed).values()]
        assert len({str(ParsedExperiment("fit", command).settings()) for command in commands}) == len(commands) > 1


def test_the_study_gives_equal_time_holds_a_person_out_finds_copies_and_repeats_nothing():
    for action in ("bend", "wave"):
        Path("strips", action).mkdir(parents=True)
        for person, level in enumerate([100, 104, 130]):
            Image.fromarray(np.full((32, 32 * 33, 3), level, np.uint8)).save(f"strips/{action}/{person}.png")
    Path("out").mkdir()
    Path("out/seconds-a-step.json").write_text(json.dumps({"plus": 1, "plain": 2, "paper": 4}))
    small = ["--data.batch_size=2", *(f"--model.{network}.width=2" for network in NETWORKS)]
    command = ["strips", "--strips", "--out=out", "--steps=4", "--clips=4", "--seeds=0", "--", *small]

    (table, seen), again = study(command, command)
    steps = [json.loads(Path(f"out/{name}-0/result.json").read_text())["steps"] for name in ("plus", "plain", "paper")]
    assert steps == [4, 2, 1]
    assert "| Copied |" in table
    assert "Copied, for the held-out person: 0.000" in table
    assert again == [table, seen]
