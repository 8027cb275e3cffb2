"""Files that users really have, through `prepare` and `ClipDataModule`. The media tests cover each kind in depth."""

import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from miniatures import encode, frame_folder, numbered_frames
from PIL import Image

from mutoscope import ClipDataModule


@pytest.fixture
def prepare(cli):
    def run(root):
        options = "--data.root", root, "--data.size=32", "--data.frames=16", "--data.stride=1", "--json"
        printed = cli("prepare", "-c", "svgan/quick", *options)
        return json.loads(printed.out), printed.err

    return run


def test_every_kind_in_one_folder_and_its_notes_from_the_cache_too(prepare):
    frames, root = numbered_frames(20, 32, 32), Path("videos")
    for name in ("img_{}.png", "flow_x_{}.png", "flow_y_{}.png"):
        frame_folder(root / "with flow", frames, name)
    tifffile.imwrite(root / "deep.tif", np.linspace(0, 4095, 21 * 32 * 32).astype(np.uint16).reshape(21, 32, 32))
    np.savez(root / "samples.npz", np.stack([frames[:17], frames[3:]]).transpose(0, 4, 1, 2, 3))
    encode(root / "raw.h264", frames[:18], "libx264", "yuv420p")
    encode(root / "fields.mts", frames[:19], "libx264", "yuv420p", {"flags": "+ildct", "x264-params": "tff=1"})
    first, *rest = map(Image.fromarray, frames[[*range(12), 11, 11, 11, 11]])
    first.save(root / "held.gif", save_all=True, append_images=rest, duration=40)
    for report, printed in (prepare(root), prepare(root)):
        assert (report["videos"], report["skipped"]) == (7, [])
        for note in "deep.tif: its values were scaled from the range 0 to 4095", "deinterlaced", "16 frames of 12":
            assert note in printed
            assert note in "".join(report["notes"])
    assert ClipDataModule(root, size=32, stride=1).videos.lengths.tolist() == [21, 19, 16, 18, 17, 17, 20]


@pytest.mark.parametrize(
    ("name", "videos", "frames", "note"),
    [
        ("tiff-stacks", 3, 120, ""),
        ("samples.npz", 2, 32, ""),
        ("twelve-bit", 1, 20, "scaled from the range 0 to 4095"),
        ("raw-h264", 3, 120, ""),
        ("frames-with-flow", 1, 20, ""),
        ("lost-frame.mp4", 1, 99, "1 damaged frame was left out"),
        ("held-gif", 3, 48, "2.gif: its held frames were repeated"),
    ],
)
def test_real_files(test_data, prepare, name, videos, frames, note):
    report, _ = prepare(test_data / "reported" / name)
    assert (report["videos"], report["frames"], report["skipped"]) == (videos, frames, [])
    assert note in "".join(report["notes"])
