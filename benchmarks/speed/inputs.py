"""Writes what the speed study reads into the working folder. Every video is smooth noise that drifts."""

import shutil
import sys
from pathlib import Path

import av
import numpy as np
from PIL import Image

VIDEOS, FRAMES = 32, 150
BRIEF_FRAMES = 26  # of the videos that a warm-up reads
SCORED_CLIPS = 256


def write(path: str, frames: list[np.ndarray], codec: str) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, 25, bit_rate=1_000_000)
        stream.codec_context.height, stream.codec_context.width, _ = frames[0].shape
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame))))
        container.mux(stream.encode(None))


def texture(seed: int) -> np.ndarray:
    noise = np.random.default_rng(seed).integers(0, 256, (64, 160, 3), np.uint8)
    return np.asarray(Image.fromarray(noise).resize((1280, 512), Image.Resampling.BICUBIC))


def videos() -> None:
    """Class folders of videos like UCF101's."""
    for video in range(VIDEOS):
        sheet = texture(video)
        write(path := f"videos/{video % 4}/{video}.avi", [sheet[:240, t : t + 320] for t in range(FRAMES)], "mpeg4")
        if video < 4:
            Path(f"few/{video // 2}").mkdir(parents=True, exist_ok=True)
            shutil.copy(path, f"few/{video // 2}")
            write(f"brief/{video // 2}/{video}.avi", [sheet[:240, t : t + 320] for t in range(BRIEF_FRAMES)], "mpeg4")


def clips() -> None:
    """A file for each clip of a score."""
    for video in range(VIDEOS):
        sheet = texture(video)
        for n in range(2 * SCORED_CLIPS // VIDEOS):
            frames = [sheet[64 * (n % 8) :, 600 * (n // 8) + t :][:64, :64] for t in range(32)]
            write(f"{'real' if video % 2 else 'fake'}/{video}-{n}.avi", frames, "mpeg4")


def films() -> None:
    """Side by side."""
    for film in range(2):
        left = texture(film)
        right = np.stack([np.roll(row, -(y // 24), 0) for y, row in enumerate(left)])
        views = [np.hstack([eye[:360, 2 * t : 2 * t + 640] for eye in (left, right)]) for t in range(200)]
        write(f"films/{film}.mp4", views, "libx264")


def pair() -> None:
    for time in range(2):
        Image.fromarray(texture(VIDEOS - 1)[:436, 3 * time : 1024 + 3 * time]).save(f"{time}.png")


# What these workloads read besides the videos.
EXTRAS = {"score": clips, "prepare": films, "flow": pair}

if __name__ == "__main__":
    videos()
    for workload in EXTRAS.keys() & sys.argv[1:]:
        EXTRAS[workload]()
