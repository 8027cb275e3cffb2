"""Single images in and out, as uint8 RGB `(H, W, 3)`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from mutoscope.files import replacing
from mutoscope.media.finding import VIDEO_SUFFIXES
from mutoscope.media.images import IMAGE_SUFFIXES, holds_video, is_image, read_picture
from mutoscope.media.reading import iter_frames


def find_footage(root: Path) -> list[Path]:
    """Every image and video file under `root`, bar hidden ones."""
    suffixes = IMAGE_SUFFIXES | VIDEO_SUFFIXES
    paths = root.rglob("*") if root.is_dir() else [root]
    return sorted(path for path in paths if path.suffix.lower() in suffixes and not path.name.startswith("."))


def frames_or_picture(path: Path) -> Iterator[np.ndarray]:
    """A video's frames, or a plain image as one frame."""
    is_picture = is_image(path) and not holds_video(path)
    return iter([read_picture(path)]) if is_picture else iter_frames(path)


def write_picture(path: Path, pixels: np.ndarray) -> None:
    with replacing(path) as partial:
        Image.fromarray(pixels).save(partial)
