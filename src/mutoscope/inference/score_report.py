"""A score as one self-contained page, and its table as CSV and LaTeX."""

import base64
import html
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from mutoscope.clips import ClipSpec, read_frames
from mutoscope.clips.reader import resize
from mutoscope.clips.sources import Match
from mutoscope.errors import UserError
from mutoscope.files import expand_home, write_text
from mutoscope.inference import score_text as text
from mutoscope.inference.outputs import guarding
from mutoscope.inference.score_analysis import closest_first
from mutoscope.inference.score_clips import ClipSet
from mutoscope.metrics.generation import Comparison, Result
from mutoscope.text import printable, write_csv
from mutoscope.viz.sheets import FPS

PAGE, CSV, LATEX = "index.html", "scores.csv", "scores.tex"
SHOWN, MOST_COPIES, LONGEST_SIDE = 8, 48, 128
# Braces keep a name that begins with [ or * from becoming an argument of the \\ before it.
LATEX_TEXT = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*-"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)
HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>mutoscope score</title>
<style>
:root { color-scheme: light dark }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #8886 }
h2, dd, figcaption { overflow-wrap: anywhere }
.scroll { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .7rem; border-bottom: 1px solid #8886; text-align: right }
th:first-child, td:first-child, th:last-child, td:last-child { text-align: left }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .3rem 1rem }
dt { font-weight: 600 }
dd { margin: 0; white-space: pre-line }
.clips { display: flex; flex-wrap: wrap; gap: .8rem }
figure { margin: 0; width: min-content }
figure div { display: flex; gap: 2px }
img { width: 128px; image-rendering: pixelated }
figcaption { font-size: 12px; white-space: pre-line }
</style>
<h1>Scores of generated video</h1>"""


class Scored(NamedTuple):
    """A model's clips, their features beside the real ones', the sources of its copies, and its score."""

    name: str
    clips: ClipSet
    sets: Comparison
    sources: dict[int, Match]
    result: Result


@contextmanager
def reporting(folder: str | Path | None, overwrite: bool) -> Iterator[Path | None]:
    """Refuse a folder in which a report would lose a file, before the work that it reports."""
    if folder is None:
        yield None
        return
    path = expand_home(folder)
    if not (nearest := next(part for part in (path, *path.absolute().parents) if part.exists())).is_dir():
        raise UserError(f"{nearest} is a file. Give --report a folder.")
    with ExitStack() as guards:
        for name in (PAGE, CSV, LATEX):
            if (path / name).is_dir():
                raise UserError(f"{path / name} is a folder. Give --report another name.")
            guards.enter_context(guarding(str(path / name), "score", overwrite=overwrite, option="--report"))
        yield path


def write_report(folder: Path, result: Result, real: ClipSet, models: list[Scored]) -> None:
    page, first = _page(result, real, models), models[0].result
    keys = [metric.key for metric in text.metrics_in(first)]
    keys += ["copied", "standard_error", "floor", "real_clips", "fake_clips", "frames", "protocol", "network"]
    rows = [[one.name, *(one.result[key] for key in keys), " ".join(one.result["faults"])] for one in models]
    write_text(folder / PAGE, page)
    write_csv(folder / CSV, [["model", *keys, "faults"], *rows])
    write_text(folder / LATEX, _latex(models))


def _table(models: list[Scored]) -> list[list[str]]:
    """Return a header, and a row for each model."""
    first = models[0].result
    columns = [(metric.key, metric.title, metric.digits) for metric in text.metrics_in(first)]
    columns += [("copied", "Copied", 3)] if first["copied"] is not None else []
    rows = [[one.name, *(text.number(one.result[key], digits) for key, _, digits in columns)] for one in models]
    return [["Model", *(title for _, title, _ in columns)], *rows]


def _latex(models: list[Scored]) -> str:
    def line(cells: list[str]) -> str:
        return " & ".join(cells) + r" \\"

    header, *rows = _table(models)
    lines = [f"% {title}: {printable(value)}" for title, value in text.protocol_rows(models[0].result)]
    lines += [r"% Needs \usepackage{booktabs}.", rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}", r"\toprule"]
    lines += [line(header), r"\midrule"]
    for name, *values in rows:
        lines.append(line([printable(name).translate(LATEX_TEXT), *(value.replace("-", "$-$") for value in values)]))
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _page(result: Result, real: ClipSet, models: list[Scored]) -> str:
    header, *rows = _table(models)
    for row, one in zip(rows, models, strict=True):
        row.append(", ".join(one.result["faults"]) or ("none found" if one.result["fault_check"] else ""))
    first = models[0].result
    lines = [_cells("th", [*header, "Faults"]), *(_cells("td", row) for row in rows)]
    parts = [HEAD, '<div class="scroll"><table>', *lines, "</table></div>"]
    if "differences" in result:
        parts += ["<h2>Differences</h2>", _definitions(text.difference_rows(result))]
    notes = [("Note", printable(note)) for note in text.notes_of([one.result for one in models])]
    parts += ["<h2>Protocol</h2>", _definitions([*text.protocol_rows(first), *notes])]
    for one in models:
        parts += _model_section(one, real)
    return "\n".join([*parts, "</html>", ""])


def _model_section(model: Scored, real: ClipSet) -> Iterator[str]:
    yield f"<h2>{_escaped(model.name)}</h2>"
    yield _definitions([*text.metric_rows(model.result), *text.finding_rows(model.result)])
    near = model.sets.neighbourhoods
    ranked = near.realism.argsort(descending=True, stable=True).tolist()
    shown = min(SHOWN, len(ranked) // 2)
    yield _gallery("Most realistic clips", model.clips, ranked[:shown])
    yield _gallery("Least realistic clips", model.clips, ranked[::-1][:shown])
    missed = [number for number in near.reach.argsort(stable=True).tolist() if near.reach[number] <= 1]
    of_videos = {real.videos[number]: number for number in reversed(missed)}
    farthest = sorted(of_videos.values(), key=lambda number: float(near.reach[number]))[:SHOWN]
    yield _gallery(f"Real clips that no sample comes near: {len(missed):,} of {len(real):,}", real, farthest)
    if model.result["copied"] is None:
        return
    copies = closest_first(model.sources)[:MOST_COPIES]
    rest = f"; the closest {MOST_COPIES} are here, and --json lists all" if len(model.sources) > MOST_COPIES else ""
    yield f'<h3>Suspected copies, each left of its source: {len(model.sources):,}{rest}</h3><div class="clips">'
    pixels, spec = (
        _pixels(model.clips, [number for number, _ in copies]),
        replace(model.clips.spec, crop=real.spec.crop),
    )
    for number, match in copies:
        where = f"frames {match.times[0]} to {match.times[-1]}{', mirrored' if match.mirrored else ''}"
        lines = [model.clips.name_of(number), match.video.name, f"{where}; correlation {match.likeness:.2f}"]
        yield _figure([pixels[number], _source_frames(match, spec)], lines)
    yield "</div>"


def _pixels(clips: ClipSet, numbers: list[int]) -> dict[int, np.ndarray]:
    batches = ((some, batch.movedim(2, -1).cpu().numpy()) for some, batch in clips.batches(numbers))
    return {number: clip for some, batch in batches for number, clip in zip(some, batch, strict=True)}


def _source_frames(match: Match, spec: ClipSpec) -> np.ndarray:
    numbered = zip(range(match.times[-1] + 1), read_frames(match.video, spec, wanted=set(match.times)), strict=False)
    frames = np.stack([resize(frame, spec) for time, frame in numbered if time in match.times])
    return frames[:, :, ::-1] if match.mirrored else frames


def _gallery(title: str, clips: ClipSet, numbers: list[int]) -> str:
    pixels = _pixels(clips, numbers)
    figures = "".join(_figure([pixels[number]], [clips.name_of(number)]) for number in numbers)
    return f'<h3>{title}</h3><div class="clips">{figures}</div>'


def _figure(clips: Sequence[np.ndarray], lines: list[str]) -> str:
    images = "".join(
        f'<img alt="{_escaped(line)}" src="data:image/webp;base64,{_animation(clip)}">'
        for clip, line in zip(clips, lines, strict=False)
    )
    return f"<figure><div>{images}</div><figcaption>{'\n'.join(map(_escaped, lines))}</figcaption></figure>"


def _animation(clip: np.ndarray) -> str:
    first, *others = images = [Image.fromarray(frame) for frame in clip]
    for image in images:
        image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    first.save(file := io.BytesIO(), "WEBP", save_all=True, append_images=others, duration=int(1000 / FPS), quality=92)
    return base64.b64encode(file.getvalue()).decode()


def _cells(tag: str, values: list[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{_escaped(value)}</{tag}>' for value in values)}</tr>"


def _definitions(rows: Iterable[tuple[str, str]]) -> str:
    return f"<dl>{''.join(f'<dt>{html.escape(title)}</dt><dd>{html.escape(value)}</dd>' for title, value in rows)}</dl>"


def _escaped(name: str) -> str:
    return html.escape(printable(name))
