"""Clips in NumPy arrays: in memory, or in `.npy` and `.npz` files. Nothing is ever unpickled."""

import hashlib
import math
import mmap
import re
import shutil
import struct
import tempfile
import threading
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import IO, Literal, NamedTuple
from urllib.parse import quote

import numpy as np

from mutoscope.media.pixels import EIGHT_BITS, Levels, find_levels
from mutoscope.media.unreadable import UnreadableVideo, parsing, require_within_limit

ARRAY_SUFFIXES = frozenset({".npy", ".npz"})
ADDRESS = re.compile(r"(.+\.np[yz])#.+", re.IGNORECASE)
IN_MEMORY = Path("the array")  # stands for a file's name in messages
LAYOUTS = ("THWC", "TCHW", "CTHW", "NTHWC", "NTCHW", "NCTHW")
# Without a channel axis, only proportions tell grey frames from features.
MIN_SIDE, MAX_GREY_ASPECT = 8, 4
MAX_GREY_FRAMES = 255  # in (N, T, H, W), where more are likelier to be clips, as in Moving MNIST
DAMAGED = "it is not a NumPy file, or it is damaged or cut off"
REMEDY = "save clips as (T, H, W, 3) or (N, T, H, W, 3)"
ZIP_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the name and the extra field


def _layouts(shape: tuple[int, ...], dtype: np.dtype) -> list[str]:
    """Return the orders of axes in which an array could be video: none, one, or several if it is ambiguous."""
    if dtype.kind not in "buif" or len(shape) < 3 or 0 in shape:
        return []
    found = []
    for layout in (layout for layout in LAYOUTS if len(layout) == len(shape)):
        size = dict(zip(layout, shape, strict=True))
        if size["C"] in ((1, 3, 4) if layout.endswith("C") else (1, 3)) and min(size["H"], size["W"]) >= MIN_SIDE:
            found.append(layout)
    short, long = sorted(shape[-2:])
    if found or len(shape) > 4 or short < MIN_SIDE or long > MAX_GREY_ASPECT * short:
        return found
    length = shape[-3]
    if length <= 3:  # the channels of a picture or of flow
        return []
    if len(shape) == 3:
        return ["THW"]
    if length == 4:
        return ["NTHW", "TCHW"]
    return ["NTHW", "TNHW"] if length > max(shape[0], MAX_GREY_FRAMES) else ["NTHW"]


def _layout(path: Path, shape: tuple[int, ...], dtype: np.dtype) -> str:
    layouts = _layouts(shape, dtype)
    if not layouts:
        raise UnreadableVideo(path, f"a {dtype} array of shape {shape} is not a video; {REMEDY}")
    if len(layouts) > 1:
        orders = " or ".join(f"({', '.join(layout)})" for layout in layouts)
        raise UnreadableVideo(path, f"the shape {shape} is ambiguous, since it may be {orders}; {REMEDY}")
    require_within_limit(path, shape[layouts[0].index("W")], shape[layouts[0].index("H")])
    return layouts[0]


def _as_clips(array: np.ndarray, layout: str) -> np.ndarray:
    """Return a view of shape `(N, T, H, W, C)`."""
    view = array.transpose([layout.index(axis) for axis in "NTHWC" if axis in layout])
    return np.expand_dims(view, [index for index, axis in enumerate("NTHWC") if axis not in layout])


def _levels(clips: np.ndarray) -> Levels:
    """Return the range of a whole array: one bright clip in [-1, 1] would pass for one in [0, 1]."""
    if clips.dtype in (np.uint8, np.bool):
        return EIGHT_BITS if clips.dtype == np.uint8 else Levels(0, 1)
    return find_levels(frame for clip in clips for frame in clip)


class ArrayClip(NamedTuple):
    """One clip's stored values, as `(T, H, W, C)`, and the range of the array that it is in."""

    frames: np.ndarray
    levels: Levels

    def digest(self) -> str:
        """Return the hex SHA-256 of the clip's values and range, whatever the order of its axes."""
        digest = hashlib.sha256(repr((self.frames.shape, self.frames.dtype.str, *map(float, self.levels))).encode())
        for frame in self.frames:
            digest.update(frame.tobytes())
        return digest.hexdigest()


@dataclass(eq=False)
class _StoredArray:
    path: Path
    member: zipfile.ZipInfo | None
    shape: tuple[int, ...]
    order: Literal["C", "F"]
    dtype: np.dtype
    header_bytes: int
    levels: Levels | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)  # so that threads share one unpacking and one pass

    def clip(self, number: int) -> ArrayClip:
        """Return a clip that is mapped into memory, so that a file may be larger than memory."""
        layout = _layout(self.path, self.shape, self.dtype)
        with self.lock, self.path.open("rb") as file, parsing(self.path, DAMAGED):
            is_packed = self.member and self.member.compress_type != zipfile.ZIP_STORED
            source, start = _unpacked(self) if is_packed else file, 0
            if self.member and not is_packed:
                file.seek(self.member.header_offset)
                start = file.seek(sum(ZIP_HEADER.unpack(file.read(ZIP_HEADER.size))), 1)
            memory = mmap.mmap(source.fileno(), 0, access=mmap.ACCESS_READ)
            stored = np.ndarray(self.shape, self.dtype, memory, start + self.header_bytes, order=self.order)
            clips = _as_clips(stored, layout)
            self.levels = self.levels or _levels(clips)
            return ArrayClip(clips[number], self.levels)


@lru_cache(maxsize=16)
def _unpacked(array: _StoredArray) -> IO[bytes]:
    """Return a compressed array as a nameless temporary file, since a seek in it would inflate all that came before."""
    assert array.member
    unpacked = tempfile.TemporaryFile()  # noqa: SIM115 (it is closed when the cache drops it)
    with zipfile.ZipFile(array.path) as archive, archive.open(array.member) as packed:
        shutil.copyfileobj(packed, unpacked)
    unpacked.flush()
    return unpacked


def _read_header(path: Path, file: IO[bytes], member: zipfile.ZipInfo | None) -> _StoredArray:
    is_first_version = np.lib.format.read_magic(file) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
    shape, is_fortran, dtype = read(file)
    return _StoredArray(path, member, shape, "F" if is_fortran else "C", dtype, file.tell())


def _arrays(path: Path) -> Iterator[tuple[str, _StoredArray]]:
    with path.open("rb") as file, parsing(path, DAMAGED):
        if path.suffix.lower() == ".npy":
            yield "", _read_header(path, file, None)
            return
        with zipfile.ZipFile(file) as archive:
            for member in archive.infolist():
                if member.filename.endswith(".npy"):
                    with archive.open(member) as inner:
                        yield member.filename.removesuffix(".npy"), _read_header(path, inner, member)


def _clips(path: Path) -> dict[str, tuple[_StoredArray, int]]:
    """Return a file's clips by the ends of their addresses, such as `#0`, from its headers."""
    state = path.stat()
    return _cached_clips(path, state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns)


@lru_cache(maxsize=256)
def _cached_clips(path: Path, *state: int) -> dict[str, tuple[_StoredArray, int]]:
    arrays = {key: array for key, array in _arrays(path) if _layouts(array.shape, array.dtype)}
    clips: dict[str, tuple[_StoredArray, int]] = {}
    for key, array in arrays.items():
        layout, *others = _layouts(array.shape, array.dtype)
        count = array.shape[0] if layout.startswith("N") and not others else 1
        if math.prod(array.shape) > (array.member.file_size if array.member else path.stat().st_size):
            count = 1  # it is cut off, and is refused once
        prefix = f"#{quote(key, safe='')}" if len(arrays) > 1 else ""
        clips |= {f"{prefix}#{number}" if count > 1 else prefix: (array, number) for number in range(count)}
    return clips


def array_file(video: Path) -> Path | None:
    """Return the `.npy` or `.npz` file that an address is in, or None if it is no array's."""
    if video.suffix.lower() in ARRAY_SUFFIXES and not video.is_dir():
        return video
    match = ADDRESS.fullmatch(video.name)
    return video.with_name(match[1]) if match and not video.exists() else None


def clip_addresses(file: Path) -> list[Path]:
    """Return the address of each clip in a file. One that can't be read stands for itself, so that it gets named."""
    try:
        return [file.with_name(file.name + ending) for ending in _clips(file)]
    except UnreadableVideo, OSError:
        return [file]


def open_clip(video: Path | np.ndarray) -> ArrayClip:
    """Return the one clip that an address or an array stands for."""
    if isinstance(video, np.ndarray):
        view = _as_clips(video, _layout(IN_MEMORY, video.shape, video.dtype))
        if len(view) > 1:
            raise UnreadableVideo(IN_MEMORY, f"its shape, {video.shape}, is that of {len(view)} clips; give one")
        return ArrayClip(view[0], _levels(view))
    array, number = _find_clip(video)
    return array.clip(number)


def clip_length(video: Path | np.ndarray) -> int:
    """Return a clip's number of frames, without reading its pixels."""
    name, array = (IN_MEMORY, video) if isinstance(video, np.ndarray) else (video, _find_clip(video)[0])
    return array.shape[_layout(name, array.shape, array.dtype).index("T")]


def _find_clip(video: Path) -> tuple[_StoredArray, int]:
    file = array_file(video)
    assert file
    clips = _clips(file)
    if not clips:
        held = ", ".join(f"{array.dtype} {array.shape}" for _, array in islice(_arrays(file), 3)) or "nothing"
        raise UnreadableVideo(video, f"it holds no video, but {held}; {REMEDY}")
    if (ending := video.name.removeprefix(file.name)) not in clips:
        example = file.name + next(iter(clips))
        raise UnreadableVideo(video, f"it is not one clip; name one of the {len(clips)} in the file, such as {example}")
    return clips[ending]
