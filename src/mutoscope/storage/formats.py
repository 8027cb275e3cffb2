"""The version of checkpoints and exports, and the migration of earlier ones. docs/runs.md describes the format."""

import re
from typing import Any

from mutoscope.errors import UserError
from mutoscope.seeds import hash_of

FORMAT = 2
SECTION = "mutoscope"
FINGERPRINT = "fingerprint "
"""Begins the key of a video that format 1 knew by a part of its bytes."""


def migrate(stored: Any, source: object) -> dict[str, Any]:
    """Bring a checkpoint, or an export with its tensors, to the current format in place, and return our section."""
    if not isinstance(stored, dict) or not isinstance(stored.get(SECTION), dict):
        raise UserError(f"{source} was not written by mutoscope. Name a run folder, its checkpoint or an export.")
    section = stored[SECTION]
    if (version := section.get("format")) not in range(1, FORMAT + 1):
        raise UserError(f"{source} has format {version}, and this release reads up to {FORMAT}. Upgrade mutoscope.")
    if version == 1:  # which named no kind
        section |= {"format": 2, "kind": "flow"}
        if "clip_format" in section:
            _gan_from_format_1(stored, section)
        elif "sample_format" in section:
            _classifier_from_format_1(stored, section)
    return section


def _gan_from_format_1(stored: dict[str, Any], section: dict[str, Any]) -> None:
    def renamed(weights: dict[str, Any]) -> dict[str, Any]:
        inner = {re.sub(r"^(critics\.\w+)\.discriminator\.", r"\1.network.", name): w for name, w in weights.items()}
        return {re.sub(r"^critics\.", "discriminators.", name): weight for name, weight in inner.items()}

    section |= {"kind": "gan", "clip_spec": section.pop("clip_format")}
    if "state_dict" in stored:
        stored["state_dict"] = renamed(stored["state_dict"])
        options = stored["hyper_parameters"]
        section["discriminators"] = {kind: options[f"{kind}_discriminator"] for kind in ("image", "video")}
    weights = stored.get("state_dict") or renamed(section["discriminator_weights"])
    section["discriminator_weights"] = {
        f"{match[1]}.{match[2]}": weight
        for name, weight in weights.items()
        if (match := re.fullmatch(r"discriminators\.(\w+)\.network\.(.*)", name))
    }


def _classifier_from_format_1(stored: dict[str, Any], section: dict[str, Any]) -> None:
    spec = section.pop("sample_format")
    spec["strides"] = [spec.pop("gap")]
    # Lightning filed the split under the datamodule's class name. An export has none.
    name = next((name for name, part in stored.items() if isinstance(part, dict) and "sides" in part), None)
    unrecorded = {"unrecorded": "train"}
    seen = unrecorded
    if name is not None:
        record = stored.pop(name)
        videos = [
            [video, split, hash_of((record["place"], video)), FINGERPRINT + fingerprint]
            if (fingerprint := record["fingerprints"].get(video))
            else [video, split, hash_of((None, video))]
            for video, split in record["sides"].items()
        ]
        stored["split_record"] = {"settings": None, "videos": videos, "groups": record["groups"]}
        seen = {key: split for _, split, *keys in videos for key in keys if split != "test"}
    earlier = unrecorded if stored.pop("has_seen_labels", False) else {}
    fine_tuned = spec["augmentable"] and not stored.get("hyper_parameters", {}).get("freeze")
    section |= {"kind": "classifier", "clip_spec": spec, "seen": seen | earlier}
    section["encoder_seen"] = seen | earlier if fine_tuned else earlier
