"""`--data.groups`: which videos show one person, animal or recording."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

lazy from scipy.cluster.hierarchy import DisjointSet

from mutoscope.clips import Video, VideoIndex
from mutoscope.clips.copies import COPIES_OF, find_copies
from mutoscope.errors import UserError
from mutoscope.files import expand_home
from mutoscope.media import VIDEO_SUFFIXES
from mutoscope.text import counted, first_few, is_table, read_rows

EXAMPLE = "Give a .csv file, a pattern such as '^([a-z]+)_' for anna_1.mp4, or null for no groups."


def assign_groups(index: VideoIndex, groups: str) -> None:
    """Give each video its group. `groups` is a CSV file of videos and groups, or a pattern to find in their names."""
    found = _from_table(index, expand_home(groups)) if is_table(groups) else _from_pattern(index, groups)
    if lacking := [video.recording for video in index.videos if not found.get(video.recording)]:
        more = f" and {len(lacking) - 1:,} more" if len(lacking) > 1 else ""
        raise UserError(
            f"--data.groups {groups} gives no group to {lacking[0]}{more}"
            f". Every video needs one, or it might be both learned from and tested on. {EXAMPLE}"
        )
    # "Anna" and "anna " are one person.
    index.videos = [video._replace(group=plain(found[video.recording])) for video in index.videos]
    _check(index, groups)


def join_copies(index: VideoIndex) -> None:
    """Put near-copies, with the rest of their groups, into one group."""
    recordings = {video.path: video.whole for video in index.videos}
    sources = list(recordings.values())
    copies = [[sources[place].path for place in places] for places in find_copies(sources)[0]]
    groups_in, groups = defaultdict(set), DisjointSet(video.group or video.name for video in index.videos)
    for video in index.videos:
        groups_in[video.path].add(video.group or video.name)
    joined = []
    for paths in copies:
        first, *others = set().union(*(groups_in[path] for path in paths))
        if any([groups.merge(first, other) for other in others]):  # noqa: C419 (each merges)
            joined.append(" and ".join(recordings[path].recording for path in paths[:2]))
    if joined:
        index.notes.append(
            f"Near-copies are left out together, in {counted(len(joined), 'case')}: {first_few(joined)}."
        )
    given = {video.group for video in index.videos}
    name_of = {
        group: min(subset & given, default=COPIES_OF + min(subset))
        for subset in groups.subsets()
        if len(subset) > 1
        for group in subset
    }
    # Where the user's own split parts copies, they are all trained on.
    parted = (paths for paths in copies if len({recordings[path].split for path in paths}) > 1)
    trained = {path for paths in parted for path in paths}
    index.videos = [
        video._replace(
            group=name_of.get(video.group or video.name, video.group),
            split="train" if video.path in trained else video.split,
        )
        for video in index.videos
    ]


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


def plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip("\0").strip().casefold()


def _from_pattern(index: VideoIndex, pattern: str) -> dict[str, str]:
    """Return the pattern's parenthesised parts, or all that it matches. With a slash in it, it sees folders too."""
    try:
        compiled = re.compile(pattern, re.IGNORECASE)
    except re.error as error:
        raise UserError(f"--data.groups {pattern} is not a regular expression: {error}. {EXAMPLE}") from error
    texts = {video.recording: video.recording if "/" in pattern else video.path.name for video in index.videos}
    matches = {name: compiled.search(text) for name, text in texts.items()}
    return {name: "/".join(match.groups("")) or match[0] for name, match in matches.items() if match}


def _from_table(index: VideoIndex, path: Path) -> dict[str, str]:
    rows, names = list(read_rows(path).values()), VideoNames({video.recording for video in index.videos})
    video_column, group_column = _columns(path, rows, names)
    found: dict[str, str] = {}
    for row in rows:
        cell, group = (row[column] if column < len(row) else "" for column in (video_column, group_column))
        named = names.find(cell, path)
        if not named:
            is_heading = not group.strip() or not (found or Path(cell).suffix.lower() in VIDEO_SUFFIXES)
            index.missing += [] if is_heading else [Video(Path(cell), name=cell)]
        elif plain(found.setdefault(named, group)) != plain(group):
            raise UserError(f"{path} puts {cell} in both {found[named]} and {group}. Keep one.")
    copies = {skipped.path.name for skipped in index.skipped}
    index.missing = [video for video in index.missing if video.path.name not in copies]
    return found


class VideoNames:
    """Knows every way to write each video: with its last few folders or none, and with or without its ending."""

    def __init__(self, names: Iterable[str]) -> None:
        self.spellings: dict[str, list[str]] = {}
        for name in sorted(names):
            parts = PurePosixPath(name).parts
            for tail in (PurePosixPath(*parts[start:]) for start in range(len(parts))):
                for spelling in {str(tail), str(tail.with_suffix(""))}:
                    self.spellings.setdefault(plain(spelling), []).append(name)

    def meant_by(self, cell: str) -> list[str]:
        """Return the videos that a cell may mean. It may begin with folders that lie above the dataset."""
        parts = plain(cell).replace("\\", "/").split("/")
        tails = ["/".join(parts[start:]) for start in range(len(parts))]
        found = next((self.spellings[tail] for tail in tails if tail in self.spellings), [])
        # A path that names another class's folder isn't shortened to a bare file name.
        is_bare = len(parts) > 1 and tails[-2] not in self.spellings
        return [name for name in found if not is_bare or "/" not in name]

    def find(self, cell: str, table: Path) -> str | None:
        """Return the one video that a cell means, if there is any."""
        named = self.meant_by(cell)
        if len(named := [name for name in named if plain(name) == plain(cell)] or named) > 1:
            raise UserError(f"{cell} in {table} may be {named[0]} or {named[1]}. Write it with its folders and ending.")
        return named[0] if named else None


def _columns(path: Path, rows: list[list[str]], names: VideoNames) -> tuple[int, int]:
    """Return the column that names most videos, and the one that is headed `group`, or else the only other."""
    used = sorted({column for row in rows for column, cell in enumerate(row) if cell.strip()})
    hits = {
        column: len({name for row in rows for name in names.meant_by("".join(row[column : column + 1]))})
        for column in used
    }
    if len(used) < 2 or not any(hits.values()):
        example = next(iter(names.spellings.values()))[0]
        raise UserError(f"{path} must have a row for each video, with its name and its group, as in: {example},anna")
    video = max(used, key=hits.__getitem__)
    headed = [column for column, cell in enumerate(rows[0]) if plain(cell) in ("group", "groups")]
    if len(others := headed or [column for column in used if column != video]) > 1:
        raise UserError(f"{path} has {len(used)} columns. Head the one that holds the groups with: group")
    return video, others[0]
