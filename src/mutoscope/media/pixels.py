"""Stored pixels to uint8 RGB as a player shows them, and to a given size."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import lru_cache
from itertools import chain, groupby
from typing import Literal, NamedTuple

import av
import numpy as np
from av.filter import Graph
from av.video.reformatter import Colorspace, ColorTrc, Interpolation, VideoReformatter
from av.video.stream import VideoStream

from mutoscope.media.timing import Timeline

UNSPECIFIED_COLOURSPACE = 2
HDR_TRANSFERS = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)  # PQ, HLG
# Pixel aspects by which a 3D film describes one eye's view. Muxers disagree on them, so they are only a hint.
PACKING_ASPECTS = (2.0, 0.5)
# Cameras store 10 to 14 bits in these without saying so. Each has the format in which it is read.
DEEP_GREY_FORMATS = {"gray16le": "gray16le", "gray16be": "gray16le", "grayf32le": "grayf32le", "grayf32be": "grayf32le"}
OVERSHOOT = 0.25  # how far, as a share of white, a generator's floats may stray beyond their range
# A video that would span fewer levels than these is stretched: floats near zero, and deep pixels of low contrast.
FEWEST_FLOAT_LEVELS, FEWEST_DEEP_LEVELS = 8, 32
# Antialiased bicubic, with colour at full resolution and the same bytes on every processor.
# FFmpeg's scaler takes under half the time of Pillow's.
BICUBIC = (
    Interpolation.BICUBIC
    | Interpolation.FULL_CHR_H_INP
    | Interpolation.FULL_CHR_H_INT
    | Interpolation.ACCURATE_RND
    | Interpolation.BITEXACT
)


class Levels(NamedTuple):
    """The stored values that are shown as black and as white."""

    black: float
    white: float

    def notes(self) -> list[str]:
        """Return a clause for the report, unless the values stay as they are."""
        if self == EIGHT_BITS:
            return []
        return [f"its values were scaled from the range {self.black:g} to {self.white:g} into 0 to 255"]


EIGHT_BITS = Levels(0, 255)
FLOAT_RANGES = (Levels(0, 1), Levels(-1, 1), EIGHT_BITS)
DEEP_RANGES = tuple(Levels(0, 2**bits - 1) for bits in (10, 12, 14, 16))


def find_levels(frames: Iterable[np.ndarray]) -> Levels:
    """Return the first usual range that holds every finite value, or else the least and greatest values."""
    low, high, is_float = np.inf, -np.inf, False
    for frame in frames:
        values = frame[..., :3] if frame.ndim == 3 else frame
        if is_float := values.dtype.kind == "f":
            values = values[np.isfinite(values)]
        if values.size:
            low, high = min(low, float(values.min())), max(high, float(values.max()))
    if low > high:
        return EIGHT_BITS
    stretched = Levels(low, high if high > low else low + 1)
    if is_float:
        for levels in FLOAT_RANGES:
            if levels.black - OVERSHOOT * max(high, 0) <= low and high <= levels.white * (1 + OVERSHOOT):
                is_black = max(-low, high) * 255 < FEWEST_FLOAT_LEVELS * levels.white
                return stretched if is_black and high > low else levels
    elif low >= 0 and high <= 255:
        return EIGHT_BITS
    for levels in DEEP_RANGES:
        if low >= 0 and high <= levels.white:
            return stretched if 0 < (high - low) * 255 < FEWEST_DEEP_LEVELS * levels.white else levels
    return stretched


def to_rgb(pixels: np.ndarray, levels: Levels) -> np.ndarray:
    """Return uint8 RGB for `(H, W)` or `(H, W, C)` pixels that are grey, RGB or RGBA. NaN becomes black."""
    if pixels.dtype != np.uint8 or levels != EIGHT_BITS:
        values = pixels.astype(np.result_type(pixels.dtype, np.float32)).clip(*levels)
        scaled = (values - levels.black) * (255 / (levels.white - levels.black))
        pixels = np.fmax(scaled, 0).round().astype(np.uint8)
    pixels = np.atleast_3d(pixels)
    if pixels.shape[2] < 3:
        return pixels[..., :1].repeat(3, axis=2)
    return over_black(pixels) if pixels.shape[2] == 4 else pixels


def over_black(rgba: np.ndarray) -> np.ndarray:
    """Return RGB for RGBA. Merely dropping alpha would show whatever colours hide under transparent pixels."""
    colour, alpha = rgba[..., :3], rgba[..., 3:]
    if alpha.min() == 255:
        return colour
    return ((colour.astype(np.uint16) * alpha + 127) // 255).astype(np.uint8)


class Display:
    """Applies what a stream says about showing it: colour space, HDR, pixel aspect, rotation and mirroring.

    With `packed`, a frame holds two eyes' views, and is not stretched by one of `PACKING_ASPECTS`.
    `levels` is for a stream in one of `DEEP_GREY_FORMATS`.
    """

    def __init__(
        self, first: av.VideoFrame, stream: VideoStream, packed: bool = False, levels: Levels | None = None
    ) -> None:
        aspect = float(stream.sample_aspect_ratio or 1)
        self.width = first.width if packed and aspect in PACKING_ASPECTS else max(round(first.width * aspect), 1)
        self.height = first.height
        # Players take untagged HD for BT.709, and FFmpeg's own default is BT.601.
        is_hd = first.width >= 1280 or first.height > 576
        self.colourspace = Colorspace.ITU709 if first.colorspace == UNSPECIFIED_COLOURSPACE and is_hd else None
        self.is_hdr = first.color_trc in HDR_TRANSFERS
        # The fourth byte of a 32-bit AVI is padding, and often zero.
        has_alpha = any(part.is_alpha for part in first.format.components) and stream.container.format.name != "avi"
        self.format = "rgba" if has_alpha else "rgb24"
        self.levels = levels or EIGHT_BITS
        if levels:
            self.format = DEEP_GREY_FORMATS[first.format.name]
        self.reformatter = VideoReformatter()

        # The display matrix takes (x, y) to (ax + cy, bx + dy).
        matrix = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        self.transposed = abs(b) > abs(a)
        self.steps = [-1 if scale < 0 else 1 for scale in ((b, c) if self.transposed else (d, a))]

    def __call__(self, frame: av.VideoFrame) -> np.ndarray:
        if self.is_hdr:
            frame = tone_mapped(frame)
        pixels = self.reformatter.reformat(
            frame, self.width, self.height, self.format, src_colorspace=self.colourspace, threads=1
        ).to_ndarray()
        if self.format != "rgb24":
            pixels = to_rgb(pixels, self.levels)
        if self.transposed:
            pixels = pixels.swapaxes(0, 1)
        return pixels[:: self.steps[0], :: self.steps[1]]


def deinterlaced(frames: Iterator[av.VideoFrame], timeline: Timeline) -> Iterator[av.VideoFrame]:
    """Yield one progressive frame for each frame, with its timestamps. Only those flagged as interlaced change."""
    for frame in frames:
        if frame.interlaced_frame:
            timeline.note("it was deinterlaced")
            for _, alike in groupby(chain([frame], frames), lambda f: (f.width, f.height, f.format.name)):
                yield from _through_bwdif(alike)
            return
        yield frame


def _through_bwdif(frames: Iterator[av.VideoFrame]) -> Iterator[av.VideoFrame]:
    first = next(frames)
    graph = _filter_graph(first, ("bwdif", "mode=send_frame:deint=interlaced"))
    stamps: deque[tuple[int | None, int | None]] = deque()
    for number, frame in enumerate(chain([first], frames, [None])):
        if frame is not None:
            stamps.append((frame.pts, frame.dts))
            frame.pts = number  # the filter rescales timestamps, and mishandles missing ones
        graph.vpush(frame)
        while stamps:
            try:
                result = graph.vpull()
            except av.BlockingIOError, av.EOFError:  # it waits for the next frame
                break
            result.pts, result.dts = stamps.popleft()
            yield result


def tone_mapped(frame: av.VideoFrame) -> av.VideoFrame:
    """Return an HDR frame as SDR RGB. Read as if it were SDR, HDR footage looks washed out."""
    tags = frame.color_trc, frame.color_primaries, frame.colorspace, frame.color_range
    idle = _idle_graphs(frame.width, frame.height, frame.format.name, *tags)
    try:
        graph = idle.pop()
    except IndexError:
        graph = _filter_graph(
            frame, ("scale", "out_transfer=bt709:out_primaries=bt709:intent=perceptual"), ("format", "rgb24")
        )
    graph.vpush(frame)
    mapped = graph.vpull()
    idle.append(graph)
    return mapped


@lru_cache(maxsize=8)
def _idle_graphs(*kind_of_frame: object) -> list[Graph]:
    """Return the graphs that no thread is using. They are shared, as each takes seconds to build its colour table."""
    return []


def _filter_graph(frame: av.VideoFrame, *filters: tuple[str, str]) -> Graph:
    graph = Graph()
    source = graph.add_buffer(width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1))
    graph.link_nodes(source, *(graph.add(*step) for step in filters), graph.add("buffersink")).configure()
    return graph


_per_thread = threading.local()  # a scaler keeps its filter from frame to frame, and can't be shared between threads


def centre_crop(frame: np.ndarray, height: int, width: int) -> np.ndarray:
    """Return the largest middle part of a frame that has these proportions."""
    rows, columns, _ = frame.shape
    kept_rows = min(rows, max(round(columns * height / width), 1))
    kept_columns = min(columns, max(round(rows * width / height), 1))
    top, left = (rows - kept_rows) // 2, (columns - kept_columns) // 2
    return frame[top : top + kept_rows, left : left + kept_columns]


def fit_frame(
    frame: np.ndarray, height: int, width: int, crop: Literal["centre", "stretch", "face"] = "centre"
) -> np.ndarray:
    """Scale uint8 RGB `(H, W, 3)` to `(height, width, 3)`. A frame of that size already is untouched.

    Args:
        frame: The pixels, which alone decide the result, wherever they came from.
        height: Rows of the result.
        width: Columns of the result.
        crop: `centre` keeps the largest middle part that has the result's shape; `stretch` keeps everything.
            `face` is as `centre`, for a frame that has been cut to the face.
    """
    if crop != "stretch":
        frame = centre_crop(frame, height, width)
    rows, columns, _ = frame.shape
    if (rows, columns) == (height, width):
        return frame
    if (rows - height) * (columns - width) < 0:  # FFmpeg can't always shrink one side while it enlarges the other
        frame = fit_frame(frame, min(rows, height), min(columns, width), "stretch")
    source = av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), format="rgb24")
    scaler = vars(_per_thread).setdefault("scaler", VideoReformatter())
    return scaler.reformat(source, width, height, interpolation=BICUBIC, threads=1).to_ndarray()
