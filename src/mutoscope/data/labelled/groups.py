"""`--data.groups`: which videos show one person, animal or recording."""

import csv
import io
import re
import unicodedata
from collections import defaultdict
from pathlib import Path, PurePosixPath

from mutoscope.clips import Video, VideoIndex
from mutoscope.errors import UserError
from mutoscope.files import expand_home
from mutoscope.media import VIDEO_SUFFIXES
from mutoscope.text import is_table, read_text

EXAMPLE = "Give a .csv file, a pattern such as '^([a-z]+)_' for anna_1.mp4, or null for no groups."


def assign_groups(index: VideoIndex, groups: str) -> None:
    """Give each video its group. `groups` is a CSV file of videos and groups, or a pattern to find in their names."""
    found = _from_table(index, expand_home(groups)) if is_table(groups) else _from_pattern(index, groups)
    if lacking := [video.name for video in index.videos if not found.get(video.name)]:
        more = f" and {len(lacking) - 1:,} more" if len(lacking) > 1 else ""
        raise UserError(
            f"--data.groups {groups} gives no group to {lacking[0]}{more}"
            f". Every video needs one, or it might be both learned from and tested on. {EXAMPLE}"
        )
    # "Anna" and "anna " are one person.
    index.videos = [video._replace(group=_plain(found[video.name])) for video in index.videos]
    _check(index, groups)


def _check(index: VideoIndex, option: str) -> None:
    groups_of = defaultdict(set)
    for video in index.videos:
        groups_of[video.label].add(str(video.group))
    distinct = sorted(set().union(*groups_of.values()))
    examples = ", ".join(distinct[:3])
    if len(distinct) < 2:
        raise UserError(f"--data.groups {option} puts every video in one group, {examples}. Make two or more.")
    if len(lone := [label for label, groups in groups_of.items() if len(groups) == 1]) == len(groups_of):
        raise UserError(
            f"--data.groups {option} gives each class one group ({examples}), so none can be set aside. "
            "A group is a person, an animal or a recording, and not a class."
        )
    if lone:
        index.notes.append(f"All of {', '.join(lone[:3])} lies in one group, and can't be both learned and tested.")
    if len(distinct) == len(index.videos):
        index.notes.append(f"Each video is a group of its own ({examples}), which is as good as having no groups.")


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip("\0").strip().casefold()


def _from_pattern(index: VideoIndex, pattern: str) -> dict[str, str]:
    """Return the pattern's parenthesised parts, or all that it matches. With a slash in it, it sees folders too."""
    try:
        compiled = re.compile(pattern, re.IGNORECASE)
    except re.error as error:
        raise UserError(f"--data.groups {pattern} is not a regular expression: {error}. {EXAMPLE}") from error
    texts = {video.name: video.name if "/" in pattern else video.path.name for video in index.videos}
    matches = {name: compiled.search(text) for name, text in texts.items()}
    return {name: "/".join(match.groups("")) or match[0] for name, match in matches.items() if match}


def _from_table(index: VideoIndex, path: Path) -> dict[str, str]:
    text = read_text(path)
    first_line = text.lstrip().partition("\n")[0]
    try:  # spreadsheets in much of Europe save with semicolons
        reader = csv.reader(io.StringIO(text), delimiter=max(",;\t", key=first_line.count), skipinitialspace=True)
        rows = [row for row in reader if any(map(str.strip, row))]
    except csv.Error as error:
        raise UserError(f"{path} is not a CSV file: {error}.") from error
    known = _names(index.videos)
    video_column, group_column = _columns(path, rows, known)
    found: dict[str, str] = {}
    for row in rows:
        cell, group = (row[column] if column < len(row) else "" for column in (video_column, group_column))
        if len(named := _named(cell, known)) > 1:
            raise UserError(f"{cell} in {path} may be {named[0]} or {named[1]}. Write it with its folders.")
        if not named:
            is_heading = not group.strip() or not (found or Path(cell).suffix.lower() in VIDEO_SUFFIXES)
            index.missing += [] if is_heading else [Video(Path(cell), name=cell)]
        elif _plain(found.setdefault(named[0], group)) != _plain(group):
            raise UserError(f"{path} puts {cell} in both {found[named[0]]} and {group}. Keep one.")
    copies = {skipped.path.name for skipped in index.skipped}
    index.missing = [video for video in index.missing if video.path.name not in copies]
    return found


def _names(videos: list[Video]) -> dict[str, list[str]]:
    """Return every way to write a video: with its last few folders or none, and with or without its ending."""
    known = defaultdict(list)
    for video in videos:
        parts = PurePosixPath(video.name).parts
        for tail in (PurePosixPath(*parts[start:]) for start in range(len(parts))):
            for spelling in {str(tail), str(tail.with_suffix(""))}:
                known[_plain(spelling)].append(video.name)
    return dict(known)


def _named(cell: str, known: dict[str, list[str]]) -> list[str]:
    """Return the videos that a cell may mean. It may begin with folders that lie above the dataset."""
    parts = _plain(cell).replace("\\", "/").split("/")
    # A path that names another class's folder isn't shortened to a bare file name.
    tails = ("/".join(parts[start:]) for start in range(max(len(parts) - 1, 1)))
    return next((known[tail] for tail in tails if tail in known), [])


def _columns(path: Path, rows: list[list[str]], known: dict[str, list[str]]) -> tuple[int, int]:
    """Return the column that names most videos, and the one that is headed `group`, or else the only other."""
    used = sorted({column for row in rows for column, cell in enumerate(row) if cell.strip()})
    hits = {
        column: len({name for row in rows for name in _named("".join(row[column : column + 1]), known)})
        for column in used
    }
    if len(used) < 2 or not any(hits.values()):
        example = next(iter(known.values()))[0]
        raise UserError(f"{path} must have a row for each video, with its name and its group, as in: {example},anna")
    video = max(used, key=hits.__getitem__)
    headed = [column for column, cell in enumerate(rows[0]) if _plain(cell) in ("group", "groups")]
    if len(others := headed or [column for column in used if column != video]) > 1:
        raise UserError(f"{path} has {len(used)} columns. Head the one that holds the groups with: group")
    return video, others[0]
