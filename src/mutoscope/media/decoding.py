"""Video files, decoded front to back: seeking and declared frame counts are both wrong for common files."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.filter import Graph
from av.stream import Disposition
from av.video.reformatter import Colorspace, ColorTrc, VideoReformatter
from av.video.stream import VideoStream

from mutoscope.media.images import over_black
from mutoscope.media.truncation import declared_bytes
from mutoscope.media.unreadable import MAX_PIXELS, UnreadableVideo, require_within_limit

UNSPECIFIED_COLOURSPACE = 2
HDR_TRANSFERS = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)  # PQ, HLG


def frames_of_file(path: Path, threads: int) -> Iterator[np.ndarray]:
    """Every frame as a player would show it, at the size of the first."""
    size = path.stat().st_size
    if size == 0:
        raise UnreadableVideo(path, "the file is empty")
    count = 0
    try:
        # The whitelist keeps a playlist that poses as a video off the network.
        with av.open(path.absolute(), container_options={"protocol_whitelist": "file"}) as container:
            stream = _video_stream(path, container)
            if size < (declared := declared_bytes(path, stream)):
                raise UnreadableVideo(path, f"it is cut off after {size:,} of {declared:,} bytes")
            display = None
            for frame in _decode(container, stream, threads):
                if display is None:
                    display = Display(frame, stream)
                    require_within_limit(path, display.width, display.height)
                yield display(frame)
                count += 1
    except av.FFmpegError as error:
        if isinstance(error, OSError | MemoryError):
            raise UnreadableVideo(path, str(error.strerror), transient=True) from error
        fault = f"it is damaged after frame {count}" if count else "it is not a video, or it is damaged or cut off"
        raise UnreadableVideo(path, f"{fault} ({error.strerror})") from error
    if count == 0:
        raise UnreadableVideo(path, "none of its frames can be decoded")


def _video_stream(path: Path, container: InputContainer) -> VideoStream:
    streams = [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]
    if not streams:
        raise UnreadableVideo(path, "it has no video stream")
    stream = streams[0]
    if stream.codec_context is None:
        raise UnreadableVideo(path, "FFmpeg has no decoder for its codec")
    require_within_limit(path, stream.codec_context.width, stream.codec_context.height)
    return stream


def _decode(container: InputContainer, stream: VideoStream, threads: int) -> Iterator[av.VideoFrame]:
    decoder = stream.codec_context
    decoder.thread_type, decoder.thread_count = "AUTO", threads
    decoder.options = {"max_pixels": str(MAX_PIXELS)}  # a stream may grow after its header
    started = False
    for packet in container.demux(stream):
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            if started:
                raise
            continue  # a broadcast recording begins between two key frames
        started = started or bool(frames)
        yield from frames


class Display:
    """Applies what a stream says about showing it: colour space, HDR, pixel aspect, rotation and mirroring."""

    def __init__(self, first: av.VideoFrame, stream: VideoStream) -> None:
        self.width = max(round(first.width * float(stream.sample_aspect_ratio or 1)), 1)
        self.height = first.height
        # Players take untagged HD for BT.709, and FFmpeg's own default is BT.601.
        is_hd = first.width >= 1280 or first.height > 576
        self.colourspace = Colorspace.ITU709 if first.colorspace == UNSPECIFIED_COLOURSPACE and is_hd else None
        self.tone_mapper = _tone_mapper(first) if first.color_trc in HDR_TRANSFERS else None
        # The fourth byte of a 32-bit AVI is padding, and often zero.
        has_alpha = any(part.is_alpha for part in first.format.components) and stream.container.format.name != "avi"
        self.format = "rgba" if has_alpha else "rgb24"
        self.reformatter = VideoReformatter()

        # The display matrix takes (x, y) to (ax + cy, bx + dy).
        matrix = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        self.transposed = abs(b) > abs(a)
        self.steps = [-1 if scale < 0 else 1 for scale in ((b, c) if self.transposed else (d, a))]

    def __call__(self, frame: av.VideoFrame) -> np.ndarray:
        if self.tone_mapper:
            self.tone_mapper.vpush(frame)
            frame = self.tone_mapper.vpull()
        pixels = self.reformatter.reformat(
            frame, self.width, self.height, self.format, src_colorspace=self.colourspace, threads=1
        ).to_ndarray()
        if self.format == "rgba":
            pixels = over_black(pixels)
        if self.transposed:
            pixels = pixels.swapaxes(0, 1)
        return pixels[:: self.steps[0], :: self.steps[1]]


def _tone_mapper(first: av.VideoFrame) -> Graph:
    """HDR to SDR. Read as if it were SDR, HDR footage looks washed out."""
    graph = Graph()
    graph.link_nodes(
        graph.add_buffer(width=first.width, height=first.height, format=first.format, time_base=Fraction(1)),
        graph.add("scale", "out_transfer=bt709:out_primaries=bt709:intent=perceptual"),
        graph.add("format", "rgb24"),
        graph.add("buffersink"),
    ).configure()
    return graph
