"""A confusion matrix as a picture."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mutoscope.files import replacing
from mutoscope.text import printable

MOST_WITH_COUNTS, MOST_WITH_NAMES, LONGEST_NAME = 25, 150, 30


def draw_confusion(path: Path, counts: np.ndarray, classes: Sequence[str]) -> None:
    """Each row is shaded by its share of that true class. Classes that never occur are left out."""
    from matplotlib.figure import Figure  # it takes half a second to import

    used = np.flatnonzero(counts.sum(0) + counts.sum(1))
    counts = counts[used][:, used]
    shares, side = counts / counts.sum(1, keepdims=True).clip(1), min(3.5 + 0.22 * len(used), 18)
    figure = Figure((side, side), layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set(xlabel="Predicted", ylabel="True", title=f"{counts.trace():,} of {counts.sum():,} videos right")
    if len(used) <= MOST_WITH_NAMES:
        names = [printable(classes[label])[:LONGEST_NAME] for label in used.tolist()]
        axes.set_xticks(range(len(used)), names, rotation=90, parse_math=False)
        axes.set_yticks(range(len(used)), names, parse_math=False)
    for row, column in np.argwhere(counts) if len(used) <= MOST_WITH_COUNTS else []:
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, str(counts[row, column]), color=colour, ha="center", va="center")
    with replacing(path) as partial, warnings.catch_warnings(action="ignore"):  # of letters that the font lacks
        figure.savefig(partial, dpi=110)
