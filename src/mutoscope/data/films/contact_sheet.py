"""One picture for checking the pairs: left, right and disparity of kept frames and of dropped ones."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from mutoscope.data.films.entries import CachedFilm, PairPlace, read_pair
from mutoscope.files import replacing

MOST_KEPT, MOST_DROPPED = 16, 8
TILE_WIDTH, TILE_HEIGHT, CAPTION, GAP = 256, 160, 22, 12
COLUMNS = 2
KEPT_COLOUR, DROPPED_COLOUR, BACKGROUND = "white", "#ff8070", "#303030"
LEGEND = "Left view, right view, disparity. Yellow is near, blue is far, black is not valid."
LEGEND += " If near things are blue, the eyes are swapped."

Row = tuple[str, str, CachedFilm, PairPlace]


def write_contact_sheet(path: Path, films: Sequence[CachedFilm]) -> None:
    rows = _kept([entry for entry in films if entry.kept]) + _dropped(films)
    cell_width, cell_height = 3 * TILE_WIDTH + GAP, CAPTION + TILE_HEIGHT + GAP
    size = GAP + COLUMNS * cell_width, CAPTION + GAP + -(-len(rows) // COLUMNS) * cell_height
    sheet = Image.new("RGB", size, BACKGROUND)
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    draw.text((GAP, 6), LEGEND, KEPT_COLOUR, font)
    for place, (caption, colour, entry, pair_place) in enumerate(rows):
        x, y = GAP + place % COLUMNS * cell_width, CAPTION + GAP + place // COLUMNS * cell_height
        images, disparity = read_pair(entry.entry, pair_place)
        picture, span = _coloured(disparity)
        draw.text((x, y + 2), caption + span, colour, font)
        for column, tile in enumerate([*map(Image.fromarray, images), picture]):
            sheet.paste(ImageOps.contain(tile, (TILE_WIDTH - 2, TILE_HEIGHT)), (x + column * TILE_WIDTH, y + CAPTION))
    with replacing(path) as partial:
        sheet.save(partial, compress_level=1)


def _kept(films: list[CachedFilm]) -> list[Row]:
    """Return rows from as many films as fit, since a wrong layout spoils a whole film."""
    return [
        (f"{_name(entry)}: {entry.report.layout}, pair {pair + 1}", KEPT_COLOUR, entry, entry.kept[pair])
        for entry in (films[film] for film in _spread(len(films), MOST_KEPT))
        for pair in _spread(len(entry.kept), max(min(MOST_KEPT // len(films), 6), 1))
    ]


def _dropped(films: Sequence[CachedFilm]) -> list[Row]:
    """Return rows of dropped frames, with each cause once before any comes again."""
    turns: dict[str, int] = {}
    rows = []
    for entry in films:
        for cause, pair_place in entry.examples.items():
            turns[cause] = turns.get(cause, 0) + 1
            rows.append((turns[cause], (f"{_name(entry)}: dropped, {cause}", DROPPED_COLOUR, entry, pair_place)))
    return [row for _, row in sorted(rows)[:MOST_DROPPED]]


def _spread(length: int, most: int) -> list[int]:
    count = min(length, most)
    return [(2 * place + 1) * length // (2 * count) for place in range(count)]


def _name(entry: CachedFilm) -> str:
    return entry.report.path.name[-48:].encode("ascii", "replace").decode()  # all that the built-in font has


def _coloured(disparity: np.ndarray) -> tuple[Image.Image, str]:
    """Return the picture, and its range in words."""
    valid = np.isfinite(disparity)
    far, near = np.percentile(disparity[valid], [2, 98]) if valid.any() else (0, 0)
    shades = (np.nan_to_num(disparity - far) / max(near - far, 1)).clip(0, 1)
    colours = ImageOps.colorize(Image.fromarray((shades * 255).astype(np.uint8)), "#2030c0", "#fff020", "#20b090")
    span = f", {far:z.0f} to {near:z.0f} px" if valid.any() else ""
    return Image.fromarray(np.asarray(colours) * valid[..., None]), span
