"""One box around the face for a whole video, so that the crop adds no motion of its own."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
lazy from skimage.data import lbp_frontal_face_cascade_filename
lazy from skimage.feature import Cascade

from mutoscope.errors import UserError
from mutoscope.media import UnreadableVideo, fit_frame

SEARCH_SIDE = 192
SMALLEST_FACE = 24  # the cascade's own window: an eighth of the frame's short side
SEARCH_EVERY = 5
DETECTIONS = 5
# The cascade's box runs from brow to lips. This takes in the forehead and the chin.
ENLARGEMENT = 1.2


def face_box(video: Path, frames: Iterable[np.ndarray]) -> tuple[slice, slice]:
    """Return the rows and columns of a square around the median of the face's first few detections."""
    detections = list(islice(_detections(islice(frames, 0, None, SEARCH_EVERY)), DETECTIONS))
    if not detections:
        raise UnreadableVideo(video, "no face was found in it")
    middle_row, middle_column, width, rows, columns = np.median(detections, axis=0)
    side = int(min(width * ENLARGEMENT, rows, columns))
    top = int(np.clip(middle_row - side / 2, 0, rows - side))
    left = int(np.clip(middle_column - side / 2, 0, columns - side))
    return slice(top, top + side), slice(left, left + side)


def _detections(frames: Iterable[np.ndarray]) -> Iterator[tuple[float, ...]]:
    """Yield, for each frame with a face, the largest one's middle row, column and side, and the frame's size."""
    try:
        cascade = Cascade(lbp_frontal_face_cascade_filename())
    except ImportError as error:
        raise UserError(
            "Cropping to the face needs scikit-image: pip install 'mutoscope[faces]'. "
            "For videos that are cropped already, use --data.crop centre."
        ) from error

    for frame in frames:
        rows, columns, _ = frame.shape
        scale = min(rows, columns) / SEARCH_SIDE
        faces = cascade.detect_multi_scale(
            fit_frame(frame, round(rows / scale), round(columns / scale), "stretch"),
            scale_factor=1.15,
            step_ratio=1,
            min_size=(SMALLEST_FACE, SMALLEST_FACE),
            max_size=(SEARCH_SIDE, SEARCH_SIDE),
        )
        if faces:
            face = max(faces, key=lambda face: face["width"])
            side = face["width"] * scale
            yield face["r"] * scale + side / 2, face["c"] * scale + side / 2, side, rows, columns
