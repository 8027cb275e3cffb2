"""What a table is made of. This imports no torch."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Dataset = Literal[
    "weizmann", "mug", "uva", "ucf101", "ucf101-actions", "hmdb51", "yupenn", "maryland", "chairs", "films"
]


@dataclass(frozen=True, eq=False)
class Run:
    """A preset with the settings that make it one row's. They win over the user's overrides."""

    name: str
    preset: str
    datasets: tuple[Dataset, ...]
    settings: dict[str, Any] = field(default_factory=dict)
    init_from: "Run | None" = None

    @property
    def family(self) -> str:
        return self.preset.partition("/")[0]


class Cell(NamedTuple):
    """Several runs are fused. Without any, the paper's value is only quoted."""

    paper: float
    runs: tuple[Run, ...] = ()


class Column(NamedTuple):
    dataset: str
    figure: Literal["fvd", "is", "accuracy"]

    @property
    def title(self) -> str:
        return f"{self.dataset} {'accuracy, %' if self.figure == 'accuracy' else self.figure.upper()}"


class Row(NamedTuple):
    name: str
    cells: list[Cell]
    our_reading: bool = False


class Table(NamedTuple):
    title: str
    columns: list[Column]
    rows: list[Row]
    note: str = ""
