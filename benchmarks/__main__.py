"""Finds the study that is named, and runs it."""

import argparse
import ast
import sys
from importlib import import_module
from pkgutil import iter_modules

import benchmarks
from mutoscope import keep_freed_memory


def summary(study: str) -> str:
    """Return the first line of a study's docstring, without waiting for its imports."""
    path = benchmarks.ROOT / "benchmarks" / study
    source = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    return ast.get_docstring(ast.parse(source.read_bytes())).partition("\n")[0]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks")
    studies = parser.add_subparsers(metavar="STUDY", required=True)
    for name in (module.name for module in iter_modules(benchmarks.__path__) if not module.name.startswith("_")):
        own = studies.add_parser(name, help=summary(name))
        if sys.argv[1:2] == [name]:
            study = import_module(f"benchmarks.{name}")
            own.description = study.__doc__
            study.add_arguments(own)
    options = parser.parse_args()
    keep_freed_memory()  # as the command line does
    study.run(options)


if __name__ == "__main__":
    main()
