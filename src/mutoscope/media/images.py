"""Videos that are kept as images: strips, animated PNG and WebP, and numbered frames."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from mutoscope.media.timing import USUAL_FPS, Timeline
from mutoscope.media.unreadable import UnreadableVideo, require_within_limit

IMAGE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"})
# Pillow goes by content, not by name, and would otherwise try every format that it knows.
IMAGE_FORMATS = ("PNG", "JPEG", "BMP", "PPM", "TIFF", "WEBP")
SHORTEST_STRIP = 8


def over_black(rgba: np.ndarray) -> np.ndarray:
    """RGBA to RGB. Merely dropping alpha would show whatever colours hide under transparent pixels."""
    colour, alpha = rgba[..., :3], rgba[..., 3:]
    if alpha.min() == 255:
        return colour
    return ((colour.astype(np.uint16) * alpha + 127) // 255).astype(np.uint8)


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    with path.open("rb") as file:
        try:
            with Image.open(file, formats=IMAGE_FORMATS) as image:
                require_within_limit(path, *image.size)
                yield image
        except Image.UnidentifiedImageError as error:
            raise UnreadableVideo(path, "it is not an image") from error
        except (UnreadableVideo, MemoryError):
            raise
        except Exception as error:  # Pillow's parsers let through whatever a damaged file makes them raise
            if getattr(error, "errno", None):  # the system's fault: Pillow's own errors have no number
                raise
            raise UnreadableVideo(path, f"the image is damaged or too large ({error})") from error


def _pixels(image: Image.Image) -> np.ndarray:
    """Upright RGB."""
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow's own conversion clips instead of scaling
        image = Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        return over_black(np.asarray(image.convert("RGBA")))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _is_strip(width: int, height: int) -> bool:
    return width % height == 0 and width // height >= SHORTEST_STRIP


def _is_animated(image: Image.Image) -> bool:
    # The further pictures in a JPEG or a TIFF are previews and depth maps.
    return image.format in ("PNG", "WEBP") and getattr(image, "is_animated", False)


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def read_picture(path: Path) -> np.ndarray:
    with _opened(path) as image:
        return _pixels(image)


def count_frames(path: Path) -> int:
    """From an image's header: 1, unless it is a strip or an animation."""
    with _opened(path) as image:
        if _is_animated(image):
            return getattr(image, "n_frames", 1)
        return image.width // image.height if _is_strip(*image.size) else 1


def holds_video(path: Path) -> bool:
    try:
        return count_frames(path) > 1
    except (UnreadableVideo, OSError):
        return False


def frames_of_image(path: Path, fps: float | None, timeline: Timeline) -> Iterator[np.ndarray]:
    """The frames of a strip, or of an animation at `fps`."""
    with _opened(path) as image:
        if _is_animated(image):
            image.load()  # a WebP tells a frame's duration only then
            yield from timeline.follow(_stamped(image), _duration(image), fps)
            return
        strip = _pixels(image)
    height, width, _ = strip.shape
    if not _is_strip(width, height):
        raise UnreadableVideo(
            path, f"it is one {width}×{height} image, not a strip of {SHORTEST_STRIP} or more square frames"
        )
    yield from (strip[:, left : left + height] for left in range(0, width, height))


def _stamped(animation: Image.Image) -> Iterator[tuple[float, np.ndarray]]:
    now = 0.0
    for frame in ImageSequence.Iterator(animation):
        yield now, _pixels(frame.copy())
        now += _duration(frame)


def _duration(frame: Image.Image) -> float:
    return frame.info.get("duration", 0) / 1000 or 1 / USUAL_FPS


def frames_of_files(files: list[Path]) -> Iterator[np.ndarray]:
    """One frame from each file. A fault in any of them is their folder's."""
    shape = None
    for file in files:
        try:
            frame = read_picture(file)
        except UnreadableVideo as error:
            raise UnreadableVideo(file.parent, f"{file.name}: {error.cause}") from error
        shape = shape or frame.shape
        if frame.shape != shape:
            raise UnreadableVideo(file.parent, f"{file.name} is not the size of {files[0].name}")
        yield frame
