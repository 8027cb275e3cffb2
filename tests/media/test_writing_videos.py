import weakref

import av
import numpy as np
import pytest
from miniatures import face_frames, noise_frames
from PIL import Image, ImageSequence

from mutoscope.errors import UserError
from mutoscope.media import read_video, write_video


@pytest.mark.parametrize("size", [(15, 17), (600, 8)])
def test_mkv_is_lossless_and_repeatable(tmp_path, size):
    frames = noise_frames(3, *size)
    for name in ("a.mkv", "new/b.MKV"):
        write_video(tmp_path / name, iter(frames), 8)
    np.testing.assert_array_equal(read_video(tmp_path / "a.mkv"), frames)
    assert (tmp_path / "a.mkv").read_bytes() == (tmp_path / "new/b.MKV").read_bytes()


def test_gif_loops_at_its_rate_in_faithful_colours(tmp_path):
    face = face_frames(1)[0]
    frames = np.stack([face, face, face[..., ::-1], 255 - face])
    write_video(tmp_path / "a.gif", frames, 10)
    with Image.open(tmp_path / "a.gif") as gif:
        assert gif.info["loop"] == 0
        shown = [(np.asarray(frame.convert("RGB")), frame.info["duration"]) for frame in ImageSequence.Iterator(gif)]
    assert [duration for _, duration in shown] == [100] * 4
    assert np.abs(np.array([pixels for pixels, _ in shown], int) - frames).mean(axis=(1, 2, 3)).max() < 3


def test_mp4_is_what_browsers_play_even_at_an_odd_size(tmp_path):
    frames = np.full((5, 15, 17, 3), (200, 40, 40), np.uint8)
    write_video(tmp_path / "a.mp4", frames, 12.5)
    with av.open(tmp_path / "a.mp4") as container:
        stream = container.streams.video[0]
        codec = stream.codec_context
        assert (codec.name, codec.pix_fmt, float(stream.average_rate)) == ("h264", "yuv420p", 12.5)
        assert (codec.colorspace, codec.color_primaries, codec.color_trc, codec.color_range) == (1, 1, 1, 1)
    content = (tmp_path / "a.mp4").read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")
    video = read_video(tmp_path / "a.mp4")
    assert video.shape == (5, 16, 18, 3)
    assert np.abs(video - np.array([200, 40, 40])).max() <= 4


@pytest.mark.parametrize("name", ["a.gif", "a.mp4", "a.mkv"])
def test_frames_are_not_kept(tmp_path, name):
    def frames():
        given = []
        for seed in range(20):
            frame = noise_frames(1, seed=seed)[0].copy()
            given.append(weakref.ref(frame))
            yield frame
            assert sum(reference() is not None for reference in given) <= 2

    write_video(tmp_path / name, frames(), 8)
    assert len(read_video(tmp_path / name)) == 20


@pytest.mark.parametrize("name", ["a.gif", "a.mp4", "a.mkv"])
@pytest.mark.parametrize(
    ("frames", "error"), [([*noise_frames(3), *noise_frames(1, 8, 8)], ValueError), ([], UserError)]
)
def test_a_failure_leaves_the_old_file(tmp_path, name, frames, error):
    (tmp_path / name).write_text("old")
    with pytest.raises(error, match=name):
        write_video(tmp_path / name, frames, 8)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("name", "fps", "message"), [("a.avi", 8, r"a\.avi.*\.gif, \.mp4, \.mkv"), ("a.gif", 0, "fps")]
)
def test_bad_settings_are_refused_before_any_frame_is_made(tmp_path, name, fps, message):
    with pytest.raises(UserError, match=message):
        write_video(tmp_path / name, (pytest.fail("a frame was made") for _ in range(1)), fps)
