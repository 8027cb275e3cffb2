"""The tables of SVGAN (Hyun, Kim and Heo, CVPR 2021), with the paper's values."""

from mutoscope.reproduce.cells import Cell, Column, Dataset, Row, Run, Table

DATASETS: dict[str, Dataset] = {"Weizmann": "weizmann", "MUG": "mug", "UvA": "uva", "UCF101": "ucf101"}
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
        run = Run(f"{backbone}-{dataset}-{method}", f"svgan/{backbone}-{dataset}", (dataset,), METHODS[method])
        return Cell(paper, (run,))

    built = [
        Row(name, [cell(column, backbone, method, value) for column, value in zip(columns, values, strict=True)])
        for name, backbone, method, values in rows
    ]
    return Table(title, columns, built, NOTE)


TABLES = {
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
