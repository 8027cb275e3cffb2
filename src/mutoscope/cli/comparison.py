"""The commands that take several tested runs."""

from mutoscope.files import expand_home, require_empty, write_json
lazy from mutoscope.cli.results import print_result
lazy from mutoscope.inference.fusion import compare_runs, fuse_runs
lazy from mutoscope.metrics.predictions import write_scores


def fuse(*runs: str, weights: list[float] | None = None, out: str | None = None, json: bool = False) -> None:
    """Average tested runs' scores for each video, and show which classes gain and lose against the first run.

    Args:
        runs: Two or more run folders that mutoscope test has scored.
        weights: How much each counts, as in [2,1]. By default, equally.
        out: A new folder for the fused scores, each class's accuracy and the confusion matrix.
        json: Print JSON in place of a table.
    """
    fused, result = fuse_runs(runs, weights)
    if out is not None:
        require_empty(folder := expand_home(out))
        write_scores(folder, fused)
        write_json(folder / "test.json", result)
    print_result(result, "classifier", json)


def compare(*runs: str, json: bool = False) -> None:
    """Say whether tested runs differ in accuracy beyond chance: paired differences, with 95% intervals over groups.

    Args:
        runs: Two or more run folders that mutoscope test or probe has scored, the baseline first.
        json: Print JSON in place of a table.
    """
    print_result(compare_runs(runs), "comparison", json)
