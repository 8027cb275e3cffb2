"""Videos that are kept as images: strips, TIFF stacks, animations and numbered frames."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps, ImageSequence
lazy import cv2
lazy import tifffile

from mutoscope.media.containers import read_holds
from mutoscope.media.pixels import DEEP_RANGES, EIGHT_BITS, Levels, find_levels, over_black, to_rgb
from mutoscope.media.timing import USUAL_FPS, Span, Timeline, frames_in_span
from mutoscope.media.unreadable import MAX_DAMAGED_SHARE, UnreadableVideo, parsing, require_within_limit

IMAGE_SUFFIXES = frozenset(
    {".apng", ".avif", ".avifs", ".bmp", ".j2k", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".pbm"}
    | {".pcx", ".pgm", ".png", ".pnm", ".ppm", ".qoi", ".sgi", ".tga", ".tif", ".tiff", ".webp"}
)
# Pillow goes by content, not by name, and would otherwise try every format that it knows.
IMAGE_FORMATS = ("PNG", "JPEG", "BMP", "PPM", "TIFF", "WEBP", "AVIF", "JPEG2000", "QOI", "SGI", "PCX", "TGA")
ANIMATED_FORMATS = ("PNG", "WEBP", "AVIF")  # the further pictures in a JPEG are previews and depth maps
SHORTEST_STRIP = 8
DAMAGED = "the image is damaged or too large"


class ImageHeader(NamedTuple):
    width: int
    height: int
    pictures: int
    """How many are stored: the pages of a stack, or the frames of an animation."""
    is_deep: bool
    format: str | None

    @property
    def is_strip(self) -> bool:
        return self.pictures == 1 and _is_strip(self.width, self.height)

    @property
    def has_holds(self) -> bool:
        return self.pictures > 1 and self.format in ("PNG", "WEBP")


def is_image(path: Path) -> bool:
    """Return whether the file's name is an image's."""
    return path.suffix.lower() in IMAGE_SUFFIXES


def holds_video(path: Path) -> bool:
    """Return whether an image is a readable strip, stack or animation."""
    with suppress(UnreadableVideo, OSError):
        header = read_image_header(path)
        return header.pictures > 1 or header.is_strip
    return False


def is_damaged_video(path: Path) -> bool:
    """Return whether an image can't be opened, and is of a format in which it may be a stack or an animation."""
    if path.suffix.lower() not in (".apng", ".avif", ".avifs", ".tif", ".tiff", ".webp"):
        return False
    with suppress(UnreadableVideo, OSError):
        read_image_header(path)
        return False
    return True


def read_image_header(path: Path) -> ImageHeader:
    """Return an image's size, length and depth, without decoding it."""
    if _is_tiff(path):
        with _open_tiff(path) as tiff:
            first = tiff.pages.first
            pictures = sum(1 for _ in _tiff_frames(tiff))
            return ImageHeader(first.imagewidth, first.imagelength, pictures, first.bitspersample > 8, "TIFF")
    with _open_image(path) as image:
        pictures = getattr(image, "n_frames", 1) if image.format in ANIMATED_FORMATS else 1
        return ImageHeader(*image.size, pictures, _is_deep_grey(image) or _is_deep_colour(image), image.format)


def read_picture(path: Path) -> np.ndarray:
    """Return an image's first picture as upright uint8 RGB `(H, W, 3)`."""
    with _open_image(path) as image:
        return _picture(image)


def count_frames(path: Path, fps: float | None) -> float:
    """Return about how many frames an image gives at `fps`, from its headers."""
    header = read_image_header(path)
    if header.has_holds:
        holds = read_holds(path)
        return sum(holds.repeats) * (holds.step / 1000 * fps if fps else 1)
    return header.width // header.height if header.is_strip else header.pictures


def frames_of_image(path: Path, fps: float | None, span: Span | None, timeline: Timeline) -> Iterator[np.ndarray]:
    """Yield the frames of a strip or a stack, or those of an animation at `fps`."""
    header = read_image_header(path)
    levels = find_levels(_stored_pictures(path)) if header.is_deep else EIGHT_BITS
    timeline.note(*levels.notes())
    pictures = _stored_pictures(path)
    if header.format == "AVIF" and header.pictures > 1:
        with _open_image(path) as image:
            image.load()  # it tells a frame's duration only then
            stamped = ((_picture(frame), frame.info["timestamp"] / 1000) for frame in ImageSequence.Iterator(image))
            interval = image.info["duration"] / 1000 or 1 / USUAL_FPS
            yield from timeline.follow(((time, frame) for frame, time in stamped), interval, fps, span)
    elif header.has_holds:
        holds = read_holds(path)
        shown = timeline.follow(holds.expand(pictures, timeline), holds.step / 1000, fps, span)
        yield from (to_rgb(picture, levels) for picture in shown)
    elif header.pictures > 1:
        numbers = frames_in_span(header.pictures, span)
        yield from (to_rgb(picture, levels) for picture in islice(pictures, numbers.start, numbers.stop))
    else:
        strip = to_rgb(next(pictures), levels)
        height, width, _ = strip.shape
        if not _is_strip(width, height):
            raise UnreadableVideo(
                path, f"it is one {width}×{height} image, not a strip of {SHORTEST_STRIP} or more square frames"
            )
        yield from np.hsplit(strip, width // height)[frames_in_span(width // height, span)]


def frames_of_files(
    files: list[Path], span: Span | None = None, timeline: Timeline | None = None, video: Path | None = None
) -> Iterator[np.ndarray]:
    """Yield one frame from each file, without the few that are damaged. A refusal names `video`, or their folder."""
    timeline, video, shape, damaged = timeline or Timeline(), video or files[0].parent, None, 0
    levels, kept = _sequence_levels(files), files[frames_in_span(len(files), span)]
    timeline.note(*(levels or EIGHT_BITS).notes())
    for file in kept:
        try:
            frame, has_more = _frame_of(file, levels)
        except UnreadableVideo as error:
            if (damaged := damaged + 1) > MAX_DAMAGED_SHARE * len(kept):
                raise UnreadableVideo(video, f"{file.name}: {error.cause}") from error
            timeline.note_damage(damaged)
            continue
        if has_more:
            raise UnreadableVideo(video, f"{file.name} is a video, not a frame; move it elsewhere")
        if shape is None:
            shape, first = frame.shape, file
        if frame.shape != shape:
            raise UnreadableVideo(video, f"{file.name} is not the size of {first.name}")
        yield frame


def _sequence_levels(files: list[Path]) -> Levels | None:
    """Return the range that numbered frames use, which takes a pass over them, or None if they have 8 bits."""

    def pictures() -> Iterator[np.ndarray]:
        for file in files:
            with suppress(UnreadableVideo):
                yield next(_stored_pictures(file))

    for file in files:
        with suppress(UnreadableVideo):
            return find_levels(pictures()) if read_image_header(file).is_deep else None
    return None


def _frame_of(file: Path, levels: Levels | None) -> tuple[np.ndarray, bool]:
    """Return a file's first picture, and whether it has more."""
    if levels:
        first, *more = islice(_stored_pictures(file), 2)
        return to_rgb(first, EIGHT_BITS if first.dtype == np.uint8 else levels), bool(more)
    with _open_image(file) as image:
        has_more = getattr(image, "is_animated", False) and read_image_header(file).pictures > 1
        return _picture(image), has_more


def _is_strip(width: int, height: int) -> bool:
    return width % height == 0 and width // height >= SHORTEST_STRIP


@contextmanager
def _open_image(path: Path) -> Iterator[Image.Image]:
    with path.open("rb") as file, parsing(path, DAMAGED):
        try:
            image = Image.open(file, formats=IMAGE_FORMATS)
        except Image.UnidentifiedImageError as error:
            raise UnreadableVideo(path, "it is not an image") from error
        with image:
            require_within_limit(path, *image.size)
            yield image


def _is_deep_grey(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def _is_deep_colour(image: Image.Image) -> bool:
    """Return whether it is a 16-bit colour PNG, of which Pillow keeps only the upper 8 bits."""
    return image.format == "PNG" and any(tile.args in ("RGB;16B", "RGBA;16B") for tile in getattr(image, "tile", ()))


def _picture(image: Image.Image) -> np.ndarray:
    pixels = _stored_pixels(image)
    return pixels if pixels.dtype == np.uint8 else to_rgb(pixels, EIGHT_BITS if image.mode == "F" else DEEP_RANGES[-1])


def _stored_pixels(image: Image.Image) -> np.ndarray:
    """Return upright pixels: deep grey as it is stored, since Pillow's conversion clips it, or else uint8 RGB."""
    ImageOps.exif_transpose(image, in_place=True)
    if _is_deep_grey(image):
        return np.asarray(image)
    if image.has_transparency_data:
        return over_black(np.asarray(image.convert("RGBA")))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _stored_pictures(path: Path) -> Iterator[np.ndarray]:
    """Yield each picture in a file, at its full depth."""
    if _is_tiff(path):
        yield from _tiff_pictures(path)
        return
    with _open_image(path) as image:
        if image.format in ANIMATED_FORMATS and getattr(image, "is_animated", False):
            yield from (_stored_pixels(frame.copy()) for frame in ImageSequence.Iterator(image))
        else:
            yield _deep_colour(path, 0) if _is_deep_colour(image) else _stored_pixels(image)


def _deep_colour(path: Path, page: int) -> np.ndarray:
    _, (pixels,) = cv2.imdecodemulti(np.memmap(path, mode="r"), cv2.IMREAD_UNCHANGED, range=(page, page + 1))
    return pixels if pixels.ndim == 2 else pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]


def _is_tiff(path: Path) -> bool:
    if path.suffix.lower() not in (".tif", ".tiff"):
        return False
    with path.open("rb") as file:
        return file.read(2) in (b"II", b"MM")


@contextmanager
def _open_tiff(path: Path) -> Iterator[tifffile.TiffFile]:
    with path.open("rb") as file, parsing(path, DAMAGED), tifffile.TiffFile(file) as tiff:
        require_within_limit(path, tiff.pages.first.imagewidth, tiff.pages.first.imagelength)
        file.seek(tiff.pages.next_page_offset or 0)
        if file.read(4) != bytes(4):  # the last page points to no other
            raise UnreadableVideo(path, "it is damaged or cut off")
        if tiff.is_imagej or tiff.is_ome:
            sizes = dict(zip(tiff.series[0].axes, tiff.series[0].shape, strict=True))
            axes = [axis for axis, size in sizes.items() if size > 1 and axis not in "YXS"]
            if len(axes) > 1 or tiff.series[0].is_truncated:
                raise UnreadableVideo(path, f"it is a hyperstack, {sizes}; save one channel and slice, a page a frame")
        yield tiff


def _tiff_frames(tiff: tifffile.TiffFile) -> Iterator[tuple[int, tifffile.TiffPage]]:
    """Yield the pages that are frames, with their numbers. The others are previews, masks and depth maps."""
    first = tiff.pages.first
    for number, page in enumerate(page.aspage() for page in tiff.pages):
        if number == 0 or ((page.shape, page.dtype) == (first.shape, first.dtype) and not page.is_reduced):
            yield number, page


def _tiff_pictures(path: Path) -> Iterator[np.ndarray]:
    with _open_tiff(path) as tiff:
        first = tiff.pages.first
        if first.bitspersample <= 8 or (first.samplesperpixel == 1 and first.dtype in (np.uint16, np.float32)):
            with _open_image(path) as image:
                for number, _ in _tiff_frames(tiff):
                    image.seek(number)
                    yield _stored_pixels(image)
        elif first.compression in tifffile.TIFF.DECOMPRESSORS and first.predictor in tifffile.TIFF.UNPREDICTORS:
            for _, page in _tiff_frames(tiff):
                yield np.moveaxis(page.asarray(), 0, -1) if page.axes == "SYX" else page.asarray()
        else:  # tifffile needs another package for LZW
            yield from (_deep_colour(path, number) for number, _ in _tiff_frames(tiff))
