"""Which files and folders under a root are videos."""

import os
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from functools import cache
from os.path import exists, isdir, isfile
from pathlib import Path
from typing import NamedTuple

from natsort import natsort_keygen

from mutoscope.errors import UserError
from mutoscope.files import expand_home
from mutoscope.media.images import IMAGE_SUFFIXES, holds_video, is_image
from mutoscope.media.unreadable import UnreadableVideo

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".asf", ".avi", ".dv", ".flv", ".gif", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4"}
    | {".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv", ".y4m"}
)
FOOTAGE = (*VIDEO_SUFFIXES, *IMAGE_SUFFIXES)
# Beside hidden names: what archives, Windows and Synology's servers leave among people's files.
CLUTTER = frozenset({"__MACOSX", "$RECYCLE.BIN", "System Volume Information", "@eaDir", "#recycle"})
NUMBER = re.compile(r"\d+")

natural_key = natsort_keygen()


class Listing(NamedTuple):
    """What is visible in a folder."""

    folder: Path
    folders: list[Path]
    files: list[Path]
    denied: bool = False


def walk(root: Path) -> Iterator[Listing]:
    """`root` and the folders under it, each once. Those that the caller takes out of `folders` are not entered."""
    waiting, seen = deque([root] if root.is_dir() else []), set(root.resolve().parents)
    while waiting:
        folder = waiting.pop()
        if (real := folder.resolve()) in seen:  # a link loop, or a second way to the same files
            continue
        seen.add(real)
        try:
            listing = _listing(folder)
        except PermissionError:
            listing = Listing(folder, [], [], denied=True)
        yield listing
        for inner in sorted(filter(_is_data, listing.folders), key=_natural_order):
            # Links come last, so that a folder goes by its own name, which may be a label.
            (waiting.appendleft if inner.is_symlink() else waiting.append)(inner)


def find_videos(root: str | Path) -> list[Path]:
    """Video files, strips and folders of frames at any depth, in natural order. `root` may itself be one video."""
    root = expand_home(root)
    if not root.exists():
        raise UserError(f"{root} does not exist. Name a video or a folder of videos.")
    if not root.is_dir():
        return [root]
    found = []
    for folder, _, files, denied in walk(root):
        videos, sequences = _classify(files)
        # A folder that can't be listed counts as a video, so that it is named when it can't be read.
        found += [folder, *videos] if sequences or denied else videos
    order_of, depth = cache(lambda name: (natural_key(name), name)), len(root.parts)
    return sorted(found, key=lambda path: tuple(map(order_of, path.parts[depth:])))


def find_footage(root: Path) -> list[Path]:
    """Every image and video file under `root`, which may itself be one."""
    files = [file for listing in walk(root) for file in listing.files] if root.is_dir() else [root]
    return sorted(file for file in files if file.suffix.lower() in FOOTAGE)


def source_files(video: Path) -> list[Path]:
    """The files that a video is read from: a folder's frames in order, or else the video itself."""
    if not video.is_dir():
        return [video]
    _, sequences = _classify(_listing(video).files)
    if not sequences:
        raise UnreadableVideo(video, "it is a folder, but not one of numbered frames")
    frames, *others = sequences
    if others:
        raise UnreadableVideo(
            video, f"{frames[0].name} and {others[0][0].name} begin different sequences; give each its own folder"
        )
    if len({frame.stem for frame in frames}) < len(frames):
        raise UnreadableVideo(video, "it holds the same frame numbers in several image formats; keep one")
    return sorted(frames, key=_natural_order)


def file_states(video: Path) -> list[tuple[str, os.stat_result]]:
    """Names and states of the files that decide a video's frames. Unlike `source_files`, it opens none."""
    if not video.is_dir():
        return [(video.name, video.stat())]
    with os.scandir(video) as entries:
        footage = (entry for entry in entries if entry.name.lower().endswith(FOOTAGE) and _is_visible(entry.name))
        # A link that leads nowhere has only its own state.
        return sorted((e.name, e.stat(follow_symlinks=e.is_symlink() and exists(e))) for e in footage)  # noqa: PTH110


def _natural_order(path: Path) -> tuple:
    return natural_key(path.name), path.name  # the name settles "01" against "1"


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name not in CLUTTER


def _is_data(folder: Path) -> bool:
    """A run's samples are no training data."""
    run = folder.parent
    return not (folder.name == "samples" and isfile(run / "config.yaml") and isdir(run / "checkpoints"))  # noqa: PTH112, PTH113


def _listing(folder: Path) -> Listing:
    listing = Listing(folder, [], [])
    with os.scandir(folder) as entries:
        for entry in entries:
            if not _is_visible(entry.name):
                continue
            # These three are false for a link that leads nowhere, where an entry's own methods may raise.
            if isdir(entry) if entry.is_symlink() else entry.is_dir():  # noqa: PTH112
                listing.folders.append(folder / entry.name)
            elif (isfile(entry) or not exists(entry)) if entry.is_symlink() else entry.is_file():  # noqa: PTH110, PTH113
                listing.files.append(folder / entry.name)  # but no pipe, which would block whoever opened it
    return listing


def _classify(files: list[Path]) -> tuple[list[Path], list[list[Path]]]:
    """Sort one folder's files into those that are videos, and sequences of numbered frames."""
    videos = [file for file in files if file.suffix.lower() in VIDEO_SUFFIXES]
    thumbnail_stems = {name for video in videos for name in (video.stem, video.name)}
    named_alike = defaultdict(list)
    for file in files:
        if is_image(file) and file.stem not in thumbnail_stems:
            named_alike[NUMBER.sub("0", file.stem)].append(file)

    strips, sequences = [], []
    for pattern, images in sorted(named_alike.items()):
        images.sort(key=lambda image: (len(image.name), image.name))  # near enough to natural order, and far quicker
        # Three headers speak for all: a dataset may hold millions of frames.
        if any(map(holds_video, {images[0], images[len(images) // 2], images[-1]})):
            strips += images
        elif "0" in pattern and len(images) > max(len(videos), 1):  # or else they are thumbnails
            sequences.append(images)
    return videos + strips, sequences
