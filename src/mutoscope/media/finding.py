"""Which files and folders under a root are videos, and the address of each."""

import os
import re
import time
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from natsort import natsort_keygen

from mutoscope.errors import UserError
from mutoscope.files import expand_home
from mutoscope.media.arrays import ARRAY_SUFFIXES, array_file, clip_addresses
from mutoscope.media.containers import VIDEO_SUFFIXES, looks_like_video
from mutoscope.media.images import IMAGE_SUFFIXES, holds_video, is_damaged_video, is_image
from mutoscope.media.unreadable import UnreadableVideo

type Sequences = dict[str, list[Path]]  # frames, by a pattern such as cam1_*.png

FOOTAGE = (*VIDEO_SUFFIXES, *IMAGE_SUFFIXES)
# Beside hidden names: what archives, Windows and Synology's servers leave among people's files.
CLUTTER = frozenset({"__MACOSX", "$RECYCLE.BIN", "System Volume Information", "@eaDir", "#recycle"})
# A date with a time, a time of day and a decimal each count as one number.
NUMBER = re.compile(
    r"((?:19|20)\d\d[-_]?\d\d[-_]?\d\d[T_ -]\d\d(?:[-_:.]?\d\d){1,2}(?:[._-]\d+)?(?!\d)"
    r"|\d\d(?:[-:.]\d\d){2}(?!\d)|\d{9,}\.\d+|\d+\.\d\d?(?!\d)|\d+)"
)
# What stands before a number that counts frames, and before one that tells sequences apart.
FRAME_LABEL = re.compile(r"(?<![a-z])(frame|f|t|time)[_ -]?$", re.IGNORECASE)
VIEW_LABEL = re.compile(
    r"(?<![a-z])(cam|camera|view|c|ch|channel|z|s|w|vid|video|clip|sample|seed)[_ -]?$", re.IGNORECASE
)
FLOW_COMPONENT = re.compile(r"flow[_-]?[xyuv](?![a-z])", re.IGNORECASE)
FLOW_PICTURE = re.compile(r"(img|image|frame)?(opt|optical)?flow(fwd?|bwd?|forward|backward|vi[sz])?")
SETTLED_AFTER = 2.0  # seconds; a folder's time may be too coarse to show a change that came sooner

natural_key = natsort_keygen()


class Listing(NamedTuple):
    """What is visible in a folder."""

    folder: Path
    folders: list[Path]
    files: list[Path]
    denied: bool = False


def walk(root: Path) -> Iterator[Listing]:
    """Yield `root` and the folders under it, each once. Those that the caller takes out of `folders` are skipped."""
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
    """Return the address of each video at any depth, in natural order. `root` may itself be a file or an address."""
    root = expand_home(root)
    file = array_file(root)
    if not ((file or root).exists() or (is_frame_sequence(root) and root.name in _sequences_in(root.parent))):
        raise UserError(f"{root} does not exist. Name a video or a folder of videos.")
    if file:
        return [clip for clip in clip_addresses(file) if f"{clip.name}#".startswith(f"{root.name}#")] or [root]
    if not root.is_dir():
        return [root]
    found = []
    for folder, _, files, denied in walk(root):
        videos, sequences = _classify(files)
        # A folder that can't be listed counts as a video, so that it is named when it can't be read.
        found += [folder] if len(sequences) == 1 or denied else [folder / pattern for pattern in sequences]
        found += videos
    order_of, depth = cache(lambda name: (natural_key(name), name)), len(root.parts)
    return sorted(found, key=lambda path: tuple(map(order_of, path.parts[depth:])))


def find_footage(root: Path) -> list[Path]:
    """Return every image and video file under `root`, which may itself be one."""
    files = [file for listing in walk(root) for file in listing.files] if root.is_dir() else [root]
    return sorted(file for file in files if file.suffix.lower() in FOOTAGE)


def is_frame_sequence(path: Path) -> bool:
    """Return whether an address is a folder or a pattern of numbered images."""
    return path.is_dir() or ("*" in path.name and not path.exists() and path.parent.is_dir() and not array_file(path))


def source_files(video: Path) -> list[Path]:
    """Return the files that a video is read from: a sequence's frames in order, or else its one file."""
    if not is_frame_sequence(video):
        return [array_file(video) or video]
    if not video.is_dir():
        if not (frames := _sequences_in(video.parent).get(video.name)):
            raise UnreadableVideo(video, "no sequence of numbered frames has that pattern")
        return sorted(frames, key=_natural_order)
    _, sequences = _classify(_listing(video).files)
    if not sequences:
        raise UnreadableVideo(video, "it is a folder, but not one of numbered frames")
    first, *others = sequences
    if others:
        raise UnreadableVideo(video, f"it holds different sequences; name one, such as {first} or {others[0]}")
    return sorted(sequences[first], key=_natural_order)


def file_states(video: Path) -> list[tuple[str, os.stat_result]]:
    """Return the names and states of the files that decide a video's frames, without decoding any."""
    if not is_frame_sequence(video):
        return [(video.name, (array_file(video) or video).stat())]
    if not video.is_dir():
        frames = _sequences_in(video.parent).get(video.name, [video])
        return sorted((file.name, file.stat(follow_symlinks=file.exists())) for file in frames)
    with os.scandir(video) as entries:
        footage = (entry for entry in entries if entry.name.lower().endswith(FOOTAGE) and _is_visible(entry.name))
        # A link that leads nowhere has only its own state.
        return sorted((e.name, e.stat(follow_symlinks=e.is_symlink() and Path(e).exists())) for e in footage)


def _natural_order(path: Path) -> tuple:
    return natural_key(path.name), path.name  # the name settles "01" against "1"


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name not in CLUTTER


def _is_data(folder: Path) -> bool:
    """Return False for a run's `samples`, which are no training data."""
    run = folder.parent
    return not (folder.name == "samples" and (run / "config.yaml").is_file() and (run / "checkpoints").is_dir())


def _listing(folder: Path) -> Listing:
    listing = Listing(folder, [], [])
    with os.scandir(folder) as entries:
        for entry in entries:
            if not _is_visible(entry.name):
                continue
            path = folder / entry.name
            kind = path if entry.is_symlink() else entry  # an entry is quicker, but may raise for a broken link
            if kind.is_dir():
                listing.folders.append(path)
            elif kind.is_file() or not path.exists():  # but no pipe, which would block whoever opened it
                listing.files.append(path)
    return listing


def _sequences_in(folder: Path) -> Sequences:
    """Return a folder's sequences. They are cached, or a thousand patterns would list it a thousand times."""
    state = folder.stat()
    find = _cached_sequences.__wrapped__ if time.time() - state.st_ctime < SETTLED_AFTER else _cached_sequences
    return find(folder, state.st_ino, state.st_ctime_ns)


@lru_cache(maxsize=16)
def _cached_sequences(folder: Path, *state: int) -> Sequences:
    return _classify(_listing(folder).files)[1]


def _classify(files: list[Path]) -> tuple[list[Path], Sequences]:
    """Return the addresses of the videos that one folder's files hold, and its sequences of numbered frames."""
    videos, images, video_files = [], [], []
    for file in files:
        if is_image(file):
            images.append(file)
        elif held := _videos_in(file):
            videos += held
            video_files.append(file)
    thumbnail_stems = {name for file in video_files for name in (file.stem, file.name)}

    stills = []
    for alike in _named_alike([image for image in images if image.stem not in thumbnail_stems]):
        # Only three headers are read, as a dataset may hold millions of frames.
        if any(map(holds_video, {alike[0], alike[len(alike) // 2], alike[-1]})) or (
            len(alike) == 1 and is_damaged_video(alike[0])
        ):
            videos += alike
            video_files += alike
        elif len(alike) > 1:
            stills.append(alike)
    # Images that don't outnumber the videos beside them are thumbnails.
    fewest = max(len(video_files), 1) + 1
    sequences = {name: frames for alike in stills for name, frames in _split(alike).items() if len(frames) >= fewest}
    return videos, _without_flow(sequences)


def _videos_in(file: Path) -> list[Path]:
    if file.suffix.lower() in ARRAY_SUFFIXES:
        return clip_addresses(file)
    return [file] if looks_like_video(file) else []


def _grouped[T](items: list[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _named_alike(images: list[Path]) -> Iterator[list[Path]]:
    """Yield the groups of images whose names differ only in their numbers."""
    images.sort(key=lambda image: (len(image.name), image.name))  # near enough to natural order, and far quicker
    for alike in _grouped(images, lambda image: NUMBER.sub("0", image.stem)):
        in_several_formats = len({image.stem for image in alike}) < len(alike)
        yield from _grouped(alike, lambda image: image.suffix) if in_several_formats else [alike]


def _split(alike: list[Path]) -> Sequences:
    """Return the sequences among images that are named alike, as `cam1_07.png` and `cam2_07.png` are."""
    parts = {image: NUMBER.split(image.stem) for image in alike}  # text and numbers by turns
    first = parts[alike[0]]
    counts = {at: len({name[at] for name in parts.values()}) for at in range(1, len(first), 2)}

    def likelihood_of_counting_frames(at: int) -> tuple:
        return bool(FRAME_LABEL.search(first[at - 1])), not VIEW_LABEL.search(first[at - 1]), counts[at] > 3, at

    counters, groups = [at for at, count in counts.items() if count > 1], [alike]
    if len(counters) > 1:
        counter = max(counters, key=likelihood_of_counting_frames)
        split = _grouped(alike, lambda image: (*parts[image][:counter], *parts[image][counter + 1 :]))
        if len(split) <= len(alike) / 2:  # or else the other numbers change with the frame too, as a time does
            counters, groups = [counter], split
    sequences = {}
    for frames in groups:
        stem = "".join("*" if at in counters else part for at, part in enumerate(parts[frames[0]]))
        sequences[stem + frames[0].suffix] = frames
    return sequences


def _without_flow(sequences: Sequences) -> Sequences:
    """Leave out `flow_x_*` and `flow_y_*`, `x_*` with `y_*`, and `flow_*` where there is another sequence."""
    letters = {name: re.sub("[^a-z]", "", Path(name).stem.lower()) for name in sequences}
    components = {word for pair in ({"x", "y"}, {"u", "v"}) if pair <= set(letters.values()) for word in pair}
    kept = [name for name in sequences if letters[name] not in components and not FLOW_COMPONENT.search(name)]
    kept = [name for name in kept if not FLOW_PICTURE.fullmatch(letters[name])] or kept
    return {name: sequences[name] for name in kept}
