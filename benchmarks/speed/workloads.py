"""What the speed study times. Each function runs in a new process, in the folder that `inputs` has filled.

It takes a side: `baseline`, `cli` or `python`. The side `bfloat16` is the baseline under autocast. mutoscope is
imported lazily, so as not to count in a baseline's memory.
"""

import contextlib
import io
import json
import os
import shutil
import sys
import tempfile
from functools import partial
from itertools import batched, islice, pairwise
from pathlib import Path

import av
import baseline
import numpy as np
import torch
from torch.nn import functional as F
lazy import decord
lazy import transformers
lazy from lightning import Trainer
lazy from PIL import Image
lazy from sklearn.linear_model import RidgeClassifier
lazy from sklearn.model_selection import LeaveOneOut, cross_val_predict
lazy from sklearn.svm import SVC

from benchmarks.speed.inputs import FRAMES
from benchmarks.speed.timing import Timing, share_device, timed
lazy import mutoscope
lazy from benchmarks.speed.step_clock import StepClock
lazy from mutoscope import nets
lazy from mutoscope.cli.main import main
lazy from mutoscope.devices import has_bfloat16
lazy from mutoscope.inference.flow import write_flows
lazy from mutoscope.metrics import FrechetVideoDistance, LeaveOneOutSVM
lazy from mutoscope.nets.fast.matmul import matmul
lazy from mutoscope.storage.formats import FORMAT
lazy from mutoscope.storage.networks import write_export

DEVICE = os.environ.get("BENCH_DEVICE", "cpu")
BRIEF = "brief/0/0.avi"
NETWORKS = ("generator", "image_discriminator", "video_discriminator")


def command(*arguments: object) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        main(list(map(str, arguments)))


def on_device(make, *arguments, **options):
    torch.set_default_device(DEVICE)
    torch.backends.cudnn.benchmark = True
    return make(*arguments, **options)


def _default_precision() -> str:
    return "bf16-mixed" if has_bfloat16(torch.device(DEVICE)) else "32-true"


def _forget_features() -> None:
    """Remove every clip's and video's from the cache. Their names are hashes."""
    for entry in Path(os.environ["MUTOSCOPE_CACHE"]).glob("features/*/*"):
        if len(entry.name) >= 32:
            entry.unlink()


def multiply(_side: str, rounded: bool) -> Timing:
    """The limit: large products, by the quicker of torch's two ways. If `rounded`, in the default precision."""
    dtype = torch.bfloat16 if rounded and has_bfloat16(torch.device(DEVICE)) else torch.float32
    a = torch.rand(4, 2048, 2048, device=DEVICE, dtype=dtype)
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
    clock, as_cli = StepClock(sys.argv[-1], DEVICE == "cpu"), {"precision": _default_precision(), "benchmark": True}
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False, "limit_val_batches": 0}
    trainer = Trainer(accelerator=DEVICE, devices=1, max_steps=100_000, callbacks=clock, **quiet | as_cli)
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
    return str(write_export(stored | {"precision": _default_precision()} | extra, kind))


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


def score(side: str, clips: int, plain_clips: int) -> Timing:
    """With no features in the cache. The baseline scores `plain_clips` a side, and its time is scaled to `clips`."""

    def plainly(network, count: int) -> None:
        for folder in ("real", "fake"):
            features = []
            for paths in batched(islice(Path(folder).iterdir(), count), 4, strict=False):
                pixels = torch.stack([_decoded(path)[:16] for path in paths]).to(DEVICE)
                frames = F.interpolate(pixels.flatten(0, 1) / 127.5 - 1, 224, mode="bilinear")
                features.append(network(frames.unflatten(0, (-1, 16)).transpose(1, 2).contiguous()))
            torch.cat(features).double().T.cov().cpu()

    def ours(count: int) -> None:
        if side == "cli":
            command("score", "real", "fake", "--clips", count, "--device", DEVICE)
        else:
            mutoscope.score_videos("real", "fake", clips=count, device=DEVICE)
        _forget_features()

    if side != "baseline":
        return timed(partial(ours, clips), warm_up=partial(ours, 2))
    work = partial(plainly, _plain_i3d())
    return Timing(timed(partial(work, plain_clips), warm_up=partial(work, 2)).seconds * clips / plain_clips)


def _plainly_timed(work, videos: str) -> Timing:
    paths = list(Path(videos).rglob("*.avi")) or [Path(videos)]
    return timed(partial(work, paths), warm_up=partial(work, [Path(BRIEF)]))


def _recognise(side: str, verb: str, run: str, videos: str) -> Timing:
    """Time `embed`, `classify` or `probe`, with no features in the cache."""

    def ours(videos: str) -> None:
        if side == "python":
            getattr(mutoscope, f"{verb}_videos")(run, videos, device=DEVICE)
        elif verb == "probe":
            command(verb, videos, "--encoder", run, "--device", DEVICE)
        else:
            command(verb, run, videos, "--device", DEVICE, *(["--out", "a.npz"] if verb == "embed" else []))
        _forget_features()

    return timed(partial(ours, videos), side == "python", warm_up=partial(ours, "brief" if verb == "probe" else BRIEF))


def recognise(side: str, verb: str, videos: str, size: int = 224, width: int = 64, stages: int = 5) -> Timing:
    """From the files to the answer, by FlowNetS's encoder. `embed` takes every pair, and `classify` 25 a video."""

    @torch.inference_mode()
    def plainly(videos: list[Path]) -> None:
        net = baseline.classifier(width, stages).to(DEVICE).eval()
        net.load_state_dict(torch.load("plain.pt"))
        for path in videos:
            frames = _decoded(path, size).to(DEVICE)
            starts = torch.arange(len(frames) - 1) if verb == "embed" else torch.linspace(0, len(frames) - 2, 25).long()
            sum(
                net(torch.cat([frames[at], frames[at + 1]], 1) / 255).softmax(1).sum(0) for at in starts.split(32)
            ).cpu()

    if side == "baseline":
        torch.save(baseline.classifier(width, stages).state_dict(), "plain.pt")
        return _plainly_timed(plainly, videos)
    spec = {"size": size, "frames": 2} | ({} if verb == "embed" else {"per_video": 25, "augmentable": True})
    classifier = nets.SoftmaxClassifier(nets.GeometryEncoder(width, stages).recipe(), list("abcd"))
    return _recognise(side, verb, _saved(classifier, "classifier", clip_spec=spec, seen={}, encoder_seen={}), videos)


def transformer(side: str, verb: str, videos: str) -> Timing:
    """From the files to the answer, by an untrained DINOv2-small on every eighth frame."""
    if not Path("dinov2").exists():
        config = transformers.Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=224)
        transformers.Dinov2Model(config).save_pretrained("dinov2")
        transformers.BitImageProcessor(size={"shortest_edge": 256}, crop_size=224).save_pretrained("dinov2")
    if side != "baseline":
        return _recognise(side, verb, "hf:dinov2", videos)

    @torch.inference_mode()
    def plainly(paths: list[Path]) -> None:
        model = transformers.AutoModel.from_pretrained("dinov2").to(DEVICE)
        processor, features = transformers.AutoImageProcessor.from_pretrained("dinov2"), []
        for path in paths:
            pixels = processor(list(_decoded(path)[::8]), return_tensors="pt").to(DEVICE)
            features.append(model(**pixels).pooler_output.mean(0).float().cpu().numpy())
        if verb == "probe" and len(paths) > 1:
            cross_val_predict(RidgeClassifier(), features, [path.parent.name for path in paths], cv=LeaveOneOut())

    return _plainly_timed(plainly, videos)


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
            found.movedim(0, -1).float().contiguous().cpu().numpy().tofile(f"flows/{number}.flo")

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
    name, side, options = json.loads(sys.argv[1])
    share_device()
    if side == "python":  # as the command line does, and as the manual tells scripts to
        mutoscope.keep_freed_memory()
    if side == "bfloat16":  # a cached weight would outlive its update
        with torch.autocast(DEVICE, torch.bfloat16, cache_enabled=False):
            timing = globals()[name]("baseline", **options)
    else:
        timing = globals()[name](side, **options)
    Path(sys.argv[-1]).write_text(json.dumps(timing))
