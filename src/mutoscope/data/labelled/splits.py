"""Which videos are trained, validated and tested on. No network is tested on a video or a group it learned from."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mutoscope.batches import DataNeeds, Seen
from mutoscope.clips import Video, VideoIndex, content_id
from mutoscope.media import UnreadableVideo, source_files
from mutoscope.seeds import derive_seed, hash_of
from mutoscope.storage.formats import FINGERPRINT
from mutoscope.text import counted

SPLITS = ("train", "validation", "test")
SEEN = "seen"
"""In place of validation or test, for a video that is not held out from the network."""
VALIDATION_SHARE = 0.15


class SplitSettings(NamedTuple):
    number: int
    test_share: float
    validation_share: float | None


class Splits:
    """Each video's split: as the module's record has it, if that was made with the same settings, or else new.

    A video is known by its content, and in the same folder also by its name, since it may have been encoded anew.

    Attributes:
        of: The splits, by video name.
        missing: The videos that a list or the record knows and that aren't there, each with any split that it has.
        notes: What a result must say about them.
    """

    def __init__(self, index: VideoIndex, root: Path | None, settings: SplitSettings, needs: DataNeeds) -> None:
        self.index, self.settings, self.needs = index, settings, needs
        folder = None if index.official else hash_of(root and str(root.resolve()))
        fingerprints = any(key.startswith(FINGERPRINT) for key in needs.seen)
        self.keys = {video.name: _keys(video, folder, fingerprints) for video in index.videos}
        self.missing = {video.name: None if needs.cross_validates else video.split for video in index.missing}
        self.notes: list[str] = []
        # A recording that is cut anew is still the same footage.
        wholes = {video.path: video.whole for video in index.videos if video.span and video.id}
        ids = {path: content_id(whole) for path, whole in wholes.items()}
        self._recordings = {video.name: [ids[video.path]] for video in index.videos if video.path in ids}
        self._record, self._absent = needs.split_record or {"videos": [], "groups": {}}, list[list[str]]()

        recorded = self._recorded_rows()
        if needs.split_record and self._record_applies(recorded):
            self.of = self._as_recorded(recorded)
        else:
            self.of, recorded = self._made_anew(), {}
            self._record = {"groups": {}}
        self._exclude_seen(recorded)
        self._note_unusual_splits()

    def record(self) -> dict[str, Any]:
        """Return what a module that learns from this split must keep, as plain data."""
        learned = self._learned()
        groups = {video.group: learned[video.name] for video in self.index.videos if video.group}
        return {
            "settings": None if self.needs.cross_validates else list(self.settings),
            "videos": [[name, split, *self.keys[name]] for name, split in learned.items()] + self._absent,
            "groups": groups | self._record["groups"],
        }

    def seen(self) -> Seen:
        """Return the videos that a module has seen once it has learned from this split."""
        learned = self._learned().items()
        return {
            key: role
            for role in ("validation", "train")  # the later wins, where a recording has both
            for name, split in learned
            if split == role
            for key in self.keys[name] + self._recordings.get(name, [])
        }

    def _learned(self) -> dict[str, str]:
        """Return the splits as the classifier sees them: after cross-validation, it learns from every video."""
        return dict.fromkeys(self.of, "train") if self.needs.cross_validates else self.of

    def _recorded_rows(self) -> dict[str, int]:
        """Return each video's row in the record, if it has one. Of rows that seem alike, one for training wins."""
        rows = sorted(enumerate(self._record["videos"]), key=lambda row: row[1][1] != "test")
        row_of = {key: number for number, (_, _, *keys) in rows for key in keys}
        known = {name: [row_of[key] for key in keys if key in row_of] for name, keys in self.keys.items()}
        return {name: numbers[0] for name, numbers in known.items() if numbers}

    def _record_applies(self, recorded: dict[str, int]) -> bool:
        rows = self._record["videos"]
        if self.index.official and any(
            (video.split == "test") != (rows[recorded[video.name]][1] in ("test", SEEN))
            for video in self.index.videos
            if video.name in recorded
        ):
            return False
        # Wholly other videos are all there to be tested on, unless they are there to be learned from.
        return self._record["settings"] in (None, list(self.settings)) if recorded else not self.needs.training

    def _as_recorded(self, recorded: dict[str, int]) -> dict[str, str]:
        rows, groups, present = self._record["videos"], self._record["groups"], set(recorded.values())
        self._absent = [row for number, row in enumerate(rows) if number not in present]
        if recorded:
            self.missing |= {name: split for name, split, *_ in self._absent}
        if added := len(self.keys) - len(recorded):
            self.notes.append(
                f"The run began without {added:,} of these videos. Each joins its group, or else the test."
            )
        new = {video.name: video.split or groups.get(video.group, "test") for video in self.index.videos}
        if not recorded and (untested := sum(split != "test" for split in new.values())):
            self.notes.append(f"Not scored: {counted(untested, 'video')} whose folder or group is not the test's.")
        return new | {name: rows[number][1] for name, number in recorded.items()}

    def _made_anew(self) -> dict[str, str]:
        number, test_share, validation_share = self.settings
        if self.needs.cross_validates:
            return dict.fromkeys(self.keys, "test")
        if self.index.official:
            return make_split(self.index.videos, 0, validation_share or 0, number)
        return make_split(
            self.index.videos, test_share, VALIDATION_SHARE if validation_share is None else validation_share, number
        )

    def _exclude_seen(self, recorded: dict[str, int]) -> None:
        """Mark as `SEEN` each test or validation video that the network has learned from, or whose group it has.

        One that only chose a checkpoint may do so again. In a recorded split, such as an official one, a group may lie
        in several splits, so only the video itself counts.
        """
        videos, seen = self.index.videos, self.needs.seen
        roles = {name: {seen[key] for key in keys if key in seen} for name, keys in self.keys.items()}
        roles_of_group: dict[str, set[str]] = defaultdict(set)
        for video in videos:
            of_recording = {seen[key] for key in self._recordings.get(video.name, []) if key in seen}
            roles_of_group[video.group or video.name] |= roles[video.name] | of_recording
        for video in videos:
            own = roles[video.name] if video.name in recorded else roles_of_group[video.group or video.name]
            if (self.of[video.name] == "test" and own) or (self.of[video.name] == "validation" and "train" in own):
                self.of[video.name] = SEEN
        if excluded := sum(split == SEEN for split in self.of.values()):
            self.notes.append(
                f"Not scored: {counted(excluded, 'video')} whose labels or group the network has learned from."
            )

    def _note_unusual_splits(self) -> None:
        splits_of = defaultdict(set)
        for video in self.index.videos:
            splits_of[video.group].add(self.of[video.name])
        if divided := sum(bool(group) and "test" in own and len(own) > 1 for group, own in splits_of.items()):
            self.notes.append(f"The given split has {counted(divided, 'group')} both in the test and outside it.")
        moved = any(video.split == "validation" and self.of[video.name] == "test" for video in self.index.videos)
        if moved and not self.needs.cross_validates:
            self.notes.append("There is no test folder, so val is tested on.")


def _keys(video: Video, folder: str | None, with_fingerprint: bool) -> list[str]:
    """Return what a video is known by, surest first. In an official list, that is its name."""
    by_content = [video.id, _fingerprint(video.path) if with_fingerprint else ""]
    by_name = hash_of((folder, video.name))
    return list(filter(None, [by_name, *by_content] if folder is None else [*by_content, by_name]))


def _fingerprint(video: Path) -> str:
    """Return what format 1 recorded: a hash of the size and middle bytes of a file, or of a folder's middle frame."""
    try:
        files = source_files(video)
        with files[len(files) // 2].open("rb") as file:
            size = file.seek(0, 2)
            file.seek(max(size - 2**14, 0) // 2)
            digest = hashlib.blake2b(b"%d %d " % (len(files), size) + file.read(2**14), digest_size=8)
    except OSError, UnreadableVideo:
        return ""
    return FINGERPRINT + digest.hexdigest()


def hold_out(videos: Sequence[Video], share: float, number: int) -> set[str]:
    """Return the names in some whole groups, near `share` of each class. Every class keeps a video to train on."""
    groups = defaultdict(list)
    for video in videos:
        groups[video.group or video.name].append(video)
    totals, held, names = Counter(video.label for video in videos), Counter[str](), set()
    wanted = {label: max(share * total, 1) for label, total in totals.items()}
    for group in sorted(groups, key=lambda group: derive_seed("split", number, group)) if share else []:
        counts = Counter(video.label for video in groups[group])
        gain = sum(abs(held[c] - wanted[c]) - abs(held[c] + more - wanted[c]) for c, more in counts.items())
        brings_a_class = any(not held[label] for label in counts)
        if (gain > 0 or brings_a_class) and all(held[c] + more < totals[c] for c, more in counts.items()):
            held += counts
            names |= {video.name for video in groups[group]}
    return names


def make_split(videos: Sequence[Video], test_share: float, validation_share: float, number: int) -> dict[str, str]:
    """Return each name's split. The splits that the videos have are kept, and the others are taken from training."""
    splits = {video.name: video.split or "train" for video in videos}
    given = set(splits.values())
    if "test" not in given and "validation" in given:  # the only videos set aside mustn't choose the checkpoint
        splits = {name: "test" if split == "validation" else split for name, split in splits.items()}
    for split, share in (("test", test_share), ("validation", validation_share)):
        if split not in splits.values():
            training = [video for video in videos if splits[video.name] == "train"]
            splits |= dict.fromkeys(hold_out(training, share, number), split)
    return splits
