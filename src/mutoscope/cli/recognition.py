"""The commands for encoders and classifiers: making them, using them and comparing them."""

from contextlib import nullcontext
from json import dumps
from pathlib import Path
from typing import Literal

lazy import numpy as np

from mutoscope.errors import UserError, require_at_least
from mutoscope.files import expand_home, output_suffix, replacing, require_empty, write_json
from mutoscope.text import console, counted, printable, write_csv
lazy from mutoscope.cli import trainer
lazy from mutoscope.cli.results import print_result
lazy from mutoscope.clips import VideoIndex
lazy from mutoscope.data.labelled.datamodule import LabelledDataModule
lazy from mutoscope.inference.explain import explain_videos
lazy from mutoscope.inference.fusion import compare_runs, fuse_runs
lazy from mutoscope.inference.outputs import guarding
lazy from mutoscope.inference.search import find_duplicates, find_similar, write_contact_sheet
lazy from mutoscope.inference.timeline import classify_timelines
lazy from mutoscope.inference.videos import classify_videos, embed_videos
lazy from mutoscope.metrics.predictions import write_scores
lazy from mutoscope.models import default_encoders

MOST_DRAWN = 20


def probe(
    videos: str,
    *,
    out: str | None = None,
    encoder: list[str] | None = None,
    labels: str | None = None,
    groups: str | None = None,
    gaps: Literal["background", "unlabelled"] = "background",
    untrained: bool = False,
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto",
    json: bool = False,
) -> None:
    """Make a classifier from labelled videos, and score it on each of them with the video's group left out.

    It is an SVM on fixed encoders. mutoscope test -c scene/folder runs the same with every option.

    Args:
        videos: A folder with a folder of videos for each class, or with videos that a table labels.
        out: The run's folder: by default a new one under runs/.
        encoder: A run, checkpoint or export; motion, resnet18 or i3d; or hf:ORG/NAME. Repeat it to join several.
            By default the best that we have measured, and for segments of recordings a quicker one.
        labels: A table with the columns video and label, and perhaps group, split, start and end.
        groups: Which videos show one person or recording: a CSV file, or a pattern such as '^([a-z]+)_'.
        gaps: What the time outside a recording's segments is: a class of its own, or merely unlabelled.
        untrained: Give the encoder fresh weights, as a control.
        device: Where the encoder runs.
        json: Print JSON in place of a table.
    """
    if not encoder:
        encoder = default_encoders(LabelledDataModule(videos, labels=labels, gaps=gaps).open())
    options = {
        "model.init_from": encoder[0] if len(encoder) == 1 else dumps(encoder),
        "model.untrained": "true" if untrained else None,
        "data.root": videos,
        "data.labels": labels,
        "data.groups": groups,
        "data.gaps": gaps,
        "trainer.accelerator": device,
        "trainer.default_root_dir": out,
    }
    arguments = [f"--{name}={value}" for name, value in options.items() if value is not None]
    trainer.main("test", ["-c", "scene/folder", *arguments, *(["--json"] if json else [])])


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


def _classify_timelines(
    run: str, videos: tuple[str, ...], out: str | None, overwrite: bool, device: str, trust_code: bool, json: bool
) -> None:
    inputs, suffix = _inputs(videos), out and output_suffix(out)
    if out is not None and suffix not in (".csv", ".png", ".vtt"):
        raise UserError(f"Can't write {out}. Give --out a name that ends in .csv, .png or .vtt.")
    if len(inputs) > {".vtt": 1, ".png": MOST_DRAWN}.get(suffix or "", len(inputs)):
        raise UserError(
            f"These {len(inputs):,} videos are too many for one {suffix} file. Name fewer, or write a .csv."
        )
    with guarding(out, "classify", inputs, overwrite) if out else nullcontext():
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


def compare(*runs: str, json: bool = False) -> None:
    """Say whether tested runs differ in accuracy beyond chance: paired differences, with 95% intervals over groups.

    Args:
        runs: Two or more run folders that mutoscope test or probe has scored, the baseline first.
        json: Print JSON in place of a table.
    """
    print_result(compare_runs(runs), "comparison", json)


def similar(
    query: str,
    *videos: str,
    encoder: list[str] | None = None,
    top: int = 10,
    out: str | None = None,
    overwrite: bool = False,
    device: str = "auto",
    trust_code: bool = False,
    json: bool = False,
) -> None:
    """List the videos that are most like one, by the cosine of their embeddings.

    Args:
        query: A video.
        videos: Videos, folders of them, or .txt files with one a line.
        encoder: As for probe. By default, motion, which needs no download.
        top: How many to list.
        out: A .png or .jpg, for a contact sheet of them.
        overwrite: Let --out replace a file that this command didn't write.
        device: cpu, cuda, cuda:1, mps or auto.
        trust_code: Let a run import classes from outside mutoscope.
        json: Print JSON in place of a table.
    """
    if out is not None and output_suffix(out) not in (".png", ".jpg", ".jpeg"):
        raise UserError(f"Can't write {out}. Give --out a name that ends in .png or .jpg.")
    with guarding(out, "similar", _inputs((query, *videos)), overwrite) if out else nullcontext():
        asked, nearest = find_similar(query, videos, encoder or "motion", top, device, trust_code)
        if out:
            write_contact_sheet(expand_home(out), asked, nearest)
    if json:
        found = [{"path": video.name, "similarity": similarity} for video, similarity in nearest]
        print(dumps({"query": asked.name, "videos": found}, indent=2))
    else:
        print(*(printable(f"{similarity:6.3f}  {video.name}") for video, similarity in nearest), sep="\n")


def duplicates(*videos: str, json: bool = False) -> None:
    """List the videos that are copies of one another, though re-encoded, trimmed, resized, mirrored or brightened.

    Args:
        videos: Videos, folders of them, or .txt files with one a line.
        json: Print JSON in place of a list.
    """
    found = find_duplicates(videos)
    for video, cause in found.skipped.items():
        console.print(printable(f"Skipping {video}: {cause}"))
    if json:
        print(dumps(found._asdict(), indent=2))
    else:
        groups = ("\n".join(map(printable, group)) for group in found.groups)
        print(*groups, f"{counted(len(found.groups), 'group')} of near-copies", sep="\n\n")


def _inputs(videos: tuple[str, ...]) -> list[Path]:
    return [video.path for video in VideoIndex.named(videos).videos]
