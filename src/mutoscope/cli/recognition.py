"""The commands for encoders and classifiers: `embed`, `classify`, `explain` and `fuse`."""

from contextlib import nullcontext
from json import dumps
from pathlib import Path
from typing import Literal

lazy import numpy as np

from mutoscope.errors import UserError, require_at_least
from mutoscope.files import expand_home, output_suffix, replacing, require_empty, write_json
from mutoscope.text import printable, write_csv
lazy from mutoscope.cli.results import print_result
lazy from mutoscope.clips import VideoIndex
lazy from mutoscope.inference.explain import explain_videos
lazy from mutoscope.inference.fusion import fuse_runs
lazy from mutoscope.inference.outputs import guarding
lazy from mutoscope.inference.videos import classify_videos, embed_videos
lazy from mutoscope.metrics.predictions import write_scores


def embed(
    run: str,
    *videos: str,
    out: str,
    discriminator: Literal["video", "image"] = "video",
    overwrite: bool = False,
    device: str = "auto",
    trust_code: bool = False,
) -> None:
    """One vector a video: the encoder's last convolution, averaged over space and time, at unit length.

    Args:
        run: Any run folder, checkpoint or export; or i3d or resnet18.
        videos: Videos, folders of them, or .txt files with one a line, which a label may follow.
        out: A .npz file, with `features` and `paths`.
        discriminator: Which of a GAN's two to use.
        overwrite: Let --out replace a file that this command didn't write.
        device: cpu, cuda, cuda:1, mps or auto.
        trust_code: Let a run import a discriminator class from outside mutoscope.
    """
    if output_suffix(out) != ".npz":
        raise UserError(f"Can't write {out}. Give --out a name that ends in .npz.")
    # Opened first, so that a bad place fails at once.
    with (
        guarding(out, "embed", _inputs(videos), overwrite),
        replacing(expand_home(out)) as partial,
        partial.open("wb") as file,
    ):
        embedded = embed_videos(run, videos, discriminator=discriminator, device=device, trust_code=trust_code)
        np.savez(file, features=embedded.features, paths=embedded.paths, skipped=np.array(list(embedded.skipped), str))
    print(out)


def classify(
    run: str,
    *videos: str,
    top: int = 1,
    out: str | None = None,
    overwrite: bool = False,
    device: str = "auto",
    trust_code: bool = False,
    json: bool = False,
) -> None:
    """Name each video's class.

    Args:
        run: A fine-tuned or probed run, a checkpoint or an export.
        videos: Videos, folders of them, or .txt files with one a line, which a label may follow.
        top: How many of the best classes to print.
        out: A .csv file, with every class's score.
        overwrite: Let --out replace a file that this command didn't write.
        device: cpu, cuda, cuda:1, mps or auto.
        trust_code: Let a run import a discriminator class from outside mutoscope.
        json: Print JSON, with every class's score, in place of a table.
    """
    require_at_least(1, top=top)
    if out is not None and output_suffix(out) != ".csv":
        raise UserError(f"Can't write {out}. Give --out a name that ends in .csv.")
    with guarding(out, "classify", _inputs(videos), overwrite) if out else nullcontext():
        found = classify_videos(run, videos, device=device, trust_code=trust_code)
        if out:
            cells = zip(found.paths, found.labels, *found.scores.round(6).T.tolist(), strict=True)
            write_csv(expand_home(out), [["video", "predicted", *found.classes], *cells])
    rows = [
        (path, label, dict(zip(found.classes, scores, strict=True)))
        for path, label, scores in zip(found.paths, found.labels, found.scores.tolist(), strict=True)
    ]
    if json:
        entries = [{"path": path, "label": label, "scores": scores} for path, label, scores in rows]
        print(dumps({"videos": entries, "skipped": found.skipped}, indent=2))
    else:
        width = max(map(len, found.paths))
        for path, _, scores in rows:
            best = sorted(scores, key=lambda name: -scores[name])[:top]
            print(printable(f"{path:{width}}  " + ", ".join(f"{name} {scores[name]:.0%}" for name in best)))


def explain(
    run: str,
    *videos: str,
    out: str,
    label: str | None = None,
    overwrite: bool = False,
    device: str = "auto",
    trust_code: bool = False,
) -> None:
    """Draw a class activation map over a video: red where the evidence for the class is strongest.

    Args:
        run: A fine-tuned or probed run, a checkpoint or an export.
        videos: Videos, folders of them, or .txt files with one a line, which a label may follow.
        out: A .mp4 or .gif, or a .png of eight frames. For several videos, a new folder.
        label: The class to show: by default, the predicted one.
        overwrite: Let --out replace a file that this command didn't write.
        device: cpu, cuda, cuda:1, mps or auto.
        trust_code: Let a run import a discriminator class from outside mutoscope.
    """
    with guarding(out, "explain", _inputs(videos), overwrite):
        for path, caption in explain_videos(run, videos, out, label, device, trust_code):
            print(printable(f"{path}  {caption}"))


def fuse(*runs: str, weights: list[float] | None = None, out: str | None = None, json: bool = False) -> None:
    """Average tested runs' scores for each video, and show which classes gain and lose against the first run.

    Args:
        runs: Two or more run folders that mutoscope test has scored.
        weights: How much each counts, as in [2,1]. By default, equally.
        out: A new folder for the fused scores, each class's accuracy and the confusion matrix.
        json: Print JSON in place of a table.
    """
    fused, result = fuse_runs(runs, weights)
    if out is not None:
        require_empty(folder := expand_home(out))
        write_scores(folder, fused)
        write_json(folder / "test.json", result)
    print_result(result, "classifier", json)


def _inputs(videos: tuple[str, ...]) -> list[Path]:
    return [video.path for video in VideoIndex.named(videos).videos]
