"""Time and peak memory as the videos grow in number and length. Linux only."""

import json
import multiprocessing
import os
import resource
import shutil
import struct
import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

# Lazily, since a process's peak memory starts at its parent's.
lazy import numpy as np
lazy import torch
lazy from lightning import Trainer
lazy from PIL import Image

import mutoscope
lazy from mutoscope.media import find_videos, write_video
lazy from mutoscope.nets import Encoder

FRAMES, SIDE, IN_A_FOLDER = 32, 32, 100
# Timed inside the process, since importing torch varies by more than a warm start takes.
WARM_START = """
import sys, time
from mutoscope import ClipDataModule
start = time.perf_counter()
ClipDataModule(sys.argv[1], int(sys.argv[2])).prepare_data()
print(time.perf_counter() - start)
"""


def make_videos(root: Path, count: int, kind: str) -> None:
    texture = np.random.default_rng(0).integers(0, 256, (SIDE // 8, SIDE // 8, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    frames = np.stack([np.roll(texture, shift, 1) for shift in range(FRAMES)])
    first = root / "0" / {"mp4": "0.mp4", "strips": "0.png", "frames": "0"}[kind]
    first.parent.mkdir(parents=True)
    if kind == "mp4":
        write_video(first, frames, 25)
    elif kind == "strips":
        Image.fromarray(np.concatenate(frames, axis=1)).save(first)
    else:
        first.mkdir()
        for number, frame in enumerate(frames):
            Image.fromarray(frame).save(first / f"{number}.png")
    for number in range(1, count):
        (folder := root / str(number // IN_A_FOLDER)).mkdir(exist_ok=True)
        copy = (shutil.copytree if first.is_dir() else shutil.copy)(first, folder / f"{number}{first.suffix}")
        # Equal videos would share an entry in the cache. Decoders skip this: to an MP4, it is a box of free space.
        with (copy / "0.png" if first.is_dir() else copy).open("ab") as file:
            file.write(struct.pack(">I4sI", 12, b"free", number))


class Measured(NamedTuple):
    output: bytes
    seconds: float
    cpu_seconds: float
    megabytes: float


def command(arguments: list[str], cache: Path) -> Measured:
    """Run a command, and return what it prints, its times and its peak memory."""
    words, start = [sys.executable, "-m", "mutoscope", *arguments], time.perf_counter()
    with subprocess.Popen(words, stdout=subprocess.PIPE, env=os.environ | {"MUTOSCOPE_CACHE": str(cache)}) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments[0]} failed")
    return Measured(output, time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def prepare(options: Namespace) -> None:
    """mutoscope prepare on many small videos, from an empty cache and a full one."""
    print("| Videos | `prepare`, s | Peak memory, MB | Warm start, s |\n|---|---|---|---|")
    for count in options.videos:
        with tempfile.TemporaryDirectory() as scratch:
            root, cache = Path(scratch, "videos"), Path(scratch, "cache")
            make_videos(root, count, options.kind)
            arguments = ["prepare", "-c=svgan/mocogan", f"--data.root={root}", f"--data.size={SIDE}"]
            _, seconds, _, megabytes = command(arguments, cache)
            environment = os.environ | {"MUTOSCOPE_CACHE": str(cache)}
            warm = subprocess.check_output([sys.executable, "-c", WARM_START, str(root), str(SIDE)], env=environment)
        print(f"| {count:,} | {seconds:.1f} | {megabytes:.0f} | {float(warm):.2f} |", flush=True)


def score(options: Namespace) -> None:
    """mutoscope score on a folder against itself, from an empty cache."""
    print("| Clips a side | FVD | Seconds | Peak memory, GB |\n|---|---|---|---|")
    for clips in options.clips:
        with tempfile.TemporaryDirectory() as cache:
            arguments = ["score", options.folder, options.folder, f"--clips={clips}", "--json"]
            output, seconds, _, megabytes = command(arguments, Path(cache))
        result = json.loads(output)
        print(f"| {result['real_clips']} | {result['fvd']} | {seconds:.0f} | {megabytes / 1e3:.2f} |", flush=True)


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def fine_tune(videos: Path, checkpoint: Path, width: int, steps: int = 2) -> None:
    module = mutoscope.ActionFinetuneModule(width=width)
    data = mutoscope.LabelledDataModule(videos, gap=1, mirror=True, validation_share=0, batch_size=50)
    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False)
    for count in (1, steps):  # the first fills the cache
        trainer = Trainer(accelerator="cpu", max_steps=count, **quiet)
        step = timed(lambda: trainer.fit(module, datamodule=data)) / steps  # noqa: B023
    trainer.save_checkpoint(checkpoint)
    load = timed(lambda: [data.on_after_batch_transfer(batch) for batch in islice(data.train_dataloader(), 10)]) / 10
    print(f"Fine-tuning: loading and augmenting take {load:.3f} s of a step of {step:.2f} s, {load / step:.1%}.")


def embed(checkpoint: Path, videos: Path) -> None:
    """Everything in the call counts, also building the network."""
    inside, pooled = [], Encoder.pooled

    def timed_pooled(encoder: Encoder, clips: torch.Tensor) -> torch.Tensor:
        features = []
        inside.append(timed(lambda: features.append(pooled(encoder, clips))))
        return features[0]

    Encoder.pooled = timed_pooled
    call = mutoscope.embed_videos
    total = timed(lambda: call(checkpoint, videos, device="cpu"))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    outside = f"{1 - sum(inside) / total:.1%} outside the network"
    print(f"embed {checkpoint.stem} on {videos.name}: {total:.1f} s, {outside}, {peak:.2f} GB.")


def as_a_command(work: Callable, *arguments: object) -> None:
    mutoscope.keep_freed_memory()
    work(*arguments)


def in_a_process(work: Callable, *arguments: object) -> None:
    process = multiprocessing.get_context("spawn").Process(target=as_a_command, args=(work, *arguments))
    process.start()
    process.join()
    if process.exitcode:
        sys.exit(f"{work.__name__} failed")


def overhead(options: Namespace) -> None:
    """How much of a fine-tuning step, and of embed, is spent outside the network."""
    videos = options.videos
    with tempfile.TemporaryDirectory() as scratch:
        tuned, flow = Path(scratch, "fine-tuned.ckpt"), Path(scratch, "geometry.ckpt")
        in_a_process(fine_tune, videos, tuned, options.width)
        trainer = Trainer(logger=False)
        trainer.strategy.connect(mutoscope.GeometryPretrainModule(width=options.width))
        trainer.save_checkpoint(flow)
        for checkpoint in (tuned, flow):
            in_a_process(embed, checkpoint, videos)
        frames = mutoscope.read_video(find_videos(videos)[0])
        for length in (150, 1500):
            write_video(long := Path(scratch, f"{length}-frames.mp4"), islice(cycle(frames), length), 25)
            in_a_process(embed, flow, long)


def add_arguments(parser: ArgumentParser) -> None:
    parts = parser.add_subparsers(metavar="PART", required=True)
    of = {part: parts.add_parser(part.__name__, help=part.__doc__) for part in (prepare, score, overhead)}
    for part, own in of.items():
        own.set_defaults(part=part)
    of[prepare].add_argument("--videos", type=int, nargs="+", default=[10, 1000, 10_000])
    of[prepare].add_argument("--kind", choices=["mp4", "strips", "frames"], default="mp4")
    of[score].add_argument("folder")
    of[score].add_argument("--clips", type=int, nargs="+", default=[64, 256])
    of[overhead].add_argument("videos", type=Path, help="class folders")
    of[overhead].add_argument("--width", type=int, default=64)


def run(options: Namespace) -> None:
    options.part(options)
