"""How much of a fine-tuning step, and of `embed`, is spent outside the full-width network."""

import argparse
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path

import torch
from lightning import Trainer

import mutoscope
from mutoscope.media import find_videos, write_video
from mutoscope.nets import Encoder


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def fine_tune(videos: Path, checkpoint: Path, steps: int = 2) -> None:
    module = mutoscope.ActionFinetuneModule()
    data = mutoscope.LabelledDataModule(videos, gap=1, mirror=True, validation_share=0, batch_size=50)
    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False)
    for count in (1, steps):  # the first fills the cache
        trainer = Trainer(accelerator="cpu", max_steps=count, **quiet)
        step = seconds(lambda: trainer.fit(module, datamodule=data)) / steps  # noqa: B023
    trainer.save_checkpoint(checkpoint)
    load = seconds(lambda: [data.on_after_batch_transfer(batch) for batch in islice(data.train_dataloader(), 10)]) / 10
    print(f"Fine-tuning: loading and augmenting take {load:.3f} s of a step of {step:.2f} s, {load / step:.1%}.")


def embed(checkpoint: Path, videos: Path) -> None:
    """Everything in the call counts, also building the network."""
    inside, pooled = [], Encoder.pooled

    def timed(encoder: Encoder, samples: torch.Tensor) -> torch.Tensor:
        features = []
        inside.append(seconds(lambda: features.append(pooled(encoder, samples))))
        return features[0]

    Encoder.pooled = timed
    call = mutoscope.embed_videos
    total = seconds(lambda: call(checkpoint, videos, device="cpu"))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    outside = f"{1 - sum(inside) / total:.1%} outside the network"
    print(f"embed {checkpoint.stem} on {videos.name}: {total:.1f} s, {outside}, {peak:.2f} GB.")


def in_a_process(work: Callable, *arguments: object) -> None:
    process = multiprocessing.get_context("spawn").Process(target=work, args=arguments)
    process.start()
    process.join()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path, help="Class folders")
    videos = parser.parse_args().videos
    with tempfile.TemporaryDirectory() as scratch:
        tuned, flow = Path(scratch, "fine-tuned.ckpt"), Path(scratch, "geometry.ckpt")
        in_a_process(fine_tune, videos, tuned)
        trainer = Trainer(logger=False)
        trainer.strategy.connect(mutoscope.GeometryPretrainModule())
        trainer.save_checkpoint(flow)
        for checkpoint in (tuned, flow):
            in_a_process(embed, checkpoint, videos)
        frames = mutoscope.read_video(find_videos(videos)[0])
        for length in (150, 1500):
            write_video(long := Path(scratch, f"{length}-frames.mp4"), islice(cycle(frames), length), 25)
            in_a_process(embed, flow, long)


if __name__ == "__main__":
    main()
