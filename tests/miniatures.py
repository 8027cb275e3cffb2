"""Tiny videos and datasets, in the forms that real ones take. None is written by the code under test."""

from fractions import Fraction
from functools import cache

import av
import numpy as np
from PIL import Image


def numbered_frames(length, height=16, width=16, video=0):
    """Frames that say what they are: red is the frame's number, green the video's, and blue rises to the right."""
    frames = np.empty((length, height, width, 3), np.uint8)
    frames[..., 0] = np.arange(length)[:, None, None]
    frames[..., 1] = video
    frames[..., 2] = np.linspace(0, 255, width)
    return frames


def noise_frames(length, height=16, width=16, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (length, height, width, 3), np.uint8)


def encode(path, frames, codec="ffv1", pix_fmt="bgr0", options=None, container=None, configure=None, **conversion):
    """A video file, lossless by default. `configure` gets the stream; `conversion` goes to `VideoFrame.reformat`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w", container_options=container) as output:
        stream = output.add_stream(codec, 25, options)
        encoder = stream.codec_context
        encoder.height, encoder.width, encoder.pix_fmt = *frames[0].shape[:2], pix_fmt
        if configure:
            configure(stream)
        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(
                np.ascontiguousarray(pixels), "rgba" if pixels.shape[2] == 4 else "rgb24"
            )
            frame = frame.reformat(format=pix_fmt, **conversion)
            frame.pts, frame.time_base = index, Fraction(1, 25)
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return path


def frame_folder(folder, frames, name="{}.png"):
    folder.mkdir(parents=True, exist_ok=True)
    for index, frame in enumerate(frames):
        Image.fromarray(frame).save(folder / name.format(index))
    return folder


def strip(path, frames):
    """An RGBA PNG, whatever its name, as MoCoGAN's Weizmann strips are."""
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.concatenate(list(frames), axis=1)).convert("RGBA").save(path, "PNG")
    return path


def video_folder(root, lengths=(48, 50, 52), size=16):
    """Lossless `numbered_frames`, a video for each length."""
    for video, length in enumerate(lengths):
        encode(root / f"{video}.mkv", numbered_frames(length, size, size, video))
    return root


@cache
def _astronaut():
    from skimage.data import astronaut

    return np.asarray(Image.fromarray(astronaut()[:256, :384]).resize((144, 96), Image.LANCZOS))


def face_frames(length):
    """A real face, right of the middle, with its nose at row 47 and column 84 of 96×144."""
    return np.stack([_astronaut()] * length)


def weizmann(root, length=48):
    """Each of these builders makes the dataset's folder in `root`, and returns that folder."""
    for video, name in enumerate(["daria_wave1.avi", "denis_wave2.avi", "run/lena_run1.avi", "run/lena_run2.avi"]):
        encode(root / "weizmann" / name, numbered_frames(length, 16, 20, video), "rawvideo", "bgr24")
    return root / "weizmann"


def weizmann_strips(root, length=48):
    for video, name in enumerate(["bend/00000006.jpg", "bend/00000014.jpg", "wave1/00000002.jpg"]):
        strip(root / "weizmann-strips" / name, numbered_frames(length, video=video))
    return root / "weizmann-strips"


def mug(root, length=48):
    for take in ["001/anger/take000", "002/session0/happiness/take001"]:
        frame_folder(root / "MUG/subjects3" / take, face_frames(length), "img_{:04}.jpg")
    return root / "MUG"


def uva_nemo(root, length=48):
    for name in ["001_deliberate_smile_2.mp4", "020_spontaneous_smile_1.mp4"]:
        encode(root / "UvA-NEMO/videos" / name, face_frames(length), "libx264", "yuv420p")
    return root / "UvA-NEMO"


def ucf101(root, length=48):
    names = ["HandstandPushups/v_HandStandPushups_g01_c01", "YoYo/v_YoYo_g08_c01", "YoYo/v_YoYo_g08_c02"]
    for video, name in enumerate(names):
        encode(root / f"ucf101/UCF-101/{name}.avi", numbered_frames(length, 24, 32, video), "mpeg4", "yuv420p")
    return root / "ucf101"
