"""The pairs of 3D films, split into those to train on and those to score."""

from functools import partial

import numpy as np

from mutoscope.data.films import FilmPairs
from mutoscope.data.pairs.sources import Size, StoredPairs

LARGEST_CANVAS = (384, 512)
FEWEST_FILMS_TO_SPARE_ONE = 5


def _as_flow(films: FilmPairs, number: int) -> tuple[np.ndarray, np.ndarray]:
    images, disparity = films.read(number)
    return images, np.stack([-disparity, 0 * disparity], -1)  # the product keeps NaN


def held_out_of(films: np.ndarray) -> np.ndarray:
    """For each pair's film, whether it is held out: every tenth film or, of only a few, each one's last tenth."""
    distinct, place, counts = np.unique(films, return_inverse=True, return_counts=True)
    if len(distinct) >= FEWEST_FILMS_TO_SPARE_ONE:
        return place % 10 == FEWEST_FILMS_TO_SPARE_ONE - 1
    held_out = counts.cumsum()[place] - np.arange(len(films)) <= np.minimum(-(-counts // 10), counts - 1)[place]
    held_out[-1] = True
    return held_out


def split_films(films: FilmPairs, size: Size) -> StoredPairs:
    """The first half of the held-out pairs validate, and the second half test."""
    usual = np.median(films.sizes, axis=0).astype(int)
    height, width = np.minimum(usual, np.maximum(LARGEST_CANVAS, size)).tolist()
    held_out = held_out_of(films.films)
    training, scored = (np.flatnonzero(side).tolist() for side in (~held_out, held_out))
    validation, test = scored[: max(len(scored) // 2, 1)], scored[len(scored) // 2 :]
    read = partial(_as_flow, films)
    return StoredPairs(read, (height, width), size, True, training, validation, test, films.report)
