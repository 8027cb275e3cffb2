"""Video files, decoded front to back: seeking and declared frame counts are both wrong for common files."""

from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.video.reformatter import Colorspace, ColorTrc, VideoReformatter
from av.video.stream import VideoStream

from mutoscope.media.hdr import tone_mapped
from mutoscope.media.images import over_black
from mutoscope.media.timing import USUAL_FPS, Timeline
from mutoscope.media.truncation import declared_bytes
from mutoscope.media.unreadable import MAX_PIXELS, UnreadableVideo, require_within_limit

UNSPECIFIED_COLOURSPACE = 2
HDR_TRANSFERS = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)  # PQ, HLG
# Pixel aspects by which a 3D film describes one eye's view. Muxers disagree on them, so they are only a hint.
PACKING_ASPECTS = (2.0, 0.5)
NO_PIXELS = np.empty((0, 0, 3), np.uint8)


def frames_of_file(
    path: Path,
    threads: int,
    step: int = 1,
    packed: bool = False,
    fps: float | None = None,
    timeline: Timeline | None = None,
    wanted: Container[int] | None = None,
) -> Iterator[np.ndarray]:
    """Every `step`th frame at `fps` as a player would show it, at the size of the first.

    `packed` is as for `Display`, and `wanted` as for `iter_frames`.
    """
    count = 0
    with open_stream(path) as stream:
        display = None
        try:
            for frame in (timeline or Timeline()).follow(stamped(stream, threads), 1 / declared_fps(stream), fps):
                if display is None:
                    display = Display(frame, stream, packed)
                    require_within_limit(path, display.width, display.height)
                if count % step == 0:
                    yield display(frame) if wanted is None or count in wanted else NO_PIXELS
                count += 1
        except av.FFmpegError as error:
            raise _unreadable(path, error, count) from error
    if count == 0:
        raise UnreadableVideo(path, "none of its frames can be decoded")


def stamped(stream: VideoStream, threads: int) -> Iterator[tuple[float | None, av.VideoFrame]]:
    """Frames with their timestamps, in seconds."""
    # An AVI stores no presentation times. With B-frames, those that FFmpeg makes up come out of order.
    is_avi, unit = stream.container.format.name == "avi", float(stream.time_base or 0)
    for frame in decode(stream, threads):
        stamp = frame.dts if is_avi else frame.pts
        yield None if stamp is None else stamp * unit, frame


def declared_fps(stream: VideoStream) -> float:
    return float(stream.average_rate or 0) or float(stream.guessed_rate or 0) or USUAL_FPS


@contextmanager
def open_stream(path: Path) -> Iterator[VideoStream]:
    """The video stream of a file that is whole. FFmpeg's errors leave the block as `UnreadableVideo`."""
    try:
        size = path.stat().st_size
        if size == 0:
            raise UnreadableVideo(path, "the file is empty")
        # The whitelist keeps a playlist that poses as a video off the network.
        with av.open(path.absolute(), container_options={"protocol_whitelist": "file"}) as container:
            stream = _video_stream(path, container)
            if size < (declared := declared_bytes(path, stream)):
                raise UnreadableVideo(path, f"it is cut off after {size:,} of {declared:,} bytes")
            yield stream
    except (av.FFmpegError, OSError) as error:
        raise _unreadable(path, error) from error


def _unreadable(path: Path, error: av.FFmpegError | OSError, frames_read: int = 0) -> UnreadableVideo:
    if isinstance(error, OSError | MemoryError):
        return UnreadableVideo(path, error.strerror or str(error), transient=True)
    if frames_read:
        return UnreadableVideo(path, f"it is damaged after frame {frames_read} ({error.strerror})")
    return UnreadableVideo(path, f"it is not a video, or it is damaged or cut off ({error.strerror})")


def _video_stream(path: Path, container: InputContainer) -> VideoStream:
    streams = [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]
    if not streams:
        raise UnreadableVideo(path, "it has no video stream")
    stream = streams[0]
    if stream.codec_context is None:
        raise UnreadableVideo(path, "FFmpeg has no decoder for its codec")
    require_within_limit(path, stream.codec_context.width, stream.codec_context.height)
    return stream


def decode(stream: VideoStream, threads: int) -> Iterator[av.VideoFrame]:
    """The frames from where the stream's container stands."""
    container, decoder = stream.container, stream.codec_context
    assert isinstance(container, InputContainer)
    if not decoder.is_open:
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
    """Applies what a stream says about showing it: colour space, HDR, pixel aspect, rotation and mirroring.

    With `packed`, a frame holds two eyes' views, and is not stretched by one of `PACKING_ASPECTS`.
    """

    def __init__(self, first: av.VideoFrame, stream: VideoStream, packed: bool = False) -> None:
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
        if self.format == "rgba":
            pixels = over_black(pixels)
        if self.transposed:
            pixels = pixels.swapaxes(0, 1)
        return pixels[:: self.steps[0], :: self.steps[1]]
