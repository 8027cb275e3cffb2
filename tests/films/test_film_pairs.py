import json
import pickle
import threading
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from miniatures import encode, frame_folder, strip
from PIL import Image
from stereo_scenes import assert_shows, film, lossy, packed, scene, texture

from mutoscope.data.films import entries, open_films
from mutoscope.data.films.disparity import Drop, Pair, estimate
from mutoscope.errors import UserError
from mutoscope.media import frames_near, read_header


def flat_video(path):
    return lossy(path, [texture(seed, 96, 160, 128) for seed in range(3)])


def test_pairs_come_by_film_and_in_time_order(tmp_path):
    film(tmp_path / "deep/er/10.mp4", "tab", seeds=[5])
    film(tmp_path / "deep/er/2.mp4", seeds=range(3))
    pairs = pickle.loads(pickle.dumps(open_films(tmp_path)))
    assert (len(pairs), pairs.films.tolist(), pairs.sizes.tolist()) == (4, [0, 0, 0, 1], [[96, 160]] * 4)
    for index, seed in enumerate([0, 1, 2, 5]):
        assert_shows(pairs.read(index), seed)
    assert json.loads(json.dumps(pairs.report.as_json(), default=str))["films"][0]["kept"] == 3


def test_every_spaces_the_samples_and_a_short_clip_still_gives_some(tmp_path):
    path = film(tmp_path / "a.mp4", seeds=[frame // 4 for frame in range(40)])
    pairs = open_films(path, "sbs", every=4 / 25)
    assert len(pairs) == 10
    assert_shows(pairs.read(7), 7)
    assert len(open_films(path, "sbs")) == 8


def test_room_is_checked_first(tmp_path, monkeypatch):
    film(tmp_path / "a.mp4", seeds=range(3))
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(UserError, match=r"needs about 27.6 kB more, and 1.0 kB is free"):  # 3 pairs of 96 rows
        open_films(tmp_path)


def test_disparity_is_in_the_pixels_of_the_smaller_pair(tmp_path):
    left, right, truth = scene(rows=192, columns=320, far=-6, near=10)
    images, disparity = open_films(lossy(tmp_path / "a.mp4", [packed(left, right)]), height=96).read(0)
    assert images.shape == (2, 96, 160, 3)
    assert np.nanmean(np.abs(disparity - truth[::2, ::2] / 2)) < 0.5


def test_what_the_right_view_lacks_is_not_valid():
    left, right, _ = scene(far=6, near=18)
    disparity = estimate(np.stack([left, right])).disparity
    assert np.isnan(disparity[:, :5]).all()
    assert np.isnan(disparity[20:, 86:95]).mean() > 0.8  # behind the second post


def test_a_small_vertical_offset_is_mended():
    left, right, _ = scene()
    images, disparity, drop = estimate(np.stack([left, np.roll(right, 2, 0)]))
    assert drop is None
    assert np.isnan(disparity[-2:]).all()
    assert_shows((images, disparity))


def test_bad_frames_are_dropped_by_cause_and_shown(tmp_path):
    left, right, _ = scene()
    bad = [(left * 0, right * 0), (left, left), (left, np.roll(right, 7, 0)), (left, scene(9)[1])]
    frames = [packed(*views) for views in bad + [(left, right)] * 4]
    report = open_films(lossy(tmp_path / "a.mp4", frames)).report
    assert report.counts["films"][0]["dropped"] == {
        "blank": 1,
        "no depth": 1,
        "vertical offset": 1,
        "views don't match": 1,
    }
    assert "1 film, 4 pairs; 4 frames dropped" in report.summary()
    assert "kept 4 of 8 sampled frames; dropped 1 (blank)" in report.details()
    assert str(report.counts["contact_sheet"]) in report.details()
    with Image.open(report.counts["contact_sheet"]) as sheet:
        assert (np.asarray(sheet) == (255, 128, 112)).all(2).any()  # the colour of a dropped frame's caption


def test_what_is_no_3d_film_is_refused_by_name(tmp_path):
    flat_video(tmp_path / "flat.mp4")
    lossy(tmp_path / "twice.mp4", [packed(scene()[0], scene()[0])])
    lossy(tmp_path / "black.mp4", [np.zeros((96, 320, 3), np.uint8)])
    lossy(tmp_path / "tiny.mp4", [texture(0, 8, 16, 128)])
    (tmp_path / "text.mp4").write_text("no video")
    with pytest.raises(UserError, match=r"(?s)Nothing in .* gives a stereo pair.*flat\.mp4: it seems to be a flat 2D"):
        open_films(tmp_path)
    film(tmp_path / "good.mp4")
    pairs = open_films(tmp_path)
    causes = {"flat": "flat 2D", "twice": "flat 2D", "black": "blank", "tiny": "32 pixels", "text": "not a video"}
    assert (len(pairs), len(pairs.report.counts["refused"])) == (1, 5)
    for path, cause in map(dict.values, pairs.report.counts["refused"]):
        assert causes[path.stem] in cause
        assert f"Refused {path}" in pairs.report.details()
    with pytest.raises(UserError, match="flat 2D"):
        open_films(tmp_path / "flat.mp4", "half-sbs")


@pytest.mark.parametrize(
    ("options", "message"),
    [({}, "There are no films"), ({"layout": "ou"}, "half-tab"), ({"every": 0}, "every"), ({"height": 8}, "height")],
)
def test_mistakes(tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        open_films(tmp_path, **options)


def test_left_and_right_folders(tmp_path):
    for eye, name in enumerate(["Left", "Right"]):
        folder = frame_folder(tmp_path / name, [scene(seed)[eye] for seed in range(2)], f"{{}}_{name[0]}.png")
        Image.fromarray(scene(2, rows=64)[eye]).save(folder / "10.png")
        Image.fromarray(scene(rows=64 + eye)[eye]).save(folder / "11.png")
        (folder / "12.png").write_text("no image")
        lossy(folder / "video.mp4", [np.pad(scene(seed)[eye], [(8, 8), (0, 0), (0, 0)]) for seed in (3, 4)])
    flat_video(tmp_path / "Right/alone.mp4")
    pairs = open_films(tmp_path)
    assert pairs.films.tolist() == [0, 0, 0, 1, 1]
    for seed in range(5):
        assert_shows(pairs.read(seed), seed, rows=64 if seed == 2 else 96)
    assert pairs.report.counts["films"][0]["dropped"] == {"views differ in size": 1, "unreadable image": 1}
    assert [file["path"].name for file in pairs.report.counts["refused"]] == ["alone.mp4"]


def test_left_and_right_videos_that_differ(tmp_path):
    left, right, _ = scene()
    lossy(tmp_path / "left/a.mp4", [left])
    lossy(tmp_path / "right/a.mp4", [right[:64]])
    with pytest.raises(UserError, match="not the size of"):
        open_films(tmp_path)
    lossy(tmp_path / "right/a.mp4", [right] * 10)
    assert "assumed that it starts with" in open_films(tmp_path).report.details()


def test_a_folder_of_packed_frames(tmp_path):
    pairs = open_films(frame_folder(tmp_path / "frames", [packed(*scene(seed)[:2], "tab") for seed in range(2)]))
    assert_shows(pairs.read(1), 1)


def test_a_strip_is_no_film(tmp_path):
    with pytest.raises(UserError, match="image strip"):
        open_films(strip(tmp_path / "a.png", [texture(0, 64, 64, 128)] * 8))


def test_only_what_changed_or_broke_is_made_again(tmp_path, monkeypatch):
    film(tmp_path / "a.mp4"), film(tmp_path / "b.mp4"), flat_video(tmp_path / "c.mp4")
    first = open_films(tmp_path).report
    made, sample = [], entries.sample
    monkeypatch.setattr(entries, "sample", lambda film, *a, **k: made.append(film.path.name) or sample(film, *a, **k))
    assert (open_films(tmp_path).report, made) == (first, [])
    (tmp_path / "a.mp4").rename(tmp_path / "a, renamed.mp4")
    film(tmp_path / "b.mp4", seeds=[1])
    assert_shows(open_films(tmp_path).read(1), 1)
    assert made == ["b.mp4"]
    for file in first.counts["cache_folder"].glob("?" * 32):
        file.write_bytes(b"short")
    assert_shows(open_films(tmp_path).read(0))
    assert open_films(tmp_path, height=64).sizes[0, 0] == 64


def test_one_film_is_matched_in_parallel(tmp_path, monkeypatch):
    both = threading.Barrier(2, timeout=20)
    monkeypatch.setattr(entries, "usable_cores", lambda: 2)
    monkeypatch.setattr(entries, "estimate", lambda images: (both.wait(), estimate(images))[1])
    assert len(open_films(film(tmp_path / "a.mp4", seeds=range(2)))) == 2


def test_a_long_film_is_never_held_whole(tmp_path, monkeypatch):
    frame, length = packed(*scene()[:2]), 600
    path = lossy(tmp_path / "a.mp4", [frame] * length, preset="ultrafast")
    monkeypatch.setattr(entries, "usable_cores", lambda: 2)
    monkeypatch.setattr(entries, "estimate", lambda images: Pair(images, np.zeros((96, 160)), Drop.FLAT))
    tracemalloc.start()
    try:
        with pytest.raises(UserError, match=f"{length} "):
            open_films(path, "sbs", every=0.01)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < length * frame.nbytes / 8


@pytest.mark.parametrize(("name", "container"), [("a.mp4", None), ("a.ts", None), ("a.mkv", {"live": "1"})])
def test_a_look_at_a_long_video_reaches_across_it(tmp_path, name, container):
    frames = [np.full((16, 16, 3), index // 5, np.uint8) for index in range(1000)]
    path = encode(tmp_path / name, frames, "libx264", "yuv420p", {"g": "25", "crf": "5"}, container)
    assert read_header(path)[:2] == pytest.approx((25, 40), abs=0.5)
    assert [frame.mean() for frame in frames_near(path, [2, 20, 36])] == pytest.approx([10, 100, 180], abs=8)
