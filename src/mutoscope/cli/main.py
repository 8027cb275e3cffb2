"""The entry point: finds the command, and turns a user's mistake into one message."""

import errno
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
lazy import logging
lazy from importlib.metadata import version

from mutoscope.errors import UserError
from mutoscope.text import console, did_you_mean
lazy from mutoscope.cli import reproduce, trainer, trainer_help
lazy from mutoscope.cli.parsing import run_function
lazy from mutoscope.host import keep_freed_memory

# Under each job: its commands, each with its module under `mutoscope.cli` and its line in the help.
JOBS = {
    "Classify videos, and time behaviour in recordings": {
        "probe": ("probe", "Make and score a classifier from labelled videos or segments"),
        "classify": ("recognition", "Name each video's class, or which class holds when"),
        "explain": ("recognition", "Draw what a classifier looks at over a video"),
        "compare": ("comparison", "Say whether tested classifiers differ beyond chance"),
        "fuse": ("comparison", "Average tested classifiers' scores"),
    },
    "Learn from unlabelled videos, after fit -c pretrain/quick or geometry/quick": {
        "embed": ("recognition", "Write one vector for each video, from any encoder"),
        "similar": ("search", "List the videos that are most like one"),
        "duplicates": ("search", "Find altered copies among videos"),
        "flow": ("tools", "Find optical flow or disparity in two images or a video"),
    },
    "Generate videos, after fit -c svgan/laptop, and score any generator": {
        "sample": ("generation", "Write generated clips as a GIF, an MP4, an array or lossless files"),
        "score": ("generation", "Measure FVD, KVD, quality, variety and copies"),
    },
    "Train and manage runs": {
        "fit": ("trainer", "Train a model, or go on training one"),
        "validate": ("trainer", "Score a run on the data that chose its best checkpoint"),
        "test": ("trainer", "Score a run for a report"),
        "export": ("tools", "Save a run's network as safetensors, or a classifier as ONNX"),
        "presets": ("tools", "List the configs that fit -c takes"),
        "reproduce": ("reproduce", "Train and score the cells of the papers' tables"),
    },
    "Get data ready": {
        "examples": ("tools", "Draw small videos and labels to try the commands on"),
        "prepare": ("trainer", "Decode a folder of videos into the cache, and report on it"),
        "cache": ("tools", "List the cache, or empty it"),
    },
}
COMMANDS = {name: module for commands in JOBS.values() for name, (module, _) in commands.items()}
# What other tools call our commands.
GUESSES = {
    "train": "fit",
    "pretrain": "fit -c pretrain/quick",
    "finetune": "fit -c action/quick",
    "resume": "fit -c RUN",
    "evaluate": "test",
    "predict": "classify",
    "infer": "classify",
    "timeline": "classify --timeline",
    "features": "embed",
    "search": "similar",
    "dedup": "duplicates",
    "generate": "sample",
    "fvd": "score",
    "onnx": "export RUN --out FILE.onnx",
    "help": "--help",
    "version": "--version",
}


def usage() -> str:
    jobs = (
        "\n".join([f"{job}:", *(f"  {name:12}{summary}" for name, (_, summary) in commands.items())])
        for job, commands in JOBS.items()
    )
    more = "mutoscope COMMAND --help shows a command's options, and mutoscope --version the release."
    return "\n\n".join(["usage: mutoscope COMMAND [options]", *jobs, more])


def _run(command: str, arguments: list[str]) -> None:
    module = COMMANDS[command]
    if module == "reproduce":
        reproduce.main(arguments)
    elif module != "trainer":
        run_function(getattr(import_module(f"mutoscope.cli.{module}"), command), arguments)
    elif trainer_help.without_help(arguments) != arguments:
        trainer_help.main(command, arguments)
    else:
        trainer.main(command, arguments)


def dispatch(command: str, arguments: list[str]) -> None:
    if command in ("-h", "--help"):
        print(usage())
    elif command == "--version":
        print("mutoscope", version("mutoscope"))
    elif command in COMMANDS:
        keep_freed_memory()
        os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")  # or it lists every weight that an encoder doesn't use
        logging.getLogger("torch.onnx").setLevel(logging.ERROR)
        logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # a damaged stack gets our own message
        _run(command, arguments)
    else:
        remedy = did_you_mean(command, COMMANDS, f"\n\n{usage()}", GUESSES)
        raise UserError(f"{command!r} is not a command. {remedy}")


def _explained(error: Exception) -> str:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"Can't write {error.filename or 'a file'}: {error.strerror}. Make room, and run the command again."
    if isinstance(error, UnicodeEncodeError):
        around = error.object[max(error.start - 20, 0) : error.end + 20]
        return f"The name in '{around}' can't be written in {error.encoding}, the locale's encoding. Set PYTHONUTF8=1."
    return str(error)


def main(argv: Sequence[str] | None = None) -> None:
    command, *arguments = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file's name may not fit the locale
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        dispatch(command, arguments)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        sys.exit(141)
    except (UserError, OSError, UnicodeEncodeError) as error:
        console.print(f"error: {_explained(error)}")
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
