from fractions import Fraction
from typing import get_args

import numpy as np
import pytest
from stereo_scenes import assert_shows, film, lossy, packed, scene, texture

from mutoscope.data.films import Layout, open_films
from mutoscope.data.films.detection import half_by_name, right_first_by_name
from mutoscope.errors import UserError

LAYOUTS = get_args(Layout)[1:]


def layout_and_source(pairs):
    (found,) = pairs.report.counts["films"]
    return found["layout"], found["layout_source"]


def doubts(pairs):
    return pairs.report.counts["films"][0]["doubts"]


def tagged(mode):
    return lambda stream: stream.metadata.update(stereo_mode=mode)


@pytest.mark.parametrize("bars", [(0, 0), (16, 0), (0, 24)])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_is_worked_out_and_its_bars_are_cropped(tmp_path, layout, bars):
    pairs = open_films(film(tmp_path / "a.mp4", layout, bars))
    assert layout_and_source(pairs) == (layout, "matching")
    assert_shows(pairs.read(0))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_option_leaves_no_doubt(tmp_path, layout):
    pairs = open_films(film(tmp_path / "a.mkv", layout, configure=tagged("left_right")), layout)
    assert (layout_and_source(pairs), doubts(pairs)) == ((layout, "option"), [])
    assert_shows(pairs.read(0))


@pytest.mark.parametrize(
    ("name", "layout", "options"),
    [
        ("a.mkv", "sbs", {"configure": tagged("left_right")}),
        ("a.mkv", "half-sbs-rl", {"configure": tagged("right_left")}),
        ("a.mkv", "half-tab", {"configure": tagged("top_bottom")}),
        ("a.mkv", "tab-rl", {"configure": tagged("bottom_top")}),
        ("a.mp4", "tab", {"x264-params": "frame-packing=4"}),
    ],
)
def test_the_tag_is_read(tmp_path, name, layout, options):
    pairs = open_films(film(tmp_path / name, layout, **options))
    assert layout_and_source(pairs) == (layout, "tag")
    assert_shows(pairs.read(0))


@pytest.mark.parametrize("layout", ["auto", "half-sbs"])
def test_a_pixel_aspect_of_two_does_not_stretch_twice(tmp_path, layout):
    def wide_pixels(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    assert_shows(open_films(film(tmp_path / "a.mp4", "half-sbs", configure=wide_pixels), layout).read(0))


def test_what_the_pictures_contradict_is_said(tmp_path):
    wrong_tag = open_films(film(tmp_path / "a.mkv", "tab", configure=tagged("left_right")))
    assert "ignored its tag" in wrong_tag.report.details()
    assert_shows(wrong_tag.read(0))
    wrong_eye = open_films(film(tmp_path / "b.mp4", "sbs-rl"), "sbs")
    assert "occlusions suggest otherwise; if that is wrong, give --data.layout sbs-rl" in wrong_eye.report.details()
    with pytest.raises(UserError, match=r"b\.mp4: its halves match side by side, not top and bottom"):
        open_films(tmp_path / "b.mp4", "tab")


def test_an_ambiguous_size_is_said_and_a_name_settles_it(tmp_path, capsys):
    frames = [packed(*scene(columns=120)[:2])]  # 1.25:1, or a squeezed 2.5:1
    assert "1 layout assumed" in open_films(lossy(tmp_path / "a.mp4", frames)).report.summary()
    message = capsys.readouterr().err
    assert "a.mp4: assumed full size" in message
    assert "--data.layout half-sbs" in message
    assert open_films(lossy(tmp_path / "a.3D.HSBS.mp4", frames)).sizes.tolist() == [[96, 240]]
    assert not doubts(open_films(lossy(tmp_path / "a Full-SBS.mp4", frames)))


def test_without_occlusions_the_eye_order_is_only_assumed(tmp_path):
    floor = texture(0, 96, 160, 128)
    slanted = np.stack([np.roll(row, -(y // 16), 0) for y, row in enumerate(floor)])
    (doubt,) = doubts(open_films(lossy(tmp_path / "a.mp4", [packed(floor, slanted)])))
    assert "assumed left eye first" in doubt
    assert "--data.layout sbs-rl" in doubt


@pytest.mark.parametrize(
    ("name", "half", "right_first"),
    [
        ("Film.2012.3D.HSBS.x264", True, None),
        ("Film 3DH-SBS", True, None),
        ("Film_Half-OU_RL", True, True),
        ("Film.FSBS.LR", False, False),
        ("Film (full top and bottom)", False, None),
        ("Film.SBS", None, None),
        ("The House of Tab Girl, 24 hours", None, None),
    ],
)
def test_names(name, half, right_first):
    assert (half_by_name(name), right_first_by_name(name)) == (half, right_first)


@pytest.mark.parametrize("layout", ["sbs", "tab"])
def test_bars_around_the_whole_frame(tmp_path, layout):
    frame = np.pad(packed(*scene()[:2], layout), [(20, 20), (12, 12), (0, 0)])
    assert_shows(open_films(lossy(tmp_path / "a.mp4", [frame])).read(0))


def test_subtitles_and_a_logo_do_not_keep_the_bars(tmp_path):
    frames = [packed(*scene(seed)[:2], bars=(24, 0)) for seed in range(8)]
    for frame in frames:
        frame[128:136, 40:120] = frame[128:136, 200:280] = 255
    frames[1][:] = 200
    assert_shows(open_films(lossy(tmp_path / "a.mp4", frames)).read(0))
