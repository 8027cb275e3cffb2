"""Clips in `.npy` and `.npz` files, and in memory."""

import os

import numpy as np
import pytest
from miniatures import noise_frames

from mutoscope.media import Timeline, UnreadableVideo, declared_frames, find_videos, iter_frames, read_video

CLIPS = noise_frames(10, 12, 16).reshape(2, 5, 12, 16, 3)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("axes", [(0, 1, 2, 3, 4), (0, 1, 4, 2, 3), (0, 4, 1, 2, 3)])
def test_each_clip_has_an_address_whatever_the_order_of_axes(tmp_path, save, axes):
    save(tmp_path / "samples.npz", labels=np.arange(2), videos=CLIPS.transpose(axes))
    videos = find_videos(tmp_path)
    assert videos == find_videos(tmp_path / "samples.npz") == [tmp_path / "samples.npz#0", tmp_path / "samples.npz#1"]
    assert find_videos(videos[1]) == videos[1:]
    assert declared_frames(videos[1]) == 5
    np.testing.assert_array_equal([read_video(video) for video in videos], CLIPS)


def test_several_arrays_go_by_their_keys(tmp_path):
    np.savez(tmp_path / "a.npz", fake=CLIPS, real=CLIPS[1])
    assert [video.name for video in find_videos(tmp_path)] == ["a.npz#fake#0", "a.npz#fake#1", "a.npz#real"]
    np.testing.assert_array_equal(read_video(tmp_path / "a.npz#real"), CLIPS[1])


@pytest.mark.parametrize(
    ("stored", "scale"),
    [
        (CLIPS[0], None),
        (np.asfortranarray(CLIPS[0]), None),
        (CLIPS[0].astype(np.float32), None),
        (CLIPS[0] / 255, "0 to 1"),
        (CLIPS[0] / 127.5 - 1, "-1 to 1"),
    ],
)
def test_one_clip_in_a_file_or_in_memory(tmp_path, stored, scale):
    np.save(tmp_path / "a.npy", stored)
    for video in [*find_videos(tmp_path), stored]:
        timeline = Timeline()
        np.testing.assert_array_equal(list(iter_frames(video, timeline=timeline)), CLIPS[0])
        assert [scale in note for note in timeline.notes] == ([True] if scale else [])


def test_a_bright_clip_takes_the_range_of_its_whole_array(tmp_path):
    clips = np.stack([CLIPS[0], CLIPS[1] | 128])
    np.save(tmp_path / "a.npy", clips / 127.5 - 1)
    np.testing.assert_array_equal(read_video(tmp_path / "a.npy#1"), clips[1])


def test_embeddings_and_flow_are_not_videos(tmp_path):
    np.savez(tmp_path / "embeddings.npz", features=np.zeros((40, 512)), paths=np.array(["a.mp4"], object))
    np.save(tmp_path / "by_frame.npy", np.zeros((40, 16, 512), np.float32))
    np.save(tmp_path / "flow.npy", np.zeros((8, 2, 16, 16), np.float32))
    assert find_videos(tmp_path) == []
    with pytest.raises(UnreadableVideo, match=r"embeddings.npz.*holds no video.*\(40, 512\)"):
        read_video(tmp_path / "embeddings.npz")


def test_an_ambiguous_shape_is_found_and_explained(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((2, 3, 3, 16, 16), np.uint8))
    (video,) = find_videos(tmp_path)
    with pytest.raises(UnreadableVideo, match=r"a.npy.*ambiguous.*save clips as"):
        read_video(video)


def test_many_clips_are_not_read_as_one(tmp_path):
    np.save(tmp_path / "a.npy", CLIPS)
    with pytest.raises(UnreadableVideo, match=r"such as a.npy#0"):
        read_video(tmp_path / "a.npy")
    with pytest.raises(UnreadableVideo, match="2 clips"):
        next(iter_frames(CLIPS))


@pytest.mark.parametrize(("name", "save"), [("a.npy", np.save), ("a.npz", np.savez)])
def test_a_cut_off_array_is_found_and_refused(tmp_path, name, save):
    save(tmp_path / name, CLIPS)
    os.truncate(tmp_path / name, 4000)
    (video,) = find_videos(tmp_path)
    with pytest.raises(UnreadableVideo, match="cut off"):
        read_video(video)


def test_a_rewritten_file_is_read_afresh(tmp_path):
    for clip in (CLIPS[0], CLIPS[1, :4]):
        np.savez_compressed(tmp_path / "a.npz", clip)
        np.testing.assert_array_equal(read_video(tmp_path / "a.npz"), clip)
