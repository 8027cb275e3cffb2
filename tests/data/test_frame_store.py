import errno
import os
import shutil
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from miniatures import encode, frame_folder, noise_frames, numbered_frames, strip, video_folder

from mutoscope.clips import ClipSpec, Video, VideoIndex, read_clips, stack_clips
from mutoscope.clips.cache import Cache, Entry
from mutoscope.clips.store import FrameStore, cache_videos
from mutoscope.data.clips import open_videos
from mutoscope.errors import UserError
from mutoscope.media import Skipped, UnreadableVideo, fit_frame, iter_frames


@pytest.fixture
def decoded(monkeypatch):
    """The names of the videos that have been decoded."""
    names = []

    def spy(path, *options):
        names.append(getattr(path, "name", "an array"))
        return iter_frames(path, *options)

    monkeypatch.setattr("mutoscope.clips.reader.iter_frames", spy)
    return names


def store_of(root, size=16, crop="centre", fps=None):
    """The store of the videos under `root`, with those that are `unreadable`, and its `folder`."""
    outcomes = cache_videos(VideoIndex.under(root).videos, ClipSpec(size, 1, crop=crop, fps=fps))
    store = FrameStore([outcome for outcome in outcomes if isinstance(outcome, Entry)])
    store.unreadable = [outcome for outcome in outcomes if isinstance(outcome, Skipped)]
    store.folder = store.entries[0].file.parent if store.entries else None
    return store


@pytest.mark.parametrize("crop", ["centre", "stretch"])
def test_the_kind_of_source_makes_no_difference(tmp_path, crop):
    frames = noise_frames(8, 30, 30)
    paths = [
        encode(tmp_path / "a.mkv", frames),
        frame_folder(tmp_path / "b", frames),
        strip(tmp_path / "c.png", frames),
    ]
    store = FrameStore(cache_videos(list(map(Video, paths)), ClipSpec((7, 11), 1, crop=crop)))
    for video in range(3):
        np.testing.assert_array_equal(store.read(video), [fit_frame(frame, 7, 11, crop) for frame in frames])
    assert all(entry.bytes == entry.file.stat().st_size for entry in store.entries)


def test_only_what_is_new_is_decoded(tmp_path, decoded):
    (video_folder(tmp_path, [3, 4]) / "broken.mp4").write_text("<html>")
    store_of(tmp_path)
    decoded.clear()
    encode(tmp_path / "2.mkv", noise_frames(5))
    (tmp_path / "0.mkv").unlink()
    store = store_of(tmp_path)
    assert (decoded, store.lengths.tolist()) == (["2.mkv"], [4, 5])
    assert "not a video" in store.unreadable[0].cause
    for settings in ({"size": 8}, {"crop": "stretch"}, {"fps": 12.5}, {"fps": 12.500001}):
        decoded.clear()
        store_of(tmp_path, **settings)
        assert len(decoded) == 3


@pytest.mark.parametrize("side", [16, 96])  # a large file's digest is remembered, and a small one's is not
def test_a_renamed_or_copied_video_is_not_decoded_again(tmp_path, decoded, side):
    first = tmp_path / "first"
    encode(first / "a.mkv", noise_frames(8, side, side))
    frame_folder(first / "take.1", noise_frames(3, side, side))
    strip(first / "wide.png", noise_frames(9, side, side))
    np.save(first / "x.npy", noise_frames(10, side, side).reshape(2, 5, side, side, 3))
    store_of(first)
    decoded.clear()
    shutil.copytree(first, tmp_path / "second")
    for path in list(first.iterdir()):
        path.rename(first / (f"{path.name} - Copy" if path.is_dir() else f"{path.stem} - Copy{path.suffix}"))
    assert (store_of(tmp_path).lengths.tolist(), decoded) == ([8, 3, 9, 5, 5] * 2, [])


@pytest.mark.parametrize("in_memory", [False, True])
def test_spans_arrays_and_oblong_sizes_give_the_same_clips_read_or_cached(tmp_path, decoded, in_memory):
    frames, spec = numbered_frames(50, 24, 40), ClipSpec((12, 20), frames=4, strides=2, per_video=2)
    path, pixels = (Path("clip"), frames) if in_memory else (encode(tmp_path / "a.mkv", frames), None)
    spans = {None: range(50), (0.2, 0.6): range(5, 15), (1.6, 1e6): range(40, 50), (1, np.inf): range(25, 50)}
    videos = [Video(path, span=span, pixels=pixels) for span in spans]
    store, report, _ = open_videos(VideoIndex("spans", [*videos, videos[0]._replace(span=(0, 0.2))]), spec)
    assert not report.skipped
    assert store.read(4)[:4, 6, 10, 0].tolist() == [0, 1, 3, 4]  # five frames, stretched to a clip
    for number, (video, times) in enumerate(zip(videos, spans.values(), strict=True)):
        expected = np.stack([fit_frame(frames[time], 12, 20) for time in times])
        np.testing.assert_array_equal(store.read(number), [*expected[:7:2], *expected[-7::2]])
        clips = stack_clips(read_clips(video, spec), spec, 2)
        np.testing.assert_array_equal(clips.movedim(2, -1), [expected[:7:2], expected[-7::2]])
    decoded.clear()
    cache_videos(videos, spec)
    assert not decoded


def test_an_oblong_size_with_a_margin_for_random_crops(tmp_path):
    video = Video(encode(tmp_path / "a.mkv", numbered_frames(30, 48, 96)), span=(0.4, 1))
    spec = ClipSpec((14, 28), frames=2, per_video=3, augmentable=True)
    cuts = list(read_clips(video, spec))
    np.testing.assert_array_equal(FrameStore(cache_videos([video], spec)).read(0), [f for _, cut in cuts for f in cut])
    clips = stack_clips(cuts, spec, 3)
    assert clips.shape == (3, 2, 3, 14, 28)
    assert clips[:, 0, 0].float().mean((1, 2)).tolist() == pytest.approx([10, 16, 23], abs=1.5)


def test_a_frame_more_or_less_is_noticed_but_clutter_is_not(tmp_path, decoded):
    store_of(frame_folder(tmp_path, noise_frames(3)))
    for name in ("Thumbs.db", "._0.png"):
        (tmp_path / name).touch()
    assert (store_of(tmp_path).lengths.tolist(), len(decoded)) == ([3], 1)
    (tmp_path / "3.png").symlink_to(tmp_path / "0.png")
    assert store_of(tmp_path).lengths.tolist() == [4]
    (tmp_path / "1.png").unlink()
    assert store_of(tmp_path).lengths.tolist() == [3]
    (tmp_path / "0.png").unlink()
    assert not store_of(tmp_path).entries  # a link now leads nowhere


def test_a_swap_that_keeps_size_and_date_is_noticed(tmp_path):
    frame_folder(tmp_path, noise_frames(3), "{}.bmp")
    store_of(tmp_path)
    before = (tmp_path / "0.bmp").stat()
    while (tmp_path / "0.bmp").stat().st_ctime_ns == before.st_ctime_ns:  # file times advance in ticks
        frame_folder(tmp_path, noise_frames(1, seed=1), "{}.bmp")
        os.utime(tmp_path / "0.bmp", ns=(before.st_atime_ns, before.st_mtime_ns))
    np.testing.assert_array_equal(store_of(tmp_path).read(0)[0], noise_frames(1, seed=1)[0])


def test_a_killed_build_goes_on(tmp_path, decoded):
    store = store_of(video_folder(tmp_path, [3, 4, 5]))
    store.entries[1].file.rename(store.folder / ".entry.1234.partial")
    os.truncate(store.entries[2].file, 0)
    decoded.clear()
    assert store_of(tmp_path).lengths.tolist() == [3, 4, 5]
    assert sorted(decoded) == ["1.mkv", "2.mkv"]
    assert not list(store.folder.glob("*partial*"))


@pytest.mark.parametrize("left", [lambda whole: whole[: 2 * 16 * 16 * 3], lambda whole: bytes(len(whole))])
def test_what_a_power_cut_leaves_is_made_again(tmp_path, left):
    (video_folder(tmp_path, [3]) / "empty.mp4").touch()
    for file in store_of(tmp_path).folder.glob("?" * 32):
        file.write_bytes(left(file.read_bytes()))
    store = store_of(tmp_path)
    np.testing.assert_array_equal(store.read(0), numbered_frames(3))
    assert store.unreadable[0].cause == "the file is empty"


def test_the_dataset_is_only_read(tmp_path):
    def state():
        return {path: path.stat().st_ctime_ns for path in [tmp_path, *tmp_path.rglob("*")]}

    frame_folder(video_folder(tmp_path, [3]) / "frames", noise_frames(2))
    before = state()
    assert store_of(tmp_path).lengths.tolist() == [3, 2]
    assert state() == before


def with_free_bytes(monkeypatch, free):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=free))


@pytest.mark.parametrize(("fps", "frames"), [(None, 10 + 8 + 3), (50, 20 + 8 + 3)])
def test_room_is_checked_before_anything_is_decoded(tmp_path, monkeypatch, decoded, fps, frames):
    (video_folder(tmp_path, [10]) / "broken.mp4").write_text("<html>")
    strip(tmp_path / "wide.png", noise_frames(8))
    frame_folder(tmp_path / "frames", noise_frames(3))
    with_free_bytes(monkeypatch, (frames - 1) * 16 * 16 * 3)
    with pytest.raises(UserError, match=rf"needs about {frames * 0.768:.1f} kB more.*MUTOSCOPE_CACHE"):
        store_of(tmp_path, fps=fps)
    assert not decoded
    with_free_bytes(monkeypatch, (frames + 1) * 16 * 16 * 3)
    assert store_of(tmp_path, fps=fps).lengths.sum() == frames
    with_free_bytes(monkeypatch, 0)  # what is cached needs none
    assert store_of(tmp_path, fps=fps).lengths.sum() == frames


def test_one_long_video_in_the_sample_refuses_nothing(tmp_path, monkeypatch):
    with_free_bytes(monkeypatch, 5000)
    sizes = [1000] + [1] * 299
    videos = [Video(tmp_path, name=str(number)) for number in range(len(sizes))]
    entries = Cache("frames", "any", 1).fetch(videos, lambda v: v.name, lambda *_: [], lambda v: sizes[int(v.name)])
    assert all(isinstance(entry, Entry) for entry in entries)


def test_builders_at_once_decode_each_video_once(tmp_path, decoded):
    video_folder(tmp_path, [3] * 6)
    with ThreadPoolExecutor(3) as pool:
        assert [len(store.entries) for store in pool.map(store_of, [tmp_path] * 3)] == [6, 6, 6]
    assert len(decoded) == 6


def test_videos_are_decoded_side_by_side(tmp_path, monkeypatch):
    both = threading.Barrier(2, timeout=20)

    def meet(*_):
        both.wait()
        return noise_frames(2)

    monkeypatch.setattr("mutoscope.clips.cache.usable_cores", lambda: 2)
    monkeypatch.setattr("mutoscope.clips.reader.iter_frames", meet)
    assert store_of(video_folder(tmp_path, [2, 2])).lengths.tolist() == [2, 2]


def test_a_passing_fault_is_not_remembered(tmp_path, monkeypatch):
    def denied(path, *_):
        raise UnreadableVideo(path, "Permission denied", transient=True)

    with monkeypatch.context() as patch:
        patch.setattr("mutoscope.clips.reader.iter_frames", denied)
        assert store_of(video_folder(tmp_path, [3])).unreadable == [Skipped(tmp_path / "0.mkv", "Permission denied")]
    assert store_of(tmp_path).lengths.tolist() == [3]


def test_a_full_disk_stops_the_build_and_blames_no_video(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    video_folder(tmp_path, [3])
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", full)
        with pytest.raises(UserError, match=r"No space left.*MUTOSCOPE_CACHE"):
            store_of(tmp_path)
    assert store_of(tmp_path).lengths.tolist() == [3]


def test_a_long_video_is_never_held_whole(tmp_path, monkeypatch):
    video_folder(tmp_path, [1])
    frames = (np.zeros((64, 64, 3), np.uint8) for _ in range(1000))
    monkeypatch.setattr("mutoscope.clips.reader.iter_frames", lambda *_: frames)
    tracemalloc.start()
    store = store_of(tmp_path, 64)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < store.entries[0].bytes / 10


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_reading_leaves_nothing_mapped_or_open(tmp_path):
    store = store_of(video_folder(tmp_path, [9, 9]))
    np.testing.assert_array_equal(store.read(1, slice(2, 7, 2)), numbered_frames(9, video=1)[[2, 4, 6]])
    assert str(store.folder) not in Path("/proc/self/maps").read_text()
    assert store.folder not in [link.resolve().parent for link in Path("/proc/self/fd").iterdir()]


def opened(root):
    return open_videos(VideoIndex("here", VideoIndex.under(root).videos), ClipSpec(16, 4, 2))[:2]


def test_skipped_videos_are_named_with_their_cause(tmp_path, capsys):
    (video_folder(tmp_path, [7, 6, 9]) / "[red].mp4").touch()
    _, report = opened(tmp_path)
    assert [(video.path.name, video.cause) for video in report.skipped] == [
        ("[red].mp4", "the file is empty"),
        ("1.mkv", "it has 6 of the 7 frames that a clip needs"),
    ]
    assert report.summary() == "here: 2 videos, 16 frames, 4 distinct clips; 2 skipped; 17.1 kB cached"
    assert "[red].mp4: the file is empty" in capsys.readouterr().err


def test_a_name_stays_text(tmp_path, capsys):
    (video_folder(tmp_path, [7]) / "a\x1b[2J\nb\u202e é.mp4").touch()
    opened(tmp_path)
    assert r"a\x1b[2J\nb\u202e é.mp4: the file is empty" in capsys.readouterr().err


def test_a_long_list_is_cut_short_and_only_rank_zero_prints(tmp_path, capsys, monkeypatch):
    video_folder(tmp_path, [7] + [1] * 13)
    assert len(opened(tmp_path)[1].skipped) == 13
    assert capsys.readouterr().err.splitlines()[11:] == ["  and 3 more"]
    monkeypatch.setattr("lightning.pytorch.utilities.rank_zero_only.rank", 1)
    opened(tmp_path)
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("lengths", "broken", "message"),
    [
        ([], 0, "no videos in here"),
        ([9], 2, r"(?s)2 of 3 videos.*broken0.mp4: the file is empty"),
        ([5, 6], 1, r"1.mkv: it has 6 of the 7 frames.*Lower --data.stride"),
    ],
)
def test_too_little_stops_the_run(tmp_path, lengths, broken, message):
    for number in range(broken):
        (tmp_path / f"broken{number}.mp4").touch()
    with pytest.raises(UserError, match=message):
        opened(video_folder(tmp_path, lengths))
