import contextlib
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from miniatures import encode, numbered_frames

from mutoscope import HMDB51DataModule, LabelledDataModule, UCF101ActionDataModule, YUPENNDataModule
from mutoscope.clips import ClipSpec, Video, read_clips, stack_clips
from mutoscope.clips.store import FrameStore, cache_videos
from mutoscope.data.datasets.actions import hmdb51_split, ucf101_split
from mutoscope.data.labelled.folders import index_class_folders
from mutoscope.data.labelled.groups import assign_groups
from mutoscope.data.labelled.splits import SPLITS, make_split
from mutoscope.errors import UserError


def files(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name)
    return root


def times(path, **settings):
    spec = ClipSpec(16, **settings)
    cuts = list(read_clips(Video(path), spec))
    return stack_clips(cuts, spec, len(cuts))[:, :, 0, 8, 8].tolist()


def test_clips_take_the_frames_that_the_spec_says(tmp_path):
    video = encode(tmp_path / "a.mkv", numbered_frames(11))
    assert times(video, frames=2, strides=2, per_video=3) == [[0, 2], [4, 6], [8, 10]]
    assert times(video, frames=2, strides=8, reverse=True) == [[8, 0], [9, 1], [10, 2]]
    assert times(video, frames=2, strides=10, per_video=2) == [[0, 10], [0, 10]]
    assert times(video, frames=4, strides=2) == [[0, 2, 4, 6], [3, 5, 7, 9]]
    assert times(video, frames=3, strides=6, per_video=2) == [[0, 5, 10]] * 2  # stretched
    with pytest.raises(UserError, match="11 of the 12 frames"):
        times(video, frames=2, strides=11, per_video=2, augmentable=True)


@pytest.mark.parametrize("declared", [0, 5, 12, 400])
def test_a_wrong_declared_length_changes_no_clip(tmp_path, monkeypatch, declared):
    monkeypatch.setattr("mutoscope.clips.reader.declared_frames", lambda *_: declared)
    assert times(encode(tmp_path / "a.mkv", numbered_frames(11)), frames=1, per_video=3) == [[0], [5], [10]]


def test_the_cache_holds_what_decoding_gives_and_mends_a_short_entry(tmp_path):
    video = Video(encode(tmp_path / "a.mkv", numbered_frames(9, 240, 400)))
    spec = ClipSpec(224, 2, per_video=4, augmentable=True)
    (entry,) = cache_videos([video], spec)
    entry.file.write_bytes(entry.file.read_bytes()[:-5])
    cached = FrameStore(cache_videos([video], spec)).read(0)
    assert cached.shape == (4 * 2, 240, 320, 3)
    assert np.array_equal(cached, [frame for _, frames in read_clips(video, spec) for frame in frames])


@pytest.mark.parametrize(("mirror", "directions"), [(False, {True}), (True, {True, False})])
def test_both_frames_of_a_pair_get_one_crop_and_mirror(tmp_path, mirror, directions):
    for video in range(8):
        encode(tmp_path / "ab"[video % 2] / f"{video}.mkv", numbered_frames(3, 24, 32, 200 * (video % 2) + video))
    data = LabelledDataModule(tmp_path, size=16, mirror=mirror, batch_size=32)
    clips, labels = next(iter(data.train_dataloader()))
    blue = clips[:, :, 2, 8].int()
    assert (blue[:, 0] - blue[:, 1]).abs().max() <= 4
    assert set((blue[:, 0, 0] < blue[:, 0, -1]).tolist()) == directions
    assert len(set(blue[:, 0, 0].tolist())) > 4
    assert (clips[:, 0, 1, 8, 8] > 100).long().tolist() == labels.tolist()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("options", [{}, {"mirror": True, "reverse": True}, {"crop": "stretch"}])
def test_clips_held_on_the_device_give_the_same_batches(tmp_path, options, device):
    for video, shape in enumerate([(24, 32), (40, 24), (32, 32), (24, 64)] * 2):
        encode(tmp_path / "ab"[video // 4] / f"{video}.mkv", numbered_frames(5, *shape, 20 * video))
    data = LabelledDataModule(tmp_path, size=28, samples=3, validation_share=0, **options)
    on_host, held = (data.train_dataloader().batch_of for _ in range(2))
    held.hold_on(torch.device(device))
    for step in range(2):
        torch.testing.assert_close(held(step), on_host(step), rtol=0, atol=0, check_device=False, check_stride=True)


@pytest.mark.parametrize(
    ("names", "level", "expected"),
    [
        (["x/y/a/1.mp4", "x/y/b/1.mp4", "stray.mp4"], None, [("a", None), ("b", None)]),
        (["Train/a/1.mp4", "test/b/1.mp4"], None, [("a", "train"), ("b", "test")]),
        (["train/a/1.mp4", "test/b/1.mp4", "unlabelled/x/1.mp4"], None, [("a", "train"), ("b", "test")]),
        (["a/train/1.mp4", "b/test/1.mp4"], None, [("a", "train"), ("b", "test")]),
        (["car/1.mp4", "train/1.mp4"], None, [("car", None), ("train", None)]),
        (["test tube/1.mp4", "train ride/1.mp4"], None, [("test tube", None), ("train ride", None)]),
        (["a/take1/v.mp4", "b/take2/v.mp4"], None, [("a", None), ("b", None)]),
        (["a/ann/1.mp4", "b/ann/1.mp4"], 1, [("a", None), ("b", None)]),
        (["ann/a/1.mp4", "ben/b/1.mp4"], -1, [("a", None), ("b", None)]),
    ],
)
def test_layouts_of_class_folders(tmp_path, names, level, expected):
    index = index_class_folders(files(tmp_path, *names), level)
    assert sorted((record.label, record.split) for record in index.videos) == expected
    assert len(index.skipped) == len(names) - 2


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a/ann/1.mp4", "b/ann/1.mp4"], "class_level: 1 for a, 2 for ann"),
        (["a/x/1.mp4", "a/x/2.mp4", "b/y/1.mp4"], "class_level"),
        (["1.mp4", "2.mp4"], "two classes"),
        (["notes.txt"], "no videos"),
        (["train/1.mp4", "val/2.mp4", "annotations/train.csv"], "are splits, and not classes"),
        (["k400/Training/1.mp4", "k400/test/2.mp4", "k400/replacement/3.mp4"], "are splits, and not classes"),
        (["videos_train/1.mp4", "videos_val/2.mp4"], "are splits, and not classes"),
        (["train_256/1.mp4", "val_256/2.mp4"], "are splits, and not classes"),
        (["train/part_0/1.mp4", "train/part_0/2.mp4", "val/part_0/3.mp4"], "two classes"),
        (["train/a/1.mp4", "train/b/2.mp4", "test/3.mp4"], "are splits, and not classes"),
    ],
)
def test_unclear_layouts_are_refused(tmp_path, names, message):
    with pytest.raises(UserError, match=message):
        index_class_folders(files(tmp_path, *names), None)


def test_a_copy_of_a_video_counts_once(tmp_path):
    shutil.copy(files(tmp_path, "a/1.mp4", "b/1.mp4") / "a/1.mp4", tmp_path / "a/2.mp4")
    index = index_class_folders(tmp_path, None)
    index.identify()
    assert [record.name for record in index.videos] == ["a/1.mp4", "b/1.mp4"]
    assert "copy of" in index.skipped[0].cause


def grouped(root, groups):
    index = index_class_folders(files(root / "videos", "a/zoë_1.mp4", "a/ben_2.mp4", "b/ben_3.mp4"), None)
    if isinstance(groups, bytes):
        (root / "groups.csv").write_bytes(groups)
    assign_groups(index, str(root / "groups.csv") if isinstance(groups, bytes) else groups)
    return [record.group for record in index.videos], len(index.missing)


@pytest.mark.parametrize(
    "groups",
    [
        r"^(\w+)_",
        r"/([^_]+)",
        "Who is who\nmade,today\nvideo,person\nzoë_1,zoë\nben_2,ben\nben_3,ben\nthe end".encode(),
        "a/zoë_1.mp4,zoë\na/ben_2.mp4,ben\nb/ben_3.mp4,ben".encode(),
        "\ufefffile;person\r\nzoe\u0308_1;Zoë\r\nben_2; Ben \r\nben_3;ben\r\n;\r\n".encode(),
        'group,label,video\nzoë,a,"C:\\v\\a\\zoë_1.mp4"\nben,a,./a/ben_2.MP4\nben,b,videos/b/ben_3.mp4\n'.encode(),
    ],
)
def test_groups_as_people_write_them(tmp_path, groups):
    assert grouped(tmp_path, groups) == (["ben", "zoë", "ben"], 0)


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ("ben", "no group to a/zoë_1.mp4"),
        ("mp4", "one group"),
        ("^(.)/", "each class one group"),
        ("*_", "regular expression"),
        (b"ben_2,x\nben_2,y", "both x and y"),
        (b"ben_2,x,y", "Head the one"),
        (b"ben_2", "a row for each video"),
        ("zoë_1,x".encode("cp1252"), "UTF-8"),
    ],
)
def test_unclear_groups_are_refused(tmp_path, groups, message):
    with pytest.raises(UserError, match=message):
        grouped(tmp_path, groups)


def test_a_listed_video_that_is_gone_is_counted(tmp_path):
    assert grouped(tmp_path, "video,group\nzoë_1,z\nben_2,b\nben_3,b\ngone,b".encode())[1] == 1


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 9)), min_size=1, max_size=60), st.integers(1, 3))
def test_a_made_split_divides_no_group_and_trains_every_class(videos, number):
    records = [Video(Path(), label, None, str(group), str(name)) for name, (label, group) in enumerate(videos)]
    splits = make_split(records, 0.25, 0.15, number)
    assert len({(record.group, splits[record.name]) for record in records}) == len({group for _, group in videos})
    assert {record.label for record in records if splits[record.name] == "train"} == {label for label, _ in videos}


def test_a_made_split_takes_its_share_of_each_class():
    records = [Video(Path(), "ab"[name < 20], name=str(name)) for name in range(100)]
    splits = make_split(records, 0.25, 0.2, 1)
    counts = Counter((record.label, splits[record.name]) for record in records)
    assert [counts[label, split] for label in "ab" for split in SPLITS] == [48, 12, 20, 12, 3, 5]
    assert splits != make_split(records, 0.25, 0.2, 2)


def test_a_val_folder_without_a_test_folder_chooses_no_checkpoint():
    records = [Video(Path(), "a", "train" if name else "validation", name=str(name)) for name in range(5)]
    splits = make_split(records, 0.25, 0.2, 1)
    assert splits["0"] == "test"
    assert Counter(splits.values()) == {"train": 3, "validation": 1, "test": 1}


@pytest.mark.parametrize(("split", "train", "test"), [(1, 9537, 3783), (2, 9586, 3734), (3, 9624, 3696)])
def test_official_lists_have_the_published_counts(test_data, split, train, test):
    ucf = ucf101_split(test_data / "ucf101/ucfTrainTestlist", split)
    hmdb = hmdb51_split(test_data / "hmdb51/testTrainMulti_7030_splits", split)
    assert Counter(record.split for record in ucf) == {"train": train, "test": test}
    assert Counter(record.split for record in hmdb) == {"train": 3570, "test": 1530}
    assert [len({record.label for record in records}) for records in (ucf, hmdb)] == [101, 51]
    assert len({(record.group, record.split) for record in ucf}) == len({record.group for record in ucf}) == 2525


@pytest.mark.parametrize("inner", ["", "ucf101", "ucf101/UCF-101"])
def test_a_partial_ucf101_says_so(test_data, inner):
    report = UCF101ActionDataModule(test_data / inner, size=16, samples=1).report
    assert report.counts["videos"] == {"train": 7, "test": 26}
    assert (len(report.counts["missing"]), report.partial) == (13_287, True)


def test_hmdb51_with_its_odd_names(tmp_path):
    names = [f"{start}_golf_f_nm_np1_fr_med_0.avi" for start in ("#1_[a]", "-b&c;", "unused", "gone")]
    for video, name in enumerate(names[:3]):
        encode(tmp_path / "hmdb51_org/golf" / name, numbered_frames(3, video=video), "rawvideo", "bgr24")
    lines = "".join(f"{name} {tag} \r\n" for name, tag in zip(names, "1202", strict=True))
    files(tmp_path, "splits/golf_test_split2.txt").joinpath("splits/golf_test_split2.txt").write_text("\ufeff" + lines)
    counts = HMDB51DataModule(tmp_path, split=2, size=16).report.counts
    assert (counts["videos"], counts["missing"]) == ({"train": 1, "test": 1}, [f"golf/{names[3]}"])
    with pytest.raises(UserError, match="official split lists"):
        HMDB51DataModule(tmp_path, split=1).prepare_data()


def test_yupenn_takes_classes_at_any_depth(tmp_path):
    files(tmp_path / "YUP++", *(f"camera_{kind}/{name}/1.mp4" for kind in ("moving", "still") for name in "AB"))
    assert YUPENNDataModule(tmp_path).classes == ["A", "B"]


PIECES = ["A/v_A_g01_c01.avi", "a_b.avi", "ben_2", " 1", " 2", "\n", "\r", ",", ";", '"', "/", "\\", "\0", "é", "."]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map(lambda pieces: "".join(pieces).encode()) | st.binary())
def test_any_list_gives_records_or_a_message(tmp_path_factory, content):
    folder = tmp_path_factory.mktemp("lists")
    for name in ("trainlist01.txt", "a_test_split1.txt"):
        (folder / name).write_bytes(content)
    (folder / "testlist01.txt").write_text("B/v_B_g01_c01.avi")
    for read in (ucf101_split, hmdb51_split):
        with contextlib.suppress(UserError):
            assert all(record.name.lower().endswith(".avi") for record in read(folder, 1))
    with contextlib.suppress(UserError):
        assert len(grouped(folder, content)[0]) == 3
