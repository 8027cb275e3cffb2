"""Train the geometry presets, and score their flow or probe them. Run it again to resume."""

import contextlib
import io
import json
import statistics
import time
from argparse import ArgumentParser, Namespace
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image

from mutoscope import compare_runs, fuse_runs, load_flownet
from mutoscope.cli.main import main as mutoscope
from mutoscope.media import read_flow
from mutoscope.metrics import EndPointError
from mutoscope.metrics.predictions import write_scores
from mutoscope.nets import PyramidFlow

MIDDLEBURY = {"im2.png": ("im6.png", "disp2.png", 4), "view1.png": ("view5.png", "disp1.png", 2)}


@dataclass
class Runs:
    """The runs under `out`, each made once. `extra` options come last in every fit."""

    out: Path
    extra: list[str]

    def fit(self, name: str, *options: str) -> Path:
        return self._once("fit", name, "result.json", *options, *self.extra)

    def test(self, name: str, *options: str) -> dict:
        return json.loads((self._once("test", name, "test.json", *options) / "test.json").read_text())

    def geometry_stages(self, seed: int) -> tuple[Path, Path]:
        """Train FlowNetS on flow, and then on disparity without forgetting it."""
        flow = self.fit(f"flow-{seed}", "-c=geometry/small", f"--seed_everything={seed}")
        return flow, self.second_stage(f"progressive-{seed}", flow, f"--seed_everything={seed}")

    def second_stage(self, name: str, flow: Path, *options: str) -> Path:
        stage = "--model.task=disparity", f"--model.init_from={flow}", "--trainer.max_steps=2000"
        return self.fit(name, "-c=geometry/small", *stage, *options)

    def _once(self, command: str, name: str, result: str, *options: str) -> Path:
        if not (self.out / name / result).exists():
            with contextlib.redirect_stdout(io.StringIO()):
                mutoscope([command, *options, f"--trainer.default_root_dir={self.out / name}"])
        return self.out / name


def pair(first: Path, second: Path) -> torch.Tensor:
    views = np.stack([Image.open(path).convert("RGB") for path in (first, second)])
    return torch.from_numpy(views).movedim(-1, 1)[None] / 255


def chairs(folder: Path) -> list:
    return [
        (
            pair(*(path.with_name(path.name.replace("flow.flo", f"img{view}.ppm")) for view in (1, 2))),
            torch.tensor(read_flow(path)).movedim(-1, 0)[None],
        )
        for path in sorted(folder.rglob("*_flow.flo"))
    ]


def middlebury_flow(folder: Path) -> list:
    return [
        (
            pair(path.with_name("frame10.png"), path.with_name("frame11.png")),
            torch.tensor(read_flow(path)).movedim(-1, 0)[None],
        )
        for path in sorted(folder.rglob("flow10.flo"))
    ]


def middlebury_stereo(folder: Path) -> list:
    pairs = []
    for left, (right, truth, levels) in MIDDLEBURY.items():
        for path in sorted(folder.rglob(left)):
            disparity = torch.tensor(np.asarray(Image.open(path.with_name(truth)).convert("L"))) / levels
            flow = torch.stack([-disparity, 0 * disparity]).where(disparity > 0, torch.nan)
            pairs.append((pair(path, path.with_name(right)), flow[None]))
    return pairs


@torch.no_grad()
def error(predict, pairs: list) -> float:
    metric = EndPointError()
    for images, truth in pairs:
        metric.update(predict(images), truth)
    return float(metric.compute())


def dis_flow(images: torch.Tensor) -> torch.Tensor:
    """OpenCV's DIS, at its medium preset."""
    views = (255 * images[0]).round().byte().movedim(1, -1).contiguous().numpy()
    first, second = (cv2.cvtColor(view, cv2.COLOR_RGB2GRAY) for view in views)
    found = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(first, second, None)
    return torch.from_numpy(found).movedim(-1, 0)[None]


def dis(options: Namespace, runs: Runs) -> None:
    """geometry/quick's end-point error and CPU time a pair beside DIS's, on one thread."""
    sets = [middlebury_flow(options.middlebury_flow), chairs(options.chairs), middlebury_stereo(options.middlebury)]
    folders = options.runs or [
        runs.fit(f"quick-{seed}", "-c=geometry/quick", f"--seed_everything={seed}") for seed in range(options.seeds)
    ]
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    torch.manual_seed(0)
    trained = [load_flownet(folder) for folder in folders]
    rows = {
        "DIS": [dis_flow],
        "geometry/quick": trained,
        "At stride 2": [network.with_tasks(["flow"], stride=2) for network in trained],
        "Untrained": [PyramidFlow()],
    }
    print("| Method | Middlebury flow | Chairs | Middlebury stereo |\n|---|---|---|---|")
    for name, methods in rows.items():
        error(methods[0], sets[0][:1])  # a warm-up
        cells = []
        for pairs in sets:
            start = time.process_time()
            mean = statistics.mean(error(method, pairs) for method in methods)
            cells.append(f"{mean:.3f} in {(time.process_time() - start) / len(methods) / len(pairs):.2f} s")
        print(f"| {name} |", " | ".join(cells), "|")


def flow(options: Namespace, runs: Runs) -> None:
    """End-point errors of geometry/small and its second stages."""
    real = [chairs(options.chairs), middlebury_stereo(options.middlebury)]
    first, second = zip(*map(runs.geometry_stages, range(options.seeds)), strict=True)
    rows = [("geometry/small", first, True), ("Without the pyramid", first, False), ("Then disparity", second, True)]
    for name, option in (("cross-entropy", "distillation_loss=cross_entropy"), ("fine-tuning", "distillation=0")):
        rows.append((f"Then disparity, by {name}", [runs.second_stage(name, first[0], f"--model.{option}")], True))
    if options.textures:
        textured = runs.fit("textured", "-c=geometry/small", f"--data.root={options.textures}")
        rows.append(("Own textures", [textured], True))
    print("| Network | Chairs | Middlebury | Rendered |\n|---|---|---|---|")
    still = [error(lambda images: 0 * images[:, 0, :2], pairs) for pairs in real]
    still.append(json.loads((first[0] / "result.json").read_text())["val/flow_epe_if_still"])
    print("| No motion |", " | ".join(f"{each:.2f}" for each in still), "|")
    for name, folders, pyramid in rows:
        networks = [load_flownet(each).with_tasks(["flow"], pyramid=pyramid).eval() for each in folders]
        columns = [[error(network, pairs) for network in networks] for pairs in real]
        columns.append([json.loads((each / "result.json").read_text())["val/flow_epe"] for each in folders if pyramid])
        cells = [f"{statistics.mean(c):.2f} ({', '.join(f'{x:.2f}' for x in c)})" if c else "" for c in columns]
        print(f"| {name} |", " | ".join(cells), "|")


def claims(options: Namespace, runs: Runs) -> None:
    """The paper's claims for recognition, by its probe: untrained, flow, flow then disparity, fusion with ImageNet."""
    data = "-c=scene/folder", f"--data.root={options.videos}", f"--data.groups={options.groups}"

    def probed(name: str, encoder: object, *more: str) -> Path:
        runs.test(f"probe-{name}", *data, f"--model.init_from={encoder}", *more)
        return options.out / f"probe-{name}"

    print("| Encoder | Seed | Accuracy | Against | Difference, with its 95% interval |\n|---|---|---|---|---|")
    for seed in range(options.seeds):
        (first, second), pairs = runs.geometry_stages(seed), "--data.samples=10"
        untrained = probed(f"untrained-{seed}", first, pairs, "--model.untrained=true", f"--seed_everything={seed}")
        flow, both = probed(f"flow-{seed}", first, pairs), probed(f"progressive-{seed}", second, pairs)
        imagenet, fused = probed("imagenet", "resnet18", "--data.samples=3"), options.out / f"probe-fused-{seed}"
        fused.mkdir(exist_ok=True)
        write_scores(fused, fuse_runs([imagenet, both])[0])
        for baseline, run in (untrained, flow), (flow, both), (imagenet, fused):
            compared = compare_runs([baseline, run])
            before, after = (one["accuracy"] for one in compared["runs"])
            gain = "{difference:+.1%} ({interval[0]:+.1%} to {interval[1]:+.1%})".format_map(*compared["differences"])
            print(f"| {run.name} | {seed} | {after:.1%} | {baseline.name}, {before:.1%} | {gain} |", flush=True)


def add_arguments(parser: ArgumentParser) -> None:
    parts = parser.add_subparsers(metavar="PART", required=True)
    of = {part: parts.add_parser(part.__name__, help=part.__doc__) for part in (dis, flow, claims)}
    of[dis].add_argument("middlebury_flow", type=Path, help="folders of frame10.png, frame11.png and flow10.flo")
    for own in (of[dis], of[flow]):
        own.add_argument("chairs", type=Path, help="a few samples of FlyingChairs")
        own.add_argument("middlebury", type=Path, help="stereo pairs of 2003 at quarter size, and of 2005-6 at half")
    of[dis].add_argument("--runs", type=Path, nargs="+", help="score these runs, and train none")
    of[flow].add_argument("--textures", type=Path, help="also train seed 0 with textures from these videos")
    of[claims].add_argument("videos", type=Path, help="class folders")
    of[claims].add_argument("--groups", required=True, help="a CSV file or a pattern")
    for part, own in of.items():
        own.set_defaults(part=part)
        own.add_argument("--out", type=Path, default=Path("runs/encoders"))
        own.add_argument("--seeds", type=int, default=3)
        own.add_argument("extra", nargs="*", help="after --, options for every fit")


def run(options: Namespace) -> None:
    options.part(options, Runs(options.out, options.extra))
