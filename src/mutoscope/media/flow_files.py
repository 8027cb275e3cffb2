"""Middlebury's `.flo` format. Arrays are float32 `(H, W, 2)`, x first, with NaN where the flow is unknown."""

import struct
from pathlib import Path

import numpy as np

from mutoscope.errors import UserError
from mutoscope.files import replacing

MAGIC, HEADER = b"PIEH", struct.Struct("<4sii")
UNKNOWN_ABOVE = 1e9


def read_flow(path: str | Path) -> np.ndarray:
    path = Path(path).expanduser()
    with path.open("rb") as file:
        magic, width, height = HEADER.unpack(file.read(HEADER.size).ljust(HEADER.size, b"\0"))
        if magic != MAGIC:
            raise UserError(f"{path} is not a .flo file: it doesn't begin with {MAGIC.decode()}.")
        # The header is believed only if the file bears it out, so it can't ask for more memory than that.
        if min(width, height) < 1 or path.stat().st_size != HEADER.size + 8 * width * height:
            raise UserError(
                f"{path} is damaged or cut off: it doesn't hold the {width}×{height} vectors that it claims."
            )
        flow = np.fromfile(file, "<f4").reshape(height, width, 2)
    if not (known := np.abs(flow) <= UNKNOWN_ABOVE).all():
        flow[~known.all(2)] = np.nan
    return flow


def write_flow(path: str | Path, flow: np.ndarray) -> None:
    height, width, _ = flow.shape
    with replacing(Path(path).expanduser()) as partial:
        vectors = np.nan_to_num(flow, nan=10 * UNKNOWN_ABOVE).astype("<f4")
        partial.write_bytes(HEADER.pack(MAGIC, width, height) + vectors.tobytes())
