import pytest
from film_disparity import load_scene, measure, passes, write_film

from mutoscope.data.films import open_films
from mutoscope.errors import UserError


@pytest.mark.parametrize(
    ("name", "layout", "letterboxed"),
    [("cone", "tab-rl", True), ("Cloth3", "half-sbs", False), ("Reindeer", "sbs", True)],
)
def test_middlebury(test_data, tmp_path, name, layout, letterboxed):
    scene = load_scene(test_data / "middlebury-stereo" / name)
    film = write_film(tmp_path / "a.mp4", scene, layout, letterboxed, crf=16, frames=1)
    assert passes(measure(film, scene, layout), layout)


def test_ordinary_videos_are_flat(test_data):
    with pytest.raises(UserError, match="flat 2D"):
        open_films(test_data / "hmdb51")
