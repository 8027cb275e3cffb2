"""The cache's layout, `KIND/SETTINGS-vVERSION/KEY`, and how to list and clear it.

`MUTOSCOPE_CACHE` may name a folder that holds other things too, so a file is ours only if both its folder and its
name show it.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from filelock import BaseFileLock, FileLock, Timeout
from platformdirs import user_cache_path

from mutoscope.files import expand_home

Kind = Literal["frames", "films", "samples", "features", "digests", "outputs"]

LOCK, MARK = ".lock", ".mutoscope"
# Format 1 left its features unmarked, and they must still be cleared.
OURS_UNMARKED = re.compile(r"features/[0-9a-f]{64}")
OUR_FILE = re.compile(r"(?P<entry>[0-9a-f]{32}).*|(\.|\.?sheet-)[0-9a-f]{32}.*|verified")


class CacheFolder(NamedTuple):
    kind: Kind
    path: Path
    entries: int
    bytes: int


def lock_of(folder: Path) -> BaseFileLock:
    """Return the lock that a process holds while it fills or clears the folder."""
    return FileLock(folder / LOCK)


def mark_as_ours(folder: Path) -> None:
    if not (folder / MARK).exists():  # only its owner may touch it again
        (folder / MARK).touch()


def cache_folders() -> list[CacheFolder]:
    found = []
    for kind in get_args(Kind):
        for path in sorted(cache_root().glob(f"{kind}/*/")):
            if OURS_UNMARKED.fullmatch(f"{kind}/{path.name}") or os.path.isfile(path / MARK):  # noqa: PTH113
                files = list(_our_files(path))
                entries = {name["entry"] for name, _ in files} - {None}
                found.append(CacheFolder(kind, path, len(entries), sum(size for _, size in files)))
    return found


def clear_folder(folder: Path) -> bool:
    """Delete our files, and the folder if that empties it. If it is being filled, do nothing and return False."""
    try:
        lock = lock_of(folder).acquire(blocking=False)
    except Timeout:
        return False
    with lock:
        for name in [*(name[0] for name, _ in _our_files(folder)), MARK]:
            (folder / name).unlink(missing_ok=True)
        with suppress(PermissionError):  # Windows keeps an open file
            (folder / LOCK).unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()
        folder.parent.rmdir()
    return True


def _our_files(folder: Path) -> Iterator[tuple[re.Match[str], int]]:
    """Yield the names and sizes of our files, which another process may be deleting."""
    with suppress(FileNotFoundError), os.scandir(folder) as files:
        for file in files:
            if (name := OUR_FILE.fullmatch(file.name)) and file.is_file(follow_symlinks=False):
                with suppress(FileNotFoundError):
                    yield name, file.stat().st_size


def cache_root() -> Path:
    """Return the folder of everything that can be computed again. `MUTOSCOPE_CACHE` moves it."""
    return expand_home(os.environ.get("MUTOSCOPE_CACHE") or user_cache_path("mutoscope")).absolute()
