"""What the commands take, and what `--out` may replace."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from labelled_videos import PROBE, blinking, class_folders
from miniatures import encode, frame_folder, noise_frames
from PIL import Image
from tiny import TINY

from mutoscope.cli.main import main
from mutoscope.media import read_flow


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MUTOSCOPE_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.chdir(folder)
        class_folders(Path("videos"), ["anna", "ben"])
        main([*PROBE, "--data.root=videos", "--trainer.default_root_dir=probe"])
        unscored = ["--trainer.max_steps=1", "--trainer.limit_val_batches=0", "--trainer.accelerator=cpu"]
        main(["fit", "-c", "svgan/mocogan", *TINY, *unscored, "--trainer.default_root_dir=gan"])
        small = ["--model.width=2", "--data.size=16", "--data.batch_size=2"]
        main(["fit", "-c", "geometry/quick", *small, *unscored, "--trainer.default_root_dir=flow"])
    return folder


@pytest.fixture(autouse=True)
def _in_a_copy(trained, isolated):
    shutil.copytree(trained, ".", dirs_exist_ok=True)


def every_file():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("command", "out"),
    [
        (["sample", "gan", "--count=1"], "out.gif"),
        (["flow", "flow", "videos/red/anna_1.mkv"], "out.mkv"),
        (["embed", "probe", "videos"], "out.npz"),
        (["classify", "probe", "videos"], "videos/out.csv"),
        (["explain", "probe", "videos/red/anna_1.mkv"], "out.png"),
    ],
)
def test_out_replaces_only_what_the_command_wrote_unless_told_to(cli, refused, command, out):
    cli(*command, "--out", out)
    cli(*command, "--out", out)
    Path(out).write_text("mine")
    assert "--overwrite" in refused(*command, "--out", out)
    assert Path(out).read_text() == "mine"
    cli(*command, "--out", out, "--overwrite")
    assert Path(out).read_bytes() != b"mine"


def test_features_that_lie_among_the_videos_are_no_input(cli):
    for _ in range(2):
        cli("embed", "probe", "videos", "--out=videos/features.npz")
    embedded = np.load("videos/features.npz")
    assert (len(embedded["paths"]), len(embedded["skipped"])) == (6, 0)


def test_a_forgotten_name_or_another_commands_file_is_not_replaced(cli, refused):
    cli("sample", "gan", "--count=1", "--out=clip.gif")
    np.savez("mine.npz", notes=[1])
    before = every_file()
    assert "--overwrite" in refused("explain", "probe", "--out", *sorted(Path("videos/red").iterdir()))
    assert "--overwrite" in refused("explain", "probe", "videos/red/ben_1.mkv", "--out=clip.gif")
    assert "--overwrite" in refused("embed", "probe", "videos", "--out=mine.npz")
    assert every_file() == before


def test_not_even_overwrite_replaces_an_input_or_a_runs_records(cli, refused):
    frame_folder(Path("frames"), blinking("red", 0))
    np.savez("clips.npz", np.stack([blinking("red", 1), blinking("red", 2)]))
    Path("link.mkv").symlink_to("videos/red/anna_1.mkv")
    Path("list.txt").write_text("videos/red/anna_1.mkv red\n")
    before = every_file()
    for *command, out in [
        ("explain", "probe", "frames", "frames/1.png"),
        ("explain", "probe", "frames", "frames/8.png"),
        ("explain", "probe", "link.mkv", "videos/red/anna_1.mkv"),
        ("explain", "probe", "list.txt", "link.mkv"),
        ("embed", "probe", "clips.npz", "clips.npz"),
        ("flow", "flow", "frames/1.png", "frames/2.png", "frames/2.png"),
        ("flow", "flow", "link.mkv", "./link.mkv"),
    ]:
        assert "part of the input" in refused(*command, "--out", out, "--overwrite")
    for *command, out in [
        ("classify", "probe", "frames", "gan/metrics.csv"),
        ("classify", "probe", "frames", "probe/scores.csv"),
        ("embed", "probe", "frames", "probe/scores.npz"),
        ("explain", "probe", "frames", "probe/confusion.png"),
        ("sample", "gan", min(Path("gan/samples").glob("*.gif"))),
    ]:
        assert "run's own records" in refused(*command, "--out", out, "--overwrite")
    for command in [("sample", "gan"), ("flow", "flow", "link.mkv"), ("explain", "probe", "videos")]:
        assert "not empty" in refused(*command, "--out=frames", "--overwrite")
    assert every_file() == before
    cli("classify", "probe", "frames", "--out=probe/mine.csv")


def test_flow_takes_two_wide_images_as_a_pair_and_two_stacks_as_videos(cli, refused):
    first, second = map(Image.fromarray, noise_frames(2, 32, 256))
    first.save("first.png")
    second.save("second.png")
    cli("flow", "flow", "first.png", "second.png", "--out=pair.flo")
    assert read_flow(Path("pair.flo")).shape == (32, 256, 2)
    cli("flow", "flow", "first.png", "second.png", "--out=pair")
    assert [read_flow(path).shape for path in Path("pair").iterdir()] == [(32, 256, 2)]
    cli("flow", "flow", "first.png", "--out=strip")
    assert [read_flow(path).shape for path in Path("strip").iterdir()] == [(32, 32, 2)] * 7

    first.copy().save("stack.tif", save_all=True, append_images=[second.copy()])
    assert "can hold one pair's" in refused("flow", "flow", "stack.tif", "stack.tif", "--out=a.flo")


@pytest.mark.parametrize("line", ["{} 2", "{}\tvery red", "{},red", '"{}" red', "{} 8 2"])
def test_classify_reads_a_list_of_paths_and_labels(cli, line):
    encode(Path("videos/red/my clip 2.mkv"), blinking("red", 9))
    names = ["red/my clip 2.mkv", "blue/anna_1.mkv"]
    Path("videos/list.txt").write_text("".join(line.format(name) + "\n" for name in names))
    found = json.loads(cli("classify", "probe", "videos/list.txt", "--json").out)
    assert [(video["path"], video["label"]) for video in found["videos"]] == [
        (f"videos/{name}", Path(name).parent.name) for name in names
    ]
    assert not found["skipped"]


@pytest.mark.parametrize("command", [PROBE, ["fit", "-c", "action/quick"]])
def test_the_names_of_splits_are_never_classes(refused, command):
    Path("k400").mkdir()
    Path("videos/red").rename("k400/train")
    Path("videos/blue").rename("k400/val")
    assert "train, val in k400 are splits, and not classes" in refused(*command, "--data.root=k400")
