"""Timelines against their truth, long recordings, and planted copies. Linux only."""

import json
import tempfile
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

# Lazily, since a process's peak memory starts at its parent's.
lazy import cv2
lazy import numpy as np

from benchmarks.scaling import command, in_a_process
lazy from mutoscope.media import find_videos, read_video, write_video
lazy from mutoscope.metrics.segments import Segment, match_timelines
lazy from mutoscope.text import write_csv

FPS, TESTED_PEOPLE = 25, 2
ALTERATIONS = {
    "re-encoded": lambda frames: frames,
    "trimmed": lambda frames: frames[len(frames) // 5 : -len(frames) // 8],
    "resized": lambda frames: np.array([cv2.resize(frame, None, fx=0.5, fy=0.5) for frame in frames]),
    "mirrored": lambda frames: frames[:, :, ::-1],
    "brightened": lambda frames: (frames * 1.15 + 20).clip(0, 255).astype(np.uint8),
}


def join(videos: list[Path], out: Path, repeats: int = 1) -> list[tuple[float, float, str]]:
    """Write the videos as one, with each frame `repeats` times, and return its segments."""
    parts = [read_video(video) for video in videos]
    write_video(out, np.concatenate(parts).repeat(repeats, 0), FPS * repeats)
    edges = (np.cumsum([0, *map(len, parts)]) / FPS).tolist()
    return list(zip(edges[:-1], edges[1:], (video.parent.name for video in videos), strict=True))


def timelines(options: Namespace) -> None:
    """Join each of Weizmann's people into a recording, train on seven, and time the last two."""
    out, people, random = options.out, defaultdict(list), np.random.default_rng(0)
    for video in find_videos(options.weizmann):
        people[video.name.partition("_")[0]].append(video)
    rows, truths = [("video", "start", "end", "label")], {}
    for place, (person, videos) in enumerate(sorted(people.items())):
        random.shuffle(videos)
        if place < len(people) - TESTED_PEOPLE:
            rows += [(person, *segment) for segment in join(videos, out / "train" / f"{person}.mp4")]
        else:
            for repeats in (1, 2):
                truths[person] = join(videos, out / f"{FPS * repeats}-fps" / f"{person}.mp4", repeats)
    write_csv(out / "segments.csv", rows)
    arguments = ["probe", str(out / "train"), f"--labels={out / 'segments.csv'}", f"--out={out / 'run'}", "--json"]
    probed = command(arguments, out / "cache")
    results = {"The seven, each left out": (left_out := json.loads(probed.output))}
    classes = list(left_out["by_class"])
    for folder in sorted(out.glob("*-fps")):
        arguments = ["classify", str(out / "run"), str(folder), "--timeline", f"--out={folder}.png", "--json"]
        found = defaultdict(list)
        for one in json.loads(command(arguments, out / "cache").output)["segments"]:
            found[Path(one["video"]).stem].append(Segment(one["start"], one["end"], classes.index(one["label"])))
        true = [[Segment(start, end, classes.index(label)) for start, end, label in truths[name]] for name in found]
        results[f"The other two, {folder.name}"] = match_timelines(true, list(found.values()))
    print("| Recordings | Seconds | Time with the right label | F1 at overlap 0.5 |\n|---|---|---|---|")
    for name, result in results.items():
        print(
            f"| {name} | {result['seconds']:.0f} | {result['frame_accuracy']:.1%} | {result['segment_f1']['0.5']:.1%} |"
        )
    print(f"The probe took {probed.cpu_seconds:.0f} CPU s.")


def repeat_video(video: Path, out: Path, size: tuple[int, int], frames: int) -> None:
    write_video(out, islice(cycle([cv2.resize(frame, size) for frame in read_video(video)]), frames), FPS)


def long(options: Namespace) -> None:
    """CPU time and peak memory of classify --timeline at 640×480, and of embed at 320×240, as a video grows."""
    print("| Command | Frames | CPU s | Peak memory, MB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        video = Path(scratch, "long.mp4")
        for name, size, arguments in (
            ("classify", (640, 480), [options.classifier, str(video), "--timeline"]),
            ("embed", (320, 240), [options.encoder, str(video), f"--out={scratch}/features.npz"]),
        ):
            for frames in options.frames:
                in_a_process(repeat_video, options.video, video, size, frames)
                _, _, seconds, megabytes = command([name, *arguments], Path(scratch, "cache"))
                print(f"| {name} | {frames:,} | {seconds:.1f} | {megabytes:.0f} |", flush=True)


def copies(options: Namespace) -> None:
    """Plant altered copies among some videos, and count those that duplicates finds."""
    videos, sources = find_videos(options.videos), {}
    chosen = np.random.default_rng(options.seed).choice(len(videos), options.count, replace=False)
    with tempfile.TemporaryDirectory() as scratch:
        for place, (name, alter) in zip(chosen.tolist(), cycle(ALTERATIONS.items()), strict=False):
            write_video(copy := Path(scratch, "copies", f"{name}-{place}.mp4"), alter(read_video(videos[place])), FPS)
            sources[str(copy)] = str(videos[place])
        arguments = ["duplicates", str(options.videos), *sources, "--json"]
        measured = command(arguments, Path(scratch, "cache"))
    groups = json.loads(measured.output)["groups"]
    missed = [Path(copy).stem for copy, source in sources.items() if not any({copy, source} <= {*g} for g in groups)]
    print(f"Found {len(sources) - len(missed)} of {len(sources)} in {measured.cpu_seconds:.0f} CPU s. Missed: {missed}")
    print("Groups among the given videos:", [own for group in groups if len(own := {*group} - {*sources}) > 1])


def drifting_textures(count: int, frames: int = 32, side: int = 32) -> Iterator[np.ndarray]:
    random = np.random.default_rng(0)
    for _ in range(count):
        texture = cv2.resize(random.integers(0, 256, (5, 5, 3), np.uint8), (side, side))
        yield np.array([np.roll(texture, step, (0, 1)) for step in random.integers(-1, 2, (frames, 2)).cumsum(0)])


def many(options: Namespace) -> None:
    """CPU time and peak memory of duplicates on many small videos, of which one in a hundred has a mirrored copy."""
    print("| Videos | Copies found | CPU s | Peak memory, MB |\n|---|---|---|---|")
    for count in options.videos:
        with tempfile.TemporaryDirectory() as scratch:
            for number, frames in enumerate(drifting_textures(count)):
                write_video(Path(scratch, "videos", f"{number}.mkv"), frames, FPS)
                if number % 100 == 0:
                    write_video(Path(scratch, "videos", f"{number}.mp4"), frames[:, :, ::-1], FPS)
            output, _, seconds, megabytes = command(
                ["duplicates", f"{scratch}/videos", "--json"], Path(scratch, "cache")
            )
        groups = json.loads(output)["groups"]
        right = sum(len({Path(video).stem for video in group}) == 1 for group in groups)
        print(f"| {count:,} | {right}, and {len(groups) - right} wrong | {seconds:.0f} | {megabytes:.0f} |", flush=True)


def add_arguments(parser: ArgumentParser) -> None:
    parts = parser.add_subparsers(metavar="PART", required=True)
    of = {part: parts.add_parser(part.__name__, help=part.__doc__) for part in (timelines, long, copies, many)}
    for part, own in of.items():
        own.set_defaults(part=part)
    of[timelines].add_argument("weizmann", type=Path, help="ACTION/PERSON_*.mp4")
    of[timelines].add_argument("--out", type=Path, default=Path("runs/timelines"))
    of[long].add_argument("classifier")
    of[long].add_argument("encoder")
    of[long].add_argument("video", type=Path, help="it is scaled and repeated")
    of[long].add_argument("--frames", type=int, nargs="+", default=[250, 3000])
    of[copies].add_argument("videos", type=Path)
    of[copies].add_argument("--count", type=int, default=100)
    of[copies].add_argument("--seed", type=int, default=0)
    of[many].add_argument("--videos", type=int, nargs="+", default=[1000, 10_000])


def run(options: Namespace) -> None:
    options.part(options)
