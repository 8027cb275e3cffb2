"""Our own parsers give the right result or the user-facing error, whatever they are given."""

import os
import struct
import tempfile
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from miniatures import noise_frames
from PIL import Image

from mutoscope.clips import ClipSpec, Video
from mutoscope.clips.store import cache_videos
from mutoscope.data.datasets.generation import MUG, UCF101, UVA_NEMO, WEIZMANN
from mutoscope.data.films.sampling import find_films
from mutoscope.data.pairs.stored import SPLIT_LIST, open_chairs
from mutoscope.errors import UserError
from mutoscope.media import Skipped, find_footage, find_videos, fit_frame, read_flow, read_video


def new_folder():
    return Path(tempfile.mkdtemp(dir="."))


def image_bytes(pixels, kind="PNG"):
    Image.fromarray(pixels).save(file := BytesIO(), kind)
    return file.getvalue()


def flo(width, height):
    return struct.pack("<4sii", b"PIEH", width, height)


@st.composite
def damaged(draw, originals):
    """With a few stretches overwritten, added or taken out, and perhaps cut off."""
    content = bytearray(draw(originals))
    for _ in range(draw(st.integers(0, 3))):
        start, patch = draw(st.integers(0, len(content))), draw(st.binary(max_size=4))
        content[start : start + draw(st.just(len(patch)) | st.integers(0, 4))] = patch
    return bytes(content[: draw(st.none() | st.integers(0, len(content)))])


SIDES = st.integers(-2, 4) | st.integers(-(2**31), 2**31 - 1)
WHOLE_FLO = st.builds(lambda w, h: flo(w, h) + bytes(range(8 * w * h)), st.integers(1, 4), st.integers(1, 4))


@given(damaged(WHOLE_FLO | st.builds(flo, SIDES, SIDES)))
def test_flo_files(content):
    Path("any.flo").write_bytes(content)
    with suppress(UserError):
        flow = read_flow("any.flo")
        assert flo(*flow.shape[1::-1]) == content[:12]
        stored = np.frombuffer(content[12:], "<f4").reshape(flow.shape)
        assert (np.isnan(flow) | (flow == stored)).all()
        assert not np.isinf(flow).any()


def test_a_flo_file_beyond_the_limit_is_refused_from_its_header():
    Path("huge.flo").write_bytes(flo(8192, 8193))
    with pytest.raises(UserError, match=r"huge.flo claims 8192×8193.*limit"):
        read_flow("huge.flo")


def chairs(split_list, samples=4):
    folder, picture = new_folder(), image_bytes(noise_frames(1, 1, 1)[0], "PPM")
    for number in range(1, samples + 1):
        for part, content in {"img1.ppm": picture, "img2.ppm": picture, "flow.flo": flo(1, 1) + bytes(8)}.items():
            (folder / f"{number:05}_{part}").write_bytes(content)
    (folder / SPLIT_LIST).write_bytes(split_list)
    return folder


@st.composite
def split_lists(draw):
    """Samples 2 and 4 validate, as saved by various editors."""
    space, end = st.sampled_from(["", " ", "\t"]), draw(st.sampled_from(["\n", "\r\n", "\r"]))
    text = end.join(draw(space) + side + draw(space) for side in "1212") + end * draw(st.integers(0, 3))
    return text.encode(draw(st.sampled_from(["utf-8", "utf-8-sig"])))


@given(split_lists())
def test_split_lists_as_editors_save_them(content):
    assert open_chairs(chairs(content), (1, 1)).validation == [2, 4]


@given(damaged(split_lists()))
def test_damaged_split_lists(content):
    with suppress(UserError):
        found = open_chairs(chairs(content), (1, 1))
        held_out = [number for number, line in enumerate(content.splitlines()[:4], 1) if b"2" in line]
        assert found.validation == (held_out or [4])
        assert sorted([*found.training, *found.validation]) == [1, 2, 3, 4]


@pytest.mark.parametrize("content", ["1\r\n2\r\n1\r\n2\r\n".encode("utf-16"), b"1\x0c1\n2\n1\n2\n"])
def test_a_split_list_that_is_not_plain_lines_is_refused(content):
    with pytest.raises(UserError, match=r"train_val.txt .*as UTF-8"):
        open_chairs(chairs(content), (1, 1))


def test_chairs_say_what_is_amiss():
    folder = chairs(b"1\n2\n1\n2\n")
    for file in folder.glob("00003_*"):
        file.rename(folder / file.name.replace("00003", "00000"))
    (folder / "00001_img2.ppm").unlink()
    found = open_chairs(folder, (1, 1))
    assert (found.training, found.validation) == ([], [2, 4])
    assert "1 left out for lack of a file, the first being 00001" in found.report.summary()
    assert "has 4 lines, so it is not the official split" in found.report.summary()


@given(st.integers(1, 6), st.integers(1, 60))
def test_an_image_of_any_shape_is_a_strip_or_is_refused(height, width):
    Path("any.png").write_bytes(image_bytes(pixels := noise_frames(1, height, width)[0]))
    if width % height or width < 8 * height:
        with pytest.raises(UserError, match="not a strip"):
            read_video("any.png")
    else:
        np.testing.assert_array_equal(np.concatenate(read_video("any.png"), axis=1), pixels)


STRIPS = [image_bytes(noise_frames(1, 2, 16)[0], kind) for kind in ("PNG", "JPEG", "BMP", "PPM", "TIFF", "WEBP")]


@pytest.mark.filterwarnings("ignore:::PIL")
@given(damaged(st.sampled_from(STRIPS)))
def test_damaged_strips(content):
    ((folder := new_folder()) / "any.png").write_bytes(content)
    with suppress(UserError):
        find_videos(folder)
        _, height, width, channels = read_video(folder / "any.png").shape
        assert (height, channels) == (width, 3)


def test_any_fault_in_pillow_is_the_images(monkeypatch):
    monkeypatch.setattr("PIL.ImageOps.exif_transpose", lambda *_, **__: struct.pack("H", "a damaged tag"))
    Path("any.png").write_bytes(STRIPS[0])
    with pytest.raises(UserError, match=r"any.png: the image is damaged"):
        read_video("any.png")


LENGTHS = st.integers(1, 9) | st.sampled_from([64, 1080, 20_000])


@given(LENGTHS, st.integers(1, 9), st.booleans(), st.integers(1, 70), st.sampled_from(["centre", "stretch"]))
def test_a_frame_of_any_shape_can_be_fitted(long, short, upright, size, crop):
    frame = np.full((long, short, 3) if upright else (short, long, 3), 90, np.uint8)
    fitted = fit_frame(frame, size, size, crop)
    assert fitted.shape == (size, size, 3)
    assert np.abs(fitted.astype(int) - 90).max() <= 2


WORDS = ["left", "Right", "samples", "__MACOSX", ".DS_Store", "._1", "~", "1", "01", "²", "v_YoYo_g01_c01", "walk"]
NAMES = st.builds(
    str.__add__,
    st.sampled_from(WORDS) | st.text(st.characters(exclude_characters="/\0", codec="utf-8"), min_size=1, max_size=5),
    st.sampled_from(["", "", ".png", ".JPG", ".mp4", ".AVI"]),
)
PICTURE = image_bytes(noise_frames(1, 2, 2)[0])


@st.composite
def trees(draw):
    """Files, folders and links to either, each made in one of the folders so far."""
    paths, folders = [root := new_folder().absolute()], [root]
    for name in draw(st.lists(NAMES, max_size=12)):
        path = draw(st.sampled_from(folders)) / name
        if os.path.lexists(path):
            continue
        paths.append(path)
        if (content := draw(st.sampled_from(["folder", "link", b"", PICTURE, STRIPS[0]]))) == "folder":
            path.mkdir()
            folders.append(path)
        elif content == "link":
            path.symlink_to(draw(st.sampled_from([*paths, root / "gone", root.parent])))
        else:
            path.write_bytes(content)
    return root


@given(st.data())
def test_folder_indexes(data):
    root = data.draw(trees())
    videos = find_videos(root)
    for found in videos, find_footage(root):
        assert len(set(found)) == len(found)
        assert not any(part[0] == "." or part == "__MACOSX" for path in found for part in path.relative_to(root).parts)
    for video, outcome in zip(videos, cache_videos(list(map(Video, videos)), ClipSpec(2, 1)), strict=True):
        assert outcome.path == video if isinstance(outcome, Skipped) else outcome.info["length"]
    find_films(root)
    for dataset in WEIZMANN, MUG, UVA_NEMO, UCF101:
        with suppress(UserError):
            assert dataset.locate(root)[1]
