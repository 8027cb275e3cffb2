"""Films in the cache. A pair is a JPEG of the left view above the right, and then a 16-bit PNG of the disparity."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from io import BytesIO
from itertools import chain
from typing import NamedTuple

import numpy as np
from PIL import Image

from mutoscope.clips import Video, content_id
from mutoscope.clips.cache import Cache, Entry, Info, Payload
from mutoscope.data.films.detection import half_by_name, right_first_by_name
from mutoscope.data.films.disparity import Drop, estimate
from mutoscope.data.films.sampling import Film, FilmReport, Settings, expected_bytes, sample
from mutoscope.host import usable_cores
from mutoscope.media import Skipped
from mutoscope.seeds import hash_of

# Raise this whenever the same film would give other pairs, or be refused for another cause.
VERSION = 2
MOST_FILMS_AT_ONCE = 4  # each holds a decoder and its frames; the matching uses every core
JPEG_QUALITY = 92
STEPS_IN_A_PIXEL = 16
ZERO = 2**15  # a stored 0 is a pixel that is not valid


class PairPlace(NamedTuple):
    """Where a pair lies in its film's file, and its size."""

    offset: int
    image_bytes: int
    disparity_bytes: int
    rows: int
    columns: int


class CachedFilm(NamedTuple):
    entry: Entry
    report: FilmReport
    kept: list[PairPlace]
    examples: dict[str, PairPlace]
    """A frame for each cause of dropping."""


def cache_for(settings: Settings) -> Cache:
    return Cache("films", f"{settings.layout}-{settings.every:.15g}s-{settings.height}rows", VERSION)


def cache_films(films: Sequence[Film], settings: Settings) -> list[CachedFilm | Skipped]:
    """Return each film's pairs, made now if the cache lacks them, or why it has none."""

    def key_of(film: Film) -> str:
        files = list(chain.from_iterable(film.eyes)) or [film.path]
        by_name = half_by_name(film.path.name), right_first_by_name(film.path.stem), files[0].suffix.lower()
        return hash_of((by_name, [content_id(Video(file)) for file in files]))

    def make(film: Film, info: Info, threads: int) -> Payload:
        report, views = sample(film, settings, threads)
        kept, examples, offset = [], dict[str, PairPlace](), 0
        for drop, jpeg, png, size in matchers.map(_encoded, views, buffersize=usable_cores() + 1):
            if drop:
                report.dropped[drop.value] = report.dropped.get(drop, 0) + 1
            place = PairPlace(offset, len(jpeg), len(png), *size)
            if not drop:
                kept.append(place)
            elif not jpeg or examples.setdefault(drop.value, place) is not place:
                continue
            offset += len(jpeg) + len(png)
            yield jpeg + png
        info |= {"report": asdict(report) | {"path": None, "kept": len(kept)}, "kept": kept, "examples": examples}

    def opened(film: Film, entry: Entry) -> CachedFilm:
        report = FilmReport(**entry.info["report"] | {"path": film.path})
        examples = {cause: PairPlace(*place) for cause, place in entry.info["examples"].items()}
        return CachedFilm(entry, report, [PairPlace(*place) for place in entry.info["kept"]], examples)

    with ThreadPoolExecutor(usable_cores()) as matchers:
        outcomes = cache_for(settings).fetch(
            films, key_of, make, lambda film: expected_bytes(film, settings), "Matching films", MOST_FILMS_AT_ONCE
        )
    return [opened(film, made) if isinstance(made, Entry) else made for film, made in zip(films, outcomes, strict=True)]


def _encoded(views: np.ndarray | Drop) -> tuple[Drop | None, bytes, bytes, tuple[int, ...]]:
    if isinstance(views, Drop):
        return views, b"", b"", (0, 0)
    images, disparity, drop = estimate(views)
    return drop, *encode_pair(images, disparity), disparity.shape


def encode_pair(images: np.ndarray, disparity: np.ndarray) -> tuple[bytes, bytes]:
    jpeg, png = BytesIO(), BytesIO()
    Image.fromarray(np.concatenate(images)).save(jpeg, "JPEG", quality=JPEG_QUALITY, subsampling="4:4:4")
    steps = np.rint(disparity * STEPS_IN_A_PIXEL)
    Image.fromarray(np.where(np.abs(steps) < ZERO, steps + ZERO, 0).astype(np.uint16)).save(png, "PNG")
    return jpeg.getvalue(), png.getvalue()


def read_pair(entry: Entry, place: PairPlace) -> tuple[np.ndarray, np.ndarray]:
    with entry.open() as file:
        file.seek(place.offset)
        jpeg, png = file.read(place.image_bytes), file.read(place.disparity_bytes)
    images = np.array(Image.open(BytesIO(jpeg))).reshape(2, place.rows, place.columns, 3)
    stored = np.array(Image.open(BytesIO(png))).astype(np.float32)
    return images, np.where(stored > 0, (stored - ZERO) / STEPS_IN_A_PIXEL, np.nan)
