import numpy as np
import pytest
from miniatures import encode
from PIL import Image

from mutoscope.data.films import open_films
from mutoscope.errors import UserError

VIEWS_2003, VIEWS_2005 = ("im2", "im6", "disp2", "disp6"), ("view1", "view5", "disp1", "disp5")


def middlebury(folder, names, steps_in_a_pixel):
    """Both views, and the left one's disparity, which is NaN where it is unknown or hidden from the right view."""
    left, right, of_left, of_right = (np.asarray(Image.open(folder / f"{name}.png")) for name in names)
    of_left, of_right = of_left / steps_in_a_pixel, of_right / steps_in_a_pixel
    ends = np.rint(np.arange(left.shape[1]) - of_left).astype(int)
    seen = (of_left > 0) & (ends >= 0) & (np.abs(np.take_along_axis(of_right, ends.clip(0), 1) - of_left) <= 1)
    box = np.s_[: left.shape[0] // 4 * 4, : left.shape[1] // 4 * 4]  # H.264 needs even sides, at half size too
    return [left[box], right[box]], np.where(seen, of_left, np.nan)[box]


@pytest.mark.parametrize(
    ("scene", "names", "steps", "layout", "bar", "most_error"),
    [
        ("cone", VIEWS_2003, 4, "tab-rl", 46, 1.5),
        ("Cloth3", VIEWS_2005, 2, "half-sbs", 0, 3),
        ("Reindeer", VIEWS_2005, 2, "sbs", 46, 1.5),
    ],
)
def test_middlebury(test_data, tmp_path, scene, names, steps, layout, bar, most_error):
    views, truth = middlebury(test_data / "middlebury-stereo" / scene, names, steps)
    views = [np.pad(view, [(bar, bar), (0, 0), (0, 0)]) for view in views]
    frame = Image.fromarray(np.concatenate(views[:: -1 if "-rl" in layout else 1], axis=int("sbs" in layout)))
    if "half" in layout:
        frame = frame.resize(views[0].shape[1::-1], Image.LANCZOS)
    pairs = open_films(encode(tmp_path / "a.mp4", [np.asarray(frame)], "libx264", "yuv420p", {"crf": "16"}))
    assert pairs.report.counts["films"][0]["layout"] == layout

    _, disparity = pairs.read(0)
    found = np.asarray(Image.fromarray(disparity).resize(truth.shape[::-1], Image.NEAREST))
    errors = np.abs(found * truth.shape[1] / disparity.shape[1] - truth)
    assert np.isfinite(errors).sum() >= 0.8 * np.isfinite(truth).sum()
    assert np.nanmean(errors) <= most_error


def test_ordinary_videos_are_flat(test_data):
    with pytest.raises(UserError, match="flat 2D"):
        open_films(test_data / "hmdb51")
