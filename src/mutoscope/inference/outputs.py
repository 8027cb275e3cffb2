"""What `--out` may replace: a file that the same command wrote, or with `--overwrite` any but inputs and records."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mutoscope.clips.cache import Cache
from mutoscope.errors import UserError
from mutoscope.files import expand_home, output_suffix
from mutoscope.media import UnreadableVideo, is_frame_sequence, is_image, source_files
from mutoscope.seeds import hash_of
from mutoscope.storage.networks import is_export_file
from mutoscope.storage.run_folder import RunFolder


@contextmanager
def guarding(
    out: str | None, command: str, inputs: Iterable[Path] = (), overwrite: bool = False, option: str = "--out"
) -> Iterator[None]:
    """Refuse an `out` that would lose a file, and remember what the block writes there."""
    if out is None:
        yield
        return
    path, written = expand_home(out), Cache("outputs", "written", 1)
    real = path.resolve()
    if is_export_file(real) or any(RunFolder(folder).keeps(real) for folder in real.parents):
        raise UserError(f"{out} is one of a run's own records. Give {option} another name.")
    if any(_belongs_to(real, video) for video in inputs):
        raise UserError(f"{out} is part of the input, which would be lost or changed. Give {option} another name.")
    is_file = bool(output_suffix(out))
    if is_file and os.path.lexists(path) and not overwrite and not written.get(_key(command, path)):
        raise UserError(
            f"{out} exists, and is not as mutoscope {command} left it. Give {option} another name, or add --overwrite."
        )
    yield
    if is_file:
        written.put(_key(command, path), {})


def _key(command: str, path: Path) -> str:
    if not path.is_file():
        return hash_of(None)
    with path.open("rb") as file:
        return hash_of((command, str(path.resolve()), hashlib.file_digest(file, "sha256").hexdigest()))


def _belongs_to(out: Path, video: Path) -> bool:
    """Return whether `out` is one of the video's files, or would become one of its frames."""
    folder = video if video.is_dir() else video.parent
    if is_image(out) and is_frame_sequence(video) and out.parent == folder.resolve():
        return True
    with suppress(OSError, UnreadableVideo):
        return out.exists() and any(map(out.samefile, source_files(video)))
    return False
