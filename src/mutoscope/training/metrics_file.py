"""`metrics.csv`: one row a logged step, over any number of restarts."""

import csv
from pathlib import Path

from mutoscope.errors import UserError
from mutoscope.files import naming, replacing, sync


class MetricsFile:
    def __init__(self, path: Path, step: int) -> None:
        """Go on from `step`. Later rows are from steps that were never saved, and will be trained again."""
        self.path = path
        self.rows: list[dict[str, str]] = []
        if path.exists():
            try:
                with path.open(newline="", encoding="utf-8-sig") as file:
                    # A short row is one that was being written when the process died.
                    whole = (row for row in csv.DictReader(file) if None not in row.values())
                    self.rows = [row for row in whole if int(row["step"]) <= step]
                self.latest()
            except (KeyError, ValueError, TypeError, csv.Error) as error:
                raise UserError(f"{path} is not as the run wrote it. Restore it, or move it away.") from error
        self.columns: list[str] = []

    def add(self, step: int, figures: dict[str, float]) -> None:
        row = {"step": str(step)} | {name: f"{value:.6g}" for name, value in figures.items()}
        if self.rows and self.rows[-1]["step"] == row["step"]:
            self.rows[-1] |= row
            self._rewrite()
            return
        self.rows.append(row)
        if row.keys() - self.columns:
            self._rewrite()
            return
        with naming(self.path), self.path.open("a", newline="", encoding="utf-8") as file:
            csv.DictWriter(file, self.columns).writerow(row)

    def sync(self) -> None:
        """Before a checkpoint, so that not even a power cut leaves one without its rows."""
        if self.path.exists():
            sync(self.path)

    def latest(self) -> dict[str, float]:
        """Each column's last value."""
        return {name: float(value) for row in self.rows for name, value in row.items() if value and name != "step"}

    def _rewrite(self) -> None:
        self.columns = list({name: None for row in self.rows for name in row})
        with replacing(self.path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, self.columns)
            writer.writeheader()
            writer.writerows(self.rows)
