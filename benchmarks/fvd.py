"""Checks on scores: published answers, spoiled clips, stand-in models, intervals and cost."""

import resource
import statistics
import sys
import tempfile
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from benchmarks import _stand_ins as stand_ins
from mutoscope import ClipDataModule, score_videos
from mutoscope.batches import to_uint8, to_unit
from mutoscope.clips import stack_clips
from mutoscope.clips.offsets import distinct_clips
from mutoscope.clips.store import cut_stored
from mutoscope.devices import pick_device
from mutoscope.metrics import FrechetVideoDistance, VideoInceptionScore, load_i3d
from mutoscope.metrics.base import Samples
from mutoscope.metrics.differences import Difference, frechet_differences, kernel_difference
from mutoscope.metrics.frechet import frechet_distance, moments, standard_error
from mutoscope.metrics.i3d import cached_features

FRAMES, STRIDE = 16, 2
# As with a network's logits, a few directions hold most of the variance.
SCALES = 10 / torch.arange(1, 401) ** 0.75
ESTIMATES = 6
MOST_ERROR = 1e-4


def flat(grey: float, frames: int) -> list[Tensor]:
    return [torch.full((2, frames, 3, 64, 64), grey)]


def noise(seed: int) -> Iterator[Tensor]:
    """`RandomState(seed).rand(128, 16, 224, 224, 3)`, which the reference takes to be in [-1, 1]."""
    random = np.random.RandomState(seed)
    for _ in range(32):
        yield torch.from_numpy((random.rand(4, 16, 224, 224, 3) + 1) / 2).float().movedim(-1, 2)


def answers(options: Namespace) -> None:
    """The three published answers, through FrechetVideoDistance. Fails if one is off by 0.01 percent."""
    sys.exit(worst_answer(options.weights, options.device) >= MOST_ERROR)


def worst_answer(weights: str | None, device_name: str) -> float:
    fvd, device = FrechetVideoDistance(weights), pick_device(device_name)

    def error(name: str, real: Iterable[Tensor], fake: Iterable[Tensor], known: float) -> float:
        fvd.reset()
        for real_clips, fake_clips in zip(real, fake, strict=True):
            fvd.update(real_clips.to(device), real=True)
            fvd.update(fake_clips.to(device), real=False)
        ours = float(fvd.compute())
        print(f"| {name} | {known} | {ours:.6f} | {abs(ours / known - 1):.5%} |", flush=True)
        return abs(ours / known - 1)

    print("| Clips | Known | Ours | Off by |\n|---|---|---|---|")
    errors = [
        error("Black against white, 30 frames", flat(0.0, 30), flat(1.0, 30), 151.39244),
        error("Black against white, 16 frames", flat(0.0, 16), flat(1.0, 16), 152.90),
        error("Uniform noise, seed 1 against seed 2", noise(1), noise(2), 10.138085),
    ]
    return max(errors)


def noisy(clips: Tensor, sigma: float) -> Tensor:
    return to_uint8(to_unit(clips) + sigma * torch.randn(clips.shape))


DISTORTIONS = {
    "None": lambda clips: clips,
    **{f"Gaussian noise, σ = {sigma}": partial(noisy, sigma=sigma) for sigma in (0.02, 0.05, 0.1, 0.2)},
    "Frozen on the first frame": lambda clips: clips[:, :1].expand_as(clips),
    "Frames shuffled": lambda clips: torch.stack([clip[torch.randperm(FRAMES)] for clip in clips]),
}


def distortions(options: Namespace) -> None:
    """FVD between one set of real clips and a second set that is spoiled in various ways."""
    network, device = load_i3d(options.weights), pick_device(options.device)
    data = ClipDataModule(options.folder, size=64, frames=FRAMES, stride=STRIDE)
    chosen = distinct_clips(data.videos.lengths, 2 * options.clips, data.clip_spec, seed=0)
    reference, others = stack_clips(cut_stored(data.videos, chosen, FRAMES), data.clip_spec, len(chosen)).chunk(2)

    def features(clips: Tensor) -> Tensor:
        return torch.cat([cached_features(network, batch, device) for batch in clips.split(8)])

    print("| Distortion | FVD | IS |\n|---|---|---|")
    for name, distort in DISTORTIONS.items():
        torch.manual_seed(0)
        distorted, fvd, inception = features(distort(others)), FrechetVideoDistance(), VideoInceptionScore()
        fvd.update(features=features(reference), real=True)
        fvd.update(features=distorted, real=False)
        inception.update(features=distorted)
        print(f"| {name} | {fvd.compute():.0f} | {inception.compute():.2f} |", flush=True)


def simulated(videos: Tensor, shift: float = 0) -> Tensor:
    """Four fifths of the variance lies between videos, and one fifth between the clips of a video."""
    of_videos, of_clips = torch.randn(2, len(videos), len(SCALES))
    return (0.8**0.5 * of_videos[videos] + 0.2**0.5 * of_clips + shift) * SCALES


def spread(options: Namespace) -> None:
    """The reported standard error beside the true scatter of the distance, on simulated features."""
    torch.manual_seed(0)
    print("| Real clips a video | Generated clips | Distance | True scatter | Reported |\n|---|---|---|---|---|")
    fake = torch.arange(256)
    for each in (1, 8):
        real = fake // each
        for name, shift in [("Same source", 0), ("Shifted", 1)]:
            pairs = [(simulated(real), simulated(fake, shift)) for _ in range(options.repeats)]
            distances = [float(frechet_distance(moments(a), moments(b))) for a, b in pairs]
            reported = statistics.mean(standard_error(a, real, b, fake) for a, b in pairs[:ESTIMATES])
            mean, scatter = statistics.mean(distances), statistics.stdev(distances)
            print(f"| {each} | {name} | {mean:.0f} | {scatter:.1f} | {reported:.1f} |", flush=True)


def faults(options: Namespace) -> None:
    """Four stand-in models cut from Weizmann's videos. Fails unless each one's fault is named, and no other."""
    keys = "fvd", "kvd", "precision", "recall", "density", "coverage", "copied"
    print(f"| Fold | Model | {' | '.join(keys)} | Faults |\n{'|---' * (len(keys) + 3)}|")
    wrong = False
    for fold in options.folds:
        with tempfile.TemporaryDirectory() as folder:
            stand_ins.build(options.folder, out := Path(folder), options.clips, fold)
            fakes, network = [out / name for name in stand_ins.FAULTS], load_i3d(options.weights)
            result = score_videos(
                out / "real", fakes, clips=options.clips, real_stride=STRIDE, network=network, device=options.device
            )
        for (name, expected), model in zip(stand_ins.FAULTS.items(), result["models"], strict=True):
            values = " | ".join(f"{model[key]:.2f}" for key in keys)
            print(f"| {fold} | {name} | {values} | {', '.join(model['faults'])} |", flush=True)
            is_clear = model["copied"] >= 0.9 if "copies" in expected else model["copied"] <= 0.05
            wrong |= model["faults"] != expected or not is_clear
    sys.exit(wrong)


def verdicts(options: Namespace) -> None:
    """How often a difference is declared between two models, on simulated features."""
    torch.manual_seed(0)
    print("| Real clips a video | The two models | Told apart | The interval holds the mean |\n|---|---|---|---|")
    fake = torch.arange(256)
    cases = {
        "Both perfect": (0, 0),
        "The same flaw": (0.5, 0.5),
        "Opposite flaws": (0.5, -0.5),
        "Slight opposite flaws": (0.05, -0.05),
        "Unequal": (0.25, 0.5),
    }

    def trial(videos: Tensor, shifts: tuple[float, float]) -> Difference:
        real = Samples.of(simulated(videos)[:, : options.width], videos)
        models = [Samples.of(simulated(fake, shift)[:, : options.width]) for shift in shifts]
        return frechet_differences(real, models, [(0, 1)])[0] if options.fvd else kernel_difference(real, *models)

    for each in (1, 8):
        for name, shifts in cases.items():
            trials = [trial(fake // each, shifts) for _ in range(options.trials)]
            told = statistics.mean(one.verdict != "not told apart" for one in trials)
            mean = statistics.mean(one.difference for one in trials)
            held = statistics.mean(one.interval[0] <= mean <= one.interval[1] for one in trials)
            print(f"| {each} | {name} | {told:.1%} | {held:.1%} |", flush=True)


class Projection(torch.nn.Module):
    """Gives as many features as I3D does, at almost no cost."""

    def __init__(self) -> None:
        super().__init__()
        self.linear = torch.nn.Linear(3 * 4 * 8 * 8, len(SCALES))

    def forward(self, clips: Tensor) -> Tensor:
        return self.linear(torch.nn.functional.interpolate(clips.transpose(1, 2), (4, 8, 8)).flatten(1))


def cost(options: Namespace) -> None:
    """CPU time and memory of a whole score with a stand-in network, beside the time that I3D's passes would take."""
    clips, i3d = torch.rand(4, FRAMES, 3, 64, 64), load_i3d(options.weights)
    i3d(clips)
    start = time.process_time()
    i3d(clips)
    a_clip, start = (time.process_time() - start) / len(clips), time.process_time()
    result = score_videos(options.real, options.fake, clips=options.clips, network=Projection(), device="cpu")
    seconds, counts = time.process_time() - start, (result["real_clips"], result["fake_clips"])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print("| Clips | All but I3D, s | I3D, s a clip | Share of I3D's time | Peak memory, GB |\n|---|---|---|---|---|")
    share = seconds / (a_clip * sum(counts))
    print(f"| {counts[0]:,} and {counts[1]:,} | {seconds:.0f} | {a_clip:.2f} | {share:.1%} | {peak / 1e9:.2f} |")


def add_arguments(parser: ArgumentParser) -> None:
    parts = parser.add_subparsers(metavar="PART", required=True)
    every = answers, distortions, spread, faults, verdicts, cost
    of = {part: parts.add_parser(part.__name__, help=part.__doc__) for part in every}
    for part, own in of.items():
        own.set_defaults(part=part)
    for part in (answers, distortions, faults):
        of[part].add_argument("--weights")
        of[part].add_argument("--device", default="auto")
    of[distortions].add_argument("folder", help="videos, such as the Weizmann strips")
    of[distortions].add_argument("--clips", type=int, default=72)
    of[spread].add_argument("--repeats", type=int, default=100)
    of[faults].add_argument("folder", type=Path, help="Weizmann's videos, as <action>/<person>_<action>.mp4")
    of[faults].add_argument("--clips", type=int, default=100)
    of[faults].add_argument("--folds", type=int, nargs="+", choices=range(3), default=[0], help="who is held out")
    of[verdicts].add_argument("--trials", type=int, default=200)
    of[verdicts].add_argument("--width", type=int, default=32, help="features, up to 400")
    of[verdicts].add_argument("--fvd", action="store_true", help="try FVD's interval in place of KVD's")
    of[cost].add_argument("real")
    of[cost].add_argument("fake", help="a run, or videos")
    of[cost].add_argument("--clips", type=int, default=2048)
    of[cost].add_argument("--weights")


def run(options: Namespace) -> None:
    options.part(options)
