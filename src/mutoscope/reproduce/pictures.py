"""A table as a chart, and generated clips as in SVGAN's Figure 4."""

import textwrap
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from mutoscope.media import write_figure
from mutoscope.models import load_generator
from mutoscope.nets import generate
from mutoscope.reproduce.plan import Plan
from mutoscope.reproduce.report import CellResult, jobs_by_seed, legend, mark_letters, title_of
from mutoscope.reproduce.tables import Table
from mutoscope.viz.sheets import as_frames, grid

OURS, PAPER = "#1f6fb4", "#b8b8b8"
CLIPS, FRAMES = 2, 4


def draw_chart(path: Path, table: Table, results: list[list[CellResult]], quick: bool) -> None:
    width, places = max(2 + 3 * len(table.columns), 9), np.arange(len(results))
    picture = Figure((width, 2 + 0.6 * len(results)), layout="constrained")
    panels = picture.subplots(1, len(table.columns), sharey=True, squeeze=False)[0]
    for panel, column, cells in zip(panels, table.columns, zip(*results, strict=True), strict=True):
        ours = panel.barh(places - 0.2, [one.value or 0 for one in cells], 0.4, color=OURS)
        for place, one in enumerate(cells):
            if one.value is not None and one.spread:
                panel.errorbar(one.value, place - 0.2, xerr=one.spread, color="black")
        labels = [one.status if one.value is None else f"{one.value:.4g}{mark_letters(one)}" for one in cells]
        panel.bar_label(ours, labels, padding=3, fontsize=8)
        panel.bar_label(panel.barh(places + 0.2, [one.paper for one in cells], 0.4, color=PAPER), padding=3, fontsize=8)
        panel.set_title(f"{column.title} ({'lower' if column.metric == 'fvd' else 'higher'} is better)", fontsize=9)
        panel.margins(x=0.6)
        if column.metric == "accuracy":
            panel.set_xticks(range(0, 101, 25))
    panels[0].set_yticks(places, [row.name for row in table.rows])
    panels[0].invert_yaxis()
    picture.legend([Patch(color=OURS), Patch(color=PAPER)], ["ours", "paper"], loc="outside right center")
    picture.suptitle(title_of(table, quick), fontsize=11)
    picture.supxlabel(textwrap.fill("; ".join(legend(results)), 15 * width), fontsize=8)
    write_figure(path, picture)


def draw_samples(path: Path, plan: Plan, table: Table, results: list[list[CellResult]]) -> None:
    """Draw the first seed's first clips, with a row for each method and a column for each dataset."""
    columns = [place for place, column in enumerate(table.columns) if column.metric == "fvd"]
    picture = Figure((max(1.5 + 3 * len(columns), 9), 0.8 + 1.8 * len(table.rows)), layout="constrained")
    panels = picture.subplots(len(table.rows), len(columns), squeeze=False, gridspec_kw={"wspace": 0.08})
    for row, row_results, row_panels in zip(table.rows, results, panels, strict=True):
        for place, panel in zip(columns, row_panels, strict=True):
            done = [job for (job,) in jobs_by_seed(plan, row.cells[place]) if not job.commands]
            if done:
                clips = generate(load_generator(done[0].folder.path).generator, range(CLIPS), seed=0)
                times = np.linspace(0, clips.shape[1] - 1, FRAMES).astype(int).tolist()
                panel.imshow(grid(as_frames(clips[:, times].flatten(0, 1)), CLIPS, FRAMES))
            else:
                panel.text(0.5, 0.5, row_results[place].status, ha="center")
            panel.set_title(table.columns[place].dataset + mark_letters(row_results[place]), fontsize=9)
            panel.set(xticks=[], yticks=[], frame_on=False)
        row_panels[0].set_ylabel(textwrap.fill(row.name, 14))
    picture.suptitle(title_of(table, plan.quick), fontsize=11)
    picture.supxlabel(textwrap.fill("; ".join(legend(results)), 130), fontsize=8)
    write_figure(path, picture)
