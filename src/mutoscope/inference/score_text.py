"""A score in words, for the terminal and the report."""

from collections.abc import Iterator

from mutoscope.metrics.faults import FAULTS, FEWEST_VIDEOS
from mutoscope.metrics.generation import GenerationMetric, Result, metrics_for
from mutoscope.metrics.i3d import I3D_NAME
from mutoscope.text import counted, printable

type Rows = Iterator[tuple[str, str]]

MOST_CLASSES = 10


def score_rows(result: Result) -> Rows:
    """Yield the titles and texts of one model's score without its notes, or of several models' with theirs."""
    if "models" not in result:
        yield from metric_rows(result)
        yield from finding_rows(result)
        yield from protocol_rows(result)
        return
    for model in result["models"]:
        yield "Model", printable(model["model"])
        yield from metric_rows(model)
        yield from finding_rows(model)
        yield "Generated", _clips(model, "fake")
        yield "", ""
    yield from difference_rows(result)
    yield from (row for row in protocol_rows(result["models"][0]) if row[0] != "Generated")
    yield from (("Note", note) for note in notes_of(result["models"]))


def notes_of(models: list[Result]) -> list[str]:
    return list(dict.fromkeys(note for model in models for note in model["notes"]))


def metrics_in(result: Result) -> list[GenerationMetric]:
    return [metric for metric in metrics_for(result["network"] == I3D_NAME) if metric.key in result]


def number(value: float, digits: int, sign: str = "") -> str:
    """Return a value with so many decimals, or more if those would hide it, as with the features of some encoders."""
    return f"{value:{sign}.2e}" if 0 < abs(value) < 10**-digits else f"{value:{sign}.{digits}f}"


def metric_rows(result: Result) -> Rows:
    distance, *others = metrics_in(result)
    error = result["standard_error"]
    spread = "(too few videos for a standard error)"
    if error is not None:
        spread = f"± {number(error, 2)} (standard error over videos)"
    yield distance.title, f"{number(result[distance.key], distance.digits)} {spread}"
    if result["floor"] is not None:
        counts = _joined(result["floor_clips"], " and ")
        yield "Floor", f"{number(result['floor'], 2)} (between halves of the real videos, {counts} clips)"
    for key, title, _, digits in others:
        yield title, number(result[key], digits)
    if result["copied"] is not None:
        baseline = result["copied_baseline"]
        real = "" if baseline is None else f" (their own clips: {baseline:.1%})"
        videos = counted(result["train_videos"], "video")
        yield "Copied", f"{result['copied']:.1%}, from the {videos} in {printable(result['train'])}{real}"


def finding_rows(result: Result) -> Rows:
    """Yield what is wrong, whether it lies in appearance or motion, and in which classes."""
    if check := result["fault_check"]:
        line = "precision {precision:.2f} and coverage {coverage:.2f}, at one clip a video; real clips reach "
        yield "Check", (line + "{real_precision:.2f} and {real_coverage:.2f}").format_map(check)
    else:
        yield "Check", f"Quality and variety are judged only from {FEWEST_VIDEOS} real videos and generated clips"
    yield from (("Fault", FAULTS[fault]) for fault in result["faults"])
    if check and not result["faults"]:
        yield "Fault", "None found"

    def both(values: Result) -> str:
        return ", ".join(f"{title} {number(values[key], digits)}" for key, title, _, digits in metrics_in(result)[:2])

    if motion := result["motion"]:
        key = metrics_in(result)[0].key
        share = f" ({motion['single_frames'][key] / result[key]:.0%} of the clips' distance)" if result[key] else ""
        yield "Single frames", both(motion["single_frames"]) + share
        yield "Real, frozen", both(motion["frozen"])
        yield "Real, shuffled", both(motion["shuffled"])
    if classes := result["by_class"]:
        scored = sorted((name for name in classes if "kvd" in classes[name]), key=lambda name: -classes[name]["kvd"])
        lines = [
            "{}: {} ({real_clips} real and {fake_clips} generated clips)".format(
                printable(name), both(classes[name]), **classes[name]
            )
            for name in scored[:MOST_CLASSES]
        ]
        if len(scored) > MOST_CLASSES:
            lines.append(f"and {len(scored) - MOST_CLASSES:,} that score better")
        if lines:
            yield "By class", "\n".join(lines)
        if missing := [printable(name) for name, own in classes.items() if not own["fake_clips"]]:
            more = f" and {len(missing) - MOST_CLASSES:,} more" if len(missing) > MOST_CLASSES else ""
            yield "No clips of", ", ".join(missing[:MOST_CLASSES]) + more


def difference_rows(result: Result) -> Rows:
    copying = {model["model"] for model in result["models"] if "copies" in model["faults"]}
    frechet, kernel = metrics_in(result["models"][0])[:2]
    for pair in result["differences"]:
        names = pair["model"], pair["against"]
        caveat = "".join(f"; {printable(name)} copies" for name in dict.fromkeys(names) if name in copying)
        lines = [f"{printable(names[0])} against {printable(names[1])}: {pair['verdict']}, by {kernel.title}{caveat}"]
        for key, title, _, digits in (kernel, frechet):
            ends = " to ".join(number(end, digits, "+") for end in pair[key]["interval"] or ())
            lines.append(f"{title} {number(pair[key]['difference'], digits, '+')}" + (ends and f" (95%: {ends})"))
        yield "Difference", "\n".join(lines)


def protocol_rows(result: Result) -> Rows:
    crop = f", crop {result['crop']}" if result["crop"] else ""
    mirrored = ", mirrored at random" if result["mirrored"] else ""
    yield "Real", _clips(result, "real") + crop + mirrored
    yield "Generated", _clips(result, "fake")
    protocol = "{protocol}: {frames} frames, covariance over {covariance_over}, seed {seed}".format_map(result)
    yield "Protocol", f"{protocol}, {counted(result['neighbours'], 'neighbour')}"
    yield "Network", f"{printable(result['network'])}, weights {result['weights_sha256'][:12]}"
    if "steps" in result:
        yield "Checkpoint", f"step {result['steps']:,}"


def _joined(values: list[int] | None, separator: str) -> str:
    return separator.join(map(str, values)) if values else "unknown"


def _clips(result: Result, name: str) -> str:
    videos = f" of {counted(result[f'{name}_videos'], 'video')}" if result[f"{name}_videos"] else ""
    size, strides = _joined(result[f"{name}_size"], "×"), _joined(result[f"{name}_strides"], " or ")
    return f"{result[f'{name}_clips']:,} clips{videos}, {size}, stride {strides}"
