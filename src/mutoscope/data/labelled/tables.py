"""Labels from a table, as a spreadsheet, Kinetics or BORIS saves it: for whole videos, or for segments of them."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, pairwise
from pathlib import Path
from typing import Literal, NamedTuple

from mutoscope.clips import Video, VideoIndex
from mutoscope.data.labelled.folders import SPLIT_OF_FOLDER, NoClasses, index_class_folders
from mutoscope.data.labelled.groups import VideoNames, plain
from mutoscope.errors import UserError
from mutoscope.media import Skipped, UnreadableVideo, declared_frames, find_videos, frame_rate
from mutoscope.text import counted, first_few, is_table, listed, read_rows

Gaps = Literal["background", "unlabelled"]
# The headings of each column, surest first. Kinetics has `youtube_id` and `time_start`, and BORIS `Behavior`.
HEADINGS = {
    "video": ("video", "youtube id", "media file name", "media file", "file", "filename", "path", "recording"),
    "label": ("label", "behavior", "behaviour", "class", "action"),
    "group": ("group",),
    "split": ("split", "subset"),
    "start": ("start", "time start", "start time", "onset"),
    "end": ("end", "stop", "time end", "end time", "stop time", "offset"),
    "source": ("source",),
    "time offset": ("time offset",),
}
TIME = re.compile(
    r"(?:(?:(\d+):)?(\d+):(?=[0-5]?\d(?!\d)))?((?:\d+(?:[.,]\d*)?|\.\d+)(?:[eE][+-]?\d\d?)?)\s*(?:s|secs?|seconds?)?"
)
SHORTEST_GAP, LONGEST_OVERRUN = 0.25, 1.0  # seconds; less is rounding
EXAMPLE = "Its first row must name the columns video and label, and may name group, split, start and end."


class _Row(NamedTuple):
    place: str
    """Its table and line, for messages."""
    video: Video
    span: tuple[float, float] | None


def index_labelled(root: Path, labels: Path | None, class_level: int | None, gaps: Gaps) -> VideoIndex:
    """Return the videos under `root`, labelled by the given table, by their folders, or else by a table among them."""
    if labels is not None:
        return index_tables(root, [labels], gaps)
    try:
        index = index_class_folders(root, class_level)
    except NoClasses:
        if not (tables := find_tables(root)):
            raise
        return index_tables(root, tables, gaps)
    if (table := root / "labels.csv").is_file():
        index.notes.append(f"The folders name the classes. To read them from {table}, give it as the labels.")
    return index


def find_tables(root: Path) -> list[Path]:
    """Return the tables of labels that lie in a dataset's folder: `labels.csv`, or Kinetics' file for each split."""
    files = [path for folder in (root, root / "annotations") if folder.is_dir() for path in sorted(folder.iterdir())]
    tables = [path for path in files if is_table(path.name) and path.suffix.lower() != ".txt"]
    if named := [path for path in tables if path.stem.lower() == "labels"]:
        return named
    # A test split may be published without its labels.
    splits = (path for path in tables if path.stem.lower() in SPLIT_OF_FOLDER)
    return [path for path in splits if any(map(_columns, read_rows(path).values()))]


def index_tables(root: Path, tables: list[Path], gaps: Gaps) -> VideoIndex:
    """Return the videos under `root` that the tables label. A recording's segments are a video each."""
    top = root if root.is_dir() else root.parent
    found = {(name := path.relative_to(top).as_posix()): Video(path, name=name) for path in find_videos(root)}
    index = VideoIndex(f"{root}, labelled by {', '.join(table.name for table in tables)}", list(found.values()))
    index.require_videos()
    index.videos, rows_of, spellings = [], defaultdict[str, list[_Row]](list), dict[str, str]()
    splits = {table: SPLIT_OF_FOLDER.get(table.stem.lower()) if len(tables) > 1 else None for table in tables}
    for row in (row for table in tables for row in _rows(table, splits[table], found, index)):
        # "Walk" and "walk " are one class.
        label = spellings.setdefault(plain(row.video.label), row.video.label)
        rows_of[row.video.name].append(row._replace(video=row.video._replace(label=label)))
    for name, video in found.items():
        if not (rows := rows_of.get(name)):
            index.skipped.append(Skipped(video.path, "no row labels it"))
        elif any(row.span for row in rows):
            index.videos += _segments(rows, spellings.get(gaps, gaps) if gaps == "background" else None, index)
        elif other := next((row for row in rows if row.video[:4] != rows[0].video[:4]), None):
            raise UserError(
                f"{rows[0].place} and {other.place} differ on {name}. Keep one, or give each a start and an end."
            )
        else:
            index.videos.append(rows[0].video)
    if len({video.label for video in index.videos}) < 2:
        unmatched = [f"{video.name} matches no video" for video in index.missing]
        raise UserError(f"{index.source} must have two classes or more.\n{listed(unmatched + index.skipped)}".strip())
    grouped = any(row.video.group for rows in rows_of.values() for row in rows)
    if grouped and (lacking := next((video for video in index.videos if not video.group), None)):
        raise UserError(f"{tables[0]} gives no group to {lacking.name}. Give one to every video, or to none.")
    return index


def _heading(cell: str) -> str:
    words = re.sub(r"[\W_]+", " ", plain(cell)).strip()
    return re.sub(r" (s|secs?|seconds|mm ss|h+ mm ss|id|name|file|path)$|s$", "", words)


def _columns(cells: list[str]) -> dict[str, int]:
    """Return each column's place, if these cells are a heading with a video and a label."""
    headings = list(map(_heading, cells))
    places = {
        column: [headings.index(name) for name in map(_heading, names) if name in headings]
        for column, names in HEADINGS.items()
    }
    return (
        {column: found[0] for column, found in places.items() if found} if places["video"] and places["label"] else {}
    )


def _rows(table: Path, usual_split: str | None, videos: dict[str, Video], index: VideoIndex) -> Iterator[_Row]:
    lines = read_rows(table)
    first = next((line for line, cells in lines.items() if _columns(cells)), None)
    if first is None:
        raise UserError(f"{table} is no table of labels. {EXAMPLE}")
    heading, columns, names = lines[first], _columns(lines[first]), VideoNames(videos)
    timed = [cell for cell in heading if re.match(r"(start|end|stop)\b", _heading(cell))]
    if len({"start", "end"} & columns.keys()) == 1 or (timed and "start" not in columns):
        raise UserError(
            f"{table} needs both the columns start and end, in seconds or as mm:ss. It has: {', '.join(heading)}"
        )
    is_kinetics, instants = _heading(heading[columns["video"]]) == "youtube", []
    if "source" in columns and "start" not in columns and "observation" in map(_heading, heading):
        raise UserError(f"{table} has no starts and stops. In BORIS, choose Export events, then Aggregated events.")
    for line, cells in lines.items():
        cell = dict.fromkeys(HEADINGS, "") | {name: "".join(cells[at : at + 1]).strip() for name, at in columns.items()}
        place = f"line {line} of {table.name}"
        is_remark = not (cell["label"] or Path(cell["video"]).suffix or names.meant_by(cell["video"]))  # as "Total"
        if line <= first or cells == heading or is_remark:
            continue
        if re.match(r"player #1:[^|]*;", cell["source"]):
            raise UserError(f"The times on {place} run over several media files. Give each its own BORIS observation.")
        if re.search("[1-9]", cell["time offset"]):
            raise UserError(f"The times on {place} have an offset. Count them from the video's start, and set it to 0.")
        split = SPLIT_OF_FOLDER.get(cell["split"].lower()) if cell["split"] else usual_split
        if cell["split"] and not split:
            raise UserError(f"The split on {place} must be train, val or test, not {cell['split']}.")
        span = _span(cell["start"], cell["end"], place)
        # Kinetics' files are cut to their spans, and named after them.
        cut = is_kinetics and span and names.find(f"{cell['video']}_{span[0]:06.0f}_{span[1]:06.0f}", table)
        if not (name := cut or names.find(cell["video"], table)):
            index.missing.append(Video(Path(cell["video"]), split=split, name=f"{cell['video']} ({place})"))
        elif not cell["label"]:
            index.skipped.append(Skipped(videos[name].path, f"{place} has no label"))
            if span:  # which is no gap either
                yield _Row(place, videos[name], span)
        elif span and span[0] == span[1]:
            instants.append(place)
        else:
            video, group = videos[name], plain(cell["group"]) or (cell["video"] if is_kinetics else None)
            is_whole = cut or (is_kinetics and span and _seconds(video) <= span[1] - span[0] + LONGEST_OVERRUN)
            yield _Row(place, video._replace(label=cell["label"], split=split, group=group), None if is_whole else span)
    if instants:
        index.notes.append(f"Left out, {counted(len(instants), 'event')} of no duration: {first_few(instants)}.")


def _span(start: str, end: str, place: str) -> tuple[float, float] | None:
    if not start + end:
        return None
    times = []
    for text in (start, end):
        if not (match := TIME.fullmatch(text)):
            raise UserError(f"{text!r} on {place} is not a time. Write seconds, as in 75.5, or mm:ss, as in 1:15.5.")
        times.append(int(match[1] or 0) * 3600 + int(match[2] or 0) * 60 + float(match[3].replace(",", ".")))
    if times[1] < times[0]:
        raise UserError(f"The segment on {place} ends at {end}, before its start at {start}.")
    return times[0], times[1]


def _seconds(video: Video) -> float:
    try:
        return declared_frames(video.path) / frame_rate(video.path)
    except UnreadableVideo:  # reading it will say why
        return float("inf")


def _segments(rows: list[_Row], gap_label: str | None, index: VideoIndex) -> Iterator[Video]:
    """Yield a recording's segments in order. Time that has two labels has no one right answer, and is left out."""
    recording = max((row.video for row in rows), key=lambda video: bool(video.label))
    length = _seconds(recording)
    spans = {row.place: row.span for row in rows if row.span}
    if whole := [row.place for row in rows if not row.span]:
        raise UserError(f"{recording.name} has segments, so {whole[0]} needs a start and an end too.")
    if late := [place for place, (start, end) in spans.items() if start >= length or end > length + LONGEST_OVERRUN]:
        cause = f"it lasts {length:.1f} s, and {first_few(late)} {'lies' if len(late) == 1 else 'lie'} past its end"
        if len(late) > len(rows) / 2:
            raise UserError(f"Can't label {recording.name}: {cause}. Times are in seconds, mm:ss or h:mm:ss.")
        index.notes.append(f"Some labelled time is not in {recording.name}: {cause}.")
    length = max(end for _, end in spans.values()) if length == float("inf") else length
    edges = sorted({0, length, *(min(time, length) for span in spans.values() for time in span)})
    covering: dict[float, list[Video]] = {start: [] for start in edges}
    for row in rows:
        for start in edges[bisect_left(edges, spans[row.place][0]) : bisect_left(edges, spans[row.place][1])]:
            covering[start].append(row.video)

    def owner(piece: tuple[float, float]) -> Video | None:
        if not (videos := covering[piece[0]]):
            return recording._replace(label=gap_label) if gap_label and piece[1] - piece[0] >= SHORTEST_GAP else None
        return videos[0] if len({video.label for video in videos}) == 1 and videos[0].label else None

    if double := sum(end - start for start, end in pairwise(edges) if covering[start] and not owner((start, end))):
        index.notes.append(f"{double:.1f} s of {recording.name} have two labels or a blank one, and are left out.")
    for video, run in groupby(pairwise(edges), owner):
        pieces = list(run)
        start, end = pieces[0][0], pieces[-1][1]
        if video:
            name = f"{video.name} at {round(start, 3):.10g}-{round(end, 3):.10g} s"
            yield video._replace(name=name, span=(start, end), group=video.group or video.name)
