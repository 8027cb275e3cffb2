"""Strips, animations and folders of frames."""

import numpy as np
import pytest
from miniatures import frame_folder, noise_frames, numbered_frames, strip
from PIL import ExifTags, Image

from mutoscope.media import UnreadableVideo, read_video


def test_a_strip_is_cut_into_squares_whatever_its_suffix_claims(tmp_path):
    np.testing.assert_array_equal(read_video(strip(tmp_path / "a.JPG", noise_frames(8))), noise_frames(8))


@pytest.mark.parametrize("width", [16, 7 * 16, 8 * 16 + 1])
def test_other_images_are_not_videos(tmp_path, width):
    Image.new("RGB", (width, 16)).save(tmp_path / "a.png")
    with pytest.raises(UnreadableVideo, match=f"one {width}×16 image"):
        read_video(tmp_path / "a.png")


@pytest.mark.parametrize("name", ["a.gif", "a.png", "a.webp"])
def test_animations(tmp_path, name):
    first, *rest = map(Image.fromarray, numbered_frames(5))
    first.save(tmp_path / name, save_all=True, append_images=rest, lossless=True, duration=40)
    np.testing.assert_array_equal(read_video(tmp_path / name), numbered_frames(5))


def test_frames_come_in_natural_order_without_the_clutter(tmp_path):
    frame_folder(tmp_path, numbered_frames(12), "frame{}.PNG")
    frame_folder(tmp_path, noise_frames(1), "cover.png")
    frame_folder(tmp_path, noise_frames(1), "cover.jpg")
    for name in ["._frame1.PNG", ".DS_Store", "Thumbs.db"]:
        (tmp_path / name).write_bytes(b"clutter")
    np.testing.assert_array_equal(read_video(tmp_path), numbered_frames(12))


@pytest.mark.parametrize(
    ("pixel", "dtype", "shown"),
    [
        (100, np.uint8, (100, 100, 100)),
        (100 * 257, np.uint16, (100, 100, 100)),
        ((100, 51), np.uint8, (20, 20, 20)),
        ((200, 100, 50, 51), np.uint8, (40, 20, 10)),
    ],
)
def test_grey_deep_and_transparent_frames(tmp_path, pixel, dtype, shown):
    video = read_video(frame_folder(tmp_path, np.full((2, 4, 4, *np.shape(pixel)), pixel, dtype)))
    assert video.shape == (2, 4, 4, 3)
    assert (video == shown).all()


def test_exif_orientation_is_applied(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # turn clockwise to show
    stored = noise_frames(2, 4, 6)
    for index, frame in enumerate(stored):
        Image.fromarray(frame).save(tmp_path / f"{index}.png", exif=exif)
    np.testing.assert_array_equal(read_video(tmp_path), np.rot90(stored, -1, axes=(1, 2)))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda folder: (folder / "1.png").write_bytes((folder / "0.png").read_bytes()[:300]), "1.png.*damaged"),
        (lambda folder: (folder / "1.png").write_text("<html>"), "1.png.*not an image"),
        (lambda folder: (folder / "3.ppm").write_bytes(b"P6 9000 9000 255 "), "3.ppm.*limit"),
        (lambda folder: Image.new("RGB", (8, 8)).save(folder / "2.png"), "2.png is not the size of 0.png"),
        (lambda folder: frame_folder(folder, noise_frames(2), "mask{}.png"), "different sequences"),
        (lambda folder: frame_folder(folder, noise_frames(3), "{}.jpg"), "several image formats"),
        (lambda folder: [file.unlink() for file in folder.iterdir()], "not one of numbered frames"),
    ],
)
def test_a_folder_that_is_not_one_whole_video_is_refused(tmp_path, spoil, cause):
    spoil(frame_folder(tmp_path, noise_frames(3)))
    with pytest.raises(UnreadableVideo, match=cause) as refusal:
        read_video(tmp_path)
    assert refusal.value.path == tmp_path
