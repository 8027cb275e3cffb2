"""From recordings and a table of segments to timelines."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from labelled_videos import FIT
from moving_videos import moving, write
from PIL import Image

from mutoscope import classify_timelines, classify_videos, load_classifier
from mutoscope.cli.main import main
from mutoscope.metrics.segments import Segment, match_timelines, smooth, timeline

ORDERS = [("left", "up"), ("up", "left"), ("left", "up")]


def recording(order, seed):
    """1.6 seconds of each direction, with 1.6 still ones between them."""
    return moving([(order[0], 40), ("still", 40), (order[1], 40)], seed, speed=0.7, ground=seed)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab, rows = tmp_path_factory.mktemp("lab"), ["video,label,start,end"]
    for seed, order in enumerate(ORDERS):
        write(lab / f"videos/{seed}.mkv", recording(order, seed))
        rows += [f"{seed}.mkv,{order[0]},0,1.6", f"{seed}.mkv,{order[1]},3.2,4.8"]
    (lab / "table.csv").write_text("\n".join(rows))
    new = recording(("up", "left"), 9)
    write(lab / "new.mkv", new)
    write(lab / "fast.mkv", new.repeat(2, 0), fps=50)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MUTOSCOPE_CACHE", str(lab / "cache"))
        main(["probe", f"{lab}/videos", f"--labels={lab}/table.csv", f"--out={lab}/run", "--device=cpu"])
    return lab


def test_segments_are_scored_with_their_recording_left_out(lab):
    result = json.loads((lab / "run/test.json").read_text())
    assert (result["count"], result["groups"], result["encoder"]) == (9, 3, "motion")
    assert result["seconds"] == pytest.approx(3 * 4.8)
    assert result["frame_accuracy"] > 0.85
    assert result["segment_f1"]["0.5"] == 1
    assert load_classifier(lab / "run").encoder.clip_spec.fps == 25


def test_a_timeline_is_the_same_at_twice_the_frame_rate(lab, cli):
    printed = cli("classify", lab / "run", lab / "new.mkv", lab / "fast.mkv", "--timeline", "--out=t.csv", "--json")
    heading, *rows = csv.reader(Path("t.csv").read_text("utf-8-sig").splitlines())
    assert heading == ["video", "start", "end", "label", "score"]
    assert [row[3] for row in rows] == ["up", "background", "left"] * 2
    assert [float(row[2]) for row in rows[:3]] == pytest.approx([1.6, 3.2, 4.8], abs=0.4)
    assert [row[1:] for row in rows[:3]] == [row[1:] for row in rows[3:]]
    totals = json.loads(printed.out)["totals"][str(lab / "new.mkv")]
    assert totals["up"] == {"seconds": float(rows[0][2]), "count": 1}


def test_subtitles_and_the_ethogram(lab, refused):
    found = classify_timelines(lab / "run", np.zeros((5, 48, 64, 3), np.uint8))
    assert [segment[:2] for segment in found.segments["array 0"]] == [(0, 0.2)]
    found = found._replace(classes=["a<b", "c"], segments={"v": [Segment(0, 61.25, 0), Segment(61.25, 3600.5, 1)]})
    found.write(Path("t.vtt"))
    assert Path("t.vtt").read_text() == (
        "WEBVTT\n\n00:00:00.000 --> 00:01:01.250\na&lt;b\n\n00:01:01.250 --> 01:00:00.500\nc\n"
    )
    found.write(Path("t.png"))
    pixels = np.asarray(Image.open("t.png").convert("RGB"))
    first, second = ((pixels == colour).all(2).sum() for colour in ([31, 119, 180], [255, 127, 14]))
    assert first / second == pytest.approx(61.25 / 3539.25, rel=0.2)
    assert "too many" in refused("classify", lab / "run", lab / "videos", "--timeline", "--out=more.vtt")
    assert ".csv, .png or .vtt" in refused("classify", lab / "run", lab / "new.mkv", "--timeline", "--out=t.srt")


def test_fine_tuning_takes_segments_too(lab, cli):
    data = [f"--data.root={lab}/videos", f"--data.labels={lab}/table.csv", "--data.validation_share=0"]
    cli(*FIT, *data, "--trainer.default_root_dir=tuned")
    result = json.loads(cli("test", "-c=tuned/config.yaml", "--json").out)
    assert (result["count"], result["seconds"]) == (3, pytest.approx(4.8))
    assert classify_timelines("tuned", lab / "new.mkv").segments[str(lab / "new.mkv")][-1].end == pytest.approx(4.8)
    slow, fast = classify_videos("tuned", [lab / "new.mkv", lab / "fast.mkv"]).scores
    assert slow == pytest.approx(fast)


def test_smoothing_drops_a_doubt_and_keeps_a_change():
    # There and back costs 6. The doubt gains log(0.71 / 0.31) = 0.8, and the change 3 log(0.96 / 0.06) = 8.3.
    first = np.array([0.95, 0.95, 0.3, 0.95, 0.95, 0.05, 0.05, 0.05, 0.95, 0.95])
    scores = np.column_stack([first, 1 - first])
    assert smooth(scores).tolist() == [0, 0, 0, 0, 0, 1, 1, 1, 0, 0]
    expected = [(0, 4.5, 0, 0.82), (4.5, 7.5, 1, 0.95), (7.5, 10, 0, 0.95)]
    assert np.array(timeline(np.arange(10.0), scores, 0, 10)) == pytest.approx(np.array(expected))


def test_accuracy_by_frame_and_f1_by_segment():
    # Overlaps are 2/10, 7/10 (with the same true segment, so one is a false alarm) and 4/10.
    truth = [Segment(0, 10, 0), Segment(10, 20, 1)]
    predicted = [Segment(0, 2, 0), Segment(2, 3, 1), Segment(3, 10, 0), Segment(10, 14, 1), Segment(14, 20, 2)]
    result = match_timelines([truth], [predicted])
    assert result["frame_accuracy"] == pytest.approx(13 / 20)
    assert result["segment_f1"] == pytest.approx({"0.1": 4 / 7, "0.25": 4 / 7, "0.5": 2 / 7})
