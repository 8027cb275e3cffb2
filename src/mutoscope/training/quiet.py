"""Libraries' tips, and their guesses at mistakes, are about choices that mutoscope has made on purpose."""

import logging
import os
import warnings

from lightning.fabric.utilities.warnings import PossibleUserWarning


def quieten_libraries() -> None:
    os.environ.setdefault("JSONARGPARSE_DEPRECATION_WARNINGS", "off")  # they concern version 5, which is ruled out
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", category=PossibleUserWarning)
    for category in (FutureWarning, DeprecationWarning):
        warnings.filterwarnings("ignore", category=category, module="lightning")
