"""Middlebury's `.flo` format. Arrays are float32 `(H, W, 2)`, x first, with NaN where the flow is unknown."""

import struct
from pathlib import Path

import numpy as np

from mutoscope.errors import UserError
from mutoscope.files import expand_home, replacing
from mutoscope.media.unreadable import MAX_PIXELS, MAX_SIDE

MAGIC, HEADER = b"PIEH", struct.Struct("<4sii")
UNKNOWN_ABOVE = 1e9


def read_flow(path: str | Path) -> np.ndarray:
    path = expand_home(path)
    with path.open("rb") as file:
        magic, width, height = HEADER.unpack(file.read(HEADER.size).ljust(HEADER.size, b"\0"))
        if fault := _fault(magic, width, height, path.stat().st_size):
            raise UserError(f"{path} {fault}. Restore or remove it.")
        flow = np.fromfile(file, "<f4").reshape(height, width, 2)
    if not (known := np.abs(flow) <= UNKNOWN_ABOVE).all():
        flow[~known.all(2)] = np.nan
    return flow


def _fault(magic: bytes, width: int, height: int, size: int) -> str | None:
    if magic != MAGIC:
        return f"is not a .flo file: it doesn't begin with {MAGIC.decode()}"
    if min(width, height) > 0 and width * height > MAX_PIXELS:
        return f"claims {width}×{height} vectors, more than the limit, {MAX_SIDE}×{MAX_SIDE}"
    if min(width, height) < 1 or size != HEADER.size + 8 * width * height:
        return f"is damaged or cut off: it doesn't hold the {width}×{height} vectors that it claims"
    return None


def write_flow(path: str | Path, flow: np.ndarray) -> None:
    height, width, _ = flow.shape
    with replacing(expand_home(path)) as partial:
        vectors = np.fmin(flow, 10 * UNKNOWN_ABOVE, order="C").astype("<f4", copy=False)  # NaN becomes that mark
        partial.write_bytes(HEADER.pack(MAGIC, width, height) + vectors.tobytes())
