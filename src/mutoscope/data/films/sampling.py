"""The films under a root, and each as a stream of sampled views, whichever way it is kept."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mutoscope.data.films.detection import detect
from mutoscope.data.films.disparity import Drop
from mutoscope.data.films.layouts import Layout, Views, crop, find_pictures, restore, split
from mutoscope.media import (
    Header,
    Skipped,
    UnreadableVideo,
    find_footage,
    find_videos,
    frames_near,
    frames_of_file,
    frames_of_files,
    frames_or_picture,
    holds_video,
    is_frame_sequence,
    is_image,
    natural_key,
    read_header,
    source_files,
    walk,
)
from mutoscope.text import counted, printable

EYE_IN_NAME = re.compile(r"(?<![a-z])(left|right|l|r)(?![a-z])")


class Film(NamedTuple):
    path: Path
    """The film, its left video, or the folder of its left images."""
    eyes: tuple[tuple[Path, Path], ...] = ()
    """Left and right files: two videos, or any number of images. Empty if each frame holds both views."""


SOURCES = {
    "option": "from the option",
    "tag": "from the container's tag",
    "matching": "by matching its halves",
    "folders": "from the folders",
}


@dataclass
class FilmReport:
    path: Path
    layout: str
    layout_source: str
    """A key of `SOURCES`."""
    evidence: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    """What was assumed, and how to settle it."""
    kept: int = 0
    dropped: dict[str, int] = field(default_factory=dict)
    """Sampled frames, by cause."""

    def details(self) -> str:
        lines = [f"{self.layout}, {SOURCES[self.layout_source]}", *self.evidence, *self.doubts]
        lines.append(f"kept {self.kept:,} of {counted(self.kept + sum(self.dropped.values()), 'sampled frame')}")
        if self.dropped:
            lines[-1] += f"; dropped {by_cause(self.dropped)}"
        return "\n  ".join(map(printable, [self.path, *lines]))


def by_cause(dropped: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} ({cause})" for cause, count in Counter(dropped).most_common())


def find_films(root: Path) -> tuple[list[Film], list[Skipped]]:
    """Return the films in natural order, and the files in `left` and `right` folders that lack a partner."""
    videos = find_videos(root)
    films, lonely = [], []
    for left, right in _eye_folders(root):
        videos = [video for video in videos if not video.is_relative_to(left) and not video.is_relative_to(right)]
        pairs, unpaired = _paired(left, right)
        lonely += unpaired
        images = defaultdict(list)
        for pair in pairs:
            if is_image(pair[0]):
                images[pair[0].parent].append(pair)
            else:
                films.append(Film(pair[0], (pair,)))
        films += [Film(folder, tuple(eyes)) for folder, eyes in images.items()]
    return sorted(films + [Film(video) for video in videos], key=lambda film: natural_key(str(film.path))), lonely


def _eye_folders(root: Path) -> Iterator[tuple[Path, Path]]:
    for listing in walk(root):
        named = {folder.name.lower(): folder for folder in sorted(listing.folders)}
        if "left" in named and "right" in named:
            yield named["left"], named["right"]
            listing.folders.remove(named["left"])
            listing.folders.remove(named["right"])


def _paired(left: Path, right: Path) -> tuple[list[tuple[Path, Path]], list[Skipped]]:
    lefts, rights = _by_key(left), _by_key(right)
    pairs: list[tuple[Path, Path]] = []
    lonely = []
    for key in sorted(lefts.keys() | rights.keys(), key=lambda key: (natural_key(key), key)):
        # Where several files share a key, as `l_1` and `r_1` do, they must be alike in number.
        if len(lefts[key]) == len(rights[key]):
            pairs += zip(sorted(lefts[key]), sorted(rights[key]), strict=True)
        else:
            for files, other in (lefts[key], right), (rights[key], left):
                lonely += [Skipped(file, f"it has no one partner of the same name in {other}") for file in files]
    return pairs, lonely


def _by_key(eye: Path) -> dict[str, list[Path]]:
    """Group an eye's files by what their partners share: the inner path, without its suffix or a word for the eye."""
    found = defaultdict(list)
    for file in find_footage(eye):
        stem = EYE_IN_NAME.sub("", str(file.relative_to(eye).with_suffix("")).lower())
        found[stem + (".image" if is_image(file) else ".video")].append(file)
    return found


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
    """Return a film's report and its sampled views. Reading those may raise `UnreadableVideo` too."""
    if not film.eyes:
        return _packed(film.path, settings, threads)
    if is_image(film.eyes[0][0]):
        views = (_two_images(*files, settings.height) for files in film.eyes)
        return FilmReport(film.path, "left and right images", "folders"), views
    return _two_videos(*film.eyes[0], settings, threads)


def expected_bytes(film: Film, settings: Settings) -> float:
    """Return a low guess at the size of its cached pairs: a byte for each pixel of a square view."""
    path = film.eyes[0][0] if film.eyes else film.path
    rows = min(len(next(frames_or_picture(path))), settings.height)
    if is_frame_sequence(path) or is_image(path):
        return rows**2 * len(film.eyes or source_files(path))
    header = read_header(path)
    return rows**2 * header.seconds * header.fps / _step(header, settings.every)


def _packed(path: Path, settings: Settings, threads: int) -> tuple[FilmReport, Samples]:
    if is_image(path) and holds_video(path):  # the halves of a strip are much alike
        raise UnreadableVideo(path, "it is an image strip or an animation, which is taken for a flat 2D video")
    if is_frame_sequence(path) or is_image(path):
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
        raise UnreadableVideo(left, f"it has {header.fps:.5g} frames a second, and the right video has {other.fps:.5g}")
    if abs(header.seconds - other.seconds) > LENGTH_TOLERANCE:
        report.doubts.append(
            f"assumed that it starts with the right video, though they last {header.seconds:.1f} s and "
            f"{other.seconds:.1f} s; if that is wrong, trim them"
        )
    probes = list(zip(*(frames_near(path, _probe_times(header)) for path in (left, right)), strict=False))
    if probes[0][0].shape != probes[0][1].shape:
        raise UnreadableVideo(left, "its frames are not the size of those of the right video")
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
    """Return times that are spread over the film, and clear of its logos and credits."""
    return (np.linspace(0.1, 0.85, PROBES) * header.seconds).tolist()


def _step(header: Header, every: float) -> int:
    return max(round(min(every, header.seconds / FEWEST_SAMPLES) * header.fps), 1)
