"""The size that a container declares. Without this check, a cut-off download opens as a shorter video."""

from pathlib import Path
from typing import BinaryIO

from av.video.stream import VideoStream

RIFF_HEADER = 8


def declared_bytes(path: Path, stream: VideoStream) -> int:
    """The least size of the whole file, or 0 where the format doesn't say, as in a live recording."""
    with path.open("rb") as file:
        magic = file.read(4)
        if magic == b"RIFF":
            return _avi_bytes(file)
        if magic == b"\x1a\x45\xdf\xa3":
            return _matroska_bytes(file)
    # MP4 and MOV list where each frame lies.
    return max((entry.pos + entry.size for entry in stream.index_entries), default=0)


def _avi_bytes(file: BinaryIO) -> int:
    """An AVI is one RIFF chunk for each gigabyte."""
    start = 0
    while (size := int.from_bytes(file.read(4), "little")) not in (0, 0xFFFFFFFF):
        start = file.seek(start + RIFF_HEADER + size)
        if file.read(4) != b"RIFF":
            break
    return max(start - RIFF_HEADER, 0)  # some writers count the header in the size


def _matroska_bytes(file: BinaryIO) -> int:
    """A Matroska or WebM file is a header and then one segment."""
    file.seek(_element_size(file), 1)
    if file.read(4) != b"\x18\x53\x80\x67":
        return 0
    return _element_size(file) + file.tell()


def _element_size(file: BinaryIO) -> int:
    """An EBML integer, whose leading zeros give its length. All ones mean unknown, here 0."""
    first = file.read(1)
    length = 9 - int.from_bytes(first).bit_length()
    unknown = (1 << 7 * length) - 1
    return (int.from_bytes(first + file.read(length - 1)) & unknown) % unknown
