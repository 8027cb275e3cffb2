"""Finds the checkpoint that a run resumes from."""

from pathlib import Path
from typing import NamedTuple

from mutoscope.errors import UserError
from mutoscope.files import copy_atomically
from mutoscope.storage.checkpoints import DamagedCheckpoint, read_checkpoint
from mutoscope.storage.formats import SECTION
from mutoscope.storage.run_folder import RunFolder
from mutoscope.text import console


class ResumePoint(NamedTuple):
    path: Path
    step: int
    processes: int | None
    """The number of ranks that trained it; None if it was not trained by the command line."""
    precision: str | None
    """None if it is from before checkpoints recorded that."""

    @classmethod
    def read(cls, path: Path) -> ResumePoint:
        checkpoint = read_checkpoint(path, verify=True)
        return cls(path, checkpoint["global_step"], checkpoint.get("processes"), checkpoint[SECTION].get("precision"))

    def require_compatible(self, max_steps: int, processes: int) -> None:
        if 0 <= max_steps < self.step:
            raise UserError(f"--trainer.max_steps must be at least {self.step}, with {self.step} steps done already.")
        if self.processes not in (None, processes):
            raise UserError(
                f"{self.path} was trained on {self.processes} devices, and {processes} would change its batches. "
                "Set --trainer.devices and --trainer.num_nodes as before, or start a new run."
            )

    def restore_as_last(self, run: RunFolder) -> None:
        """Copy it over `last.ckpt`, or the next save would keep the damaged file as `previous.ckpt`."""
        if self.path != run.last:
            state = "damaged" if run.last.exists() else "gone"
            console.print(f"{run.last} is {state}. Going on from {self.path.name}.")
            copy_atomically(self.path, run.last)


def latest_intact(run: RunFolder) -> ResumePoint | None:
    """Return `last.ckpt` if it is intact, or else the latest that is. Return None if the run has not begun."""
    if not run.has_begun():
        return None
    intact = []
    for path in filter(Path.exists, (run.last, run.previous, run.best)):
        try:
            intact.append(ResumePoint.read(path))
        except DamagedCheckpoint:
            continue
        if path == run.last:
            break
    if not intact:
        raise UserError(
            f"Every checkpoint in {run.last.parent} is damaged. "
            "Restore one from a backup, or give --trainer.default_root_dir a new folder."
        )
    return max(intact, key=lambda point: point.step)
