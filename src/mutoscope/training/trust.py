"""A run may be a stranger's, so its config imports none but our classes unless the user says so."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jsonargparse import set_parsing_settings
from jsonargparse._common import parsing_settings

from mutoscope.errors import UserError


@contextmanager
def only_our_classes(config: Path | None) -> Iterator[None]:
    """Keep jsonargparse from importing anything else, in any of the many ways that a value can name code."""
    if config is None:
        yield
        return
    before = parsing_settings.copy()  # they are global, and it has no way to take a rule back
    set_parsing_settings(import_path_denylist=["*"], import_path_allowlist=["mutoscope"])
    try:
        yield
    except UserError as error:
        if denied := re.search(r"Importing '(.*?)' is not allowed", str(error)):
            raise UserError(
                f"{denied[1]} is not one of mutoscope's classes, and {config} came with a run, which may be a "
                "stranger's. If you trust the code that it names, pass --trust_code."
            ) from error
        raise
    finally:
        parsing_settings.update(before)


def names_other_classes(settings: Any) -> bool:
    if isinstance(settings, dict):
        ours = str(settings.get("class_path", "mutoscope.")).startswith("mutoscope.")
        return not ours or names_other_classes(list(settings.values()))
    return isinstance(settings, list) and any(map(names_other_classes, settings))
