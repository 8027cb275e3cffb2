"""The commands that put videos through an encoder or a classifier."""

from json import dumps
from pathlib import Path
from typing import Literal

lazy import numpy as np

from mutoscope.errors import UserError, require_at_least
from mutoscope.files import expand_home, output_suffix, replacing, require_suffix
from mutoscope.text import printable, write_csv
lazy from mutoscope.clips import VideoIndex
lazy from mutoscope.inference.explain import explain_videos
lazy from mutoscope.inference.outputs import guarding
lazy from mutoscope.inference.timeline import classify_timelines
lazy from mutoscope.inference.videos import classify_videos, embed_videos

MOST_DRAWN = 20


def embed(
    run: str,
    *videos: str,
    out: str,
    discriminator: Literal["video", "image"] = "video",
    overwrite: bool = False,
    device: str = "auto",
    trust_code: bool = False,
) -> None:
    """One vector a video, of length 1: for most encoders, their last layer averaged over space and time.

    Args:
        run: Any run, checkpoint or export; motion, resnet18 or i3d; hf:ORG/NAME; or a list, as in [motion,i3d].
        videos: Videos, folders of them, or .txt files with one a line, which a label may follow.
        out: A .npz file, with `features` and `paths`.
        discriminator: Which of a GAN's two to use.
        overwrite: Let --out replace a file that this command didn't write.
        device: cpu, cuda, cuda:1, mps or auto.
        trust_code: Let a run import a discriminator class from outside mutoscope.
    """
    require_suffix(out, ".npz")
    # Opened first, so that a bad place fails at once.
    with (
        guarding(out, "embed", input_paths(videos), overwrite),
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
    timeline: bool = False,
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
        timeline: Find which class holds when, and each one's total time and count.
        out: A .csv file, with every class's score. For a timeline, a .csv of segments, a .png or .vtt subtitles.
        overwrite: Let --out replace a file that this command didn't write.
        device: cpu, cuda, cuda:1, mps or auto.
        trust_code: Let a run import a discriminator class from outside mutoscope.
        json: Print JSON, with every class's score, in place of a table.
    """
    require_at_least(1, top=top)
    if timeline:
        _classify_timelines(run, videos, out, overwrite, device, trust_code, json)
        return
    require_suffix(out, ".csv")
    with guarding(out, "classify", input_paths(videos), overwrite):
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


def _classify_timelines(
    run: str, videos: tuple[str, ...], out: str | None, overwrite: bool, device: str, trust_code: bool, json: bool
) -> None:
    inputs, suffix = input_paths(videos), out and output_suffix(out)
    require_suffix(out, ".csv", ".png", ".vtt")
    if len(inputs) > {".vtt": 1, ".png": MOST_DRAWN}.get(suffix or "", len(inputs)):
        raise UserError(
            f"These {len(inputs):,} videos are too many for one {suffix} file. Name fewer, or write a .csv."
        )
    with guarding(out, "classify", inputs, overwrite):
        found = classify_timelines(run, videos, device=device, trust_code=trust_code)
        if out:
            found.write(expand_home(out))
    if json:
        segments = [dict(zip(("video", "start", "end", "label", "score"), row, strict=True)) for row in found.rows()]
        totals = {video: found.totals(video) for video in found.segments}
        print(dumps({"segments": segments, "totals": totals, "skipped": found.skipped}, indent=2))
        return
    for video, start, end, label, score in [] if out else found.rows():
        print(printable(f"{video}  {start:8.2f} to {end:8.2f} s  {label} {score:.0%}"))
    for video in found.segments:
        print(printable(video))
        for label, total in found.totals(video).items():
            print(printable(f"  {total['seconds']:9.1f} s  {total['count']:5} ×  {label}"))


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
    with guarding(out, "explain", input_paths(videos), overwrite):
        for path, caption in explain_videos(run, videos, out, label, device, trust_code):
            print(printable(f"{path}  {caption}"))


def input_paths(videos: tuple[str, ...]) -> list[Path]:
    return [video.path for video in VideoIndex.named(videos).videos]
