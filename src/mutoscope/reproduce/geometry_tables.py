"""The tables of the geometry-guided CNN (Gan et al., CVPR 2018), with the paper's values."""

from typing import Any

from mutoscope.reproduce.cells import Cell, Column, Dataset, Row, Run, Table

BOTH: tuple[Dataset, ...] = ("chairs", "films")
FLOW = Run("flow", "geometry/chairs", ("chairs",))
DISPARITY = Run("disparity", "geometry/stereo", ("films",))
PROGRESSIVE = Run("progressive", "geometry/stereo", BOTH, init_from=FLOW)
FINE_TUNED = Run("undistilled", "geometry/stereo", BOTH, {"model.distillation": 0}, FLOW)
REVERSE = Run("reverse", "geometry/chairs", BOTH, init_from=DISPARITY)
EARLY = Run("early", "geometry/chairs", BOTH, {"model.task": "both"})

# A way to fine-tune: its name, the encoder that it starts from, and its settings.
Start = tuple[str, Run | None, dict[str, Any]]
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
TABLES = {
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
