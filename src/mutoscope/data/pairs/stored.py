"""Pairs on disk: FlyingChairs (Dosovitskiy et al., 2015), read in place, and the cached pairs of 3D films."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from mutoscope.clips import Report
from mutoscope.data.films import FilmPairs
from mutoscope.data.pairs.sources import Size, StoredPairs
from mutoscope.errors import UserError
from mutoscope.media import read_flow, read_picture
from mutoscope.text import read_text

PUBLISHED = 22_872
HOME = "https://lmb.informatik.uni-freiburg.de/resources/datasets/FlyingChairs.en.html"
SPLIT_LIST, PARTS = "FlyingChairs_train_val.txt", ("img1.ppm", "img2.ppm", "flow.flo")
TRAINING, VALIDATION = "1", "2"
NUMBER = re.compile(r"(?!00000)[0-9]{5}")


@dataclass
class _Samples:
    folder: Path

    def numbers(self) -> tuple[list[int], list[int]]:
        """Return the numbers of the samples that have all three files, and of those that have only some."""
        names = (path.name.partition("_") for path in self.folder.iterdir())
        parts = Counter(int(number) for number, _, part in names if NUMBER.fullmatch(number) and part in PARTS)
        whole = {number for number, count in parts.items() if count == len(PARTS)}
        return sorted(whole), sorted(parts.keys() - whole)

    def __call__(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        *pictures, flow_file = (self.folder / f"{number:05}_{part}" for part in PARTS)
        images, flow = list(map(read_picture, pictures)), read_flow(flow_file)
        if any(image.shape[:2] != flow.shape[:2] for image in images):
            raise UserError(f"{flow_file} and its two images differ in size. Restore or remove them.")
        return np.stack(images), flow


def _locate(root: Path | None) -> Path:
    """Return the folder of samples, from itself or from up to three folders above."""
    if root is not None and root.is_dir():
        named = [path for path in sorted(root.iterdir()) if "chairs" in path.name.lower()]
        for top in (root, *named):
            for folder in (top, top / "data", top / "FlyingChairs_release/data"):
                if any(folder.glob("?????_flow.flo")):
                    return folder
    problem = "FlyingChairs needs --data.root" if root is None else f"FlyingChairs is not in {root}"
    raise UserError(
        f"{problem}. Get it from {HOME}. Its layout is FlyingChairs_release/data/00001_{{{','.join(PARTS)}}}, "
        f"with {SPLIT_LIST} beside FlyingChairs_release."
    )


def _read_split(folder: Path, last: int) -> list[str]:
    """Return the list's lines, of which the n-th is sample n's split."""
    places = [place / SPLIT_LIST for place in (folder, *folder.absolute().parents[:2])]
    if (path := next(filter(Path.is_file, places), None)) is None:
        raise UserError(f"{places[-1]} is missing. It holds the official split: get it from {HOME}.")
    # Not `splitlines`, which also breaks at characters that no editor does, and would shift every later sample.
    text = read_text(path).rstrip()
    splits = [line.strip() for line in text.split("\n")] if text else []
    for line, split in enumerate(splits, 1):
        if split not in (TRAINING, VALIDATION):
            raise UserError(
                f"Line {line} of {path} must be 1 or 2, not {split[:20]!r}. "
                f"Save it as UTF-8 with one digit a line, or get the list from {HOME}."
            )
    if len(splits) < last:
        raise UserError(f"{path} has {len(splits):,} lines, and none for sample {last}. Get the list from {HOME}.")
    return splits


def open_chairs(root: Path | None, size: Size, score_all: bool = False) -> StoredPairs:
    samples = _Samples(_locate(root))
    numbers, incomplete = samples.numbers()
    if not numbers:
        raise UserError(f"No sample in {samples.folder} has all of {', '.join(PARTS)}. Unpack the dataset again.")
    remarks = [f"a partial copy, of {PUBLISHED:,} published"] if len(numbers) < PUBLISHED else []
    if incomplete:
        remarks.append(f"{len(incomplete):,} left out for lack of a file, the first being {incomplete[0]:05}")
    if score_all:
        held_out = numbers
    else:
        splits = _read_split(samples.folder, numbers[-1])
        if len(splits) != PUBLISHED:  # a line lost or doubled moves every later sample's split
            remarks.append(f"{SPLIT_LIST} has {len(splits):,} lines, so it is not the official split")
        if not (held_out := [number for number in numbers if splits[number - 1] == VALIDATION]):
            held_out = numbers[len(numbers) * 9 // 10 :]
            remarks.append("it has no official validation pair, so its last tenth is held out")
    training = sorted(set(numbers) - set(held_out))
    counts = f"{len(training):,} pairs to train on, {len(held_out):,} for both validate and test"
    height, width, _ = samples(numbers[0])[1].shape
    return StoredPairs(
        samples,
        (height, width),
        size,
        False,
        training,
        held_out,
        held_out,
        Report(f"FlyingChairs in {samples.folder}", [counts, *remarks], partial=len(numbers) < PUBLISHED),
    )


LARGEST_CANVAS = (384, 512)
FEWEST_FILMS_TO_SPARE_ONE = 5


def _as_flow(films: FilmPairs, number: int) -> tuple[np.ndarray, np.ndarray]:
    images, disparity = films.read(number)
    return images, np.stack([-disparity, 0 * disparity], -1)  # the product keeps NaN


def held_out_of(films: np.ndarray) -> np.ndarray:
    """Return which pairs are held out, given their films: every tenth film or, of a few, each one's last tenth."""
    distinct, place, counts = np.unique(films, return_inverse=True, return_counts=True)
    if len(distinct) >= FEWEST_FILMS_TO_SPARE_ONE:
        return place % 10 == FEWEST_FILMS_TO_SPARE_ONE - 1
    held_out = counts.cumsum()[place] - np.arange(len(films)) <= np.minimum(-(-counts // 10), counts - 1)[place]
    held_out[-1] = True
    return held_out


def split_films(films: FilmPairs, size: Size) -> StoredPairs:
    """Split the pairs. The first half of those that are held out validate, and the second half test."""
    usual = np.median(films.sizes, axis=0).astype(int)
    height, width = np.minimum(usual, np.maximum(LARGEST_CANVAS, size)).tolist()
    held_out = held_out_of(films.films)
    training, scored = (np.flatnonzero(split).tolist() for split in (~held_out, held_out))
    validation, test = scored[: max(len(scored) // 2, 1)], scored[len(scored) // 2 :]
    read = partial(_as_flow, films)
    return StoredPairs(read, (height, width), size, True, training, validation, test, films.report)
