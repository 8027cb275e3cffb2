"""The files that the manual's walk-throughs use: drawn videos of a mouse that walks, spins, shakes or rests."""

from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from mutoscope.media import USUAL_FPS, write_video
from mutoscope.seeds import derive_seed
from mutoscope.text import track, write_csv

HEIGHT, WIDTH, SPRITE = 120, 160, 64
BEHAVIOURS, REST = ("walk", "spin", "shake"), "rest"
MICE = ("anna", "ben", "cleo", "dev", "eli", "finn", "gia", "hugo")
DAYS = ("monday", "tuesday", "wednesday")
CLIP_FRAMES, BOUTS = 32, 8
NOISE = 12  # grey levels, in the second stand-in for a generator

type Bouts = Sequence[tuple[str, int]]
"""Behaviours, each with its number of frames."""


def _random(*names: str) -> np.random.Generator:
    return np.random.default_rng(derive_seed("examples", *names))


def _texture(random: np.random.Generator, height: int, width: int, grain: int) -> np.ndarray:
    coarse = random.standard_normal((height // grain, width // grain), np.float32)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)[..., None]


def _sprite(random: np.random.Generator) -> np.ndarray:
    """Return a mouse that faces right, as premultiplied RGBA."""
    mask = np.zeros((SPRITE, SPRITE), np.uint8)
    for centre, axes in ((32, 32), (15, 9)), ((48, 32), (8, 5)), ((45, 25), (3, 3)), ((45, 39), (3, 3)):
        cv2.ellipse(mask, centre, axes, 0, 0, 360, 255, -1, cv2.LINE_AA)
    cv2.line(mask, (18, 32), (3, 35), 255, 1, cv2.LINE_AA)
    coat = random.uniform(50, 110) * np.array([1.15, 1, 0.85]) + 14 * _texture(random, SPRITE, SPRITE, 4)
    return (np.dstack([coat, np.ones_like(mask)]) * mask[..., None] / 255).astype(np.float32)


def _poses(bouts: Bouts, random: np.random.Generator) -> Iterator[tuple[np.ndarray, float]]:
    """Yield the mouse's place and heading in each frame."""
    middle, pace = np.array([WIDTH, HEIGHT]) / 2, random.uniform(0.8, 1.2)
    place, heading = middle * random.uniform(0.7, 1.3, 2), random.uniform(0, 2 * np.pi)
    for behaviour, frames in bouts:
        for time in range(frames):
            ahead = np.array([np.cos(heading), np.sin(heading)])
            if behaviour == "walk":
                x, y = inward = middle - place
                if np.abs(inward / middle).max() > 0.3 and ahead @ inward < 0.8 * np.hypot(x, y):
                    heading += 0.07 * pace * np.sign(ahead[0] * y - ahead[1] * x)  # away from the wall
                place = place + 1.4 * pace * ahead
            elif behaviour == "spin":
                heading += 0.2 * pace
            sway = 2.5 * np.sin(1.3 * pace * time) if behaviour == "shake" else 0
            yield place + sway * np.array([-ahead[1], ahead[0]]), heading


def _frames(name: str, bouts: Bouts, noise: float = 0) -> Iterator[np.ndarray]:
    random = _random(name)
    floor = (np.array([214, 200, 172]) + 6 * _texture(random, HEIGHT, WIDTH, 8)).astype(np.float32)
    sprite, size = _sprite(random), random.uniform(0.9, 1.1)
    for place, heading in _poses(bouts, random):
        matrix = cv2.getRotationMatrix2D((SPRITE / 2, SPRITE / 2), -np.degrees(heading), size)
        matrix[:, 2] += place - SPRITE / 2
        placed = cv2.warpAffine(sprite, matrix, (WIDTH, HEIGHT))
        frame = placed[..., :3] + (1 - placed[..., 3:]) * floor
        if noise:
            frame += noise * _texture(random, HEIGHT, WIDTH, 2)
        yield frame.clip(0, 255).astype(np.uint8)


def _bouts(name: str) -> Bouts:
    random = _random(name, "bouts")
    order = np.resize(random.permutation([*BEHAVIOURS, REST]), BOUTS)
    return list(zip(order.tolist(), (5 * random.integers(8, 18, BOUTS)).tolist(), strict=True))


def write_examples(folder: Path) -> None:
    """Write labelled and unlabelled clips, recordings with a table of segments, and two stand-ins for generators."""
    videos: dict[str, Bouts] = {"new-videos/clip.mp4": _bouts("new")}
    for number, (mouse, behaviour) in enumerate(product(MICE, BEHAVIOURS)):
        names = [f"{kind}/{number:02}.mp4" for kind in ("videos", "generated-videos", "noisy-videos")]
        videos |= {name: [(behaviour, CLIP_FRAMES)] for name in (f"classes/{behaviour}/{mouse}_1.mp4", *names)}
    rows: list[Sequence[object]] = [("video", "label", "start", "end")]
    for day in DAYS:
        videos[f"recordings/{day}.mp4"], start = _bouts(day), 0
        for behaviour, frames in _bouts(day):
            if behaviour != REST:
                rows.append((f"{day}.mp4", behaviour, start / USUAL_FPS, (start + frames) / USUAL_FPS))
            start += frames
    for name, bouts in track(videos.items(), "Drawing"):
        write_video(folder / name, _frames(name, bouts, NOISE if name.startswith("noisy") else 0), USUAL_FPS)
    write_csv(folder / "segments.csv", rows)
