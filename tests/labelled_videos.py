"""Class folders that a tiny network can learn, and the options that make one."""

import csv
from pathlib import Path

import numpy as np
from miniatures import encode

COLOURS = {"blue": (40, 40, 220), "green": (40, 220, 40), "red": (220, 40, 40)}
PEOPLE = ("anna", "ben", "cleo", "dev", "eli")
SMALL = ["--model.width=4", "--model.stages=1", "--data.size=32", "--trainer.accelerator=cpu"]
BRIEF = [*SMALL, "--data.samples=3", "--data.batch_size=8", "--trainer.max_steps=2"]
BY_NAME = "--data.groups=^([a-z]+)_"
FIT = ["fit", "-c", "action/quick", *BRIEF]
PROBE = ["test", "-c", "scene/folder", *SMALL]


def blinking(colour, seed, length=8):
    """A square of that colour that blinks in the top left corner of grey noise."""
    frames = np.random.default_rng(seed).integers(100, 140, (length, 32, 32, 3), np.uint8)
    frames[::3, 4:14, 4:14] = COLOURS[colour]
    return frames


def class_folders(root, people=PEOPLE, length=8, seed=0):
    for number, (colour, person) in enumerate((colour, person) for colour in COLOURS for person in people):
        encode(root / colour / f"{person}_1.mkv", blinking(colour, seed + number, length))
    return root


def scores_of(run):
    with (Path(run) / "scores.csv").open() as file:
        return {row["video"]: row for row in csv.DictReader(file)}
