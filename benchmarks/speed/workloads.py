"""What the speed study times. Each function runs in a new process, in the folder that `make_inputs` has filled.

It takes a side: `baseline`, `cli` or `python`. mutoscope is imported lazily, so as not to count in a baseline's memory.
"""

import contextlib
import io
import json
import os
import shutil
import sys
import tempfile
from functools import partial
from itertools import islice, pairwise
from pathlib import Path

import av
import baseline
import numpy as np
import torch
from torch.nn import functional as F
lazy import decord
lazy from lightning import Trainer
lazy from PIL import Image
lazy from sklearn.model_selection import LeaveOneOut, cross_val_predict
lazy from sklearn.svm import SVC

from benchmarks.speed.timing import Timing, timed
lazy import mutoscope
lazy from benchmarks.speed.step_clock import StepClock
lazy from mutoscope import nets
lazy from mutoscope.cli.main import main
lazy from mutoscope.inference.flow import write_flows
lazy from mutoscope.metrics import FrechetVideoDistance, LeaveOneOutSVM
lazy from mutoscope.nets.fast.matmul import matmul
lazy from mutoscope.storage.formats import FORMAT
lazy from mutoscope.storage.networks import write_export

DEVICE = os.environ.get("BENCH_DEVICE", "cpu")
NETWORKS = ("generator", "image_discriminator", "video_discriminator")
VIDEOS, FRAMES = 32, 150


def command(*arguments: object) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        main(list(map(str, arguments)))


def on_device(make, *arguments, **options):
    torch.set_default_device(DEVICE)
    torch.backends.cudnn.benchmark = True
    return make(*arguments, **options)


def make_inputs(_side: str) -> Timing:
    """Class folders of videos like UCF101's, and a 3D film: smooth noise that drifts."""

    def write(path: Path, frames, codec: str) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with av.open(path, "w") as container:
            stream = container.add_stream(codec, 25, bit_rate=1_000_000)
            stream.codec_context.height, stream.codec_context.width, _ = frames[0].shape
            for frame in frames:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame))))
            container.mux(stream.encode(None))

    def texture(seed: int) -> np.ndarray:
        noise = np.random.default_rng(seed).integers(0, 256, (64, 160, 3), np.uint8)
        return np.asarray(Image.fromarray(noise).resize((1280, 512), Image.Resampling.BICUBIC))

    for video in range(VIDEOS):
        sheet = texture(video)
        write(Path(f"videos/{video % 4}/{video}.avi"), [sheet[:240, t : t + 320] for t in range(FRAMES)], "mpeg4")
        if video < 4:
            shutil.copytree(f"videos/{video}", f"few/{video}")
    for film in range(2):
        left = texture(film)
        right = np.stack([np.roll(row, -(y // 24), 0) for y, row in enumerate(left)])
        views = [np.hstack([eye[:360, 2 * t : 2 * t + 640] for eye in (left, right)]) for t in range(200)]
        write(Path(f"films/{film}.mp4"), views, "libx264")
    for time in range(2):
        Image.fromarray(sheet[:436, 3 * time : 1024 + 3 * time]).save(f"{time}.png")
    return Timing(0)


def multiply(_side: str) -> Timing:
    """The limit: large float32 products, by the quicker of torch's two ways."""
    a = torch.rand(4, 2048, 2048, device=DEVICE)
    return min(timed(partial(way, a, a), True, 1) for way in (torch.matmul, matmul))


def _fit(side: str, preset: str, options: dict, in_python) -> Timing:
    """`StepClock` ends the process."""
    if side == "cli":
        clock = json.dumps(
            [{"class_path": "benchmarks.speed.step_clock.StepClock", "init_args": {"out": sys.argv[-1]}}]
        )
        options |= {"trainer.accelerator": DEVICE, "trainer.limit_val_batches": 0, "trainer.callbacks": clock}
        options["trainer.default_root_dir"] = tempfile.mkdtemp(dir=".")
        command("fit", "-c", preset, *(f"--{name}={value}" for name, value in options.items()))
    module, data = in_python()
    clock, gpu = StepClock(sys.argv[-1], DEVICE == "cpu"), {"precision": "bf16-mixed", "benchmark": True}
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False, "limit_val_batches": 0}
    trainer = Trainer(
        accelerator=DEVICE, devices=1, max_steps=100_000, callbacks=clock, **quiet | (gpu if DEVICE != "cpu" else {})
    )
    trainer.fit(module, datamodule=data)
    raise AssertionError("The clock never stopped the run.")


def _gan_networks(backbone: str, size: int, frames: int, width: int) -> list:
    name = {"mocogan": "MoCoGAN", "g3an": "G3AN"}[backbone]
    image = nets.MoCoGANImageDiscriminator(width) if backbone == "mocogan" else nets.G3ANImageDiscriminator(size, width)
    generator, video = (getattr(nets, name + part)(size, frames, width) for part in ("Generator", "VideoDiscriminator"))
    return [generator, image, video]


def gan(side: str, backbone: str, tasks: bool, batch: int, size: int = 64, frames: int = 16, width: int = 64) -> Timing:
    if side == "baseline":
        return timed(on_device(getattr(baseline, backbone), batch, size, frames, width))
    weights = {} if tasks else {"lambda_d": 0, "lambda_g": 0}
    options = {"data.root": "few", "data.batch_size": batch, "data.size": size, "data.frames": frames}
    options |= {f"model.{name}.width": width for name in NETWORKS} | {f"model.{name}": 0 for name in weights}

    def in_python():
        module = mutoscope.SVGANModule(*_gan_networks(backbone, size, frames, width), **weights)
        return module, mutoscope.ClipDataModule("few", size, frames, batch_size=batch)

    return _fit(side, f"svgan/{backbone}", options, in_python)


def _saved(module, kind: str, **extra) -> str:
    """Export an untrained network into a folder that is named after its kind."""
    shutil.rmtree(kind, ignore_errors=True)
    stored = {"format": FORMAT, "kind": kind, "network": module.recipe(), "weights": module.state_dict(), "steps": 0}
    return str(write_export(stored | extra, kind))


def geometry(side: str, distil: bool, batch: int, size: tuple = (320, 448), width: int = 64, stages: int = 5) -> Timing:
    if side == "baseline":
        return timed(on_device(baseline.flownets, batch, size, width, stages, distil))
    model = {"task": "disparity", "init_from": _saved(nets.FlowNetS(width, stages), "flow")} if distil else {}
    model |= {"width": width, "stages": stages}
    options = {"data": "PairDataModule", "data.batch_size": batch, "data.size": list(size)}
    options |= {f"model.{name}": value for name, value in model.items()}
    return _fit(
        side,
        "geometry/chairs",
        options,
        lambda: (mutoscope.GeometryPretrainModule(**model), mutoscope.PairDataModule(None, size, batch_size=batch)),
    )


def finetune(side: str, batch: int, size: int = 224, width: int = 64, stages: int = 5) -> Timing:
    if side == "baseline":
        return timed(on_device(baseline.finetune, batch, size, width, stages))
    options = {"data": "LabelledDataModule", "data.root": "videos", "data.batch_size": batch, "data.size": size}
    data = mutoscope.LabelledDataModule("videos", size=size, gap=1, mirror=True, batch_size=batch)
    options |= {"model.width": width, "model.stages": stages}
    return _fit(
        side, "action/ucf101", options, lambda: (mutoscope.ActionFinetuneModule(width=width, stages=stages), data)
    )


def sample(side: str, backbone: str, count: int, size: int = 64, frames: int = 16, width: int = 64) -> Timing:
    """The baseline only generates. The command also loads the network, and writes lossless files."""
    at_once = 256 // frames
    if side == "baseline":
        kind = baseline.MoCoGANGenerator if backbone == "mocogan" else baseline.G3ANGenerator
        plain = on_device(kind, size, width).eval()
        return timed(
            torch.inference_mode()(lambda: [plain(len(ids), frames) for ids in torch.arange(count).split(at_once)])
        )
    generator, *_ = _gan_networks(backbone, size, frames, width)
    if side == "python":
        generator.to(DEVICE)
        return timed(
            lambda: [mutoscope.generate(generator, ids, 0) for ids in torch.arange(count).split(at_once)], True
        )
    run = _saved(generator, "gan", clip_spec={"size": size, "frames": frames, "strides": [1], "crop": "centre"})
    return timed(
        lambda: command("sample", run, "--count", count, "--device", DEVICE, "--out", tempfile.mkdtemp(dir="."))
    )


def _decoded(path: Path, size: int | None = None) -> torch.Tensor:
    """Every frame's middle square, the usual way."""
    with av.open(path) as container:
        frames = torch.from_numpy(np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]))
    return (
        frames.movedim(-1, 1)
        if size is None
        else F.interpolate(frames.movedim(-1, 1)[..., 40:280], size, mode="bilinear", antialias=True)
    )


def _plain_i3d():
    weights = torch.load(os.environ["MUTOSCOPE_I3D_WEIGHTS"], map_location=DEVICE)
    return torch.inference_mode()(partial(baseline.i3d_logits, weights))


def i3d(side: str, clips: int, frames: int = 16) -> Timing:
    pixels = torch.rand(clips, frames, 3, 224, 224, device=DEVICE)
    if side == "baseline":
        return timed(partial(_plain_i3d(), pixels.transpose(1, 2).contiguous()))
    return timed(partial(FrechetVideoDistance().to(DEVICE).update, pixels, real=True), True)


def score(side: str, clips: int) -> Timing:
    """With no features in the cache."""

    def plainly() -> None:
        network = _plain_i3d()
        for folder in ("videos/0", "videos/1"):
            pixels = torch.stack([_decoded(path)[:16] for path in islice(Path(folder).iterdir(), clips)]).to(DEVICE)
            frames = F.interpolate(pixels.flatten(0, 1) / 127.5 - 1, 224, mode="bilinear")
            network(frames.unflatten(0, (clips, 16)).transpose(1, 2)).T.cov().cpu()

    def ours() -> None:
        for features in Path(os.environ["MUTOSCOPE_CACHE"]).glob(
            "features/*/" + "?" * 64
        ):  # a clip's is named by a hash
            features.unlink()
        if side == "cli":
            command("score", "videos/0", "videos/1", "--clips", clips, "--device", DEVICE)
        else:
            mutoscope.score_videos("videos/0", "videos/1", clips=clips, device=DEVICE)

    return timed(plainly if side == "baseline" else ours, side == "python")


def recognise(side: str, verb: str, videos: str, size: int = 224, width: int = 64, stages: int = 5) -> Timing:
    """From the files to the answer. `embed` takes every pair, and `classify` 25 a video."""

    @torch.inference_mode()
    def plainly() -> None:
        net = baseline.classifier(width, stages).to(DEVICE).eval()
        net.load_state_dict(torch.load("plain.pt"))
        for path in Path(videos).rglob("*.avi"):
            frames = _decoded(path, size).to(DEVICE)
            starts = torch.arange(len(frames) - 1) if verb == "embed" else torch.linspace(0, len(frames) - 2, 25).long()
            sum(
                net(torch.cat([frames[at], frames[at + 1]], 1) / 255).softmax(1).sum(0) for at in starts.split(32)
            ).cpu()

    if side == "baseline":
        torch.save(baseline.classifier(width, stages).state_dict(), "plain.pt")
        return timed(plainly)
    spec = {"size": size, "frames": 2} | ({} if verb == "embed" else {"per_video": 25, "augmentable": True})
    run = _saved(
        nets.SoftmaxClassifier(nets.GeometryEncoder(width, stages).recipe(), list("abcd")),
        "classifier",
        clip_spec=spec,
        seen={},
        encoder_seen={},
    )
    if side == "cli":
        out = ["--out", "a.npz"] if verb == "embed" else []
        return timed(partial(command, verb, run, videos, "--device", DEVICE, *out))
    return timed(partial(getattr(mutoscope, f"{verb}_videos"), run, videos, device=DEVICE), True)


def flow(side: str, source: str, width: int = 64, stages: int = 5) -> Timing:
    """From the files to `.flo` files."""

    @torch.inference_mode()
    def plainly() -> None:
        net = baseline.FlowNetS(width, stages).to(DEVICE)
        net.load_state_dict(torch.load("plain.pt"))
        pictures = (torch.tensor(np.asarray(Image.open(name))).movedim(-1, 0) for name in source.split())
        shutil.rmtree("flows", ignore_errors=True)
        Path("flows").mkdir()
        for number, pair in enumerate(pairwise(pictures if " " in source else _decoded(Path(source)))):
            rows, columns = pair[0].shape[1:]
            padded = F.pad(
                torch.cat(pair)[None].to(DEVICE) / 255, (0, -columns % (2 << stages), 0, -rows % (2 << stages))
            )
            found = F.interpolate(net(padded)[0][-1], scale_factor=4, mode="bilinear")[0, :, :rows, :columns]
            found.movedim(0, -1).contiguous().cpu().numpy().tofile(f"flows/{number}.flo")

    if side == "baseline":
        torch.save(baseline.FlowNetS(width, stages).state_dict(), "plain.pt")
        return timed(plainly)
    run, (first, *second) = _saved(nets.FlowNetS(width, stages), "flow"), map(Path, source.split())

    def ours() -> None:
        shutil.rmtree("flows", ignore_errors=True)
        if side == "cli":
            command("flow", run, first, *second, "--device", DEVICE, "--out", "flows")
        else:
            write_flows(mutoscope.load_flownet(run).to(DEVICE), first, next(iter(second), None), "flow", "flows")

    return timed(ours, side == "python")


def prepare(side: str, kind: str, root: str) -> Timing:
    """The baseline is the same work on one core."""
    if side == "baseline":
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    preset, make = {
        "clips": ("svgan/small --data.size=64", mutoscope.ClipDataModule),
        "pairs": ("action/quick --data.size=224 --data.gap=1", mutoscope.LabelledDataModule),
        "films": (
            "geometry/stereo --model.width=2 --data.layout=sbs",
            partial(mutoscope.StereoFilmsDataModule, layout="sbs"),
        ),
    }[kind]

    def work() -> None:
        os.environ["MUTOSCOPE_CACHE"] = tempfile.mkdtemp(dir=".")
        if side == "cli":
            command("prepare", "-c", *preset.split(), "--data.root", root)
        else:
            _ = make(root).report  # which fills the cache
        assert {"frames", "samples", "films"} & {path.name for path in Path(os.environ["MUTOSCOPE_CACHE"]).iterdir()}
        shutil.rmtree(os.environ["MUTOSCOPE_CACHE"])

    return timed(work)


def load(side: str, batch: int) -> Timing:
    if side != "baseline":
        return timed(partial(next, iter(mutoscope.ClipDataModule("videos", batch_size=batch).train_dataloader())))
    paths, random = list(Path("videos").rglob("*.avi")), np.random.default_rng(0)

    def clip() -> np.ndarray:
        reader = decord.VideoReader(str(random.choice(paths)), width=85, height=64, num_threads=1)
        return reader.get_batch(random.integers(FRAMES - 31) + 2 * np.arange(16)).asnumpy()[:, :, 10:74]

    return timed(lambda: np.stack([clip() for _ in range(batch)]))


def svm(side: str, videos: int, width: int, classes: int) -> Timing:
    random, labels = np.random.default_rng(0), np.arange(videos) % classes
    features = 3 + 0.13 * random.normal(size=(classes, width))[labels] + random.normal(size=(videos, width))
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    if side == "baseline":
        plain = SVC(kernel="linear", C=10 / features.var(0).sum())
        return timed(partial(cross_val_predict, plain, features, labels, cv=LeaveOneOut()))

    def ours() -> None:
        metric = LeaveOneOutSVM()
        metric.update(torch.tensor(features), torch.tensor(labels))
        metric.compute()

    return timed(ours)


if __name__ == "__main__":
    name, side, options, out = sys.argv[1:]
    if side == "python":  # as the command line does, and as the manual tells scripts to
        mutoscope.keep_freed_memory()
    Path(out).write_text(repr(tuple(globals()[name](side, **json.loads(options)))))
