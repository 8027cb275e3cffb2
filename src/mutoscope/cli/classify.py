"""`mutoscope classify`."""

from json import dumps

from mutoscope.cli.parsing import as_command
from mutoscope.errors import UserError, require_at_least
from mutoscope.files import expand_home, output_suffix
from mutoscope.text import printable, write_csv


def classify(
    run: str,
    *videos: str,
    top: int = 1,
    out: str | None = None,
    device: str = "auto",
    trust_code: bool = False,
    json: bool = False,
) -> None:
    """Name each video's class.

    Args:
        run: A fine-tuned or probed run, a checkpoint or an export.
        videos: Videos, folders of them, or .txt files with one a line.
        top: How many of the best classes to print.
        out: A .csv file to write or replace, with every class's score.
        device: cpu, cuda, cuda:1, mps or auto.
        trust_code: Let a run import a discriminator class from outside mutoscope.
        json: Print JSON, with every class's score, in place of a table.
    """
    require_at_least(1, top=top)
    if out is not None and output_suffix(out) != ".csv":
        raise UserError(f"Can't write {out}. Give --out a name that ends in .csv.")
    from mutoscope.inference.videos import classify_videos

    found = classify_videos(run, videos, device=device, trust_code=trust_code)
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
    if out is not None:
        cells = [[path, label, *(round(score, 6) for score in scores.values())] for path, label, scores in rows]
        write_csv(expand_home(out), [["video", "predicted", *found.classes], *cells])


main = as_command(classify)
