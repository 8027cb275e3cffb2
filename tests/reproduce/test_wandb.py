"""Offline: nothing here needs an account or a connection."""

import json
import struct
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from labelled_videos import BRIEF, class_folders
from miniatures import video_folder
from small_features import use_small_features
from tiny import TINY

from mutoscope.storage.presets import FOLDER

GEOMETRY = ["--model.width=2", "--data.size=16", "--data.score_pairs=2", "--trainer.max_steps=2"]


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    import wandb

    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for name in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / name))
    yield
    wandb.teardown()


def log_entries(log):
    """LevelDB's log format: in blocks of 32 kB, pieces behind a checksum, a length and whether they end an entry."""
    at, entry = 7, b""
    while at + 7 <= len(log):
        if -at % 2**15 < 7:
            at += -at % 2**15
        length, kind = struct.unpack_from("<4xHB", log, at)
        entry, at = entry + log[at + 7 : at + 7 + length], at + 7 + length
        if kind in (1, 4):
            yield entry
            entry = b""


def recorded(run):
    """The ids, settings and logged rows in a run folder's offline records."""
    from wandb.proto.wandb_internal_pb2 import Record

    ids, config, rows = [], {}, []
    for path in sorted(Path(run).glob("wandb/offline-run-*/*.wandb")):
        for record in map(Record.FromString, log_entries(path.read_bytes())):
            if record.HasField("run"):
                ids.append(record.run.run_id)
                config |= {item.key: json.loads(item.value_json) for item in record.run.config.update}
            if record.HasField("history"):
                rows.append(
                    {item.key or item.nested_key[0]: json.loads(item.value_json) for item in record.history.item}
                )
    return ids, config, rows


@pytest.mark.parametrize("sweep", sorted(FOLDER.glob("sweeps/*.yaml")), ids=lambda path: path.stem)
def test_each_trial_of_a_sweep_gets_a_folder_and_reports_the_metric(cli, sweep, monkeypatch):
    from wandb.sdk.launch.sweeps.utils import create_sweep_command_args

    use_small_features(monkeypatch)
    video_folder(Path("videos"))
    class_folders(Path("classes"))
    cli("fit", "-c", "geometry/quick", *GEOMETRY, "--trainer.default_root_dir=runs/flow")
    small = {"svgan": TINY[:-1], "distillation": GEOMETRY, "finetune": BRIEF}[sweep.stem]
    settings = yaml.safe_load(sweep.read_text())
    for run, end, bound in (("runs/001", 0, "min"), ("runs/002", -1, "max")):
        trial = {
            name: p.get("values", [p.get("value", p.get(bound))])[end] for name, p in settings["parameters"].items()
        }
        arguments = create_sweep_command_args({"args": {name: {"value": value} for name, value in trial.items()}})
        program, *words, macro = settings["command"]
        assert (program, macro) == ("mutoscope", "${args}")
        cli(*words, *arguments["args"], *small)
        _, config, rows = recorded(run)
        metric = settings["metric"]["name"]
        assert rows[-1][metric] == pytest.approx(json.loads(Path(run, "result.json").read_text())[metric], rel=1e-4)
        assert all(config[name] == trial[name] for name, p in settings["parameters"].items() if "value" not in p)
        assert (sweep.stem == "svgan") == any("samples/generated" in row for row in rows)


def test_a_resumed_and_tested_run_stays_one_wandb_run(cli):
    import wandb

    cli("fit", "-c", "geometry/quick", "-c", "wandb", *GEOMETRY, "--model.one_cycle=false", "--seed_everything=7")
    first, config, _ = recorded("runs/001")
    assert (config["seed_everything"], config["trainer.max_steps"]) == (7, 2)
    for later in (["fit", "--trainer.max_steps=4"], ["test"]):
        wandb.teardown()
        Path("runs/001/wandb").rename(f"wandb-before-{later[0]}")
        cli(later[0], "-c", "runs/001", *later[1:])
        ids, _, rows = recorded("runs/001")
        assert set(ids) == set(first)
        assert any(("samples/flow" if later[0] == "fit" else "test/epe") in row for row in rows)


def test_wandb_is_not_imported_unless_it_is_asked_for():
    code = "import sys; from mutoscope.cli.main import main; main(sys.argv[1:]); sys.exit('wandb' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code, "fit", "-c", "geometry/quick", *GEOMETRY]).returncode == 0
