"""decord gives the default's frames, or else the file is refused by name."""

import json
import os
import sys
from fractions import Fraction
from importlib.util import find_spec

import numpy as np
import pytest
from miniatures import encode, noise_frames, numbered_frames

from mutoscope.errors import UserError
from mutoscope.media import Reading, UnreadableVideo, find_videos, iter_frames

needs_decord = pytest.mark.skipif(not find_spec("decord"), reason="needs the extra [decord]")


def assert_as_default(path, fps=None):
    readers = (iter_frames(path, 1, Reading(fps, decoder)) for decoder in ("decord", "pyav"))
    for theirs, ours in zip(*readers, strict=True):
        assert np.abs(theirs[::2, ::2].astype(np.int16) - ours[::2, ::2]).mean() < 1, path


def h264(path, **settings):
    return encode(path, numbered_frames(20, 32, 48) * 8, "libx264", "yuv420p", {"bf": "3"}, **settings)


@needs_decord
@pytest.mark.parametrize("fps", [None, 10])
@pytest.mark.parametrize("name", ["a.mp4", "é 10:30.avi"])
def test_the_frames_are_the_defaults(tmp_path, name, fps):
    assert_as_default(h264(tmp_path / name), fps)


@needs_decord
def test_what_it_would_misread_is_refused(tmp_path):
    wide = h264(tmp_path / "a.mp4", configure=lambda s: setattr(s.codec_context, "sample_aspect_ratio", Fraction(2)))
    cut = encode(tmp_path / "cut.avi", noise_frames(20), "mpeg4", "yuv420p")
    os.truncate(cut, cut.stat().st_size * 7 // 10)
    for path, cause in [(wide, "leave out --data.decoder"), (h264(tmp_path / "a.ts"), "misreads"), (cut, "cut off")]:
        with pytest.raises(UnreadableVideo, match=f"{path.name}.*{cause}"):
            assert_as_default(path)


def test_without_it_the_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "decord", None)
    with pytest.raises(UserError, match=r"mutoscope\[decord\]") as refusal:
        assert_as_default(h264(tmp_path / "a.mp4"))
    assert not isinstance(refusal.value, UnreadableVideo)  # or the cache would hold it against the video


@needs_decord
def test_real_clips(test_data):
    for path in find_videos(test_data / "ucf101") + find_videos(test_data / "hmdb51"):
        assert_as_default(path)


@needs_decord
def test_awkward_videos(test_data):
    folder, refused = test_data / "awkward-videos", set()
    files = json.loads((folder / "expected.json").read_text("utf-8"))["files"]
    for name in files:
        try:
            assert_as_default(folder / name)
        except UnreadableVideo:
            refused.add(name)
    assert len([name for name in refused if "expect" not in files[name]]) <= 7
