from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mutoscope.clips import Clip, ClipSpec
from mutoscope.clips.offsets import count_offsets, distinct_clips, random_clips
from mutoscope.clips.shapes import MovingShapes


def test_sixteen_frames_at_stride_two_need_thirty_one():
    assert count_offsets([30, 31, 47], ClipSpec(8, 16, [2, 3])).tolist() == [[0, 0], [1, 0], [17, 2]]


def test_training_draws_a_video_then_a_stride_then_an_offset():
    clips = random_clips(np.array([3, 6]), 24000, ClipSpec(8, 3, [2, 1], mirror=True), seed=0)
    shares = {place: count / 24000 for place, count in Counter(clip[:3] for clip in clips).items()}
    expected = {(0, 0, 1): 1 / 2, (1, 0, 2): 1 / 8, (1, 1, 2): 1 / 8} | {(1, start, 1): 1 / 16 for start in range(4)}
    assert shares == pytest.approx(expected, abs=0.01)
    assert np.mean([clip.mirrored for clip in clips]) == pytest.approx(0.5, abs=0.01)


@given(st.lists(st.integers(0, 14), max_size=8), st.integers(1, 60), st.sampled_from([[1], [2, 3], [3, 1]]))
def test_scoring_clips_are_distinct_and_spread_evenly(lengths, count, strides):
    possible = {
        Clip(video, start, stride)
        for video, length in enumerate(lengths)
        for stride in strides
        for start in range(length)
        if start + 3 * stride < length
    }
    clips = distinct_clips(lengths, count, ClipSpec(8, 4, strides), seed=0)
    assert len(set(clips)) == len(clips) == min(count, len(possible))
    assert set(clips) <= possible
    taken = Counter(clip.video for clip in clips)
    for video, *_ in possible - set(clips):
        assert taken[video] >= max(taken.values()) - 1


def test_scoring_clips_are_not_the_first_nor_in_order():
    clips = distinct_clips([115] * 1000, 500, ClipSpec(8, 16), seed=0)
    videos, starts, *_ = np.array(clips).T
    assert videos[:250].mean() == pytest.approx(500, abs=60)
    assert starts.mean() == pytest.approx(49.5, abs=5)
    assert clips == distinct_clips([115] * 1000, 500, ClipSpec(8, 16), seed=0)
    assert clips != distinct_clips([115] * 1000, 500, ClipSpec(8, 16), seed=1)


@pytest.mark.parametrize("size", [16, 32, 50])
def test_shapes_are_bold_and_varied_and_always_fall(size):
    looks, drifts = set(), set()
    for video in range(24):
        frames = MovingShapes(size, 16).read(video, slice(None))
        cover = np.abs(frames[..., 0] - 56.0) / np.abs(frames[..., 0] - 56.0).max()
        area = cover.sum(axis=(1, 2))
        rows, columns = (cover.sum(axis) @ np.arange(size) / area for axis in (2, 1))
        assert (np.diff(rows) > 0).all()
        assert rows[-1] - rows[0] > 0.4 * size
        # A disc, a square and a triangle, each about half the frame wide, and never cut by the edge.
        areas = np.array([np.pi * 0.25**2, 0.45**2, 0.5**2 / 2])
        assert area / size**2 == pytest.approx(areas[video % 3], rel=0.1)
        looks.add((video % 3, *frames.max(axis=(0, 1, 2))))
        drifts.add(columns[-1] > columns[0])
    assert (len(looks), len(drifts)) == (3, 2)
