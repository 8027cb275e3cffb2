"""Which files and folders under a root are videos."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from natsort import natsort_keygen

from mutoscope.errors import UserError
from mutoscope.media.images import holds_video, is_image
from mutoscope.media.unreadable import UnreadableVideo

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".asf", ".avi", ".dv", ".flv", ".gif", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4"}
    | {".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv", ".y4m"}
)
NUMBER = re.compile(r"\d+")

natural_key = natsort_keygen()


def find_videos(root: str | Path) -> list[Path]:
    """Video files, strips and folders of frames at any depth, in natural order. `root` may itself be one video."""
    root = Path(root).expanduser()
    if not root.exists():
        raise UserError(f"{root} does not exist. Name a video or a folder of videos.")
    return list(_walk(root, seen=set(root.resolve().parents))) if root.is_dir() else [root]


def source_files(video: Path) -> list[Path]:
    """The files that a video is read from: a folder's frames in order, or else the video itself."""
    if not video.is_dir():
        return [video]
    _, sequences = _classify(_listing(video)[1])
    if not sequences:
        raise UnreadableVideo(video, "it is a folder, but not one of numbered frames")
    frames, *others = sequences
    if others:
        raise UnreadableVideo(
            video, f"{frames[0].name} and {others[0][0].name} begin different sequences; give each its own folder"
        )
    if len({frame.stem for frame in frames}) < len(frames):
        raise UnreadableVideo(video, "it holds the same frame numbers in several image formats; keep one")
    return frames


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in seen:  # a link loop, or a second way to the same videos
        return
    seen.add(real)
    try:
        folders, files = _listing(folder)
    except PermissionError:
        yield folder  # so that it is named and counted when it can't be read
        return
    videos, sequences = _classify(files)
    if sequences:
        yield folder
    subfolders = {subfolder for subfolder in folders if not (subfolder.name == "samples" and _is_run(folder))}
    for path in sorted([*videos, *subfolders], key=_natural_order):
        yield from _walk(path, seen) if path in subfolders else [path]


def _natural_order(path: Path) -> tuple:
    return natural_key(path.name), path.name  # the name settles "01" against "1"


def _is_run(folder: Path) -> bool:
    """A run's samples are no training data."""
    return os.path.isfile(folder / "config.yaml") and os.path.isdir(folder / "checkpoints")  # noqa: PTH112, PTH113


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _listing(folder: Path) -> tuple[list[Path], list[Path]]:
    """The visible folders and files."""
    folders: list[Path] = []
    files: list[Path] = []
    with os.scandir(folder) as entries:
        for entry in entries:
            if not is_hidden(entry.name):
                # `isdir` is false for a link that leads nowhere, where `is_dir` may raise.
                is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112
                (folders if is_folder else files).append(folder / entry.name)
    return folders, files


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
        images.sort(key=_natural_order)
        # Three headers speak for all: a dataset may hold millions of frames.
        if any(map(holds_video, {images[0], images[len(images) // 2], images[-1]})):
            strips += images
        elif "0" in pattern and len(images) > max(len(videos), 1):  # or else they are thumbnails
            sequences.append(images)
    return videos + strips, sequences
