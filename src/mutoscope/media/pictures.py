"""Single images in and out, as uint8 RGB `(H, W, 3)`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from mutoscope.files import replacing
from mutoscope.media.images import holds_video, is_image, read_picture
from mutoscope.media.reading import iter_frames
from mutoscope.media.unreadable import reading_from


def frames_or_picture(path: Path) -> Iterator[np.ndarray]:
    """A video's frames, or a plain image as one frame."""
    if not is_image(path) or holds_video(path):
        return iter_frames(path)
    with reading_from(path):
        return iter([read_picture(path)])


def write_picture(path: Path, pixels: np.ndarray) -> None:
    with replacing(path) as partial:
        Image.fromarray(pixels).save(partial)
