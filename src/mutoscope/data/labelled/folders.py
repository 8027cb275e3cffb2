"""Class folders, as people arrange them."""

import re
from collections import defaultdict
from os.path import commonpath
from pathlib import Path

from mutoscope.clips import Video, VideoIndex
from mutoscope.errors import UserError
from mutoscope.media import Skipped, find_videos

SPLIT_OF_FOLDER = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validate", "validation"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}


class NoClasses(UserError):
    """The folders name no classes, though a table may."""


def index_class_folders(root: Path, level: int | None) -> VideoIndex:
    """Index class folders. `level` counts from 1 below `root`, or from -1 above a video; None needs one clear level."""
    if not (paths := find_videos(root)):
        raise UserError(f"There are no videos in {root}. Give --data.root a folder with a folder for each class.")
    index = VideoIndex(str(root), [])
    # A video in `root` itself has no class, and mustn't hide that the others lie in one outer folder.
    above = {path: path.relative_to(root).parts[:-1] for path in paths}
    shared = len(Path(commonpath([Path(*folders) for folders in above.values() if folders] or [Path()])).parts)
    inner = {path: folders[shared:] for path, folders in above.items()}
    splits = _take_splits(inner)
    if level is None:
        _require_one_level(root, inner)
    for path in paths:
        if splits and path not in splits:
            index.skipped.append(Skipped(path, "it is in none of the folders train, val and test"))
        elif label := _folder_at(inner[path], 1) if level is None else _folder_at(above[path], level):
            name = "/".join([*above[path][shared:], path.name])
            index.videos.append(Video(path, label, splits.get(path), name=name))
        else:
            index.skipped.append(Skipped(path, "it is in no class's folder"))
    labels = {video.label for video in index.videos}
    if _name_splits(labels):
        raise NoClasses(
            f"The folders {', '.join(sorted(labels))} in {root} are splits, and not classes. "
            "Put each video into a folder that names its class, as in train/CLASS/video.mp4."
        )
    if len(labels) < 2:
        raise NoClasses(
            f"{root} must hold two classes or more, as a folder of videos for each. "
            "For labels in a table, give --data.labels its name, or save it there as labels.csv."
        )
    return index


def _name_splits(labels: set[str]) -> bool:
    """Return whether two of these names differ only in a split's name, as videos_train and videos_val do."""
    splits: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for label in labels:
        words = re.findall(r"[^\W\d_]+|\d+", label.lower())
        others = tuple(word for word in words if word not in SPLIT_OF_FOLDER)
        splits[others] |= {SPLIT_OF_FOLDER[word] for word in words if word in SPLIT_OF_FOLDER}
    return any(len(named) > 1 for named in splits.values())


def _folder_at(folders: tuple[str, ...], level: int) -> str | None:
    return folders[level - (level > 0)] if abs(level) <= len(folders) else None


def _take_splits(inner: dict[Path, tuple[str, ...]]) -> dict[Path, str]:
    """Return each video's split, if one level's folders are train, test and the like, and remove that level."""
    for depth in range(max(map(len, inner.values()))):
        # With no other folder, "train" may be a class: the vehicle.
        named = {path: folders[depth].lower() for path, folders in inner.items() if len(folders) > max(depth, 1)}
        splits = {path: SPLIT_OF_FOLDER[name] for path, name in named.items() if name in SPLIT_OF_FOLDER}
        if len(set(splits.values())) > 1:
            inner |= {path: f[:depth] + f[depth + 1 :] if path in splits else () for path, f in inner.items()}
            return splits
    return {}


def _require_one_level(root: Path, inner: dict[Path, tuple[str, ...]]) -> None:
    """`a/b/video` may be of class a or of class b, unless b is that one video's own folder."""
    held = defaultdict(list)
    for path, folders in inner.items():
        if len(folders) > 1:
            held[folders[:2]].append(path)
    repeated = len({second for _, second in held}) < len(held)
    if crowded := [paths for paths in held.values() if len(paths) > 1 or repeated]:
        example = crowded[0][0].relative_to(root)
        choices = ", ".join(f"{level} for {folder}" for level, folder in enumerate(example.parts[:-1], 1))
        raise UserError(f"Which folder names the class of {example}? Give --data.class_level: {choices}.")
