"""`--data.fps`, from `prepare` through training to `score`."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from miniatures import frame_folder, numbered_frames
from small_features import SmallFeatures
from timed_videos import timed_video
from tiny import TINY

from mutoscope import ClipDataModule, score_videos


def mixed_videos():
    """Two seconds of each, and no two of one size."""
    for video, fps in enumerate([20, 40, 39.96]):
        timed_video(Path(f"videos/{video}.MKV"), np.arange(round(2 * fps)) / fps, fps, 16 + 8 * video, video)
    return "videos"


def test_prepare_reports_the_rates(cli):
    timed_video(Path(mixed_videos(), "phone.mkv"), np.cumsum([0.02, 0.05] * 20))
    frame_folder(Path("videos/frames"), numbered_frames(40))
    command = "prepare", "-c", "svgan/quick", "--data.root", "videos", "--data.stride", 1
    printed = cli(*command).out
    assert "Frames a second: 40 (2 videos), 20 (1 video), unknown (1 video), variable (1 video)\n" in printed
    assert "--data.fps" in printed
    resampled = cli(*command, "--data.fps", 20, "--json")
    report = json.loads(resampled.out)
    assert (report["fps"], report["frame_rates"]) == (20, {"40": 2, "20": 1, "variable": 1, "unknown": 1})
    assert "--data.fps leaves 1 video unchanged" in resampled.err


def test_one_rate_needs_no_advice():
    report = ClipDataModule(timed_video(Path("a.mkv"), np.arange(40) / 29.97, 29.97), 8).report
    assert "\nFrames a second: 30 (1 video)\n" in report.details()
    assert "--data.fps" not in report.details()


def test_every_video_gives_the_same_speed():
    videos = ClipDataModule(mixed_videos(), 8, fps=20).videos
    numbers = [videos.read(video, slice(None))[:, 0, 0, 0].tolist() for video in range(3)]
    assert numbers == [list(range(40)), list(range(0, 80, 2)), list(range(0, 80, 2))]


def test_a_rate_that_leaves_too_few_frames_is_named(refused):
    message = refused("prepare", "-c", "svgan/quick", "--data.root", mixed_videos(), "--data.fps", 2)
    assert re.search(r"has 4 of the [0-9]+ frames that a clip needs at 2 frames a second.*raise --data.fps", message)


def test_a_run_is_scored_against_clips_at_its_own_rate(cli):
    options = "--data.root", mixed_videos(), "--data.fps=20", "--data.stride=2", "--trainer.limit_val_batches=0"
    cli("fit", "-c", "svgan/quick", *TINY, *options)
    cli("export", "run", "--out", "export")
    for video, step in enumerate([1, 2, 2]):
        size = 16 + 8 * video
        frame_folder(Path(f"resampled/{video}"), numbered_frames(40 * step, size, size, video)[::step])

    def distance(real, **options):
        return score_videos(real, "export", clips=6, network=SmallFeatures(), device="cpu", **options)["fd"]

    assert distance("videos") == pytest.approx(distance("resampled")) != distance("videos", real_fps=40)
