"""The ten tables of the two papers, as data: each cell's runs, and the paper's value."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from mutoscope.errors import UserError
from mutoscope.text import did_you_mean

type Dataset = Literal[
    "weizmann", "mug", "uva", "ucf101", "ucf101-actions", "hmdb51", "yupenn", "maryland", "chairs", "films"
]


@dataclass(frozen=True, eq=False)
class Run:
    """A preset with the settings that make it one row's. They win over the user's overrides."""

    name: str
    preset: str
    datasets: tuple[Dataset, ...]
    settings: dict[str, Any] = field(default_factory=dict)
    init_from: Run | None = None

    @property
    def family(self) -> str:
        return self.preset.partition("/")[0]


class Cell(NamedTuple):
    """Several runs are fused. Without any, the paper's value is only quoted."""

    paper: float
    runs: tuple[Run, ...] = ()


class Column(NamedTuple):
    dataset: str
    metric: Literal["fvd", "is", "accuracy"]

    @property
    def title(self) -> str:
        return f"{self.dataset} {'accuracy, %' if self.metric == 'accuracy' else self.metric.upper()}"


class Row(NamedTuple):
    name: str
    cells: list[Cell]
    our_reading: bool = False


class Table(NamedTuple):
    title: str
    columns: list[Column]
    rows: list[Row]
    note: str = ""


DATASETS: dict[str, Dataset] = {"Weizmann": "weizmann", "MUG": "mug", "UvA": "uva", "UCF101": "ucf101"}
# What the rows compare is theirs to set, whatever the user's configs say.
TASKS = {"model.image_task": "appearance", "model.video_task": "puzzle", "model.temporal_sampling": True}
# Section 4.4: λ_G is 0.2 where one task is used alone.
APPEARANCE = {"model.video_task": "none", "model.lambda_g": 0.2}
PUZZLE = {"model.image_task": "none", "model.lambda_g": 0.2}
METHODS: dict[str, dict] = {
    "plain": {"model.lambda_d": 0, "model.lambda_g": 0},
    "svgan": {},
    "appearance": APPEARANCE,
    "puzzle": PUZZLE,
    "rotation": {"model.image_task": "rotation"},
    "one-frame": APPEARANCE | {"model.temporal_sampling": False},
    "segments": PUZZLE | {"model.video_task": "segments"},
}
FVD = [Column("UvA", "fvd"), Column("UCF101", "fvd")]
WITH_IS = [*FVD, Column("UCF101", "is")]
NOTE = "The paper gives no training length, no FVD protocol and no IS network, so ours may differ from its own."


def _table(title: str, columns: list[Column], *rows: tuple[str, str, str, list[float]]) -> Table:
    def cell(column: Column, backbone: str, method: str, paper: float) -> Cell:
        dataset = DATASETS[column.dataset]
        run = Run(f"{backbone}-{dataset}-{method}", f"svgan/{backbone}-{dataset}", (dataset,), TASKS | METHODS[method])
        return Cell(paper, (run,))

    built = [
        Row(name, [cell(column, backbone, method, value) for column, value in zip(columns, values, strict=True)])
        for name, backbone, method, values in rows
    ]
    return Table(title, columns, built, NOTE)


SVGAN_TABLES = {
    "svgan-table1": _table(
        "SVGAN, Table 1: both backbones on four datasets",
        [Column("Weizmann", "fvd"), Column("MUG", "fvd"), *WITH_IS],
        ("MoCoGAN", "mocogan", "plain", [194.34, 102.20, 46.20, 869.41, 1.46]),
        ("SVGAN on MoCoGAN", "mocogan", "svgan", [189.65, 90.79, 40.56, 822.48, 1.48]),
        ("G3AN", "g3an", "plain", [117.69, 89.73, 56.97, 687.67, 1.93]),
        ("SVGAN on G3AN", "g3an", "svgan", [105.51, 67.62, 39.62, 643.55, 1.96]),
    ),
    "svgan-table2": _table(
        "SVGAN, Table 2: each pretext task",
        WITH_IS,
        ("Baseline", "mocogan", "plain", [46.20, 869.41, 1.46]),
        ("Appearance contrast", "mocogan", "appearance", [41.56, 853.89, 1.49]),
        ("Temporal puzzle", "mocogan", "puzzle", [43.40, 856.76, 1.52]),
        ("Both", "mocogan", "svgan", [40.56, 822.48, 1.48]),
    ),
    "svgan-table3": _table(
        "SVGAN, Table 3: rotation in place of appearance contrast",
        WITH_IS,
        ("No task", "mocogan", "plain", [46.20, 869.41, 1.46]),
        ("Rotation", "mocogan", "rotation", [46.05, 859.30, 1.38]),
        ("Appearance contrast", "mocogan", "svgan", [40.56, 822.48, 1.48]),
    ),
    "svgan-table4": _table(
        "SVGAN, Table 4: temporal sampling in appearance contrast",
        FVD,
        ("MoCoGAN", "mocogan", "plain", [46.20, 869.41]),
        ("Without temporal sampling", "mocogan", "one-frame", [42.54, 921.73]),
        ("With temporal sampling", "mocogan", "appearance", [41.56, 853.89]),
    ),
    "svgan-table5": _table(
        "SVGAN, Table 5: the puzzle's input",
        FVD,
        ("MoCoGAN", "mocogan", "plain", [46.20, 869.41]),
        ("Clip-level", "mocogan", "segments", [55.44, 1004.68]),
        ("Video-level", "mocogan", "puzzle", [43.40, 856.76]),
    ),
}


BOTH: tuple[Dataset, ...] = ("chairs", "films")
FLOW = Run("flow", "geometry/chairs", ("chairs",))
DISPARITY = Run("disparity", "geometry/stereo", ("films",))
PROGRESSIVE = Run("progressive", "geometry/stereo", BOTH, init_from=FLOW)
FINE_TUNED = Run("undistilled", "geometry/stereo", BOTH, {"model.distillation": 0}, FLOW)
REVERSE = Run("reverse", "geometry/chairs", BOTH, init_from=DISPARITY)
EARLY = Run("early", "geometry/chairs", BOTH, {"model.task": "both"})

# A way to fine-tune: its name, the encoder that it starts from, and its settings.
type Start = tuple[str, Run | None, dict[str, Any]]
RANDOM: Start = ("random", None, {})
IMAGENET: Start = ("imagenet", None, {"model.init_from": "resnet18"})
WIDE_GAP: Start = ("progressive-gap4", PROGRESSIVE, {"data.gap": 4})
BACKWARDS: Start = ("progressive-backwards", PROGRESSIVE, {"data.reverse": True})

ACTIONS: dict[str, Dataset] = {"ucf101": "ucf101-actions", "hmdb51": "hmdb51"}
SCENES: tuple[Dataset, ...] = ("yupenn", "maryland")
ACTION_COLUMNS = [Column("UCF101", "accuracy"), Column("HMDB51", "accuracy")]


def _quoted(name: str, *values: float) -> Row:
    return Row(name, [Cell(value) for value in values])


def _actions(name: str, values: list[float], *starts: Run | Start, our_reading: bool = False) -> Row:
    ways = [(start.name, start, {}) if isinstance(start, Run) else start for start in starts]
    cells = []
    for value, (preset, dataset) in zip(values, ACTIONS.items(), strict=False):
        runs = (Run(f"{preset}-{way}", f"action/{preset}", (dataset,), settings, run) for way, run, settings in ways)
        cells.append(Cell(value, tuple(runs)))
    return Row(name, cells, our_reading)


def _scenes(name: str, values: list[float], encoder: Run) -> Row:
    runs = [Run(f"{dataset}-{encoder.name}", f"scene/{dataset}", (dataset,), init_from=encoder) for dataset in SCENES]
    return Row(name, [Cell(value, (run,)) for value, run in zip(values, runs, strict=True)])


GEOMETRY = _actions("Geometry", [54.1, 22.6], PROGRESSIVE)
GEOMETRY_TABLES = {
    "geometry-table1": Table(
        "Geometry-guided CNN, Table 1: dynamic scenes",
        [Column("YUPENN", "accuracy"), Column("Maryland", "accuracy")],
        [
            _quoted("Spacetime", 86.0, 67.7),
            _quoted("Orientation", 80.7, 43.1),
            _quoted("Object Patch", 70.47, 48.46),
            _quoted("Seq Ver.", 76.67, 51.53),
            _scenes("Geometry", [86.90, 69.23], PROGRESSIVE),
        ],
        "The paper prints its two columns swapped: 86.90 is 365 of YUPENN's 420, and 69.23 is 90 of Maryland's 130.",
    ),
    "geometry-table2": Table(
        "Geometry-guided CNN, Table 2: actions, against other methods",
        ACTION_COLUMNS,
        [
            _quoted("DrLim", 38.4, 13.4),
            _quoted("TempCoh", 45.4, 15.9),
            _quoted("Object Patch", 42.7, 15.6),
            _quoted("Seq Ver.", 50.9, 19.8),
            _quoted("OPN", 56.3, 22.1),
            GEOMETRY,
            _actions("Bidirectional geometry", [55.1, 23.3], PROGRESSIVE, WIDE_GAP, BACKWARDS, our_reading=True),
        ],
        'The paper never defines "bidirectional". We fuse consecutive pairs, pairs 4 frames apart, and reversed pairs.',
    ),
    "geometry-table3": Table(
        "Geometry-guided CNN, Table 3: initialisations",
        ACTION_COLUMNS,
        [
            _actions("Random", [38.4, 13.4], RANDOM),
            _actions("FlyingChairs", [50.2, 19.1], FLOW),
            _actions("3D films", [50.1, 18.9], DISPARITY),
            GEOMETRY,
        ],
    ),
    "geometry-table4": Table(
        "Geometry-guided CNN, Table 4: ways to combine the two cues",
        ACTION_COLUMNS[:1],
        [
            _actions("Early ensemble", [52.4], EARLY),
            _actions("Late ensemble", [52.6], FLOW, DISPARITY),
            _actions("Fine-tuning", [50.0], FINE_TUNED),
            _actions("Reverse", [52.9], REVERSE),
            _actions("Geometry", [54.1], PROGRESSIVE),
        ],
    ),
    "geometry-table5": Table(
        "Geometry-guided CNN, Table 5: fusion with ImageNet",
        ACTION_COLUMNS,
        [
            GEOMETRY,
            _actions("ImageNet", [63.3, 28.5], IMAGENET, our_reading=True),
            _actions("ImageNet and geometry", [66.1, 30.7], IMAGENET, PROGRESSIVE, our_reading=True),
        ],
        "The paper doesn't name its ImageNet network. Ours is ResNet-18.",
    ),
}


TABLES = SVGAN_TABLES | GEOMETRY_TABLES


def get_table(name: str) -> Table:
    if name not in TABLES:
        raise UserError(f"{name} is not a table. {did_you_mean(name, TABLES, ', '.join(TABLES))}")
    return TABLES[name]
