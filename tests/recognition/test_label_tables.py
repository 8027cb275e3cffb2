"""Labels from tables, as spreadsheets, Kinetics and BORIS save them."""

import json
from pathlib import Path

import pytest
from labelled_videos import PROBE, blinking, class_folders
from miniatures import encode, noise_frames

from mutoscope import LabelledDataModule
from mutoscope.errors import UserError

BORIS = (
    "Observation id,Observation date,Description,Observation type,Source,Time offset (s),Coding duration,"
    "Media duration (s),FPS (frame/s),Subject,Observation duration by subject by observation,Behavior,"
    "Behavioral category,Behavior type,Start (s),Stop (s),Duration (s),Media file name,Image index start,"
    "Image index stop,Image file path start,Image file path stop,Comment start,Comment stop\n"
)


def boris_row(behaviour, start, stop, source="player #1:E:/lab/a.mkv", offset="0.000"):
    kind = "STATE" if stop > start else "POINT"
    return (
        f"one,2025-01-02 10:00:00,,Media file,{source},{offset},3.000,4.000,25.000,No focal subject,2.0,{behaviour},"
        f"Not defined,{kind},{start:.3f},{stop:.3f},{stop - start:.3f},E:/lab/a.mkv,NA,NA,NA,NA,,\n"
    )


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """a.mkv lasts 4 seconds, and b.mkv 80."""
    root = tmp_path_factory.mktemp("recordings")
    encode(root / "a.mkv", noise_frames(100))
    encode(root / "b.mkv", noise_frames(2000, seed=1))
    return root


def read(root, text, **options):
    Path("table.csv").write_text(text, "utf-8")
    return LabelledDataModule(root, labels="table.csv", **options).open()


def segments(index):
    return [(video.path.name, *video.span, video.label) for video in index.videos]


@pytest.mark.parametrize(
    "text",
    [
        "video,label,start,end\nb.mkv,walk,1.5,6.2E+01\nb.mkv,rest,62,75.5\nTotal,,,74\n",
        "\ufeffVideo;Label;Start (s);End (s)\r\nb.mkv;walk;1,5;62\r\n;;;\r\nb.mkv;rest;62;75,5\r\n",
        "Kim, May\n\nFILE NAME\tBehaviour\tOnset\tOffset\nb\twalk\t0:01.5\t1:02\nB.MKV\trest\t01:02\t0:01:15.5",
        "stop|start|class|path\n75.5 s|62 s|rest|C:\\lab\\b.mkv\n30|1.5|walk|b.mkv\n62|30| Walk |b.mkv\n",
    ],
)
def test_every_spelling_gives_the_same_segments(root, text):
    index = read(root, text, gaps="unlabelled")
    assert segments(index) == [("b.mkv", 1.5, 62, "walk"), ("b.mkv", 62, 75.5, "rest")]
    assert ({video.group for video in index.videos}, index.missing) == ({"b.mkv"}, [])
    assert [(skipped.path.name, skipped.cause) for skipped in index.skipped] == [("a.mkv", "no row labels it")]


def test_gaps_are_a_class_and_overlaps_are_left_out(root):
    index = read(root, "video,label,start,end\na,walk,0.1,2\na,rest,1.5,3\n")
    assert segments(index) == [("a.mkv", 0.1, 1.5, "walk"), ("a.mkv", 2, 3, "rest"), ("a.mkv", 3, 4, "background")]
    assert index.notes == ["0.5 s of a.mkv have two labels at once, and are left out."]


def test_unmatched_and_late_rows_are_named(root):
    index = read(root, "video,label,start,end\na,walk,0,2\na,rest,2,4\nc.mkv,walk,0,1\na,walk,7,9\n")
    assert segments(index) == [("a.mkv", 0, 2, "walk"), ("a.mkv", 2, 4, "rest")]
    assert [video.name for video in index.missing] == ["c.mkv (line 4 of table.csv)"]
    assert index.notes[0].endswith("a.mkv: it lasts 4.0 s, and line 5 of table.csv lies past its end.")


def test_boris(root):
    cameras = "player #1:E:/lab/a.mkv|player #2:E:/lab/side.mkv"
    index = read(root, BORIS + boris_row("groom", 0, 1) + boris_row("sniff", 2, 2) + boris_row("rear", 3, 4, cameras))
    assert segments(index) == [("a.mkv", 0, 1, "groom"), ("a.mkv", 1, 3, "background"), ("a.mkv", 3, 4, "rear")]
    assert index.notes == ["Left out, 1 event of no duration: line 3 of table.csv."]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.mkv,walk\nb.mkv,rest\n", "must name the columns video and label"),
        ("video,label,start\na,walk,1\n", "both the columns start and end"),
        ("video,label,start frame,end frame\na,walk,1,2\n", "both the columns start and end"),
        ("video,label,start,end\na,walk,1,soon\n", "'soon' on line 2 of table.csv is not a time"),
        ("video,label,start,end\na,walk,2,1\n", "before its start"),
        ("video,label,start,end\na,walk,0,50\na,rest,50,100\n", "Times are in seconds"),
        ("video,label\na,walk\na,rest\n", "line 2 of table.csv and line 3 of table.csv differ"),
        ("video,label,split\na,walk,dev\n", "train, val or test"),
        ("video,label,group\na,walk,anna\nb,rest,\n", "no group to b.mkv"),
        (BORIS + boris_row("groom", 0, 1, "player #1:E:/lab/a.mkv;E:/lab/b.mkv"), "several media files"),
        (BORIS + boris_row("groom", 0, 1, offset="-1.500"), "have an offset"),
        ("Observation id,Source,Behavior,Time,Media file name\none,player #1:a.mkv,groom,1.0,a.mkv\n", "Aggregated"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(root, text, message):
    with pytest.raises(UserError, match=message):
        read(root, text)


def test_kinetics_is_found_and_its_times_are_part_of_its_names():
    Path("k/annotations").mkdir(parents=True)
    Path("k/annotations/test.csv").write_text("youtube_id,time_start,time_end,split\nzzz,0,10,test\n")
    for split, name, label in (("train", "-ab_1", "rowing"), ("val", "Cd2", "juggling balls")):
        encode(Path(f"k/{split}/{name}_000017_000027.mkv"), noise_frames(4, seed=len(name)))
        Path(f"k/annotations/{split}.csv").write_text(
            f"label,youtube_id,time_start,time_end,split,is_cc\n{label},{name},17,27,{split},0\n"
        )
    assert [(video.label, video.split, video.group, video.span) for video in LabelledDataModule("k").open().videos] == [
        ("rowing", "train", "-ab_1", None),
        ("juggling balls", "validation", "Cd2", None),
    ]


def test_a_table_for_each_split_needs_no_column_for_it():
    for split, label in (("train", "walk"), ("test", "rest")):
        encode(Path(f"v/{label}.mkv"), noise_frames(2))
        Path(f"v/{split}.csv").write_text(f"video,label\n{label}.mkv,{label}\n")
    assert {video.label: video.split for video in LabelledDataModule("v").open().videos} == {
        "walk": "train",
        "rest": "test",
    }


def test_class_folders_come_before_a_table_and_that_is_said():
    (class_folders(Path("v"), ["anna"]) / "labels.csv").write_text("video,label\n")
    assert "give it as the labels" in LabelledDataModule("v").open().notes[0]


def test_a_flat_folder_is_probed_by_its_labels_csv(cli):
    rows = [(f"{number}.mkv", ("red", "blue")[number % 2], f"person {number // 2}") for number in range(6)]
    for seed, (name, colour, _) in enumerate(rows):
        encode(Path("flat", name), blinking(colour, seed))
    Path("flat/labels.csv").write_text("video,label,group\n" + "\n".join(map(",".join, rows)))
    result = json.loads(cli(*PROBE, "--data.root=flat", "--json").out)
    assert (result["count"], result["groups"], list(result["by_class"])) == (6, 3, ["blue", "red"])
