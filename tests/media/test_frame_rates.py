"""Resampling goes by timestamp, and a video's own rate is measured, not believed."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from miniatures import encode, frame_folder, numbered_frames, strip
from PIL import Image
from timed_videos import timed_video

from mutoscope.errors import UserError
from mutoscope.media import Reading, Timeline, iter_frames


def shown(path, fps):
    """The numbers of the frames, and the video's own rate."""
    timeline = Timeline()
    return [int(frame[0, 0, 0]) for frame in iter_frames(path, 1, Reading(fps), timeline)], timeline.rate()


@pytest.mark.parametrize(
    ("own", "fps", "numbers"),
    [
        (25, None, range(12)),
        (25, 12.5, range(0, 12, 2)),
        (60, 20, range(0, 12, 3)),
        (25, 10, [0, 2, 5, 7, 10]),
        (10, 20, sorted([*range(12)] * 2)),
        (30, 30, range(12)),  # Matroska rounds to milliseconds
        (29.97, 30, range(12)),
        (25, 0.01, [0]),
    ],
)
def test_a_constant_rate(tmp_path, own, fps, numbers):
    frames, rate = shown(timed_video(tmp_path / "a.mkv", 7 + np.arange(12) / own, own), fps)
    assert frames == list(numbers)
    assert rate == (pytest.approx(own, rel=0.01), False)


def test_a_variable_rate_gives_the_frame_on_show(tmp_path):
    frames, rate = shown(timed_video(tmp_path / "a.mkv", [0, 0.1, 0.5, 0.55, 0.6, 0.8], 10), 10)
    assert frames == [0, 1, 1, 1, 1, 2, 4, 4, 5]
    assert rate == (pytest.approx(5 / 0.8), True)


@pytest.mark.parametrize(("name", "codec"), [("a.avi", "libx264"), ("a.avi", "mpeg4"), ("a.mp4", "libx264")])
def test_b_frames_keep_their_times(tmp_path, name, codec):
    frames = numbered_frames(20) * 8
    path = encode(tmp_path / name, frames, codec, "yuv420p", {"bf": "3", "b_strategy": "0"})
    every, rate = shown(path, None)
    assert shown(path, 12.5)[0] == every[::2]
    assert rate == (pytest.approx(25), False)


@pytest.mark.parametrize("second_start", [0, 5000])
def test_joined_recordings_follow_on(second_start):
    stamps = [*np.arange(20) / 25, *(second_start + np.arange(20) / 25)]
    assert list(Timeline().follow(zip(stamps, range(40), strict=True), 1 / 25, 12.5)) == list(range(0, 40, 2))


@given(
    st.lists(st.none() | st.floats(-1e9, 1e9) | st.floats(0, 2), min_size=1, max_size=20),
    st.floats(0.001, 60),
    st.sampled_from([0.04, 1e4]),
)
def test_any_timestamps_give_frames_in_order_and_in_bounded_number(stamps, fps, interval):
    timeline = Timeline()
    frames = list(timeline.follow(((stamp, number) for number, stamp in enumerate(stamps)), interval, fps))
    assert frames == sorted(frames)
    assert 1 <= len(frames) <= 1 + 10 * fps * len(stamps)
    assert (timeline.rate() or [1])[0] > 0


@pytest.mark.parametrize("name", ["a.gif", "a.png", "a.webp"])
def test_animations_have_timestamps(tmp_path, name):
    first, *rest = map(Image.fromarray, numbered_frames(4))
    first.save(tmp_path / name, save_all=True, append_images=rest, lossless=True, duration=[100, 300, 100, 100])
    assert shown(tmp_path / name, 10)[0][:6] == [0, 1, 1, 1, 2, 3]


def test_strips_and_folders_have_none(tmp_path):
    for path in strip(tmp_path / "a.png", numbered_frames(8)), frame_folder(tmp_path / "b", numbered_frames(8)):
        assert shown(path, 5) == (list(range(8)), None)


@pytest.mark.parametrize("settings", [{"fps": 0}, {"fps": -1}, {"fps": np.nan}, {"fps": np.inf}, {"decoder": "cv2"}])
def test_impossible_choices_are_refused_by_name(settings):
    with pytest.raises(UserError, match=f"^{next(iter(settings))} must be"):
        Reading(**settings)


def test_equal_choices_share_a_cache_folder():
    assert [Reading(*choice).suffix for choice in [(), (25,), (25.0, "decord")]] == ["", "-25fps", "-25fps-decord"]
