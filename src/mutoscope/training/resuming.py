"""The checkpoint that a run goes on from."""

from pathlib import Path
from typing import Any, NamedTuple

from mutoscope.errors import UserError
from mutoscope.files import copy_whole
from mutoscope.storage.checkpoints import DamagedCheckpoint, read_checkpoint
from mutoscope.storage.run_folder import RunFolder
from mutoscope.text import console


class Resumption(NamedTuple):
    path: Path
    step: int
    processes: int | None
    """How many trained it, if the command line did."""

    @classmethod
    def read(cls, path: Path) -> Resumption:
        checkpoint: dict[str, Any] = read_checkpoint(path, verify=True)
        return cls(path, checkpoint["global_step"], checkpoint.get("processes"))

    def require_continued(self, max_steps: int, processes: int) -> None:
        if 0 <= max_steps < self.step:
            raise UserError(f"--trainer.max_steps must be at least {self.step}, with {self.step} steps done already.")
        if self.processes not in (None, processes):
            raise UserError(
                f"{self.path} was trained on {self.processes} devices, and {processes} would change its batches. "
                "Set --trainer.devices and --trainer.num_nodes as before, or start a new run."
            )

    def make_last(self, run: RunFolder) -> None:
        """Or the next save would keep the damaged file as the previous one, in place of this."""
        if self.path != run.last:
            console.print(
                f"{run.last} is {'damaged' if run.last.exists() else 'gone'}. Going on from {self.path.name}."
            )
            copy_whole(self.path, run.last)


def latest_intact(run: RunFolder) -> Resumption | None:
    """The last checkpoint, or else the latest of the others. None if the run has not begun."""
    if not run.has_begun():
        return None
    intact = []
    for path in filter(Path.exists, (run.last, run.previous, run.best)):
        try:
            intact.append(Resumption.read(path))
        except DamagedCheckpoint:
            continue
        if path == run.last:
            break
    if not intact:
        raise UserError(
            f"Every checkpoint in {run.last.parent} is damaged. "
            "Restore one from a backup, or give --trainer.default_root_dir a new folder."
        )
    return max(intact, key=lambda resumption: resumption.step)
