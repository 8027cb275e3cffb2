import contextlib
import io
import json
import statistics
import threading
from pathlib import Path

import miniatures
import pytest
from small_features import use_small_features

from mutoscope.cli.main import main
from mutoscope.files import write_json
from mutoscope.reproduce import datasets, pace, running
from mutoscope.reproduce.datasets import find_dataset
from mutoscope.reproduce.plan import Job
from mutoscope.reproduce.tables import Run
from mutoscope.storage.run_folder import RunFolder

BRIEF = ["--trainer.max_steps", "2", "--trainer.accelerator=cpu", "--data.batch_size=2"]


@pytest.fixture
def commands(monkeypatch):
    """Runs each cell's commands in this process, and lists them. Those that hold a word of `.failing` fail."""

    class Commands(list):
        failing = ()

    def run_command(arguments):
        ran.append(f"{arguments[0]} {Path(arguments[-1]).name[:-9]}")
        if any(word in arguments[-1] for word in ran.failing):
            return 1
        with contextlib.redirect_stdout(io.StringIO()):
            return main(arguments) or 0

    ran = Commands()
    use_small_features(monkeypatch)
    monkeypatch.setattr(running, "run_command", run_command)
    monkeypatch.setattr(running, "load_i3d", lambda _: None)
    monkeypatch.setattr(running, "seconds_left", lambda trials: dict.fromkeys(trials, 60))
    monkeypatch.setattr(datasets, "VIDEOS_A_CLASS", 3)
    return ran


def cells(printed):
    (table,) = json.loads(printed.out).values()
    return {(cell["row"], cell["column"].split()[0]): cell for cell in table["cells"]}


def test_a_real_run_marks_its_departures_and_redoes_nothing(cli, refused, commands, tmp_path):
    miniatures.ucf101(tmp_path).rename(tmp_path / "Ucf-101")
    small = [f"--model.{network}.width=2" for network in ("generator", "image_discriminator", "video_discriminator")]
    options = ["--data", tmp_path, *BRIEF, *small, "--data.size=32", "--data.score_clips=4"]
    assert "to do    Clip-level, UCF101 FVD" in cli("reproduce", "svgan-table5", *options, "--dry-run").out
    assert not Path("tables").exists()

    commands.failing = ["segments"]
    message = refused("reproduce", "svgan-table5", *options)
    assert "about 0:03:00" in message
    assert "1 of the runs failed" in message
    assert commands[-2:] == ["fit mocogan-ucf101-puzzle", "test mocogan-ucf101-puzzle"]
    lines = Path("tables/svgan-table5.md").read_text().splitlines()
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
    assert ["Clip-level", "not run", "55.44", "failed", "1004.68"] in rows

    commands.clear()
    commands.failing = []
    tmp_path.joinpath("Ucf-101").rename(tmp_path / "UCF101")
    found = cells(cli("reproduce", "svgan-table5", *options, "--data.num_workers=0", "--json"))
    assert commands == ["fit mocogan-ucf101-segments", "test mocogan-ucf101-segments"]
    cell = found["Video-level", "UCF101"]
    assert cell["value"] == json.loads(Path("tables/runs", *cell["runs"], "test.json").read_text())["fvd"]
    assert (cell["paper"], cell["marks"]) == (856.76, ["partial", "shortened", "changed"])
    assert f"{cell['value']:.2f} (p s c)" in Path("tables/svgan-table5.md").read_text()
    assert Path("tables/svgan-table5.csv").read_text().endswith(",856.76,1,partial; shortened; changed\n")
    assert len(list(Path("tables").glob("svgan-table5*.png"))) == 2
    assert "done     Baseline, UCF101 IS" in cli("reproduce", "svgan-table2", *options, "--dry-run").out


def test_a_quick_run_trains_what_a_cell_needs_for_each_seed(cli, refused, commands):
    arguments = ["reproduce", "geometry-table1", "--quick", "--seeds=2", *BRIEF, "--model.width=2", "--data.gap=3"]
    commands.failing = ["flow"]
    assert "it needs flow-" in refused(*arguments)
    commands.clear()
    commands.failing = []
    found = cells(cli(*arguments, "--json"))
    assert commands[:3] == ["fit flow", "fit progressive", "test yupenn-progressive"]
    assert len(commands) == 8
    ours = found["Geometry", "YUPENN"]
    values = [100 * json.loads(Path("tables/runs", run, "test.json").read_text())["accuracy"] for run in ours["runs"]]
    assert (ours["value"], ours["spread"]) == (statistics.mean(values), statistics.stdev(values))
    assert ours["marks"] == ["shortened", "rendered", "built-in", "changed"]
    assert found["Spacetime", "YUPENN"]["status"] == "quoted"
    assert "NOT COMPARABLE" in Path("tables/geometry-table1-quick.md").read_text()


def test_mistakes_are_named(refused, tmp_path):
    assert "QUICK=1" in (message := refused("reproduce", "svgan-table1"))
    assert "https://www.uva-nemo.org/" in message
    assert "Did you mean svgan-table1?" in refused("reproduce", "svgan-table-1")
    assert "is not a folder" in refused("reproduce", "svgan-table1", "--data", tmp_path / "gone")
    assert "--model.freeze" in refused("reproduce", "geometry-table1", "--quick", "--model.freeze", "true")
    Path("start.yaml").write_text("model: {init_args: {init_from: runs/flow}}")
    assert "sets model.init_from" in refused("reproduce", "geometry-table3", "--quick", "-c", "start.yaml")
    assert "takes --action.data.size" in refused("reproduce", "geometry-table1", "--quick", "--action.data.size=8")
    assert "Use --data and --out" in refused("reproduce", "svgan-table1", "--data.root", tmp_path)
    assert "MUTOSCOPE_I3D_WEIGHTS" in refused("reproduce", "svgan-table5", "--quick")


def test_two_copies_do_no_job_twice(tmp_path, monkeypatch):
    def jobs():
        first = Job(Run("a", "geometry/chairs", ()), RunFolder(tmp_path / "a"), ["a"], 1, None, set())
        return [first, *(Job(first.run, RunFolder(tmp_path / name), [name], 1, first, set()) for name in "bc")]

    def run_command(arguments):
        ran.append(arguments[1])
        if arguments[1] != "a":
            both_busy.wait(60)
        write_json(RunFolder(tmp_path / arguments[1]).result, {"steps": 1})
        return 0

    ran, both_busy = [], threading.Barrier(2)
    monkeypatch.setattr(running, "run_command", run_command)
    monkeypatch.setattr(running, "SECONDS_BETWEEN_LOOKS", 0.01)
    other = threading.Thread(target=running.work_through, args=(jobs(), lambda: None))
    other.start()
    assert running.work_through(jobs(), lambda: None) == {}
    other.join()
    assert (ran[0], sorted(ran[1:])) == ("a", ["b", "c"])


def test_a_command_runs_in_a_process_of_its_own():
    assert (running.run_command(["presets"]), running.run_command(["no-such-command"])) == (0, 1)


def test_a_trial_times_steps_and_leaves_nothing(monkeypatch):
    monkeypatch.setattr(pace, "SECONDS_TIMED", 0.01)
    step, scores = pace.time_run(["-c", "geometry/quick", "--model.width=2", "--trainer.accelerator=cpu"])
    assert step > scores == 0
    assert not list(Path().iterdir())


def test_quick_takes_a_part_of_a_large_dataset(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets, "MOST_VIDEOS", 2)
    miniatures.ucf101(tmp_path)
    (tmp_path / "ucf101/trainlist01.txt").write_text("HandstandPushups/v_HandStandPushups_g01_c01.avi")
    (tmp_path / "ucf101/testlist01.txt").write_text("YoYo/v_YoYo_g08_c01.avi 2\nYoYo/v_YoYo_g08_c02.avi 2")
    whole = find_dataset("ucf101-actions", tmp_path)
    datasets.link_part_of(whole, tmp_path / "part/ucf101")
    part = find_dataset("ucf101-actions", tmp_path / "part")
    assert (len(whole.paths), whole.partial, len(part.paths), part.partial) == (3, False, 2, True)
