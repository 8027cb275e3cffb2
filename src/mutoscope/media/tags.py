"""A line of text that an `.mkv` or `.npz` of generated clips carries with it, wherever it is copied."""

import zipfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from mutoscope.files import replacing
from mutoscope.media.arrays import array_file
from mutoscope.media.containers import open_stream
from mutoscope.media.unreadable import UnreadableVideo

TAG = "MUTOSCOPE"


def write_tagged_array(path: Path, frames: Iterable[np.ndarray], shape: tuple[int, ...], tag: str) -> None:
    """Write uint8 frames as the array `clips` of an `.npz`, in constant memory. The tag is the archive's comment."""
    with replacing(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        archive.comment = f"{TAG}={tag}".encode()
        with archive.open(zipfile.ZipInfo("clips.npy"), "w", force_zip64=True) as file:
            np.lib.format.write_array_header_1_0(file, {"descr": "|u1", "fortran_order": False, "shape": shape})
            for frame in frames:
                file.write(frame.tobytes())


def read_tag(video: Path) -> str | None:
    """Return a video's tag. One that can't be read has none: whatever reads its frames will say why."""
    with suppress(OSError, ValueError, zipfile.BadZipFile, UnreadableVideo):
        if file := array_file(video):
            with zipfile.ZipFile(file) as archive:
                name, _, tag = archive.comment.decode().partition("=")
            return tag if name == TAG else None
        if video.suffix.lower() == ".mkv" and video.is_file():
            with open_stream(video) as stream:
                return stream.container.metadata.get(TAG)
    return None
