"""What holds for a video however it is kept: its digest, spans of time, and reading from threads."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
import tifffile
from miniatures import encode, frame_folder, numbered_frames, strip
from PIL import Image

from mutoscope.errors import UserError
from mutoscope.media import (
    Reading,
    Timeline,
    UnreadableVideo,
    content_digest,
    declared_frames,
    find_videos,
    is_frame_sequence,
    iter_frames,
)


@pytest.fixture
def root(tmp_path):
    """One video or more of each kind. All differ, and have 20 frames at 25 fps."""
    root = tmp_path / "videos"
    clips = (numbered_frames(20, video=video) for video in range(20))
    encode(root / "file.mkv", next(clips))
    strip(root / "strip.png", next(clips))
    frame_folder(root / "frames", next(clips))
    frame_folder(root / "rig", next(clips), "cam1_{}.png")
    frame_folder(root / "rig", next(clips), "cam2_{}.png")
    np.savez_compressed(root / "samples.npz", [next(clips), next(clips)])
    tifffile.imwrite(root / "stack.tif", next(clips))
    for name in ("animation.gif", "moving.png", "loop.webp"):
        first, *rest = map(Image.fromarray, next(clips))
        first.save(root / name, save_all=True, append_images=rest, lossless=True, duration=40)
    return root


def test_addresses(root):
    videos = find_videos(root)
    assert [declared_frames(video) for video in videos] == pytest.approx([20] * 11)
    assert [video.name for video in videos if is_frame_sequence(video)] == ["frames", "cam1_*.png", "cam2_*.png"]


def test_a_digest_depends_on_the_content_alone(root, tmp_path):
    digests = [content_digest(video) for video in find_videos(root)]
    assert len(set(digests)) == 11
    copy = shutil.copytree(root, tmp_path / "copy", copy_function=shutil.copy)
    for path in sorted(copy.rglob("*"), reverse=True):
        path.rename(path.with_name(f"new_{path.name}"))
    assert [content_digest(video) for video in find_videos(copy)] == digests
    Image.new("RGB", (16, 16)).save(copy / "new_frames/new_7.png")
    assert content_digest(copy / "new_frames") not in digests


def test_a_span_keeps_the_frames_from_its_start_to_before_its_end(root):
    for video in [*find_videos(root), numbered_frames(20)]:
        frames = iter_frames(video, reading=Reading(span=(0.2, 0.4)))
        assert [frame[0, 0, 0] for frame in frames] == [5, 6, 7, 8, 9], video
        with pytest.raises(UnreadableVideo, match="no frames from 3 s to 4 s"):
            next(iter_frames(video, reading=Reading(span=(3, 4))))


def test_a_span_is_resampled_and_stops_early(tmp_path):
    path, timeline = encode(tmp_path / "a.mkv", numbered_frames(200)), Timeline()
    frames = iter_frames(path, reading=Reading(fps=5, span=(0.4, 1)), timeline=timeline)
    assert [frame[0, 0, 0] for frame in frames] == [10, 15, 20]
    assert len(timeline._times) < 30


@pytest.mark.parametrize("span", [(-1, 1), (2, 2), (0, float("nan"))])
def test_an_empty_span_is_refused(span):
    with pytest.raises(UserError, match="span must be"):
        Reading(span=span)


def test_threads_read_what_one_does_without_torch(root):
    """A new process, so that the threads are also the first to use each lazy import."""
    code = """
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
import mutoscope.media as media

def read(name):
    frames = [media.fit_frame(frame, 8, 12).tobytes() for frame in media.iter_frames(name)]
    return frames, media.content_digest(Path(name))

names = [name for name in sys.argv[1:] for _ in range(4)]
with ThreadPoolExecutor(8) as pool:
    assert list(pool.map(read, names)) == list(map(read, names))
assert all(hasattr(media, name) for name in dir(media))
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code, *find_videos(root)], check=True, timeout=60)
