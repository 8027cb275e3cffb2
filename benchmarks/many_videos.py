"""Time and peak memory of `mutoscope prepare` on many small videos, from an empty cache and a full one. Linux only."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from mutoscope.media import write_video

FRAMES, SIDE, IN_A_FOLDER = 32, 32, 100
# Timed inside the process, since importing torch varies by more than a warm start takes.
WARM_START = """
import sys, time
from mutoscope import ClipDataModule
start = time.perf_counter()
ClipDataModule(sys.argv[1], int(sys.argv[2])).prepare_data()
print(time.perf_counter() - start)
"""


def make_videos(root: Path, count: int, kind: str) -> None:
    texture = np.random.default_rng(0).integers(0, 256, (SIDE // 8, SIDE // 8, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    frames = np.stack([np.roll(texture, shift, 1) for shift in range(FRAMES)])
    first = root / "0" / {"mp4": "0.mp4", "strips": "0.png", "frames": "0"}[kind]
    first.parent.mkdir(parents=True)
    if kind == "mp4":
        write_video(first, frames, 25)
    elif kind == "strips":
        Image.fromarray(np.concatenate(frames, axis=1)).save(first)
    else:
        first.mkdir()
        for number, frame in enumerate(frames):
            Image.fromarray(frame).save(first / f"{number}.png")
    for number in range(1, count):
        (folder := root / str(number // IN_A_FOLDER)).mkdir(exist_ok=True)
        (shutil.copytree if first.is_dir() else shutil.copy)(first, folder / f"{number}{first.suffix}")


def measure(root: Path, cache: Path) -> tuple[float, float, float]:
    """Seconds and peak megabytes of the first `prepare`, and the seconds that a warm start adds."""
    environment = os.environ | {"MUTOSCOPE_CACHE": str(cache)}
    options = ["-c", "svgan/mocogan", f"--data.root={root}", f"--data.size={SIDE}"]
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "mutoscope", "prepare", *options], stdout=2, env=environment)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit("prepare failed")
    warm = subprocess.check_output([sys.executable, "-c", WARM_START, str(root), str(SIDE)], env=environment)
    return seconds, usage.ru_maxrss * 1024 / 1e6, float(warm)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--videos", type=int, nargs="+", default=[10, 1000, 10_000])
    parser.add_argument("--kind", choices=["mp4", "strips", "frames"], default="mp4")
    args = parser.parse_args()
    print("| Videos | `prepare`, s | Peak memory, MB | Warm start, s |\n|---|---|---|---|")
    for count in args.videos:
        with tempfile.TemporaryDirectory() as scratch:
            make_videos(Path(scratch, "videos"), count, args.kind)
            seconds, megabytes, warm = measure(Path(scratch, "videos"), Path(scratch, "cache"))
        print(f"| {count:,} | {seconds:.1f} | {megabytes:.0f} | {warm:.2f} |", flush=True)


if __name__ == "__main__":
    main()
