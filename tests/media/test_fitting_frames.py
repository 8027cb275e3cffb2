import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from miniatures import face_frames, noise_frames
from PIL import Image

from mutoscope.media import fit_frame


@pytest.mark.parametrize("crop", ["centre", "stretch"])
def test_a_frame_of_the_right_size_is_untouched(crop):
    frame = noise_frames(1, 12, 20)[0]
    np.testing.assert_array_equal(fit_frame(frame, 12, 20, crop), frame)


def test_the_centre_is_kept():
    frame = noise_frames(1, 12, 20)[0]
    np.testing.assert_array_equal(fit_frame(frame, 12, 12), frame[:, 4:16])
    np.testing.assert_array_equal(fit_frame(frame, 6, 20), frame[3:9])


@pytest.mark.parametrize(("crop", "box"), [("centre", (24, 0, 120, 96)), ("stretch", (0, 0, 144, 96))])
@pytest.mark.parametrize("side", [32, 128, 200])
def test_scaling_agrees_with_pillows_bicubic(crop, box, side):
    frame = face_frames(1)[0]
    expected = np.asarray(Image.fromarray(frame).crop(box).resize((side, side), Image.BICUBIC))
    assert np.abs(fit_frame(frame, side, side, crop).astype(int) - expected).mean() < 1


def test_fine_stripes_average_out():
    frame = np.zeros((500, 500, 3), np.uint8)
    frame[:, ::2, 0] = frame[::2, :, 2] = 255
    assert np.abs(fit_frame(frame, 32, 32)[1:-1, 1:-1] - np.array([127.5, 0, 127.5])).max() < 3


def test_memory_layout_makes_no_difference():
    view = noise_frames(1, 50, 70)[0].swapaxes(0, 1)[::-1]
    np.testing.assert_array_equal(fit_frame(view, 16, 16), fit_frame(view.copy(), 16, 16))


@given(st.lists(st.integers(1, 400), min_size=4, max_size=4), st.sampled_from(["centre", "stretch"]))
@example([333, 2, 3, 64], "stretch")
def test_any_size_becomes_any_other(sides, crop):
    fitted = fit_frame(np.full((*sides[:2], 3), (200, 40, 90), np.uint8), *sides[2:], crop)
    assert fitted.shape == (*sides[2:], 3)
    assert np.abs(fitted - np.array([200, 40, 90])).max() <= 2
