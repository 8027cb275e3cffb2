"""A frame is the frame asked for, upright, in the right colours; or else the file is refused by name."""

import json
import os
import pickle
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from miniatures import encode, noise_frames

from mutoscope.media import Timeline, UnreadableVideo, iter_frames, read_video

COLOURS = np.array([[200, 40, 40], [40, 200, 40], [40, 40, 200], [40, 40, 40], [215, 215, 215]], np.uint8)


def cards(length=20, height=64, width=160):
    """Each frame shows its number in binary, above its complement, above five colours."""
    bits = (np.arange(length)[:, None] >> np.arange(7, -1, -1) & 1)[:, np.arange(width) * 8 // width] * 255
    frames = np.empty((length, height, width, 3), np.uint8)
    frames[:, : height // 4] = bits[:, None, :, None]
    frames[:, height // 4 : height // 2] = 255 - bits[:, None, :, None]
    frames[:, height // 2 :] = COLOURS[np.arange(width) * 5 // width]
    return frames


def numbers_shown(video):
    _, height, width, _ = video.shape
    columns = video[:, :, (np.arange(8) * 2 + 1) * width // 16].mean(-1)
    return ((columns[:, height // 8] > columns[:, 3 * height // 8]) @ (1 << np.arange(7, -1, -1))).tolist()


def colour_error(video, colours=COLOURS):
    _, height, width, _ = video.shape
    return np.abs(video[:, 5 * height // 8, (np.arange(5) * 2 + 1) * width // 10].astype(int) - colours).max()


def h264(path, frames, **settings):
    return encode(path, frames, "libx264", "yuv420p", **settings)


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt", "options"),
    [
        ("b_frames.mp4", "libx264", "yuv420p", {"bf": "3"}),
        ("b_frames.avi", "libx264", "yuv420p", {"bf": "3"}),
        ("xvid.AVI", "mpeg4", "yuv420p", {"bf": "2"}),
        ("transport.ts", "libx264", "yuv420p", {}),
        ("ten_bit.mkv", "libx264", "yuv420p10le", {}),
        ("program.mpg", "mpeg2video", "yuv420p", {}),
        ("webcam.avi", "mjpeg", "yuvj422p", {}),
        ("raw.avi", "rawvideo", "bgr24", {}),
        ("vp9.webm", "libvpx-vp9", "yuv420p", {"deadline": "realtime"}),
    ],
)
def test_common_formats_give_each_frame_in_order(tmp_path, name, codec, pix_fmt, options):
    video = read_video(encode(tmp_path / name, cards(width=170), codec, pix_fmt, options))
    assert (video.shape, video.dtype) == ((20, 64, 170, 3), np.uint8)
    assert numbers_shown(video) == list(range(20))
    assert colour_error(video) <= 10
    assert np.abs(video[:, 48, -1].astype(int) - 215).max() <= 10  # the columns beyond a multiple of 8


@pytest.mark.parametrize(
    ("container", "name"), [({"movflags": "frag_keyframe+empty_moov"}, "a.mp4"), ({"live": "1"}, "a.mkv")]
)
def test_recordings_that_declare_no_length_are_read(tmp_path, container, name):
    assert numbers_shown(read_video(h264(tmp_path / name, cards(), container=container))) == list(range(20))


@pytest.mark.parametrize(
    ("height", "tags", "conversion"),
    [
        (64, {"colorspace": "bt709"}, {"dst_colorspace": "itu709"}),
        (64, {"colorspace": "bt709", "color_range": "pc"}, {"dst_colorspace": "itu709", "dst_color_range": "JPEG"}),
        (64, {}, {"dst_colorspace": "itu601"}),
        (720, {}, {"dst_colorspace": "itu709"}),
        (720, {"colorspace": "smpte170m"}, {"dst_colorspace": "itu601"}),
    ],
)
def test_colours_follow_the_tags_or_else_the_size(tmp_path, height, tags, conversion):
    assert colour_error(read_video(h264(tmp_path / "a.mp4", cards(2, height), options=tags, **conversion))) <= 5


@pytest.mark.parametrize("transfer", ["smpte2084", "arib-std-b67"])
def test_hdr_is_not_washed_out(tmp_path, monkeypatch, transfer):
    # A Rec. 709 red in BT.2020's primaries, at a moderate level, coded as ITU-R BT.2100 says.
    light = np.array([0.6274, 0.0691, 0.0164])
    if transfer == "smpte2084":
        power = (light * 100 / 10000) ** 0.1593017578125
        signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    else:
        signal = np.sqrt(3 * light * 0.13)
    coded = np.full((1, 16, 16, 3), (signal * 255).round(), np.uint8)
    tags = {"colorspace": "bt2020nc", "color_primaries": "bt2020", "color_trc": transfer}
    path = encode(tmp_path / "a.mp4", coded, "libx264", "yuv420p10le", tags, dst_colorspace="bt2020")
    red, green, blue = read_video(path)[0, 8, 8].tolist()
    assert coded[0, 0, 0, 1] / coded[0, 0, 0, 0] > 0.3
    assert red > 120
    assert max(green, blue) / red < 0.3
    monkeypatch.delattr("mutoscope.media.pixels._filter_graph")  # a second video reuses the colour table
    assert read_video(path)[0, 8, 8].tolist() == [red, green, blue]


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_rotation_and_mirroring_are_applied(tmp_path, turns, mirrored):
    stored = noise_frames(2, 16, 32)
    path = encode(
        tmp_path / "a.mov", stored, "png", "rgb24", configure=lambda s: s.set_display_rotation(90 * turns, mirrored)
    )
    shown = np.rot90(stored, turns, axes=(1, 2))  # anticlockwise, and then mirrored
    np.testing.assert_array_equal(read_video(path), shown[:, :, ::-1] if mirrored else shown)


def test_wide_pixels_are_made_square(tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    video = read_video(h264(tmp_path / "a.mp4", cards(), configure=widen))
    assert video.shape == (20, 64, 320, 3)
    assert numbers_shown(video) == list(range(20))


def test_a_change_of_size_keeps_the_first(tmp_path):
    halves = h264(tmp_path / "1.ts", cards()[:10]), h264(tmp_path / "2.ts", cards(20, 128, 320)[10:])
    (tmp_path / "a.ts").write_bytes(b"".join(half.read_bytes() for half in halves))
    video = read_video(tmp_path / "a.ts")
    assert video.shape == (20, 64, 160, 3)
    assert numbers_shown(video) == list(range(20))


def test_transparency_is_black_but_an_avi_has_none(tmp_path):
    rgba = np.full((1, 16, 16, 4), (200, 100, 50, 0), np.uint8)
    rgba[:, 8:, :, 3] = 51
    video = read_video(encode(tmp_path / "a.mov", rgba, "png", "rgba"))
    assert video[0, [0, 15], 0].tolist() == [[0, 0, 0], [40, 20, 10]]
    assert (read_video(encode(tmp_path / "a.avi", rgba, "rawvideo", "bgra")) == (200, 100, 50)).all()


@pytest.mark.parametrize("name", ["2024-01-01T10:30:00.mkv", "видео é #1 [a] 100%d.mkv", "-a.mkv", "~draft.mkv"])
def test_any_name_is_a_file(name):
    Path(name).write_bytes(encode(Path("plain.mkv"), noise_frames(2)).read_bytes())
    np.testing.assert_array_equal(read_video(name), noise_frames(2))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_and_tags_need_not_be_utf8(tmp_path):
    tagged = encode(tmp_path / "a.avi", noise_frames(2), configure=lambda s: s.container.metadata.update(title="cafX"))
    path = tmp_path / os.fsdecode(b"caf\xe9.avi")
    path.write_bytes(tagged.read_bytes().replace(b"cafX", b"caf\xe9"))
    np.testing.assert_array_equal(read_video(path), noise_frames(2))


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    encode(tmp_path / "a.mkv", noise_frames(2))
    assert len(read_video("~/a.mkv")) == 2


@pytest.mark.parametrize(
    ("name", "container"), [("a.mp4", {}), ("a.mp4", {"movflags": "+faststart"}), ("a.avi", {}), ("a.mkv", {})]
)
def test_a_cut_off_download_is_refused(tmp_path, name, container):
    path = h264(tmp_path / name, noise_frames(30, 64, 64), container=container)
    os.truncate(path, path.stat().st_size * 6 // 10)
    with pytest.raises(UnreadableVideo, match=f"{name}.*cut off") as refusal:
        read_video(path)
    assert not refusal.value.transient


@pytest.mark.parametrize(
    ("content", "cause", "transient"),
    [(b"", "empty", False), (b"<html>404</html>", "not a video", False), (None, "No such file", True)],
)
def test_what_is_no_video_is_refused(tmp_path, content, cause, transient):
    if content is not None:
        (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(UnreadableVideo, match=f"a.mp4.*{cause}") as refusal:
        read_video(tmp_path / "a.mp4")
    assert pickle.loads(pickle.dumps(refusal.value)).transient == transient


def test_cover_art_is_no_video(tmp_path):
    def as_cover(stream):
        stream.disposition = av.stream.Disposition.attached_pic

    with pytest.raises(UnreadableVideo, match="no video stream"):
        read_video(encode(tmp_path / "a.mp4", noise_frames(1), "mjpeg", "yuvj420p", configure=as_cover))


def test_a_huge_frame_is_refused_from_its_header(tmp_path):
    (tmp_path / "a.y4m").write_bytes(b"YUV4MPEG2 W9000 H9000 F25:1 C420\nFRAME\n")
    with pytest.raises(UnreadableVideo, match=r"9000×9000.*limit"):
        read_video(tmp_path / "a.y4m")


def test_reading_needs_no_torch():
    code = "import sys, mutoscope; mutoscope.read_video; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_awkward_videos(test_data):
    folder = test_data / "awkward-videos"
    for name, expected in json.loads((folder / "expected.json").read_text("utf-8"))["files"].items():
        if "expect" in expected:
            with pytest.raises(UnreadableVideo, match=name):
                read_video(folder / name)
            continue
        video = read_video(folder / name)
        assert video.shape == (expected["frames"], expected["height"], expected["width"], 3), name
        assert numbers_shown(video) == expected.get("ids", list(range(expected["frames"]))), name
        assert colour_error(video, expected["colours"]) <= expected["tolerance"], name


@pytest.mark.parametrize("codec", ["libvpx", "libvpx-vp9"])
def test_transparency_in_webm_is_black(tmp_path, codec):
    rgba = np.full((3, 32, 32, 4), (0, 255, 0, 0), np.uint8)
    rgba[:, 16:] = (200, 40, 40, 255)
    video = read_video(encode(tmp_path / "a.webm", rgba, codec, "yuva420p", {"auto-alt-ref": "0"}))
    np.testing.assert_allclose(video[:, [4, 28], 16], [[(0, 0, 0), (200, 40, 40)]] * 3, atol=10)


@pytest.mark.parametrize("flagged", [False, True])
def test_only_what_is_flagged_as_interlaced_is_deinterlaced(tmp_path, flagged):
    frames = np.zeros((8, 64, 128, 3), np.uint8)
    for field in range(16):  # a bar moves between the two fields of each frame
        frames[field // 2, field % 2 :: 2, 6 * field : 6 * field + 24] = 255
    options = {"crf": "10", "x264-params": "interlaced=1"} if flagged else {"crf": "10"}
    timeline = Timeline()
    video = np.array(list(iter_frames(h264(tmp_path / "a.mts", frames, options=options), timeline=timeline)))
    combing = np.abs(np.diff(video.astype(int), axis=1)).mean()
    assert len(video) == 8
    assert combing < 4 if flagged else combing > 20
    assert timeline.notes == (["it was deinterlaced"] if flagged else [])


def with_damaged_frames(path, numbers):
    h264(path, cards(40), options={"g": "1"})
    with av.open(path) as container:
        starts = [packet.pos for packet in container.demux() if packet.size]
    with path.open("r+b") as file:
        for number in numbers:
            file.seek(starts[number])
            file.write(b"\xff" * 16)
    return path


@pytest.mark.parametrize("threads", [1, 4, 16])
@pytest.mark.parametrize("lost", [[7], [7, 8, 20], [0], [37], [39]])
def test_a_little_damage_costs_only_the_damaged_frames(tmp_path, threads, lost):
    timeline = Timeline()
    video = np.array(list(iter_frames(with_damaged_frames(tmp_path / "a.mp4", lost), threads, timeline=timeline)))
    assert numbers_shown(video) == [number for number in range(40) if number not in lost]
    assert timeline.notes[0].startswith(f"{len(lost)} damaged")


def test_much_damage_is_refused(tmp_path):
    with pytest.raises(UnreadableVideo, match=r"a.mp4.*frames are damaged. Replace or remove it"):
        read_video(with_damaged_frames(tmp_path / "a.mp4", range(10, 30)))


def test_deep_grey_video_is_scaled_by_its_range(tmp_path):
    shown = noise_frames(3)[..., 0]
    with av.open(tmp_path / "a.mkv", "w") as output:
        stream = output.add_stream("ffv1", 25, width=16, height=16, pix_fmt="gray16le")
        for pixels in shown:
            output.mux(stream.encode(av.VideoFrame.from_ndarray(pixels.astype(np.uint16) * 16, "gray16le")))
        output.mux(stream.encode(None))
    np.testing.assert_allclose(read_video(tmp_path / "a.mkv")[..., 0], shown, atol=1)
