"""`metrics.csv`: one row a logged step, over any number of restarts."""

import csv
from pathlib import Path

from mutoscope.files import replacing


class MetricsFile:
    def __init__(self, path: Path, step: int) -> None:
        """Go on from `step`. Later rows are from steps that were never saved, and will be trained again."""
        self.path = path
        self.rows: list[dict[str, str]] = []
        if path.exists():
            with path.open(newline="", encoding="utf-8-sig") as file:
                # A short row is one that was being written when the process died.
                self.rows = [
                    row for row in csv.DictReader(file) if None not in row.values() and int(row["step"]) <= step
                ]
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
        with self.path.open("a", newline="", encoding="utf-8") as file:
            csv.DictWriter(file, self.columns).writerow(row)

    def latest(self) -> dict[str, float]:
        """Each column's last value."""
        return {name: float(value) for row in self.rows for name, value in row.items() if value and name != "step"}

    def _rewrite(self) -> None:
        self.columns = list({name: None for row in self.rows for name in row})
        with replacing(self.path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, self.columns)
            writer.writeheader()
            writer.writerows(self.rows)
