"""Frames to a GIF, an MP4 or a lossless MKV, one at a time, and a picture or a plot to an image file."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.filter import Graph
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, Interpolation, VideoReformatter
from PIL import Image
lazy from matplotlib.figure import Figure

from mutoscope.errors import UserError, require_at_least
from mutoscope.files import expand_home, replacing
from mutoscope.media.tags import TAG

type Frames = Iterator[np.ndarray]


def _with_palettes(frames: Frames) -> Iterator[av.VideoFrame]:
    """Yield each frame in its own best 256 colours: one palette for all would mean holding them all."""
    graph = None
    for index, pixels in enumerate(frames):
        frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
        frame.pts, frame.time_base = index, Fraction(1)
        if graph is None:
            graph = Graph()
            split = graph.add("split")
            choose = graph.add("palettegen", "stats_mode=single")
            apply = graph.add("paletteuse", "new=1:dither=none")  # dither would look like a generator's noise
            graph.link_nodes(graph.add_buffer(template=frame), split, apply, graph.add("buffersink"))
            split.link_to(choose, 1, 0)
            choose.link_to(apply, 0, 1)
            graph.configure()
        graph.vpush(frame)
        yield graph.vpull()


def _as_yuv420(frames: Frames) -> Iterator[av.VideoFrame]:
    """Yield YUV 4:2:0, which browsers play. It needs even sides, so an odd one repeats its last row or column."""
    reformatter = VideoReformatter()
    for pixels in frames:
        even = np.pad(pixels, [(0, pixels.shape[0] % 2), (0, pixels.shape[1] % 2), (0, 0)], mode="edge")
        yield reformatter.reformat(
            av.VideoFrame.from_ndarray(even, format="rgb24"),
            format="yuv420p",
            interpolation=Interpolation.BICUBIC | Interpolation.ACCURATE_RND,
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
            dst_color_trc=ColorTrc.BT709,
            dst_color_primaries=ColorPrimaries.BT709,
        )


def _as_rgb(frames: Frames) -> Iterator[av.VideoFrame]:
    return (av.VideoFrame.from_ndarray(pixels, format="rgb24").reformat(format="bgr0") for pixels in frames)


class Encoding(NamedTuple):
    codec: str
    convert: Callable[[Frames], Iterator[av.VideoFrame]]
    codec_options: dict[str, str]
    container_options: dict[str, str]


BT709_TAGS = {"colorspace": "bt709", "color_primaries": "bt709", "color_trc": "bt709", "color_range": "tv"}
ENCODINGS = {
    ".gif": Encoding("gif", _with_palettes, {}, {"loop": "0"}),
    ".mp4": Encoding("libx264", _as_yuv420, {"crf": "16", **BT709_TAGS}, {"movflags": "+faststart"}),
    # Without `bitexact`, Matroska gives each file a random id. Threads would take longer to start than a clip to write.
    ".mkv": Encoding("ffv1", _as_rgb, {"threads": "1"}, {"fflags": "+bitexact"}),
}


def write_video(path: str | Path, frames: Iterable[np.ndarray], fps: float, tag: str | None = None) -> None:
    """Write frames in constant memory. The file appears only once it is whole.

    Args:
        path: Its suffix decides the format: `.gif` (loops), `.mp4` (H.264) or `.mkv` (lossless).
        frames: uint8 RGB `(H, W, 3)`, all of one size.
        fps: Frames a second.
        tag: Text for an `.mkv` to carry, which `read_tag` gives back.
    """
    path = expand_home(path)
    encoding = ENCODINGS.get(path.suffix.lower())
    if encoding is None:
        raise UserError(f"Can't write {path}: its name must end in one of {', '.join(ENCODINGS)}.")
    require_at_least(0.01, fps=fps)
    rate = Fraction(fps).limit_denominator(1001)

    with replacing(path) as partial, av.open(partial, "w", container_options=encoding.container_options) as container:
        if tag:
            container.metadata[TAG] = tag
        stream = container.add_stream(encoding.codec, rate, encoding.codec_options)
        assert isinstance(stream, av.VideoStream)
        encoder = stream.codec_context
        for index, frame in enumerate(encoding.convert(_checked(path, frames))):
            if index == 0:
                encoder.width, encoder.height, encoder.pix_fmt = frame.width, frame.height, frame.format.name
            frame.pts, frame.time_base = index, 1 / rate
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


def _checked(path: Path, frames: Iterable[np.ndarray]) -> Frames:
    """Yield frames of one size. The encoder would silently rescale one of another."""
    shape = None
    for frame in frames:
        shape = shape or (*frame.shape[:2], 3)
        if frame.shape != shape or frame.dtype != np.uint8:
            raise ValueError(f"Every frame of {path} must be uint8 {shape}, not {frame.dtype} {frame.shape}.")
        yield np.ascontiguousarray(frame)
    if shape is None:
        raise UserError(f"Can't write {path}: there are no frames.")


def write_picture(path: Path, pixels: np.ndarray) -> None:
    """Write uint8 RGB `(H, W, 3)` in the format that the suffix names."""
    with replacing(path) as partial:
        Image.fromarray(pixels).save(partial)


def write_figure(path: Path, figure: Figure) -> None:
    with replacing(path) as partial, warnings.catch_warnings(action="ignore"):  # of letters that the font lacks
        figure.savefig(partial, dpi=110)
