"""The built-in videos: a red disc, a green square or a yellow triangle, thrown sideways, falling."""

import numpy as np

from mutoscope.seeds import derive_seed

VIDEOS = 1024
GROUND = np.array([56, 64, 88])
COLOURS = np.array([[240, 72, 64], [72, 224, 104], [248, 216, 64]])
RADIUS = 0.25  # of the frame's shorter side
MARGIN = RADIUS + 0.02


def _disc(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.sqrt(x * x + y * y) - RADIUS


def _square(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.maximum(abs(x), abs(y)) - 0.9 * RADIUS


def _triangle(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.maximum((2 * abs(x) - y - RADIUS) / 5**0.5, y - RADIUS)


# Each gives a point's distance from its outline, negative inside.
OUTLINES = (_disc, _square, _triangle)
NAMES = ("disc", "square", "triangle")


class MovingShapes:
    """Videos that are drawn when they are read. They always fall, so the order of their frames can be told.

    Args:
        size: A frame's side, or its height and width.
        length: Frames in a video, over which the shape crosses from top to bottom.
    """

    def __init__(self, size: int | tuple[int, int], length: int) -> None:
        self.lengths = np.full(VIDEOS, length)
        self.sizes = np.full((VIDEOS, 2), size)
        self.labels = [NAMES[video % len(NAMES)] for video in range(VIDEOS)]
        random = np.random.default_rng(derive_seed("moving shapes"))
        # From somewhere on one side to somewhere on the other, as parts of the free width.
        ends = random.uniform([0, 0.6], [0.4, 1], (VIDEOS, 2))
        self._ends = random.permuted(ends, axis=1).tolist()
        # For each colour, 256 shades from the ground to it.
        coverage = np.linspace(0, 1, 256)[:, None]
        self._shades = (GROUND + coverage * (COLOURS - GROUND)[:, None]).round().astype(np.uint8)

    def read(self, video: int, frames: slice = slice(None)) -> np.ndarray:
        height, width = self.sizes[video].tolist()
        size = min(height, width)
        time = np.linspace(0, 1, self.lengths[video], dtype=np.float32)[frames, None, None]
        start, end = self._ends[video]
        centre_x = MARGIN + (width / size - 2 * MARGIN) * (start + (end - start) * time)
        centre_y = MARGIN + (height / size - 2 * MARGIN) * (0.6 * time + 0.4 * time**2)

        y, x = ((np.arange(side, dtype=np.float32) + 0.5) / size for side in (height, width))
        distance = OUTLINES[video % len(OUTLINES)](x - centre_x, y[:, None] - centre_y)
        coverage = (0.5 - distance * size).clip(0, 1)  # an edge one pixel wide
        return self._shades[video % len(COLOURS)].take((coverage * 255).astype(np.uint8), axis=0)
