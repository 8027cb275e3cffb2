import os
from pathlib import Path

import pytest
from miniatures import encode, frame_folder, noise_frames, strip

from mutoscope.errors import UserError
from mutoscope.media import declared_frames, find_footage, find_videos, read_video


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def found(root):
    return [path.relative_to(root).as_posix() for path in find_videos(root)]


def test_every_kind_at_any_depth_in_natural_order(tmp_path):
    touch(tmp_path, "10.mp4", "2.MOV", "a/b/c/d.gif", "notes.txt")
    frame_folder(tmp_path / "3", noise_frames(2))
    strip(tmp_path / "a/wide.png", noise_frames(8))
    assert found(tmp_path) == ["2.MOV", "3", "10.mp4", "a/b/c/d.gif", "a/wide.png"]


def test_the_root_may_be_one_video(tmp_path):
    touch(tmp_path, "a.mp4")
    assert find_videos(tmp_path / "a.mp4") == [tmp_path / "a.mp4"]
    assert found(frame_folder(tmp_path / "frames", noise_frames(2))) == ["."]


def test_numbered_strips_are_each_a_video_even_a_broken_one(tmp_path):
    touch(tmp_path, "0.jpg")
    strip(tmp_path / "1.jpg", noise_frames(8))
    strip(tmp_path / "2.jpg", noise_frames(9))
    assert found(tmp_path) == ["0.jpg", "1.jpg", "2.jpg"]


@pytest.mark.parametrize("name", ["clip{}.jpg", "clip{}.mp4.jpg", "thumb_{}.png"])
def test_thumbnails_are_not_frames(tmp_path, name):
    touch(tmp_path, "clip0.mp4", "clip1.mp4")
    frame_folder(tmp_path, noise_frames(2), name)
    assert found(tmp_path) == ["clip0.mp4", "clip1.mp4"]


def test_clutter_and_runs_are_passed_over(tmp_path):
    touch(tmp_path, "a.mp4", "._a.mp4", "__MACOSX/a.mp4", ".trash/b.mp4", "configured/config.yaml", "configured/c.mp4")
    touch(tmp_path / "runs/1", "config.yaml", "checkpoints/last.ckpt", "samples/100.gif")
    assert found(tmp_path) == ["a.mp4", "configured/c.mp4"]
    assert found(tmp_path / "runs/1/samples") == ["100.gif"]


def test_links_are_followed_but_not_in_circles(tmp_path):
    touch(tmp_path, "root/a/1.mp4", "elsewhere/2.mp4", "beside.mp4")
    links = {
        "a/back": "root",
        "up": ".",
        "b": "elsewhere",
        "c": "elsewhere",
        "itself": "root/itself",
        "lost.mp4": "gone",
    }
    for link, target in links.items():
        (tmp_path / "root" / link).symlink_to(tmp_path / target)
    assert found(tmp_path / "root") == ["a/1.mp4", "b/2.mp4", "lost.mp4"]


def test_a_folder_goes_by_its_own_name_before_a_links(tmp_path):
    touch(tmp_path, "walk/1.mp4", ".store/2.mp4")
    for link, target in {"latest": "walk", "z": "walk", "kept": ".store"}.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    assert found(tmp_path) == ["kept/2.mp4", "walk/1.mp4"]


def test_footage_is_found_by_the_same_rules(tmp_path):
    touch(tmp_path, "root/a.JPG", "root/__MACOSX/a.jpg", "root/@eaDir/a.jpg", "root/.git/b.png", "other/c.mp4")
    (tmp_path / "root/link").symlink_to(tmp_path / "other")
    (tmp_path / "root/folder.png").mkdir()
    assert find_footage(tmp_path / "root") == [tmp_path / "root/a.JPG", tmp_path / "root/link/c.mp4"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_never_opened(tmp_path):
    os.mkfifo(tmp_path / "1.png")
    (tmp_path / "2.png").symlink_to(tmp_path / "1.png")
    assert found(tmp_path) == []


def test_a_tilde_is_home_only_where_it_can_mean_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    touch(tmp_path, "videos/a.mp4")
    touch(Path(), "~draft/b.mp4", "~/c.mp4")
    assert find_videos("~") == find_videos("~/videos") == [tmp_path / "videos/a.mp4"]
    assert [find_videos(name) for name in ("~draft", "~/c.mp4")] == [[Path("~draft/b.mp4")], [Path("~/c.mp4")]]
    with pytest.raises(UserError, match="~nobody-here does not exist"):
        find_videos("~nobody-here")


def test_a_missing_root_is_named(tmp_path):
    with pytest.raises(UserError, match="nowhere does not exist"):
        find_videos(tmp_path / "nowhere")


@pytest.mark.parametrize("name", ["camera.h264", "camera.264", "camera.dat", "camera"])
def test_a_raw_stream_is_found_by_its_suffix_or_its_first_bytes(tmp_path, name):
    encode(tmp_path / "a.h264", noise_frames(12), "libx264", "yuv420p").rename(tmp_path / name)
    (tmp_path / "notes.dat").write_text("not a video")
    assert found(tmp_path) == [name]
    assert len(read_video(tmp_path / name)) == round(declared_frames(tmp_path / name)) == 12


@pytest.mark.parametrize("flow", [("flow_x_{}.png", "flow_y_{}.png"), ("x_{}.png", "y_{}.png"), ("flow_{}.png",)])
def test_flow_images_are_left_out(tmp_path, flow):
    frame_folder(tmp_path, noise_frames(5), "img_{}.png")
    for name in flow:
        frame_folder(tmp_path, noise_frames(4, seed=1), name)
    assert found(tmp_path) == ["."]
    assert (read_video(tmp_path) == noise_frames(5)).all()


@pytest.mark.parametrize(
    "names", [("cam1_{}.png", "cam2_{}.png"), ("left{}.png", "right{}.png"), ("t{}_c1.png", "t{}_c2.png")]
)
def test_each_sequence_in_a_folder_is_a_video(tmp_path, names):
    for seed, name in enumerate(names):
        frame_folder(tmp_path, noise_frames(12, seed=seed), name)
    assert found(tmp_path) == [name.format("*") for name in names]
    for seed, video in enumerate(find_videos(tmp_path)):
        assert find_videos(video) == [video]
        assert (read_video(video) == noise_frames(12, seed=seed)).all()
