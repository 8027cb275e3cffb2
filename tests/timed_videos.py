"""Videos whose frames are shown at given times."""

from fractions import Fraction

import av
from miniatures import numbered_frames


def timed_video(path, seconds, declared_fps=25, size=16, video=0):
    """Lossless `numbered_frames`, with timestamps in milliseconds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as output:
        stream = output.add_stream("ffv1", Fraction(declared_fps).limit_denominator(1001))
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt, encoder.time_base = size, size, "bgr0", Fraction(1, 1000)
        for time, pixels in zip(seconds, numbered_frames(len(seconds), size, size, video), strict=True):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(format="bgr0")
            frame.pts, frame.time_base = round(time * 1000), Fraction(1, 1000)
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return path
