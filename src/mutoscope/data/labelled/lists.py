"""UCF101's and HMDB51's official splits."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from mutoscope.data.indexes import Record
from mutoscope.errors import UserError

UCF_LINE = re.compile(r"(?P<name>(?P<label>\w+)/v_\w+_g(?P<group>\d+)_c\d+\.avi)(\s+\d+)?", re.IGNORECASE)
# The six fields at the end describe the clip. What comes before names the video that it was cut from.
HMDB_LINE = re.compile(r"(?P<file>(?P<source>[^/]+?)((_[^_/]*){6})?\.avi)\s+(?P<tag>[012])", re.IGNORECASE)
HMDB_SIDES = {"1": "train", "2": "test"}


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except FileNotFoundError as error:
        raise UserError(f"{path} does not exist.") from error
    except UnicodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error


def find_lists(folder: Path, pattern: str, home: str) -> Path:
    """The folder of split lists, which lies in the dataset's folder or beside it."""
    for place in (folder, folder.absolute().parent):
        for depth in range(3):
            if found := sorted(path for path in place.glob("*/" * depth + pattern) if not path.name.startswith(".")):
                return found[0].parent
    raise UserError(f"No {pattern} lies in or beside {folder}. Get the official split lists from {home}.")


def _lines(path: Path, form: re.Pattern[str], example: str) -> Iterator[re.Match[str]]:
    if not (lines := read_text(path).rstrip().splitlines()):
        raise UserError(f"{path} is empty. Get the official list again.")
    for number, line in enumerate(lines, 1):
        if match := form.fullmatch(line.strip().replace("\\", "/")):
            yield match
        elif line.strip():
            raise UserError(f"Line {number} of {path} must be like {example}, not {line[:80]!r}. Get the list again.")


def _each_once(records: list[Record], lists: Path) -> list[Record]:
    sides: dict[str, Record] = {}
    for record in records:
        if sides.setdefault(record.name.lower(), record).split != record.split:
            raise UserError(f"The lists in {lists} put {record.name} on both sides. Get the official ones again.")
    return list(sides.values())


def ucf101_split(lists: Path, split: int) -> list[Record]:
    """Their paths are relative to the dataset's folder."""
    records = [
        Record(Path(line["name"]), line["label"], side, f"{line['label']}/{line['group']}", line["name"])
        for side in ("train", "test")
        for line in _lines(lists / f"{side}list{split:02}.txt", UCF_LINE, "YoYo/v_YoYo_g01_c01.avi")
    ]
    return _each_once(records, lists)


def hmdb51_split(lists: Path, split: int) -> list[Record]:
    records, ending = [], f"_test_split{split}.txt"
    for path in sorted(lists.glob(f"[!.]*{ending}")):
        label = path.name.removesuffix(ending)
        for line in _lines(path, HMDB_LINE, "a_golf_f_nm_np1_fr_med_0.avi 1"):
            if side := HMDB_SIDES.get(line["tag"]):
                name = f"{label}/{line['file']}"
                records.append(Record(Path(name), label, side, f"{label}/{line['source']}", name))
    return _each_once(records, lists)


def key_of(label: str, path: Path) -> tuple[str, str]:
    """What a listed video and a found one share, also if that was converted to another format, or to frames."""
    name = path.name.lower()
    return label.lower(), name if path.is_absolute() and path.is_dir() else PurePosixPath(name).stem
