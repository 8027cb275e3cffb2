"""Video files, decoded front to back: seeking and declared frame counts are both wrong for common files."""

import math
from collections.abc import Container, Iterator
from contextlib import suppress
from importlib.util import find_spec
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Literal, NamedTuple, cast

import av
import numpy as np
from av.container import InputContainer
from av.video.codeccontext import VideoCodecContext
from av.video.stream import VideoStream
lazy import cv2
lazy import decord

from mutoscope.errors import UserError
from mutoscope.media.containers import as_unreadable, declared_fps, open_stream, packets_of, read_holds
from mutoscope.media.pixels import DEEP_GREY_FORMATS, DEEP_RANGES, PACKING_ASPECTS, Display, deinterlaced, find_levels
from mutoscope.media.timing import Span, Timeline
from mutoscope.media.unreadable import MAX_DAMAGED_SHARE, MAX_PIXELS, UnreadableVideo, require_within_limit

Packing = Literal["sbs", "tab"]

# FFmpeg's AVStereo3DType, which it fills from Matroska's StereoMode, MP4's st3d box and H.264's frame packing.
PACKINGS: dict[int, Packing] = {1: "sbs", 2: "tab"}
RIGHT_FIRST_FLAG = 1
NO_PIXELS = np.empty((0, 0, 3), np.uint8)
SHORTEST_SEEK = 10.0  # seconds; key frames are seldom further apart
ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}  # FFmpeg's own ignore the alpha plane
SIZED_FORMATS = ("mov", "avi", "matroska")  # `open_stream` has checked that these are whole

DECORD_REMEDY = "leave out --data.decoder"
OTHER_DECORD_ERRORS = (RuntimeError, AssertionError, UnicodeError, StopIteration)
MOST_LEVELS_APART = 2  # on average; two builds of FFmpeg round differently
NO_MADE_UP_FRAMES = 1e-6  # a share of the frames, as 0 turns the limit off


class StereoTag(NamedTuple):
    packing: Packing
    right_first: bool


class Header(NamedTuple):
    fps: float
    seconds: float
    """As declared, so not exact."""
    stereo: StereoTag | None = None
    squeezed: bool = False
    """Whether the pixel aspect is that of a half-size 3D film."""


def read_header(path: Path) -> Header:
    """Return what a video file declares, after checking that its first frame can be decoded."""
    with open_stream(path) as stream:
        container = cast(InputContainer, stream.container)
        first = _first(path, _decode(path, stream, 1, Timeline()))
        fps = declared_fps(stream)
        if container.format.name == "gif":
            holds = read_holds(path)
            fps = 1000 / holds.step
            seconds = sum(holds.repeats) / fps
        elif stream.duration and stream.time_base:
            seconds = stream.duration * float(stream.time_base)
        elif container.duration:
            seconds = container.duration / av.time_base
        else:  # a live recording or a raw stream declares no length
            with open_stream(path) as again:
                seconds = sum(1 for packet in packets_of(again) if packet.size) / fps
        return Header(fps, seconds, _stereo_tag(first), float(stream.sample_aspect_ratio or 1) in PACKING_ASPECTS)


def _stereo_tag(frame: av.VideoFrame) -> StereoTag | None:
    if not (side_data := frame.side_data.get("STEREO3D")):
        return None
    kind, flags = np.frombuffer(bytes(side_data), np.int32, 2).tolist()
    return StereoTag(PACKINGS[kind], bool(flags & RIGHT_FIRST_FLAG)) if kind in PACKINGS else None


def frames_of_file(
    path: Path,
    threads: int,
    step: int = 1,
    packed: bool = False,
    fps: float | None = None,
    timeline: Timeline | None = None,
    wanted: Container[int] | None = None,
    span: Span | None = None,
) -> Iterator[np.ndarray]:
    """Yield every `step`th frame at `fps` as a player would show it, at the size of the first.

    `packed` is as for `Display`, `span` as for `Reading`, and `wanted` as for `iter_frames`.
    """
    timeline, count, display = timeline or Timeline(), 0, None
    with open_stream(path) as stream:
        try:
            for frame in timeline.follow(*_stamped(path, stream, threads, timeline), fps, span):
                display = display or _display(path, frame, stream, packed, timeline)
                if count % step == 0:
                    yield display(frame) if wanted is None or count in wanted else NO_PIXELS
                count += 1
        except av.FFmpegError as error:
            raise as_unreadable(path, error, count) from error
    if count == 0 and span is None:
        raise UnreadableVideo(path, "none of its frames can be decoded")


def _stamped(
    path: Path, stream: VideoStream, threads: int, timeline: Timeline
) -> tuple[Iterator[tuple[float | None, av.VideoFrame]], float]:
    """Return progressive frames with their timestamps, and the declared interval, both in seconds."""
    frames = deinterlaced(_decode(path, stream, threads, timeline), timeline)
    if stream.container.format.name == "gif":
        holds = read_holds(path)
        return holds.expand(frames, timeline), holds.step / 1000
    # An AVI stores no presentation times. With B-frames, those that FFmpeg makes up come out of order.
    is_avi, unit = stream.container.format.name == "avi", float(stream.time_base or 0)
    stamped = ((frame.dts if is_avi else frame.pts, frame) for frame in frames)
    return ((None if stamp is None else stamp * unit, frame) for stamp, frame in stamped), 1 / declared_fps(stream)


def _decode(path: Path, stream: VideoStream, threads: int, timeline: Timeline) -> Iterator[av.VideoFrame]:
    """Yield the frames from where the container stands, without the damaged ones."""
    decoder, is_sized = _decoder(stream, threads), stream.container.format.name.startswith(SIZED_FORMATS)
    decoded, leading, damaged, ends_damaged = 0, 0, 0, False
    last_sent = last_shown = -math.inf
    for packet in packets_of(stream):
        if packet.pts is not None and not packet.is_discard:
            last_sent = max(last_sent, packet.pts)
        try:
            frames = decoder.decode(packet)
        except av.FFmpegError as error:
            if isinstance(error, MemoryError):
                raise
            if decoded:
                damaged, ends_damaged = damaged + 1, True
            elif is_sized:  # a broadcast recording begins between two key frames, which is no damage
                leading += 1
            timeline.note_damage(leading + damaged)
            continue
        if packet.size:
            ends_damaged = False
        for frame in frames:
            decoded, last_shown = decoded + 1, max(last_shown, math.inf if frame.pts is None else frame.pts)
            yield frame
    if threads != 1 and last_shown < last_sent:
        # With several threads, damage near the end silently loses every frame that is still in their queue.
        with open_stream(path) as again:
            yield from islice(_decode(path, again, 1, timeline), decoded, None)
        return
    if ends_damaged and not is_sized:
        raise UnreadableVideo(path, f"it is damaged or cut off after frame {decoded}")
    if damaged > MAX_DAMAGED_SHARE * (decoded + damaged):
        raise UnreadableVideo(path, f"{damaged} of its {decoded + damaged} frames are damaged")


def _decoder(stream: VideoStream, threads: int) -> VideoCodecContext:
    decoder = tagged = stream.codec_context
    has_alpha = any(key.lower() == "alpha_mode" and value == "1" for key, value in stream.metadata.items())
    if has_alpha and tagged.name in ALPHA_DECODERS:
        decoder = cast(VideoCodecContext, av.CodecContext.create(ALPHA_DECODERS[tagged.name], "r"))
        for tag in ("colorspace", "color_range", "color_primaries", "color_trc"):
            setattr(decoder, tag, getattr(tagged, tag))
    if not decoder.is_open:
        decoder.thread_type, decoder.thread_count = "AUTO", threads
        decoder.options = {"max_pixels": str(MAX_PIXELS)}  # a stream may grow after its header
    return decoder


def _first(path: Path, frames: Iterator[av.VideoFrame]) -> av.VideoFrame:
    if (frame := next(frames, None)) is None:
        raise UnreadableVideo(path, "none of its frames can be decoded")
    return frame


def _display(path: Path, first: av.VideoFrame, stream: VideoStream, packed: bool, timeline: Timeline) -> Display:
    """Return how to show a video's frames. For deep grey, that takes a pass over it to find its range."""
    levels = None
    if grey := DEEP_GREY_FORMATS.get(first.format.name):
        with open_stream(path) as again:
            frames = _decode(path, again, stream.codec_context.thread_count, Timeline())
            levels = find_levels(frame.to_ndarray(format=grey) for frame in frames)
        timeline.note(*levels.notes())
    is_left_to_ffmpeg = (levels, grey) == (DEEP_RANGES[-1], "gray16le")
    display = Display(first, stream, packed, None if is_left_to_ffmpeg else levels)
    require_within_limit(path, display.width, display.height)
    return display


def frames_near(path: Path, times: list[float], packed: bool = False) -> list[np.ndarray]:
    """Return frames from about those rising times, in seconds, and at least one. Seeking is not exact."""
    found: list[np.ndarray] = []
    with open_stream(path) as stream:
        frames = _decode(path, stream, 1, Timeline())
        frame = _first(path, frames)
        display = _display(path, frame, stream, packed, Timeline())
        first, start, now = display(frame), frame.time or 0.0, 0.0
        interval = 1 / declared_fps(stream)
        with suppress(av.FFmpegError, UnreadableVideo, StopIteration):  # reading it all will find any real fault
            for time in times:
                if time - now > SHORTEST_SEEK and frame.time is not None:
                    with suppress(av.FFmpegError):  # what can't seek is read on
                        cast(InputContainer, stream.container).seek(round((start + time) * av.time_base))
                        frames = _decode(path, stream, 1, Timeline())
                while now < time:
                    frame = next(frames)
                    now = now + interval if frame.time is None else frame.time - start
                found.append(display(frame))
    return found or [first]


def frames_by_decord(
    path: Path, threads: int, fps: float | None, span: Span | None, timeline: Timeline
) -> Iterator[np.ndarray]:
    """Yield decord's frames, never seeking. No reader outlives the call, since an open one hangs forked workers."""
    if not find_spec("decord"):
        raise UserError(f"decord is not installed. Run pip install 'mutoscope[decord]', or {DECORD_REMEDY}.")
    _ = cv2.imread  # load it first: decord's symbols break an OpenCV that is loaded after it
    # PyAV looks first, because decord opens cut-off files and frames of any size.
    probe = Timeline()
    expected = next(frames_of_file(path, threads=1, timeline=probe))
    with open_stream(path) as stream:
        if stream.container.format.name == "mpegts":
            raise UnreadableVideo(path, f"decord misreads transport streams; {DECORD_REMEDY}")
        decoded = _decoded_by_decord(path, threads)
        first = next(decoded)
        alike = first.shape == expected.shape and np.abs(first.astype(np.int16) - expected).mean() <= MOST_LEVELS_APART
        if probe.notes or not alike:  # it ignores pixel aspect, mirroring, interlacing and HDR
            raise UnreadableVideo(path, f"decord doesn't show it as a player does; {DECORD_REMEDY}")
        # decord's own timestamps are wrong for AVIs with B-frames, so real ones cost a second decoding.
        stamped, interval = _stamped(path, stream, threads, probe)
        stamps = repeat(None) if fps is None and span is None else (stamp for stamp, _ in stamped)
        yield from timeline.follow(zip(stamps, chain([first], decoded), strict=False), interval, fps, span)


def _decoded_by_decord(path: Path, threads: int) -> Iterator[np.ndarray]:
    try:
        reader = decord.VideoReader(str(path.absolute()), num_threads=threads, fault_tol=NO_MADE_UP_FRAMES)
        yield _unpadded(reader.next().asnumpy())
        with suppress(decord.DECORDLimitReachedError):  # it counts packets, and the last ones may hold no frame
            for _ in range(1, len(reader)):
                yield _unpadded(reader.next().asnumpy())
    except (decord.DECORDError, decord.DECORDLimitReachedError, *OTHER_DECORD_ERRORS) as error:
        raise UnreadableVideo(path, f"decord can't decode it; {DECORD_REMEDY}") from error


def _unpadded(frame: np.ndarray) -> np.ndarray:
    """Drop the padding after each row, which in a narrow frame decord takes for more channels."""
    height, width, _ = frame.shape
    return frame.reshape(height, -1)[:, : 3 * width].reshape(height, width, 3)
