import subprocess
import sys

import miniatures
import numpy as np
import pytest
from jsonargparse import ArgumentParser

from mutoscope import ClipDataModule, MUGDataModule, UCF101DataModule, UvANEMODataModule, WeizmannDataModule
from mutoscope.clips import ClipSpec
from mutoscope.clips.faces import face_box
from mutoscope.errors import UserError
from mutoscope.media import Skipped

# Each dataset's folder among the miniatures, and its records' labels and groups.
DATASETS = {
    WeizmannDataModule: ("weizmann", [("wave1", "daria"), ("wave2", "denis"), ("run", "lena"), ("run", "lena")]),
    MUGDataModule: ("MUG", [("anger", "001"), ("happiness", "002")]),
    UvANEMODataModule: ("UvA-NEMO", [("deliberate", "001"), ("spontaneous", "020")]),
    UCF101DataModule: ("ucf101", [("HandstandPushups", "01"), ("YoYo", "08"), ("YoYo", "08")]),
}


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    root = tmp_path_factory.mktemp("datasets")
    for build in (
        miniatures.weizmann,
        miniatures.weizmann_strips,
        miniatures.mug,
        miniatures.uva_nemo,
        miniatures.ucf101,
    ):
        build(root, length=8)
    return root


@pytest.mark.parametrize("module", DATASETS)
def test_a_dataset_is_found_in_its_folder_or_among_others(datasets, module):
    folder, expected = DATASETS[module]
    for root in (datasets, datasets / folder):
        assert [(record.label, record.group) for record in module.dataset.locate(root)[1]] == expected
    data = module(datasets, 16, 4, batch_size=2)
    assert next(iter(data.train_dataloader())).shape == (2, 4, 3, 16, 16)
    assert (data.report.counts["videos"], data.report.partial) == (len(expected), True)
    assert "partial" in data.report.summary()


def test_weizmann_as_strips(datasets, tmp_path):
    _, records = WeizmannDataModule.dataset.locate(datasets / "weizmann-strips")
    assert [record.label for record in records] == ["bend", "bend", "wave1"]
    for number in range(81):
        miniatures.strip(tmp_path / f"actions/{number % 4}/{number:08}.jpg", miniatures.noise_frames(8, 4, 4))
    report = WeizmannDataModule(tmp_path, size=4, frames=4).report
    assert (report.counts["videos"], report.partial) == (81, False)


def test_mug_is_its_six_expressions(tmp_path):
    six = ["anger", "disgust", "fear", "happiness", "sadness", "surprise"]
    for subject in ("001", "002/session0"):
        for video, take in enumerate([*six, "neutral", "mixed", "extra"]):
            folder = tmp_path / "subjects3" / subject / take / "take000"
            miniatures.frame_folder(folder, miniatures.numbered_frames(2, video=video), "img_{:04}.png")
    data = MUGDataModule(tmp_path, size=16, frames=2, stride=1, crop="centre")
    assert [record.label for record in data.dataset.locate(tmp_path)[1]] == six * 2
    assert [data.videos.read(video)[0, 0, 0, 1] for video in range(len(data.videos.lengths))] == [*range(6)] * 2


@pytest.mark.parametrize("module", DATASETS)
def test_a_missing_dataset_says_where_to_get_it(tmp_path, module):
    for root in (None, tmp_path / "nowhere", miniatures.video_folder(tmp_path, [1])):
        with pytest.raises(UserError, match=r"https://.*--data.root.*layout"):
            module(root).prepare_data()


@pytest.mark.parametrize(
    ("module", "crop", "mirror"),
    [
        (WeizmannDataModule, "stretch", True),
        (MUGDataModule, "face", False),
        (UvANEMODataModule, "face", False),
        (UCF101DataModule, "centre", False),
    ],
)
def test_the_papers_defaults_hold_in_python_and_on_the_command_line(module, crop, mirror):
    assert module().clip_spec == ClipSpec(64, 16, (2,), crop, mirror=mirror)
    assert module(None, 32, 8, 1, "centre", mirror=False).clip_spec == ClipSpec(32, 8, (1,), "centre")
    parser = ArgumentParser()
    parser.add_class_arguments(module, "data")
    options = parser.parse_args(["--data.stride=[2,3]"]).data
    assert (options.crop, options.mirror, options.stride) == (crop, mirror, [2, 3])
    assert "side of a frame" in parser.format_help()


@pytest.mark.parametrize("scale", [1, 8])
def test_the_box_is_a_square_around_the_face(scale):
    frames = miniatures.face_frames(1).repeat(scale, 1).repeat(scale, 2)
    rows, columns = face_box("face.mkv", [np.zeros_like(frames[0])] * 10 + [frames[0]])  # the face may come late
    assert rows.stop - rows.start == columns.stop - columns.start
    # Her eyes are on row 38, in columns 76 and 92, and her mouth is on row 55.
    assert rows.start / scale == pytest.approx(22, abs=6)
    assert rows.stop / scale == pytest.approx(66, abs=6)
    assert (columns.start + columns.stop) / 2 / scale == pytest.approx(84, abs=3)


def test_one_box_serves_a_video_and_one_without_a_face_is_skipped(tmp_path):
    moving = np.stack([np.roll(frame, index, axis=1) for index, frame in enumerate(miniatures.face_frames(6))])
    miniatures.encode(tmp_path / "face.mkv", moving)
    miniatures.encode(tmp_path / "wall.mkv", miniatures.numbered_frames(6, 96, 96))
    rows, columns = face_box("face.mkv", moving)
    data = ClipDataModule(tmp_path, size=rows.stop - rows.start, frames=2, crop="face")
    assert data.report.skipped == [Skipped(tmp_path / "wall.mkv", "no face was found in it")]
    np.testing.assert_array_equal(data.videos.read(0, slice(None)), moving[:, rows, columns])


def test_the_face_crop_names_its_extra():
    """In a new process, since a lazy import that has once succeeded is not tried again."""
    code = "import sys; sys.modules['skimage'] = None; from mutoscope.clips.faces import face_box; face_box('', [])"
    assert "mutoscope[faces]" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr


def test_real_copies(test_data):
    assert WeizmannDataModule(test_data, size=8).report.counts["videos"] == 36
    _, records = UCF101DataModule.dataset.locate(test_data)
    assert (len(records), len({record.label for record in records})) == (33, 9)
