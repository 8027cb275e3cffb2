import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from miniatures import video_folder

from mutoscope import ClipDataModule
from mutoscope.clips import Video
from mutoscope.clips.cache import Cache
from mutoscope.storage.cache import cache_root

HASH = "0123456789abcdef" * 2


def write(*names):
    for name in names:
        (cache_root() / name).parent.mkdir(parents=True, exist_ok=True)
        (cache_root() / name).write_bytes(b"12345")


def cached(root):
    return ClipDataModule(root, size=16, frames=1).report.counts


def files():
    return sorted(path.relative_to(cache_root()).as_posix() for path in cache_root().rglob("*") if path.is_file())


def test_every_kind_is_listed_and_cleared(tmp_path, cli):
    frames = cached(video_folder(tmp_path, [3, 4]))
    Cache("samples", "any", 1).put(HASH, {})
    Cache("films", "auto-10s-384rows", 1).put(HASH, {})
    write(*(f"films/auto-10s-384rows-v1/{name}" for name in (f"{HASH}.pairs", f"{HASH}.json", f"sheet-{HASH}.png")))
    write(*(f"features/{HASH * 2}/{name}" for name in (f"{HASH * 2}.npy", f".{HASH * 2}.12.partial.npy", "verified")))
    listed = json.loads(cli("cache", "--json").out)["folders"]
    assert [(folder["kind"], folder["entries"], folder["bytes"]) for folder in listed] == [
        ("frames", 2, frames["cache_bytes"]),
        ("films", 1, 25),
        ("samples", 1, 10),
        ("features", 1, 15),
    ]
    assert f"2     5.5 kB  frames/{frames['cache_folder'].name}\n" in cli("cache").out
    assert f"5.6 kB cleared from {cache_root()}" in cli("cache", "--clear").out
    assert not list(cache_root().iterdir())
    assert cli("cache").out == f"0 bytes in {cache_root()}\n"


def test_clearing_leaves_what_is_not_ours(tmp_path, cli):
    inside = f"frames/{cached(video_folder(tmp_path, [3]))['cache_folder'].name}"
    theirs = [f"{HASH}.rgb", f"features/mine/{HASH}.npy", f"{inside}/notes.txt", f"samples/gan-v2/{HASH}.mp4"]
    theirs += [f"{inside}/{HASH}/1.png", f"frames/{HASH}/1.png", "films/a.mkv"]
    write(*theirs)
    cli("cache", "--clear")
    assert files() == sorted(theirs)


def test_clearing_leaves_a_fill_alone(refused, tmp_path):
    cache, begun, cleared = Cache("samples", "any", 1), threading.Event(), threading.Event()
    Cache("frames", "8x8-centre", 1).put(HASH, {})

    def make(video, info, threads):
        yield b"12345"
        begun.set()
        info["waited"] = cleared.wait(20)

    with ThreadPoolExecutor(1) as pool:
        filling = pool.submit(cache.fetch, [Video(tmp_path)], lambda _: HASH, make, lambda _: 5)
        assert begun.wait(20)
        message = refused("cache", "--clear")
        cleared.set()
    assert f"is filling {cache.folder}" in message
    assert filling.result()[0].info == {"waited": True}
    assert [name for name in files() if HASH in name] == [f"samples/any-v1/{HASH}"]


def test_listing_needs_no_torch():
    code = "import sys; from mutoscope.cli.main import main; main(['cache']); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
