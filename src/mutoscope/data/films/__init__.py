"""3D films to stereo pairs with pseudo disparity."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import get_args

import numpy as np
from lightning.pytorch.utilities import rank_zero_only
from rich.filesize import decimal

from mutoscope.clips import Report
from mutoscope.data.films.contact_sheet import write_contact_sheet
from mutoscope.data.films.disparity import Drop
from mutoscope.data.films.entries import CachedFilm, PairPlace, cache_films, cache_for, read_pair
from mutoscope.data.films.layouts import Layout
from mutoscope.data.films.matching import SMALLEST_SIDE
from mutoscope.data.films.sampling import Settings, by_cause, find_films
from mutoscope.errors import UserError, require_at_least
from mutoscope.files import expand_home
from mutoscope.media import Skipped
from mutoscope.seeds import hash_of
from mutoscope.text import console, counted, listed, printable

SECONDS_APART = 10.0
WHAT_FILMS_ARE = (
    "Name a folder of 3D films, side by side or top and bottom, "
    "or one with `left` and `right` folders of matching videos or images."
)


class FilmPairs:
    """Cached pairs, film after film and in time order within each. It holds no file open.

    Attributes:
        sizes: Each pair's rows and columns, `(N, 2)`.
        films: Each pair's film, `(N,)`, as a place among those that gave pairs.
        report: What was kept, dropped and refused.
    """

    def __init__(self, entries: Sequence[CachedFilm], report: Report) -> None:
        self._entries = [film.entry for film in entries]
        self._records = np.array([record for entry in entries for record in entry.kept], np.int64)
        self.sizes = self._records[:, -2:].copy()
        self.films = np.repeat(np.arange(len(entries)), [len(entry.kept) for entry in entries])
        self.report = report

    def __len__(self) -> int:
        return len(self.films)

    def read(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """Return uint8 images `(2, H, W, 3)` and disparity d `(H, W)`: left(x) = right(x − d), NaN if not valid."""
        return read_pair(self._entries[self.films[index]], PairPlace(*self._records[index].tolist()))


def open_films(root: Path, layout: Layout = "auto", every: float = SECONDS_APART, height: int = 384) -> FilmPairs:
    """Open the films' pairs, making those that the cache lacks, and name what was refused or assumed.

    Args:
        root: One film, or a folder that holds films, or `left` and `right` folders, at any depth.
        layout: How the views share a frame. `auto` takes the container's tag, or else matches the halves.
        every: Seconds between sampled frames. A video too short for 8 samples is sampled more closely.
        height: The most rows of a pair. Smaller views are not enlarged.
    """
    if layout not in get_args(Layout):
        raise UserError(f"--data.layout must be one of {', '.join(get_args(Layout))}, not {layout}.")
    require_at_least(0.001, every=every)
    require_at_least(SMALLEST_SIDE, height=height)
    root, settings = expand_home(root), Settings(layout, every, height)
    films, refused = find_films(root)
    if not films and not refused:
        raise UserError(f"There are no films in {root}. {WHAT_FILMS_ARE}")

    outcomes = cache_films(films, settings)
    entries = [outcome for outcome in outcomes if isinstance(outcome, CachedFilm)]
    usable = [entry for entry in entries if entry.kept]
    refused = [
        *(outcome for outcome in outcomes if isinstance(outcome, Skipped)),
        *(_without_pairs(entry) for entry in entries if not entry.kept),
        *refused,
    ]
    if not usable:
        raise UserError(f"Nothing in {root} gives a stereo pair:\n{listed(refused)}\n{WHAT_FILMS_ARE}")

    cache = cache_for(settings)
    sheet = cache.folder / f"sheet-{hash_of([(film.entry.file.name, film.report.path.name) for film in entries])}.png"
    if not sheet.exists():
        with cache.locked():
            write_contact_sheet(sheet, entries)
    doubts = [printable(f"{film.report.path}: {doubt}") for film in usable for doubt in film.report.doubts]
    if warnings := [f"Refused {file}" for file in refused] + doubts:
        rank_zero_only(console.print)("Among the films:\n" + listed(warnings))
    return FilmPairs(usable, _report(root, usable, refused, sum(film.entry.bytes for film in entries), sheet))


def _report(root: Path, usable: list[CachedFilm], refused: list[Skipped], cache_bytes: int, sheet: Path) -> Report:
    films = [film.report for film in usable]
    found = [f"{counted(len(films), 'film')}, {counted(sum(film.kept for film in films), 'pair')}"]
    if dropped := sum(sum(film.dropped.values()) for film in films):
        found.append(f"{counted(dropped, 'frame')} dropped")
    if refused:
        found.append(f"{counted(len(refused), 'file')} refused")
    if doubtful := sum(bool(film.doubts) for film in films):
        found.append(f"{counted(doubtful, 'layout')} assumed")
    notes = [*(film.details() for film in films), *(f"Refused {file}" for file in refused), f"Contact sheet: {sheet}"]
    counts: dict[str, object] = {
        "films": list(map(asdict, films)),
        "refused": list(map(asdict, refused)),
        "contact_sheet": sheet,
    }
    counts |= {"cache_folder": sheet.parent, "cache_bytes": cache_bytes}
    return Report(str(root), [*found, f"{decimal(cache_bytes)} cached"], notes=notes, counts=counts)


def _without_pairs(entry: CachedFilm) -> Skipped:
    dropped = entry.report.dropped
    cause = f"every sampled frame was dropped: {by_cause(dropped)}"
    if dropped.keys() - {Drop.BLANK} == {Drop.FLAT}:
        cause = f"it seems to be a flat 2D video, the same for both eyes; {cause}"
    return Skipped(entry.report.path, cause)
