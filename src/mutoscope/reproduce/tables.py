"""All ten tables, by name."""

from difflib import get_close_matches

from mutoscope.errors import UserError
from mutoscope.reproduce import geometry_tables, svgan_tables
from mutoscope.reproduce.cells import Table

TABLES = svgan_tables.TABLES | geometry_tables.TABLES


def table_called(name: str) -> Table:
    if name not in TABLES:
        near = get_close_matches(name, TABLES, 1)
        raise UserError(f"{name} is not a table. " + (f"Did you mean {near[0]}?" if near else ", ".join(TABLES)))
    return TABLES[name]
