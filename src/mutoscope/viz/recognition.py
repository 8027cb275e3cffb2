"""Pictures of a classifier: its confusion matrix, its timelines, and class activation maps over frames."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
lazy from matplotlib.figure import Figure

from mutoscope.media import write_figure
from mutoscope.text import printable

MOST_WITH_COUNTS, MOST_WITH_NAMES, LONGEST_NAME = 25, 150, 30


def draw_confusion(path: Path, counts: np.ndarray, classes: Sequence[str]) -> None:
    """Plot a confusion matrix, shaded by each row's shares. Classes that never occur are left out."""
    used = np.flatnonzero(counts.sum(0) + counts.sum(1))
    counts = counts[used][:, used]
    shares, side = counts / counts.sum(1, keepdims=True).clip(1), min(3.5 + 0.22 * len(used), 18)
    figure = Figure((side, side), layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set(xlabel="Predicted", ylabel="True", title=f"{counts.trace():,} of {counts.sum():,} right")
    if len(used) <= MOST_WITH_NAMES:
        names = [printable(classes[label])[:LONGEST_NAME] for label in used.tolist()]
        axes.set_xticks(range(len(used)), names, rotation=90, parse_math=False)
        axes.set_yticks(range(len(used)), names, parse_math=False)
    for row, column in np.argwhere(counts).tolist() if len(used) <= MOST_WITH_COUNTS else []:
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, str(counts[row, column]), color=colour, ha="center", va="center")
    write_figure(path, figure)


def draw_ethogram(
    path: Path, classes: Sequence[str], timelines: Mapping[str, Sequence[tuple[float, float, int]]]
) -> None:
    """Draw a panel for each video, with a row for each class that shows when it holds, how long and how often."""
    figure = Figure((11, len(timelines) * (0.9 + 0.25 * len(classes))), layout="constrained")
    panels = figure.subplots(len(timelines), squeeze=False)[:, 0]
    for axes, (video, segments) in zip(panels, timelines.items(), strict=True):
        names = []
        for label, name in enumerate(classes):
            bars = [(start, end - start) for start, end, own in segments if own == label]
            axes.broken_barh(bars, (label - 0.4, 0.8), color=f"C{label}")
            names.append(f"{printable(name)[:LONGEST_NAME]} ({len(bars)} ×, {sum(length for _, length in bars):.1f} s)")
        axes.set_yticks(range(len(classes)), names, parse_math=False)
        axes.set(xlim=(0, segments[-1][1]), ylim=(len(classes) - 0.5, -0.5), xlabel="Seconds")
        axes.set_title(printable(video), loc="left", parse_math=False)
    write_figure(path, figure)


# From no evidence, which leaves the frame as it is, through yellow to red.
STOPS = (0.0, 0.3, 0.65, 1.0)
COLOURS = np.array([(40, 90, 255), (40, 200, 255), (255, 230, 0), (255, 0, 0)])
OPACITIES = (0.0, 0.3, 0.45, 0.55)
_LEVELS = np.linspace(0, 1, 256)
_PALETTE = np.stack([np.interp(_LEVELS, STOPS, part) for part in (*COLOURS.T, 255 * np.array(OPACITIES))], 1)


def overlay(frame: np.ndarray, heat: np.ndarray, caption: str) -> np.ndarray:
    """Return uint8 `(H, W, 3)` under `heat`, which is in [0, 1] and of any size."""
    picture = Image.fromarray(frame).convert("RGBA")
    levels = Image.fromarray((255 * heat).astype(np.uint8)).resize(picture.size, Image.Resampling.BICUBIC)
    picture.alpha_composite(Image.fromarray(_PALETTE.astype(np.uint8)[np.asarray(levels)]))
    ImageDraw.Draw(picture).text((5, 3), caption, "white", font_size=14, stroke_width=2, stroke_fill="black")
    return np.asarray(picture.convert("RGB"))
