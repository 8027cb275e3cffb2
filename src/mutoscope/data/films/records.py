"""A pair as bytes: a JPEG of the left view above the right, and then a 16-bit PNG of the disparity."""

from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from mutoscope.data.caching import open_entry

JPEG_QUALITY = 92
STEPS_IN_A_PIXEL = 16
ZERO = 2**15  # a stored 0 is a pixel that is not valid


class PairPlace(NamedTuple):
    """Where a pair lies in its film's file, and its size."""

    offset: int
    image_bytes: int
    disparity_bytes: int
    rows: int
    columns: int


def encode_pair(images: np.ndarray, disparity: np.ndarray) -> tuple[bytes, bytes]:
    jpeg, png = BytesIO(), BytesIO()
    Image.fromarray(np.concatenate(images)).save(jpeg, "JPEG", quality=JPEG_QUALITY, subsampling="4:4:4")
    steps = np.rint(disparity * STEPS_IN_A_PIXEL)
    Image.fromarray(np.where(np.abs(steps) < ZERO, steps + ZERO, 0).astype(np.uint16)).save(png, "PNG")
    return jpeg.getvalue(), png.getvalue()


def read_pair(entry: Path, record: PairPlace) -> tuple[np.ndarray, np.ndarray]:
    # Pillow and not OpenCV, whose threads don't survive the fork into a loader's worker.
    with open_entry(entry) as file:
        file.seek(record.offset)
        jpeg, png = file.read(record.image_bytes), file.read(record.disparity_bytes)
    images = np.array(Image.open(BytesIO(jpeg))).reshape(2, record.rows, record.columns, 3)
    stored = np.array(Image.open(BytesIO(png))).astype(np.float32)
    return images, np.where(stored > 0, (stored - ZERO) / STEPS_IN_A_PIXEL, np.nan)
