"""Strips, animations and folders of frames."""

import numpy as np
import pytest
import tifffile
from miniatures import frame_folder, noise_frames, numbered_frames, strip
from PIL import ExifTags, Image

from mutoscope.media import Timeline, UnreadableVideo, declared_frames, find_videos, iter_frames, read_video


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
        (lambda folder: frame_folder(folder, noise_frames(3), "{}.jpg"), r"different sequences.*\*\.jpg"),
        (lambda folder: [file.unlink() for file in folder.iterdir()], "not one of numbered frames"),
    ],
)
def test_a_folder_that_is_not_one_whole_video_is_refused(tmp_path, spoil, cause):
    spoil(frame_folder(tmp_path, noise_frames(3)))
    with pytest.raises(UnreadableVideo, match=cause) as refusal:
        read_video(tmp_path)
    assert refusal.value.path == tmp_path


def read_with_notes(path):
    timeline = Timeline()
    return np.array(list(iter_frames(path, timeline=timeline))), " ".join(timeline.notes)


@pytest.mark.parametrize("name", ["cell_{}.tif", "{}.png", "{}.webp"])
def test_numbered_files_of_many_frames_are_each_a_video(tmp_path, name):
    for video in range(3):
        first, *rest = map(Image.fromarray, numbered_frames(6, video=video))
        first.save(tmp_path / name.format(video), save_all=True, append_images=rest, lossless=True)
    videos = [read_video(video) for video in find_videos(tmp_path)]
    np.testing.assert_array_equal(videos, [numbered_frames(6, video=video) for video in range(3)])


def write_deep(path, frames):
    if path.suffix == ".tif":
        tifffile.imwrite(path, frames, photometric="minisblack")
    elif path.suffix == ".npy":
        np.save(path, frames)
    else:
        frame_folder(path, frames, "{}.tif" if frames.dtype == np.float32 else "{}.png")


@pytest.mark.parametrize("name", ["frames", "stack.tif", "clip.npy"])
@pytest.mark.parametrize(("white", "dtype"), [(1023, np.uint16), (4095, np.uint16), (1, np.float32)])
def test_deep_pixels_are_scaled_by_the_range_of_the_whole_video(tmp_path, name, white, dtype):
    shown = noise_frames(6)[..., 0]
    shown[0] //= 8  # alone, this frame would pass for one of fewer bits
    write_deep(tmp_path / name, (shown / 255 * white).astype(dtype))
    video, notes = read_with_notes(tmp_path / name)
    np.testing.assert_allclose(video[..., 1], shown, atol=1)
    assert f"range 0 to {white} " in notes


@pytest.mark.parametrize("name", ["a.gif", "a.png", "a.webp"])
@pytest.mark.parametrize("milliseconds", [40, 100, 125, 1000 / 30])
@pytest.mark.parametrize("numbers", [[*range(12), 11, 11, 11, 11], [0, 0, 0, 1, 2, 2, 3, 4]])
def test_held_frames_are_repeated(tmp_path, name, milliseconds, numbers):
    frames = numbered_frames(12)[numbers]
    first, *rest = map(Image.fromarray, frames)
    first.save(tmp_path / name, save_all=True, append_images=rest, lossless=True, duration=milliseconds)
    video, notes = read_with_notes(tmp_path / name)
    np.testing.assert_array_equal(video, frames)
    assert round(declared_frames(tmp_path / name)) == len(frames)
    assert "held frames" in notes


@pytest.mark.parametrize(("settings", "length"), [({"duration": 640}, 16), ({}, 1)])
def test_a_gif_that_is_frozen_throughout_counts_at_the_usual_rate(tmp_path, settings, length):
    Image.new("RGB", (16, 16)).save(tmp_path / "a.gif", **settings)
    assert len(read_video(tmp_path / "a.gif")) == length


def test_one_damaged_image_costs_one_frame(tmp_path):
    frame_folder(tmp_path, numbered_frames(10))
    (tmp_path / "4.png").write_bytes(b"")
    video, notes = read_with_notes(tmp_path)
    np.testing.assert_array_equal(video, np.delete(numbered_frames(10), 4, 0))
    assert notes == "1 damaged frame was left out"
