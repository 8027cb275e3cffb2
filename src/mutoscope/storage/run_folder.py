"""A run's folder: its layout, and the rules that keep one run from overwriting another."""

import json
import shutil
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, Self

import yaml
from filelock import BaseFileLock, FileLock, Timeout

from mutoscope.errors import UserError
from mutoscope.files import remove_partials, write_text

HEADER = "# The settings of a mutoscope run, format 1.\n"
RUNS = Path("runs")
RECORDS = {
    *("config.yaml", "metrics.csv", "checkpoints", "samples", "result.json", "wandb-id.txt"),
    *("validate.json", "test.json", "scores.npz", "scores.csv", "classes.csv", "confusion.png"),
}


def _has_header(config: Path) -> bool:
    """Return whether the file starts with `HEADER`, after any byte order mark."""
    return config.is_file() and config.read_bytes().removeprefix(BOM_UTF8).startswith(HEADER.strip().encode())


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    @contextmanager
    def numbered(cls) -> Iterator[Self]:
        """Create the next numbered folder under `runs/`, and remove it afterwards if it stays empty."""
        RUNS.mkdir(exist_ok=True)
        taken = [int(path.name) for path in RUNS.glob("*") if path.name.isdecimal()]
        for number in count(max(taken, default=0) + 1):
            with suppress(FileExistsError):
                (path := RUNS / f"{number:03}").mkdir()
                break
        try:
            yield cls(path)
        finally:
            with suppress(OSError):
                path.rmdir()

    @property
    def config(self) -> Path:
        return self.path / "config.yaml"

    @property
    def metrics(self) -> Path:
        return self.path / "metrics.csv"

    @property
    def last(self) -> Path:
        return self.path / "checkpoints" / "last.ckpt"

    @property
    def previous(self) -> Path:
        return self.last.with_name("previous.ckpt")

    @property
    def best(self) -> Path:
        return self.last.with_name("best.ckpt")

    @property
    def samples(self) -> Path:
        return self.path / "samples"

    @property
    def result(self) -> Path:
        return self.path / "result.json"

    def report_of(self, stage: str) -> Path:
        """Return the path of the result of `validate` or `test`."""
        return self.path / f"{stage}.json"

    def keeps(self, path: Path) -> bool:
        """Return whether `path` is one of the run's own records, or a place for one."""
        return self.exists() and path.is_relative_to(self.path) and path.relative_to(self.path).parts[0] in RECORDS

    def exists(self) -> bool:
        return _has_header(self.config)

    @classmethod
    def is_run_config(cls, config: Path) -> bool:
        """Return whether a config file is a run's, and so perhaps a stranger's, who may have removed its first line."""
        run = cls(config.parent)
        return _has_header(config) or (config.name == run.config.name and run.last.parent.exists())

    def has_begun(self) -> bool:
        return self.exists() and (self.last.exists() or self.previous.exists())

    def is_tested(self) -> bool:
        """Return whether `test.json` is there, and not from before more training."""
        if not (tested := self.report_of("test")).exists():
            return False
        if not self.result.exists():
            return True
        return json.loads(tested.read_bytes()).get("steps") == json.loads(self.result.read_bytes())["best"]["step"]

    def is_in_use(self) -> bool:
        try:
            with self._lock.acquire(blocking=False) if self.path.is_dir() else nullcontext():
                return False
        except Timeout:
            return True

    @property
    def _lock(self) -> BaseFileLock:
        return FileLock(self.path / ".lock")

    def chosen_checkpoint(self) -> Path:
        for checkpoint in (self.best, self.last, self.previous):
            if checkpoint.is_file():
                return checkpoint
        raise UserError(f"{self.path} has no checkpoint yet. Train it with: mutoscope fit -c {self.config}")

    def settings(self) -> dict[str, Any]:
        try:
            return yaml.safe_load(self.config.read_bytes())
        except yaml.YAMLError as error:
            raise UserError(f"{self.config} is no longer valid YAML. Undo the edit: {error}") from error

    @contextmanager
    def claimed(self, settings: dict[str, Any], require_same: Callable[[], None]) -> Iterator[None]:
        """Hold the folder for training with these settings. A run that never starts leaves nothing behind.

        If the folder holds a run already, `require_same` may refuse to go on with it.
        """
        was_empty = not any(self.path.glob("*"))
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = self._lock.acquire(blocking=False)
        except Timeout:
            raise UserError(f"Another process is training in {self.path}. Stop it, or use another folder.") from None
        with lock:
            self._require_no_other_run(require_same)
            for folder in (self.path, self.last.parent, self.samples):
                remove_partials(folder)
            write_text(self.config, HEADER + yaml.safe_dump(settings, sort_keys=False))
            try:
                yield
            finally:
                if not any(path.exists() for path in self._outputs()):
                    self.config.unlink()
                    if was_empty and [path.name for path in self.path.iterdir()] == [".lock"]:
                        shutil.rmtree(self.path, ignore_errors=True)

    def _outputs(self) -> tuple[Path, ...]:
        return self.metrics, self.last.parent, self.samples, self.result

    def _require_no_other_run(self, require_same: Callable[[], None]) -> None:
        if self.exists():
            require_same()
            if not self.has_begun() and (self.best.exists() or self.result.exists()):
                raise UserError(
                    f"{self.last} is gone, and starting again would overwrite the run. "
                    f"Copy {self.best.name} there to go on from it, or give --trainer.default_root_dir a new folder."
                )
            return
        for path in (self.config, *self._outputs()):
            if path.exists():
                raise UserError(f"{path} is not from a mutoscope run. Give --trainer.default_root_dir a new folder.")
