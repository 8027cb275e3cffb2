"""An accuracy counts only videos that are held out, however a network and its data come together."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from labelled_videos import BRIEF, BY_NAME, FIT, PROBE, blinking, class_folders, scores_of
from miniatures import encode, frame_folder, noise_frames
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.svm import SVC
from tiny import quiet_trainer

from mutoscope import ActionFinetuneModule, LabelledDataModule, SceneProbeModule
from mutoscope.metrics import svm


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    return class_folders(tmp_path_factory.mktemp("videos"))


@pytest.fixture
def result(cli):
    return lambda *arguments: json.loads(cli(*arguments, "--json").out)


def scored(module, data, **options):
    quiet_trainer().test(module, datamodule=data, verbose=False, **options)
    return module.predictions


def test_copied_folders_of_frames_count_once(result):
    for number in range(16):
        frame_folder(Path(f"videos/{'ab'[number % 2]}/{number}"), noise_frames(4, seed=number))
    alone = result(*PROBE, "--data.root=videos")
    for number in range(16):
        copy = frame_folder(Path(f"videos/{'ab'[number % 2]}/{number} - Copy"), noise_frames(4, seed=number), "f{}.png")
        (copy / "Thumbs.db").write_text(str(number))
    with_copies = result(*PROBE, "--data.root=videos")
    assert (with_copies["accuracy"], with_copies["count"], with_copies["skipped"]) == (alone["accuracy"], 16, 16)
    assert alone["accuracy"] < 0.8


def test_fuse_joins_videos_by_content_and_not_by_name(cli, result, refused, videos):
    for video in shutil.copytree(videos, Path("renamed")).glob("*/*"):
        video.rename(video.with_stem(video.stem[::-1]))
    for root in (videos, "renamed", class_folders(Path("others"), seed=50)):
        cli(*PROBE, "--data.root", root)
    fused = result("fuse", "runs/001", "runs/002", "--out=fused")
    assert (fused["count"], fused["missing"]) == (15, 0)
    assert np.load("fused/scores.npz")["scores"] == pytest.approx(np.load("runs/001/scores.npz")["scores"], abs=0.01)
    assert result("fuse", "fused", "runs/002")["count"] == 15
    assert "no test video in common" in refused("fuse", "runs/001", "runs/003")


@pytest.mark.parametrize(
    "use",
    [
        lambda data: data.setup("test"),
        lambda data: data.report,
        lambda data: data.test_dataloader(),
        lambda data: quiet_trainer(max_steps=1).fit(ActionFinetuneModule(width=2, stages=1), datamodule=data),
        lambda data: scored(SceneProbeModule(width=2, stages=2), data),
    ],
    ids=["set up", "report", "loader", "fitted", "probed"],
)
def test_a_datamodule_that_was_used_before_gives_the_probe_the_same_clips(videos, use):
    probe, used = SceneProbeModule(width=4, stages=1), LabelledDataModule(videos, samples=2, batch_size=2)
    expected = scored(probe, LabelledDataModule(videos, samples=2))
    use(used)
    assert len(expected.videos) == 15
    assert np.array_equal(scored(probe, used).scores, expected.scores)


def test_a_loaded_module_is_never_scored_on_what_it_learned_from(videos):
    module, trainer = ActionFinetuneModule(width=2, stages=1), quiet_trainer(max_steps=1)
    trainer.fit(module, datamodule=(data := LabelledDataModule(videos, samples=2, test_share=0.6)))
    trainer.save_checkpoint("action.ckpt")
    held_out = scored(module, data)
    assert len(held_out.videos) == 9

    def loaded():
        return ActionFinetuneModule.load_from_checkpoint("action.ckpt")

    moved = shutil.copytree(videos, Path("moved"))
    (moved / "red/anna_1.mkv").rename(moved / "red/zoe_1.mkv")
    assert set(scored(loaded(), LabelledDataModule(moved, test_share=0.6)).ids) == set(held_out.ids)
    for options in ({"test_share": 0.8}, {"test_share": 0.6, "split": 2}):
        assert set(scored(loaded(), LabelledDataModule(videos, **options)).ids) <= set(held_out.ids)
        new = ActionFinetuneModule(width=2, stages=1)
        assert set(scored(new, LabelledDataModule(videos, **options), ckpt_path="action.ckpt").ids) <= set(held_out.ids)

    loader = LabelledDataModule(videos, size=16, gap=2, samples=2, test_share=0.8).test_dataloader()
    quiet_trainer().test(plainly := loaded(), loader, verbose=False)
    assert plainly.predictions.videos.tolist() == held_out.videos.tolist()
    assert plainly.predictions.scores == pytest.approx(held_out.scores)


def test_another_official_split_scores_only_its_own_videos_that_are_held_out(cli, result, refused):
    def names(groups):
        return [f"{label}/v_{label}_g0{group}_c01.avi" for group in groups for label in "AB"]

    for video, name in enumerate(names("1234")):
        encode(Path("ucf/UCF-101") / name, blinking("red", video), "mpeg4", "yuv420p")
    for split, (train, test) in enumerate([("34", "12"), ("14", "23"), ("12", "34")], 1):
        Path(f"ucf/trainlist0{split}.txt").write_text("\n".join(names(train)))
        Path(f"ucf/testlist0{split}.txt").write_text("\n".join(names(test)))
    cli("fit", "-c", "action/ucf101", *BRIEF, "--data.root=ucf")
    assert result("test", "-c", "runs/001")["count"] == 4
    second = result("test", "-c", "runs/001", "--data.split=2")
    assert second["count"] == 2
    assert "split 2" in second["data"]
    assert "Not scored: 2 videos whose labels" in " ".join(second["notes"])
    assert sorted(scores_of("runs/001")) == sorted(names("12"))
    assert "has learned from" in refused("test", "-c", "runs/001", "--data.split=3")


def test_what_an_encoder_has_seen_follows_it_everywhere(cli, result, videos):
    def held_out(command, *options):
        run = f"run{len(list(Path().glob('run*')))}"
        cli(*command, "--data.root", videos, "--data.test_share=0.6", f"--trainer.default_root_dir={run}", *options)
        if command == FIT:
            cli("test", "-c", run)
        return set(scores_of(run))

    unseen = held_out(FIT)
    assert len(unseen) == 9
    assert held_out(PROBE, "--model.init_from=run0") == unseen
    assert held_out(PROBE, "--model.init_from=run1") == unseen
    cli("export", "run2", "--out=export")
    assert held_out(PROBE, "--model.init_from=export") == unseen
    assert held_out(FIT, "--model.init_from=export", "--model.freeze=true", "--data.test_share=0.8") == unseen
    assert len(held_out(PROBE)) == 15
    assert result("fuse", "run5", "run3")["count"] == 9

    cli(*FIT, "--data.root", class_folders(Path("others"), seed=50), "--model.init_from=export")
    assert held_out(PROBE, "--model.init_from=runs/001") == unseen


def test_a_frozen_encoder_has_seen_nothing_and_its_head_has(cli, result, videos):
    cli(*FIT, "--data.root", videos, "--model.freeze=true")
    assert result(*PROBE, "--data.root", videos, "--model.init_from=runs/001")["count"] == 15
    assert result("test", "-c", "runs/001", "--data.root", shutil.copytree(videos, "moved"))["count"] == 3


def test_a_new_video_of_a_person_that_an_encoder_has_seen_is_not_held_out(cli, result):
    root = class_folders(Path("videos"))
    cli(*FIT, "--data.root", root, BY_NAME)
    for number, video in enumerate(sorted(root.glob("red/*"))):
        encode(video.with_stem(video.stem + "b"), blinking("red", 50 + number))
    assert result(*PROBE, "--data.root", root, BY_NAME, "--model.init_from=runs/001")["count"] == 4


@pytest.mark.parametrize("limit", ["--trainer.limit_test_batches=7", "--trainer.fast_dev_run=7"])
@pytest.mark.parametrize("command", [FIT, PROBE], ids=["tuned", "probe"])
def test_a_limited_test_replaces_nothing(cli, result, refused, videos, command, limit):
    def records():
        files = [*Path("runs/001").glob("*.*"), *Path("runs/001/checkpoints").iterdir()]
        return {path: path.read_bytes() for path in files}

    cli(*command, "--data.root", videos, "--data.test_share=0.6")
    whole, before = result("test", "-c", "runs/001"), records()
    if command == FIT:
        limited = result("test", "-c", "runs/001", limit)
        assert (limited["count"], limited["skipped"]) == (7, whole["count"] - 7)
    else:  # its test is the run itself
        assert "a new folder" in refused("test", "-c", "runs/001", limit)
    assert records() == before


def test_many_videos_are_left_out_in_folds_of_whole_groups(cli, result, monkeypatch):
    for number in range(48):
        encode(Path(f"videos/{'abc'[number % 3]}/p{number // 2}_{number}.mkv"), noise_frames(3, seed=number))
    options = [*PROBE, "--data.root=videos", r"--data.groups=^(p\d+)_"]
    assert "folds" not in str(result(*options)["notes"])
    monkeypatch.setattr(svm, "MOST_LEFT_OUT_SINGLY", 47)
    folded = result(*options)
    assert (folded["count"], folded["groups"]) == (48, 24)
    assert "5 folds" in folded["notes"][0]

    cli("embed", folded["run"], "videos", "--out=features.npz")
    embedded, stored = np.load("features.npz"), np.load(f"{folded['run']}/scores.npz")
    features = embedded["features"][np.argsort(embedded["paths"])]
    folds = svm.folds_of(stored["groups"], stored["labels"])
    assert len(set(zip(stored["groups"], folds, strict=True))) == 24
    assert sorted(np.bincount(folds)) == [8, 10, 10, 10, 10]
    plain = SVC(kernel="linear", C=folded["C"])
    expected = cross_val_predict(plain, features, stored["labels"], cv=PredefinedSplit(folds))
    assert stored["scores"].argmax(1).tolist() == expected.tolist()


def test_a_few_people_are_left_out_one_at_a_time_however_many_videos_they_have():
    assert svm.folds_of(np.arange(5000) % 9, np.arange(5000) % 4) is None
