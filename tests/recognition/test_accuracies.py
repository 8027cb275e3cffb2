import json

import numpy as np
import pytest
from scipy.stats import binomtest

from mutoscope.metrics.predictions import Predictions, interval, write_scores


def predictions(classes, rows):
    """Rows of a video's name, which is also its content's id, its class and its scores."""
    videos, labels, scores = map(np.array, zip(*rows, strict=True))
    return Predictions(np.array(classes), videos, np.array([classes.index(c) for c in labels]), videos, scores, videos)


@pytest.mark.parametrize("right", [0, 1, 17, 36])
def test_the_interval_of_independent_videos_is_wilsons(right):
    expected = binomtest(right, 36).proportion_ci(method="wilson")
    assert interval(np.arange(36) < right, np.ones(36), np.arange(36)) == pytest.approx(tuple(expected))


def test_clips_that_always_agree_count_as_one_video():
    expected = binomtest(7, 10).proportion_ci(method="wilson")
    assert interval(25 * (np.arange(10) < 7), np.full(10, 25), np.arange(10)) == pytest.approx(tuple(expected))


def test_metrics_of_a_worked_example():
    falling = [0.3, 0.25, 0.2, 0.12, 0.08, 0.05]
    rows = [("1", "a", falling), ("2", "a", falling), ("3", "a", falling[::-1]), ("4", "e", falling)]
    metrics = predictions(list("abcdef"), rows).metrics()
    assert (metrics["accuracy"], metrics["count"], metrics["largest_class_share"]) == (0.5, 4, 0.75)
    assert metrics["balanced_accuracy"] == pytest.approx((2 / 3 + 0) / 2)
    assert metrics["top5"]["accuracy"] == 0.75
    assert metrics["groups"] is None


@pytest.fixture
def two_runs(tmp_path):
    first = [("1", "cat", [0.6, 0.4]), ("2", "cat", [0.6, 0.4]), ("3", "=dog", [0.6, 0.4]), ("4", "cat", [1, 0])]
    second = [("3", "=dog", [0.9, 0.1]), ("2", "cat", [0.8, 0.2]), ("1", "cat", [0.1, 0.9])]
    write_scores(tmp_path / "first", predictions(["cat", "=dog"], first))
    write_scores(tmp_path / "second", predictions(["=dog", "cat"], second))
    return tmp_path / "first", tmp_path / "second"


def test_fusion_matches_videos_by_content_and_classes_by_name(cli, two_runs, tmp_path):
    result = json.loads(cli("fuse", *two_runs, "--json", "--out", tmp_path / "fused").out)
    assert (result["accuracy"], result["count"], result["missing"]) == (pytest.approx(2 / 3), 3, 1)
    assert (result["gain"], result["lose"]) == ({"=dog": 1}, {"cat": -0.5})
    assert (tmp_path / "fused/scores.csv").read_text().splitlines() == [
        "video,label,predicted,cat,'=dog",
        "1,cat,cat,0.75,0.25",
        "2,cat,'=dog,0.4,0.6",
        "3,'=dog,'=dog,0.35,0.65",
    ]
    assert json.loads(cli("fuse", *two_runs, "--weights", "[2,1]", "--json").out)["accuracy"] == pytest.approx(2 / 3)
    assert json.loads(cli("fuse", *two_runs, "--weights", "[3.5,1]", "--json").out)["accuracy"] == 1
    assert "1 of 2 classes. =dog +100%" in cli("fuse", *two_runs).out


def test_runs_that_cannot_be_fused_are_refused(refused, two_runs, tmp_path):
    others = {
        "has the class": (["cat", "cow"], [("1", "cat", [1, 0])]),
        "no test video in common": (["cat", "=dog"], [("9", "cat", [1, 0])]),
        "differ on the class of 1": (["cat", "=dog"], [("1", "=dog", [1, 0])]),
    }
    for message, other in others.items():
        predictions(*other).write(tmp_path / "scores.npz")
        assert message in refused("fuse", two_runs[0], tmp_path)
    (tmp_path / "scores.npz").write_bytes(b"PK")
    assert "damaged" in refused("fuse", two_runs[0], tmp_path)
    assert "Test it first" in refused("fuse", two_runs[0], "nowhere")
    assert "must be 2 numbers" in refused("fuse", *two_runs, "--weights", "[1]")
