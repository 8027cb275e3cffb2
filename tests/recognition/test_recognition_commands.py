import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from labelled_videos import BRIEF, BY_NAME, COLOURS, FIT, PROBE, blinking, class_folders, scores_of
from miniatures import encode
from PIL import Image
from safetensors.torch import save_file
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.svm import SVC
from tiny import TINY, quiet_trainer, stored_weights
lazy from torchvision.models import resnet18
lazy from torchvision.transforms.functional import normalize

from mutoscope import ActionFinetuneModule, ClipSpec, LabelledDataModule, SceneProbeModule, load_encoder, read_video
from mutoscope.cli.main import main


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    return class_folders(tmp_path_factory.mktemp("videos"))


@pytest.fixture(scope="module")
def tuned(videos, tmp_path_factory):
    run = tmp_path_factory.mktemp("tuned")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MUTOSCOPE_CACHE", str(tmp_path_factory.mktemp("cache")))
        longer = ["--trainer.max_steps=150", "--data.gap=1", "--data.samples=7", "--model.learning_rate=0.1"]
        main([*FIT, *longer, f"--data.root={videos}", BY_NAME, f"--trainer.default_root_dir={run}"])
        main(["test", "-c", str(run)])
    return run


def test_fine_tuning_learns_and_leaves_its_scores(tuned):
    result = json.loads((tuned / "test.json").read_text())
    assert (result["accuracy"], result["count"], result["groups"], result["notes"]) == (1, 3, 1, [])
    assert result["clip"]["count"] == 21
    assert result["by_class"] == {colour: {"accuracy": 1, "count": 1} for colour in COLOURS}
    assert len({Path(video).name for video in scores_of(tuned)}) == 1
    assert Image.open(tuned / "confusion.png").width > 300


def test_classify_agrees_with_test_from_a_run_and_its_export(cli, tuned, videos):
    cli("export", tuned, "--out", "export")
    tested = scores_of(tuned)
    Path("list.txt").write_text("\ufeff" + "".join(f'"{videos / name}"\r\n' for name in tested))
    for source in (tuned, "export"):
        classified = json.loads(cli("classify", source, "list.txt", "--json").out)["videos"]
        for video, row in zip(classified, tested.values(), strict=True):
            assert video["label"] == row["predicted"]
            assert video["scores"] == pytest.approx({colour: float(row[colour]) for colour in COLOURS}, abs=1e-6)


def test_one_bad_file_is_named_and_loses_nothing(cli, refused, tuned, videos):
    Path("=bad.mp4").write_text("not a video")
    printed = cli("classify", tuned, "=bad.mp4", videos / "red", "gone.mp4", "--out", "labels.csv")
    assert "=bad.mp4: it is not a video" in printed.err
    assert "gone.mp4" in printed.err
    assert [line.split()[1] for line in printed.out.splitlines()] == ["red"] * 5
    assert len(Path("labels.csv").read_text().splitlines()) == 6
    assert "it is not a video" in refused("embed", tuned, "=bad.mp4", "--out", "features.npz")
    assert not Path("features.npz").exists()


def test_explain_marks_the_place_that_shows_the_class(cli, refused, tuned, videos):
    frames = np.full((9, 32, 32, 3), 120, np.uint8)
    frames[::3, 19:29, 4:14] = COLOURS["green"]
    assert "green" in cli("explain", tuned, encode(Path("low.mkv"), frames), "--out", "maps.mkv").out
    drawn = read_video("maps.mkv").astype(int)
    change = abs(drawn[[2, 5], 32:] - 120).sum((0, 3))
    row, column = np.argwhere(change >= 0.8 * change.max()).mean(0)
    assert len(drawn) == 9
    assert 19 * 8 < row + 32 < 29 * 8
    assert 4 * 8 < column < 14 * 8

    cli("explain", tuned, videos / "red/anna_1.mkv", videos / "blue/anna_1.mkv", "--out", "many", "--label", "red")
    assert sorted(map(str, Path("many").rglob("*.mp4"))) == ["many/blue/anna_1.mkv.mp4", "many/red/anna_1.mkv.mp4"]
    cli("explain", tuned, "low.mkv", "--out", "sheet.png")
    assert Image.open("sheet.png").size == (4 * 258 - 2, 2 * 258 - 2)
    assert "would be lost" in refused("explain", tuned, "low.mkv", "--out", "low.mkv")
    assert "green" in refused("explain", tuned, "low.mkv", "--out", "a.gif", "--label", "gren")


def test_a_changed_folder_never_moves_a_trained_video_into_the_test(cli, tmp_path):
    root = class_folders(tmp_path / "videos")
    cli(*FIT, "--data.root", root)
    assert "no groups" in cli("test", "-c", "runs/001").out
    before = sorted(scores_of("runs/001"))
    added = [encode(root / f"red/new{number}.mkv", blinking("red", 90 + number)) for number in range(6)]
    encode(root / "amber/new.mkv", blinking("red", 99))
    (root / before[0]).unlink()
    (root / before[1]).write_text("damaged")
    result = json.loads(cli("test", "-c", "runs/001", "--json").out)
    assert set(scores_of("runs/001")) == {*before[2:], *(f"red/{path.name}" for path in added)}
    assert (result["missing"], result["skipped"], result["partial"]) == (1, 2, True)


@pytest.mark.parametrize("command", [FIT, PROBE])
def test_a_run_knows_its_videos_by_their_content(cli, command, tmp_path):
    root = class_folders(tmp_path / "videos")
    cli(*command, "--data.root", root)
    other = class_folders(tmp_path / "other", seed=50)
    shutil.copy(root / "red/anna_1.mkv", other / "red/copy.mkv")
    if command == FIT:
        cli("test", "-c", "runs/001")
        before = set(scores_of("runs/001"))
        for video in root.glob("*/*"):
            video.rename(video.with_name(f"new-{video.name}"))
        assert json.loads(cli("test", "-c", "runs/001", "--json").out)["missing"] == 0
        assert {name.replace("new-", "") for name in scores_of("runs/001")} == before
    result = json.loads(cli("test", "-c", "runs/001", "--data.root", other, "--json").out)
    assert result["count"] == 15 + (command == FIT and "red/anna_1.mkv" in before)
    assert command == FIT or result["accuracy"] == 1


def test_nothing_is_stale_after_more_training(cli, refused, videos):
    cli(*FIT, "--data.root", videos, "--model.one_cycle=false", "--data.validation_share=0")
    cli("test", "-c", "runs/001")
    before = json.loads(cli(*PROBE, "--data.root", videos, "--model.init_from=runs/001", "--json").out)
    assert "Accuracy" in cli("fuse", "runs/001", "runs/002").out
    cli("fit", "-c", "runs/001", "--trainer.max_steps=9")
    assert "Test it first" in refused("fuse", "runs/001", "runs/002")
    after = json.loads(cli("test", "-c", "runs/002", "--json").out)
    assert after["C"] != before["C"]
    assert after["count"] == 3
    assert "Not scored: 12 videos whose labels" in after["notes"][-1]


def test_the_probe_is_an_svm_on_embeds_features_and_classifies_new_videos(cli, videos, tmp_path):
    result = json.loads(cli(*PROBE, "--data.root", videos, BY_NAME, "--json").out)
    cli("embed", result["run"], videos, "--out", "features.npz")
    features, paths = (np.load("features.npz")[name] for name in ("features", "paths"))
    labels, people = zip(*((Path(path).parent.name, Path(path).stem) for path in paths), strict=True)
    svm = SVC(kernel="linear", C=result["C"])
    expected = cross_val_predict(svm, features, labels, groups=people, cv=LeaveOneGroupOut())
    assert [row["predicted"] for row in scores_of(result["run"]).values()] == expected.tolist()
    assert (result["accuracy"], result["count"], result["groups"]) == (1, 15, 5)

    new = class_folders(tmp_path, ["finn"], seed=50)
    assert [line.split()[1] for line in cli("classify", result["run"], new).out.splitlines()] == list(COLOURS)
    assert json.loads(cli("test", "-c", result["run"], "--json").out) == result
    assert SceneProbeModule.load_from_checkpoint("runs/001/checkpoints/last.ckpt").classes == list(COLOURS)


def test_the_probe_counts_what_it_cannot_read(cli, tmp_path):
    root = class_folders(tmp_path, ["anna", "ben"])
    encode(root / "red/short.mkv", blinking("red", 70, length=2))
    (root / "broken").mkdir()
    (root / "broken/1.mkv").write_bytes(b"not a video")
    result = json.loads(cli(*PROBE, "--data.root", root, "--json").out)
    assert (result["count"], result["skipped"], result["classes"]) == (7, 1, 3)
    assert "1 video unusable: broken/1.mkv" in result["notes"][-1]


def test_two_ranks_probe_as_one_does(cli, videos):
    one = json.loads(cli(*PROBE, "--data.root", videos, "--json").out)
    command = [sys.executable, "-m", "mutoscope", *PROBE, f"--data.root={videos}", "--trainer.devices=2", "--json"]
    two = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    assert two == one | {"run": "runs/002", "C": pytest.approx(one["C"])}


def test_an_encoder_comes_from_geometry_and_can_be_frozen(cli, refused, videos):
    geometry = ["--model.width=2", "--data.size=16", "--trainer.max_steps=2", "--trainer.limit_val_batches=0"]
    cli("fit", "-c", "geometry/small", *geometry, "--trainer.default_root_dir=flow")
    assert "--encoder flow" in refused("classify", "flow", videos)
    start = {k.removeprefix("network.encoder."): v for k, v in stored_weights("flow").items() if ".encoder." in k}
    for run, freeze in (("runs/001", True), ("runs/002", False)):
        cli(*FIT, "--data.root", videos, "--model.init_from=flow", f"--model.freeze={freeze}")
        end = stored_weights(run)
        assert {torch.equal(end[f"network.encoder.body.{name}"], start[name]) for name in start} == {freeze}
    shutil.rmtree("flow")
    assert "Accuracy" in cli("test", "-c", "runs/001").out


@pytest.mark.parametrize("backbone", ["mocogan", "g3an"])
def test_discriminators_are_encoders_from_a_run_and_its_export(cli, backbone, tmp_path):
    videos = class_folders(tmp_path, ["anna", "ben", "cleo"], length=32)
    cli("fit", "-c", f"svgan/{backbone}", *TINY, "--trainer.limit_val_batches=0")
    cli("export", "run", "--out", "export")
    for kind, frames in (("video", 16), ("image", 1)):
        encoder = load_encoder("export", kind)
        assert encoder.clip_spec == ClipSpec(32, frames, 2)
        for name, weight in encoder.body.state_dict().items():
            assert torch.equal(weight, stored_weights("run")[f"discriminators.{kind}.network.{name}"])
        cli("embed", "run", videos, "--discriminator", kind, "--out", "features.npz")
        assert np.load("features.npz")["features"].shape == (9, encoder.channels)
    cli(*FIT, "--data.root", videos, "--model.init_from=run")
    assert len(cli("classify", "runs/001", videos).out.splitlines()) == 9


def test_resnet18_is_torchvisions_on_a_clips_frame(cli, refused, videos, monkeypatch):
    assert "hf download timm/resnet18.a1_in1k" in refused("embed", "resnet18", videos, "--out", "a.npz")
    plain = resnet18().eval()
    save_file(plain.state_dict(), "model.safetensors")
    monkeypatch.setattr("mutoscope.models.download", lambda *_: "model.safetensors")
    plain.fc, frames = torch.nn.Identity(), torch.rand(2, 3, 64, 64)
    expected = plain(normalize(frames, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)))
    torch.testing.assert_close(load_encoder("resnet18").pooled(frames[:, None]), expected, atol=1e-4, rtol=1e-4)
    cli(*FIT, "--data.root", videos, "--model.init_from=resnet18")
    assert yaml.safe_load(Path("runs/001/config.yaml").read_text())["model"]["init_args"]["init_from"] == "resnet18"


def test_a_probe_of_i3d_needs_no_weights_file_afterwards(cli, i3d_weights, tmp_path, monkeypatch):
    monkeypatch.setenv("MUTOSCOPE_I3D_WEIGHTS", str(i3d_weights))
    root = class_folders(tmp_path, ["anna"], length=16)
    cli("test", "-c", "scene/folder", "--model.init_from=i3d", "--data.root", root)
    monkeypatch.delenv("MUTOSCOPE_I3D_WEIGHTS")
    assert cli("classify", "runs/001", root / "green").out.split()[1] == "green"


def test_the_official_presets_choose_no_checkpoint(cli, refused, tmp_path):
    names = [f"{label}/v_{label}_g0{group}_c01.avi" for group in (1, 8, 9) for label in "AB"]
    for video, name in enumerate(names[:-1]):
        encode(tmp_path / "UCF-101" / name, blinking("red", video), "mpeg4", "yuv420p")
    (tmp_path / "testlist01.txt").write_text("\n".join([*names[:2], "B/v_B_g02_c01.avi"]))
    (tmp_path / "trainlist01.txt").write_text(" 1\n".join(names[2:]))
    fitted = json.loads(cli("fit", "-c", "action/ucf101", *BRIEF, "--data.root", tmp_path, "--json").out)
    assert not [name for name in fitted if name.startswith("val/")]
    result = json.loads(cli("test", "-c", "runs/001", "--json").out)
    assert (result["count"], result["missing"], result["partial"], result["steps"]) == (2, 1, True, 2)
    assert "No video is left for validation" in refused("validate", "-c", "runs/001")


@pytest.mark.parametrize(
    ("preset", "milestones", "steps"), [("ucf101", [6000, 12000], 15000), ("hmdb51", [3500, 4000], 5000)]
)
def test_the_papers_schedules(preset, milestones, steps, capsys):
    with pytest.raises(SystemExit):
        main(["fit", "-c", f"action/{preset}", "--print_config"])
    settings = yaml.safe_load(capsys.readouterr().out)
    model, data = settings["model"]["init_args"], settings["data"]["init_args"]
    assert (model["learning_rate"], model["milestones"], model["dropout"]) == (0.01, milestones, 0.1)
    assert (data["batch_size"], data["samples"], data["gap"], settings["trainer"]["max_steps"]) == (200, 25, 1, steps)


def test_a_plain_trainer_serves(videos):
    module, data = ActionFinetuneModule(width=2, stages=1), LabelledDataModule(videos, samples=2, batch_size=4)
    trainer = quiet_trainer(max_steps=2)
    trainer.fit(module, datamodule=data)
    trainer.save_checkpoint("action.ckpt")
    (tested,) = trainer.test(module, datamodule=data, verbose=False)
    again = ActionFinetuneModule.load_from_checkpoint("action.ckpt")
    assert quiet_trainer().test(again, datamodule=LabelledDataModule(videos), verbose=False) == [tested]


def test_the_probe_is_not_fitted(refused, videos):
    assert "mutoscope test" in refused("fit", "-c", "scene/folder", "--data.root", videos)
    assert not list(Path("runs").glob("*"))


def test_a_probe_names_an_untrained_encoder_and_a_class_that_cannot_be_right(cli, videos):
    shutil.copytree(videos, "fewer")
    lone = min(Path("fewer").iterdir())
    for video in sorted(lone.iterdir())[1:]:
        video.unlink()
    result = json.loads(cli(*PROBE, "--data.root=fewer", "--json").out)
    assert result["encoder"].startswith("untrained")
    assert result["notes"][0].endswith(f"always wrong when that is left out: {lone.name}.")
    assert result["by_class"][lone.name] == {"accuracy": 0, "count": 1}
