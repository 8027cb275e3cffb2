"""`duplicates`, `similar`, and near-copies in a split."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from labelled_videos import PROBE
from moving_videos import moving, write
from PIL import Image

from mutoscope import find_duplicates

MOVES = [("right", 14), ("down", 12), ("left", 14)]


def test_altered_copies_are_found_and_second_takes_are_not(cli):
    takes = [moving(MOVES, seed, speed=1.5) for seed in range(6)]  # on one ground
    copies = [
        takes[0],
        takes[1][7:-5],
        np.array([cv2.resize(frame, (96, 72)) for frame in takes[2]]),
        takes[3][:, :, ::-1],
        (takes[4] * 1.1 + 15).clip(0, 255).astype(np.uint8),
    ]
    for number, frames in enumerate(takes):
        write(Path(f"v/{number}.mkv"), frames)
    for number, frames in enumerate(copies):
        write(Path(f"v/{number}-copy.mp4"), frames, codec="libx264", pix_fmt="yuv420p")
    Path("v/broken.mp4").write_bytes(b"not a video")
    found = json.loads(cli("duplicates", "v", "--json").out)
    assert sorted(map(sorted, found["groups"])) == [[f"v/{n}-copy.mp4", f"v/{n}.mkv"] for n in range(5)]
    assert list(found["skipped"]) == ["v/broken.mp4"]
    assert cli("duplicates", "v/0.mkv").out == "0 groups of near-copies\n"


@pytest.mark.parametrize(("side", "speed"), [(12, 0.3), (6, 0.5), (12, 0.1)])
def test_small_motions_before_one_camera_are_not_copies(side, speed):
    assert find_duplicates([moving(MOVES, seed, speed, side=side, size=(120, 160)) for seed in range(6)]).groups == []


def test_an_animal_at_rest_in_one_cage_is_a_copy_only_where_it_lies_in_the_same_place():
    stills = [moving([("still", 20)], seed, size=(120, 160)) for seed in range(6)]
    brighter = (stills[0][:, :, ::-1] * 1.1 + 10).clip(0, 255).astype(np.uint8)
    copy = write(Path("copy.mp4"), brighter, codec="libx264", pix_fmt="yuv420p")
    assert find_duplicates([*stills, copy]).groups == [["array 0", "copy.mp4"]]


def test_near_copies_are_left_out_together(cli):
    for seed in range(6):
        direction = ("left", "up")[seed % 2]
        write(Path(f"v/{direction}/{seed}.mkv"), frames := moving([(direction, 16)], seed, speed=1.5))
    write(Path("v/up/copy.mkv"), frames[2:, :, ::-1])
    result = json.loads(cli(*PROBE, "--data.root=v", "--json").out)
    assert any("up/5.mkv and up/copy.mkv" in note for note in result["notes"])
    with np.load(f"{result['run']}/scores.npz") as scores:
        assert (len(scores["groups"]), len(set(scores["groups"]))) == (7, 6)
    assert "Near-copies" not in cli(*PROBE, "--data.root=v", "--data.join_copies=false").out


def test_similar_ranks_by_motion_and_draws_a_sheet(cli, refused):
    for seed, direction in enumerate(["left", "up", "right", "left", "down"]):
        write(Path(f"v/{seed}-{direction}.mkv"), moving([(direction, 16)], seed))
    found = json.loads(cli("similar", "v/0-left.mkv", "v", "--top=2", "--out=sheet.png", "--json").out)
    nearest, second = found["videos"]
    assert nearest["path"] == "v/3-left.mkv"
    assert 1 > nearest["similarity"] > second["similarity"]
    width, height = Image.open("sheet.png").size
    assert (width // 160, height // 140) == (5, 3)
    assert "Name one as the query" in refused("similar", "v", "v")
    assert "no video other than" in refused("similar", "v/0-left.mkv", "v/0-left.mkv")
