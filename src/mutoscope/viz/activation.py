"""A class activation map over a frame."""

import numpy as np
from PIL import Image, ImageDraw

# From no evidence, which leaves the frame as it is, through yellow to red.
STOPS = (0.0, 0.3, 0.65, 1.0)
COLOURS = np.array([(40, 90, 255), (40, 200, 255), (255, 230, 0), (255, 0, 0)])
OPACITIES = (0.0, 0.3, 0.45, 0.55)
_LEVELS = np.linspace(0, 1, 256)
_PALETTE = np.stack([np.interp(_LEVELS, STOPS, part) for part in (*COLOURS.T, 255 * np.array(OPACITIES))], 1)


def overlay(frame: np.ndarray, heat: np.ndarray, caption: str) -> np.ndarray:
    """uint8 `(H, W, 3)` under `heat`, which is in [0, 1] and of any size."""
    picture = Image.fromarray(frame).convert("RGBA")
    levels = Image.fromarray((255 * heat).astype(np.uint8)).resize(picture.size, Image.Resampling.BICUBIC)
    picture.alpha_composite(Image.fromarray(_PALETTE.astype(np.uint8)[np.asarray(levels)]))
    ImageDraw.Draw(picture).text((5, 3), caption, "white", font_size=14, stroke_width=2, stroke_fill="black")
    return np.asarray(picture.convert("RGB"))
