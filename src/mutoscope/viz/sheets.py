"""Many clips in one picture."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch
from einops import rearrange
from PIL import Image, ImageDraw
from torch import Tensor

from mutoscope.batches import to_uint8
from mutoscope.text import printable

FPS = 12.5
GAP, WHITE = 2, 255
LEAST_TILE, CAPTION = 96, 22


def as_frames(clips: Tensor) -> np.ndarray:
    """Return float `(..., 3, H, W)` as uint8 `(..., H, W, 3)`."""
    return to_uint8(clips).movedim(-3, -1).cpu().numpy()


def grid(frames: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Tile `(N, H, W, 3)` in reading order, with white between them and in any places left over."""
    padded = np.pad(frames, [(0, rows * columns - len(frames)), (0, GAP), (0, GAP), (0, 0)], constant_values=WHITE)
    return rearrange(padded, "(r c) h w k -> (r h) (c w) k", r=rows)[:-GAP, :-GAP]


def captioned(picture: np.ndarray, caption: str) -> np.ndarray:
    sheet = Image.fromarray(np.pad(picture, [(CAPTION, 0), (0, 0), (0, 0)], constant_values=WHITE))
    ImageDraw.Draw(sheet).text((GAP, GAP), printable(caption), "black", font_size=14)
    return np.asarray(sheet)


def side_by_side(groups: Mapping[str, Sequence[Tensor]]) -> Iterator[np.ndarray]:
    """Yield frames with a captioned square of clips `(T, 3, H, W)` for each group. Small clips are enlarged."""
    side = math.ceil(math.sqrt(max(map(len, groups.values()))))
    videos = [as_frames(torch.stack(list(clips), 1)) for clips in groups.values()]
    zoom = max(LEAST_TILE // videos[0].shape[-2], 1)
    for moment in zip(*videos, strict=True):
        panels = [grid(frames.repeat(zoom, 1).repeat(zoom, 2), side, side) for frames in moment]
        spaced = (
            np.pad(captioned(*both), [(0, 0), (0, CAPTION), (0, 0)], constant_values=WHITE)
            for both in zip(panels, groups, strict=True)
        )
        yield np.hstack(list(spaced))[:, :-CAPTION]
