"""A film as a stream of sampled views, whichever way it is kept."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mutoscope.data.films.detection import detect
from mutoscope.data.films.disparity import Drop
from mutoscope.data.films.finding import Film
from mutoscope.data.films.layouts import Layout, Views, crop, find_pictures, restore, split
from mutoscope.data.films.report import FilmReport
from mutoscope.media import UnreadableVideo, source_files
from mutoscope.media.containers import Header, frames_near, read_header
from mutoscope.media.decoding import frames_of_file
from mutoscope.media.images import frames_of_files, holds_video, is_image
from mutoscope.media.pictures import frames_or_picture

PROBES = 9
FEWEST_SAMPLES = 8
LENGTH_TOLERANCE = 0.1  # seconds

Samples = Iterator[np.ndarray | Drop]
"""uint8 `(2, H, W, 3)`, or why there are no such views."""


class Settings(NamedTuple):
    layout: Layout
    every: float
    height: int


def sample(film: Film, settings: Settings, threads: int) -> tuple[FilmReport, Samples]:
    """What is known of a film before it is read, and its views. Either step may raise `UnreadableVideo`."""
    if not film.eyes:
        return _packed(film.path, settings, threads)
    if is_image(film.eyes[0][0]):
        views = (_two_images(*files, settings.height) for files in film.eyes)
        return FilmReport(film.path, "left and right images", "folders"), views
    return _two_videos(*film.eyes[0], settings, threads)


def expected_bytes(film: Film, settings: Settings) -> float:
    """A low guess at the size of its cached pairs: a byte for each pixel of a square view."""
    path = film.eyes[0][0] if film.eyes else film.path
    rows = min(len(next(frames_or_picture(path))), settings.height)
    if path.is_dir() or is_image(path):
        return rows**2 * len(film.eyes or source_files(path))
    header = read_header(path)
    return rows**2 * header.seconds * header.fps / _step(header, settings.every)


def _packed(path: Path, settings: Settings, threads: int) -> tuple[FilmReport, Samples]:
    if is_image(path) and holds_video(path):  # the halves of a strip are much alike
        raise UnreadableVideo(path, "it is an image strip or an animation, which is taken for a flat 2D video")
    if path.is_dir() or is_image(path):
        files = source_files(path)
        header = Header(fps=1, seconds=len(files))
        probes = list(_images(files[:: -(-len(files) // PROBES)]))
        frames = _images(files)
    else:
        header = read_header(path)
        probes = frames_near(path, _probe_times(header), packed=True)
        frames = frames_of_file(path, threads, _step(header, settings.every), packed=True)
    arrangement, boxes, source, evidence, doubts = detect(path, probes, header, settings.layout)

    def views(frame: np.ndarray) -> np.ndarray:
        first, second = crop(split(frame, arrangement.packing), boxes)
        eyes = (second, first) if arrangement.right_first else (first, second)
        return restore(eyes, settings.height, arrangement.stretch)

    return FilmReport(path, arrangement.name, source, evidence, doubts), map(views, frames)


def _two_videos(left: Path, right: Path, settings: Settings, threads: int) -> tuple[FilmReport, Samples]:
    report = FilmReport(left, "left and right videos", "folders")
    header, other = read_header(left), read_header(right)
    if abs(header.fps / other.fps - 1) > 5e-4:  # finer than 24 against 23.976
        raise UnreadableVideo(left, f"it has {header.fps:.5g} frames a second, and {right} has {other.fps:.5g}")
    if abs(header.seconds - other.seconds) > LENGTH_TOLERANCE:
        report.doubts.append(
            f"assumed that it starts with {right}, though they last {header.seconds:.1f} s and {other.seconds:.1f} s; "
            "if that is wrong, trim them"
        )
    probes = list(zip(*(frames_near(path, _probe_times(header)) for path in (left, right)), strict=False))
    if probes[0][0].shape != probes[0][1].shape:
        raise UnreadableVideo(left, f"its frames are not the size of those of {right}")
    boxes = find_pictures(probes)
    eyes = (frames_of_file(path, threads, _step(header, settings.every)) for path in (left, right))
    return report, (restore(crop(views, boxes), settings.height) for views in zip(*eyes, strict=False))


def _two_images(left: Path, right: Path, height: int) -> np.ndarray | Drop:
    try:
        views: Views = next(_images([left])), next(_images([right]))
    except UnreadableVideo as error:
        if error.transient:
            raise
        return Drop.UNREADABLE
    if views[0].shape != views[1].shape:
        return Drop.UNEQUAL
    return restore(crop(views, find_pictures([views])), height)


def _images(files: list[Path]) -> Iterator[np.ndarray]:
    try:
        yield from frames_of_files(files)
    except OSError as error:
        raise UnreadableVideo(Path(error.filename or files[0]), error.strerror or str(error), transient=True) from error


def _probe_times(header: Header) -> list[float]:
    """Spread over the film, and clear of its logos and credits."""
    return (np.linspace(0.1, 0.85, PROBES) * header.seconds).tolist()


def _step(header: Header, every: float) -> int:
    return max(round(min(every, header.seconds / FEWEST_SAMPLES) * header.fps), 1)
