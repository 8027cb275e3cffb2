"""Each table's rows differ in exactly the settings that its paper says."""

from pathlib import Path

import pytest

from mutoscope.errors import UserError
from mutoscope.reproduce.datasets import FINDERS, Copy
from mutoscope.reproduce.overrides import Overrides
from mutoscope.reproduce.plan import Plan
from mutoscope.reproduce.tables import TABLES
from mutoscope.training.experiment import ParsedExperiment
from mutoscope.training.settings import flattened

PLAIN = {"model.lambda_d": 0, "model.lambda_g": 0}
APPEARANCE, PUZZLE = ({"model.lambda_g": 0.2, f"model.{other}_task": "none"} for other in ("video", "image"))
G3AN = {"model.weight_decay": 0, "data.stride": [2, 3], "model.lambda_d": 0.1} | {
    f"model.{name}.class_path": f"mutoscope.nets.G3AN{name.title().replace('_', '')}"
    for name in ("generator", "image_discriminator", "video_discriminator")
}


@pytest.fixture(scope="module")
def plan():
    plan = Plan(None, Path("tables"))
    plan.datasets = {name: Copy(Path(name), [Path(name)], False) for name in FINDERS}
    return plan


def settings_of(job):
    return flattened(ParsedExperiment("fit", job.arguments).settings())


def differences(job, reference):
    ours, theirs = settings_of(job), settings_of(reference)
    changed = {key: value for key, value in ours.items() if value != theirs.get(key, value)}
    # Another class has other defaults.
    swapped = tuple(key.removesuffix("class_path") for key in changed if key.endswith(".class_path"))
    return {key: value for key, value in changed.items() if key.endswith(".class_path") or not key.startswith(swapped)}


def jobs(plan, table, column):
    return [[job for run in row.cells[column].runs for job in plan.jobs_of(run)] for row in TABLES[table].rows]


@pytest.mark.parametrize(
    ("table", "rows"),
    [
        ("svgan-table1", [PLAIN, {}, G3AN | PLAIN, G3AN]),
        ("svgan-table2", [PLAIN, APPEARANCE, PUZZLE, {}]),
        ("svgan-table3", [PLAIN, {"model.image_task": "rotation"}, {}]),
        ("svgan-table4", [PLAIN, APPEARANCE | {"model.temporal_sampling": False}, APPEARANCE]),
        ("svgan-table5", [PLAIN, PUZZLE | {"model.video_task": "segments"}, PUZZLE]),
    ],
)
def test_svgans_rows_against_the_full_method_on_ucf101(plan, table, rows):
    (full,) = jobs(plan, "svgan-table1", -1)[1]
    assert [differences(job, full) for (job,) in jobs(plan, table, -1)] == rows


def lineage(job):
    """Each pre-training stage's task, with a minus if it may forget the one before."""
    if job is None:
        return []
    settings = settings_of(job)
    assert settings["model.init_from"] == (job.needs and str(job.needs.folder.path.resolve()))
    return [*lineage(job.needs), settings["model.task"] + "-" * (settings["model.distillation"] == 0)]


FULL = ["flow", "disparity"]


@pytest.mark.parametrize(
    ("table", "rows"),
    [
        ("geometry-table1", [[]] * 4 + [[(FULL, {})]]),
        (
            "geometry-table2",
            [[]] * 5 + [[(FULL, {})], [(FULL, {}), (FULL, {"data.gap": 4}), (FULL, {"data.reverse": True})]],
        ),
        ("geometry-table3", [[(stages, {})] for stages in ([], ["flow"], ["disparity"], FULL)]),
        (
            "geometry-table4",
            [
                [(["both"], {})],
                [(["flow"], {}), (["disparity"], {})],
                [(["flow", "disparity-"], {})],
                [(["disparity", "flow"], {})],
                [(FULL, {})],
            ],
        ),
        ("geometry-table5", [[(FULL, {})], [("resnet18", {})], [("resnet18", {}), (FULL, {})]]),
    ],
)
def test_the_geometry_papers_rows(plan, table, rows):
    def described(job):
        changes, start = differences(job, reference), settings_of(job)["model.init_from"]
        changes.pop("model.init_from", None)
        assert job.needs is None or start == str(job.needs.folder.path.resolve())
        return "resnet18" if start == "resnet18" else lineage(job.needs), changes

    (reference,) = jobs(plan, table if table == "geometry-table1" else "geometry-table3", 0)[-1]
    assert [list(map(described, row)) for row in jobs(plan, table, 0)] == rows


def test_tables_share_their_runs_and_whole_datasets_leave_no_mark(plan):
    cells = [cell for table in TABLES.values() for row in table.rows for cell in row.cells]
    every = {job for cell in cells for run in cell.runs for job in plan.jobs_of(run)}
    assert len([job for job in every if job.run.family == "svgan"]) == 16 + 5 * 2
    assert len([job for job in every if job.run.family == "action"]) == 7 * 2 + 3
    assert not any(job.marks for job in every)
    # The paper gives a shared run the same value in every table.
    valued = {(tuple(run.name for run in cell.runs), cell.paper) for cell in cells if cell.runs and cell.paper > 2}
    assert len(valued) == len({runs for runs, _ in valued})


def test_table_1s_columns_are_unswapped():
    yupenn, maryland = TABLES["geometry-table1"].rows[-1].cells
    assert (yupenn.paper, maryland.paper) == (round(100 * 365 / 420, 2), round(100 * 90 / 130, 2))
    assert (yupenn.runs[0].preset, maryland.runs[0].preset) == ("scene/yupenn", "scene/maryland")


def planned(plan, *options):
    changed = Plan(None, Path("tables"), overrides=Overrides.extract(list(options))[0])
    changed.datasets = plan.datasets
    return changed


@pytest.mark.parametrize("name", ["plus", "svgan/plus", "mine.yaml", "nested.yaml"])
def test_under_plus_the_rows_still_differ_in_their_tasks(name, plan):
    Path("mine.yaml").write_text("extends: svgan/plus")
    Path("nested.yaml").write_text("extends: [wandb, mine.yaml]")
    with_plus, rows = planned(plan, "-c", name), TABLES["svgan-table2"].rows
    (plain,), (full,) = (with_plus.jobs_of(row.cells[0].runs[0]) for row in (rows[0], rows[-1]))
    assert differences(plain, full) == PLAIN
    assert [settings_of(full)[f"model.{name}"] for name in ("lambda_d", "lambda_g", "diff_augment")] == [1, 0.1, True]
    assert full.marks == {"changed"}
    assert full.name == "mocogan-uva-svgan-6a718b72"


def test_a_weight_that_the_user_chose_stays(plan):
    Path("mine.yaml").write_text("extends: svgan/plus\nmodel: {lambda_g: 0.3}")
    run = TABLES["svgan-table2"].rows[-1].cells[0].runs[0]
    for options, weights in [("-c mine.yaml", [1, 0.3]), ("--model.lambda_d=0 -c wandb", [0, 0.1])]:
        settings = settings_of(*planned(plan, *options.split()).jobs_of(run))
        assert [settings[name] for name in PLAIN] == weights


def test_a_config_may_build_on_the_one_before_it(plan):
    Path("first.yaml").write_text("model: {generator: mutoscope.nets.G3ANGenerator}")
    Path("second.yaml").write_text("model: {generator: {attention: true}}")
    (job,) = planned(plan, "-c", "first.yaml", "-c", "second.yaml").jobs_of(
        TABLES["svgan-table2"].rows[0].cells[0].runs[0]
    )
    assert settings_of(job)["model.generator.attention"]


def test_options_that_make_two_rows_one_run_are_refused(plan):
    with pytest.raises(UserError, match="mocogan-uva-plain and mocogan-uva-svgan one run"):
        jobs(planned(plan, "--model.lambda_d=0", "--model.lambda_g=0"), "svgan-table2", 0)


def test_runs_have_the_names_that_the_first_release_gave_them(plan):
    """Or finished runs would not be found again."""
    every = [("svgan-table1", -1), ("geometry-table1", 0), ("geometry-table5", 0)]
    assert [job.name for table, column in every for job in jobs(plan, table, column)[-1]] == [
        "g3an-ucf101-svgan-100223de",
        "yupenn-progressive-184f31ca",
        "ucf101-imagenet-10760164",
        "ucf101-progressive-c3884087",
    ]
