"""Opening a file with FFmpeg, and what its container says: its size, its rate and how long frames are held."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, cast

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from mutoscope.media.timing import USUAL_FPS, Holds
from mutoscope.media.unreadable import UnreadableVideo, require_within_limit

VIDEO_SUFFIXES = frozenset(
    {".3g2", ".3gp", ".amv", ".asf", ".avi", ".bik", ".cine", ".dav", ".divx", ".dv", ".f4v", ".flc", ".fli", ".flv"}
    | {".gif", ".gxf", ".ivf", ".m2t", ".m2ts", ".m4v", ".mj2", ".mk3d", ".mkv", ".mov", ".mp4", ".mpe", ".mpeg"}
    | {".mpg", ".mts", ".mxf", ".nut", ".ogm", ".ogv", ".qt", ".rm", ".rmvb", ".ser", ".smk", ".swf", ".ts", ".vob"}
    | {".webm", ".wmv", ".wtv", ".y4m"}
    # Raw streams
    | {".264", ".265", ".266", ".av1", ".avc", ".dnxhd", ".drc", ".h261", ".h263", ".h264", ".h265", ".h266", ".hevc"}
    | {".m1v", ".m2v", ".mjpeg", ".mjpg", ".mpv", ".obu", ".vc1", ".vvc", ".yuv"}
)
# Not opened to see what they hold: sound and stills in a video's container, and what datasets keep for every frame.
OTHER_SUFFIXES = frozenset(
    {".cr3", ".heic", ".heif", ".m4a", ".m4b", ".mka", ".weba", ".wma"}
    | {".csv", ".flo", ".json", ".mat", ".pfm", ".pkl", ".pt", ".txt", ".xml"}
)
# How a video under any other name begins: MP4, Matroska, AVI, Theora, FLV, GIF, Y4M, MPEG, H.264, HEVC and MPEG-TS.
VIDEO_MAGIC = re.compile(
    rb"....ftyp(?!M4[AB]|hei[cx]|mif1|avif)|\x1a\x45\xdf\xa3|RIFF....AVI |OggS.*\x80theora|FLV\x01|GIF8[79]a|YUV4MPEG2"
    rb"|\0\0\x01[\xb3\xba]|\0\0\0\x01(?:[\x27\x67][\x42\x4d\x58\x64\x6e\x7a\xf4]|\x09.\0\0|[\x40\x46]\x01)"
    rb"|(?:....)?G[\x40\0\x1f](?:.{186}|.{190})G(?:.{187}|.{191})G",
    re.DOTALL,
)
RIFF_HEADER = 8


def looks_like_video(path: Path) -> bool:
    """Return whether a file has a video's suffix or, failing that, a video's first bytes."""
    if (suffix := path.suffix.lower()) in VIDEO_SUFFIXES or suffix in OTHER_SUFFIXES:
        return suffix in VIDEO_SUFFIXES
    with suppress(OSError), path.open("rb") as file:
        return bool(VIDEO_MAGIC.match(file.read(512)))
    return False


@contextmanager
def open_stream(path: Path) -> Iterator[VideoStream]:
    """Yield the video stream of a file that is whole. FFmpeg's errors leave the block as `UnreadableVideo`."""
    try:
        size = path.stat().st_size
        if size == 0:
            raise UnreadableVideo(path, "the file is empty")
        # The whitelist keeps a playlist that poses as a video off the network.
        with av.open(path.absolute(), container_options={"protocol_whitelist": "file"}) as container:
            stream = _video_stream(path, container)
            if size < (declared := _declared_bytes(path, stream)):
                raise UnreadableVideo(path, f"it is cut off after {size:,} of {declared:,} bytes")
            yield stream
    except (av.FFmpegError, OSError) as error:
        raise as_unreadable(path, error) from error


def as_unreadable(path: Path, error: av.FFmpegError | OSError, frames_read: int = 0) -> UnreadableVideo:
    """Return the refusal for an error of FFmpeg or of the system."""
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


def packets_of(stream: VideoStream) -> Iterator[av.Packet]:
    """Return the packets from where the container stands. The last is empty, and drains a decoder."""
    return cast(InputContainer, stream.container).demux(stream)


def declared_fps(stream: VideoStream) -> float:
    """Return the frame rate in the header, or the usual one."""
    # For a raw stream, FFmpeg's average is always 25, and only the codec knows better.
    if stream.container.format.flags & av.format.Flags.no_timestamps.value and stream.codec_context.framerate:
        return float(stream.codec_context.framerate)
    return float(stream.average_rate or 0) or float(stream.guessed_rate or 0) or USUAL_FPS


def read_holds(path: Path) -> Holds:
    """Return how long each frame of a GIF, APNG or WebP is held, without decoding any."""
    with open_stream(path) as stream:
        milliseconds = 1000 * float(stream.time_base or 0)
        durations = [round((packet.duration or 0) * milliseconds) for packet in packets_of(stream) if packet.size]
    if not durations:
        raise UnreadableVideo(path, "none of its frames can be decoded")
    return Holds.of([duration or round(1000 / USUAL_FPS) for duration in durations])


def _declared_bytes(path: Path, stream: VideoStream) -> int:
    """Return the least size of the whole file, or 0 where the format doesn't say, as in a live recording.

    Without this check, a cut-off download opens as a shorter video.
    """
    with path.open("rb") as file:
        magic = file.read(4)
        if magic == b"RIFF":
            return _avi_bytes(file)
        if magic == b"\x1a\x45\xdf\xa3":
            return _matroska_bytes(file)
    # MP4 and MOV list where each frame lies.
    return max((entry.pos + entry.size for entry in stream.index_entries), default=0)


def _avi_bytes(file: BinaryIO) -> int:
    """Add up an AVI's RIFF chunks, of which it has one for each gigabyte."""
    start = 0
    while (size := int.from_bytes(file.read(4), "little")) not in (0, 0xFFFFFFFF):
        start = file.seek(start + RIFF_HEADER + size)
        if file.read(4) != b"RIFF":
            break
    return max(start - RIFF_HEADER, 0)  # some writers count the header in the size


def _matroska_bytes(file: BinaryIO) -> int:
    """Add up a Matroska or WebM file's header and its one segment."""
    file.seek(_element_size(file), 1)
    if file.read(4) != b"\x18\x53\x80\x67":
        return 0
    return _element_size(file) + file.tell()


def _element_size(file: BinaryIO) -> int:
    """Read an EBML integer, whose leading zeros give its length. All ones mean unknown, here 0."""
    first = file.read(1)
    length = 9 - int.from_bytes(first).bit_length()
    unknown = (1 << 7 * length) - 1
    return (int.from_bytes(first + file.read(length - 1)) & unknown) % unknown
