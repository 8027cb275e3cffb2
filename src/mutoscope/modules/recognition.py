"""What fine-tuning and the probe share: an encoder to start from, and scoring whole videos."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from mutoscope.batches import UNRECORDED, DataNeeds, Seen, merge_seen
from mutoscope.clips import ClipSpec, Video, VideoPart
from mutoscope.errors import UserError
from mutoscope.metrics.predictions import NO_GROUPS, UNRECORDED_LABELS, Predictions, VideoMeans, write_scores
from mutoscope.models import DiscriminatorKind, load_encoder
from mutoscope.modules.base import TaskModule, gather
from mutoscope.nets import Classifier, Encoder, GeometryEncoder
from mutoscope.nets.network import build
from mutoscope.storage.formats import SECTION
from mutoscope.text import counted, first_few, listed


class _VideoOutput(NamedTuple):
    """A video's mean output over its clips, or else why it can't be read."""

    video: Video
    mean: np.ndarray | None
    clips: int
    fault: str | None
    notes: tuple[str, ...]


class Recognition(TaskModule):
    """A subclass says what its classifier is, what it computes of a clip, and what that predicts.

    Attributes:
        clip_spec: The clips that its classifier has learned from, or will.
        seen: The labelled videos that its classifier has learned from.
        predictions: Each held-out video's scores in the latest validation or test.
    """

    kind = "classifier"
    network: Classifier

    def start_from(
        self, init_from: Any, discriminator: DiscriminatorKind, classes: list[str] | None, *shape: Any
    ) -> Encoder:
        """Load or build the encoder, put a head on it, and return it. Call this after `save_hyperparameters`."""
        if isinstance(init_from, str | Path):
            encoder = load_encoder(init_from, discriminator)
        else:  # `load_from_checkpoint` passes a recipe
            encoder = GeometryEncoder(*shape) if init_from is None else build(Encoder, init_from)
        # A checkpoint holds the recipe in place of a path, so that it outlives what it started from.
        self.hparams["init_from"] = encoder.recipe()
        self._attach_head(encoder, classes or ["", ""])
        self.classes = classes
        self.clip_spec = encoder.clip_spec = replace(encoder.clip_spec, per_video=None, augmentable=False)
        self.seen: Seen = encoder.seen
        self.split_record: dict[str, Any] | None = None
        self.predictions: Predictions | None = None
        return encoder

    def classifier(self, encoder: Encoder, classes: list[str]) -> Classifier:
        raise NotImplementedError

    def clip_outputs(self, clips: Tensor, label: str) -> Tensor:
        """Return `(B, D)`, to be averaged over a video."""
        raise NotImplementedError

    def predict(self, means: np.ndarray, videos: Predictions, counts: np.ndarray) -> Predictions:
        """Return `videos` with their scores filled in."""
        raise NotImplementedError

    def needs(self) -> DataNeeds:
        return DataNeeds(clip_spec=self.clip_spec, classes=self.classes, split_record=self.split_record, seen=self.seen)

    def connect(self, datamodule: object, training: bool) -> None:
        super().connect(datamodule, training)
        if not (classes := self.data.classes or self.classes):
            raise UserError(f"{type(self).__name__} needs a LabelledDataModule, or its own `classes` option.")
        self.use_classes(classes)

    def use_classes(self, classes: list[str]) -> None:
        self.classes = self.hparams["classes"] = list(classes)
        if self.network.classes != self.classes:
            self._attach_head(self.network.encoder, self.classes)

    def record_training(self, seen_before: Seen) -> None:
        """Record that the classifier learns from the current data: its videos, its split and its clips."""
        self.seen, self.split_record = merge_seen(seen_before, self.data.seen), self.data.split_record
        self.clip_spec = self.data.clip_spec or self.clip_spec

    def exported(self) -> Classifier:
        return self.network

    def stored(self) -> dict[str, Any]:
        seen = {"seen": dict(self.seen), "encoder_seen": dict(self.network.encoder.seen)}
        return {"clip_spec": asdict(self.clip_spec), **seen}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint["split_record"] = self.split_record  # it names the videos, so an export goes without

    def restore(self, checkpoint: dict[str, Any]) -> None:
        super().restore(checkpoint)
        section, encoder = checkpoint[SECTION], self.network.encoder
        self.use_classes(section["network"]["init_args"]["classes"])
        self.clip_spec = encoder.clip_spec = ClipSpec(**section["clip_spec"])
        self.seen, encoder.seen = section["seen"], section["encoder_seen"]
        self.split_record = checkpoint.get("split_record")

    def on_validation_epoch_start(self) -> None:
        self._means, self._outputs = VideoMeans(), list[_VideoOutput]()

    def validation_step(self, part: VideoPart, batch_idx: int) -> None:
        mean, clips = self._means.add(part, lambda clips: self.clip_outputs(clips, part.video.label)) or (None, 0)
        if part.last:
            # A plain loader doesn't know what the network has learned from.
            is_seen = self.trainer.testing and part.video.id in self.needs().seen
            video = part.video._replace(split="train") if is_seen else part.video
            mean_array = None if mean is None else mean.numpy().copy()
            self._outputs.append(_VideoOutput(video, mean_array, clips, part.fault, part.notes))

    def on_validation_epoch_end(self) -> None:
        read = gather(self._outputs) if self.trainer.world_size > 1 else self._outputs
        read.sort(key=lambda one: one.video.name)
        self._faults = [f"{one.video.name}: {one.fault}" for one in read if one.fault and one.video.split != "train"]
        self._notes = [f"{one.video.name}: {', '.join(one.notes)}" for one in read if one.notes]
        usable, self._outputs = [one for one in read if one.mean is not None], []
        held_out = np.flatnonzero([one.video.split != "train" for one in usable])
        if len(self._faults) > len(held_out):
            raise UserError(f"Most of the videos can't be used. Mend or remove them:\n{listed(self._faults)}")
        if not len(held_out):
            raise UserError("The network has learned from every video that was read. Test it on others.")
        videos, means, counts, *_ = zip(*usable, strict=True)
        label_of = {name: label for label, name in enumerate(self.network.classes)}
        unscored = Predictions(
            np.array(self.network.classes),
            np.array([video.name for video in videos]),
            np.array([label_of[video.label] for video in videos]),
            np.array([video.group or video.name for video in videos]),
            np.empty(0),
            np.array([video.id for video in videos]),
        )
        self.predictions = predictions = self.predict(np.array(means), unscored, np.array(counts)).select(held_out)

        metrics = predictions.metrics()
        logged = {"accuracy": metrics["accuracy"]}
        logged |= {f"{name}_accuracy": metrics[name]["accuracy"] for name in ("top5", "clip") if name in metrics}
        # Unlike the accuracy of a few videos, this seldom ties; unlike the loss, one confident mistake can't swamp it.
        logged["soft_error"] = 1 - predictions.scores[np.arange(len(held_out)), predictions.labels].mean()
        stage = "test" if self.trainer.testing else "val"
        self.log_dict({f"{stage}/{name}": float(value) for name, value in logged.items()}, sync_dist=True)

    on_test_epoch_start, test_step = on_validation_epoch_start, validation_step
    on_test_epoch_end = on_validation_epoch_end

    def result(self, split: str, logged: dict[str, float]) -> dict[str, Any]:
        """Return the accuracies, with every video that should have been scored and wasn't."""
        assert self.predictions is not None
        result, report, whole = self.predictions.metrics(), self.data.split_reports.get(split), self.data.report
        notes = [] if result["groups"] else [NO_GROUPS]
        if UNRECORDED.keys() & self.needs().seen.keys():
            notes.append(UNRECORDED_LABELS)
        if report is None or whole is None:
            return result | {"skipped": len(self._faults), "notes": notes + self._faults}
        notes += report.notes
        if unreached := report.counts["videos"][split] - result["count"] - len(self._faults):
            notes.append(f"Left out, {counted(unreached, 'video')} beyond the Trainer's limit on batches.")
        left_out = {"unusable": [*report.skipped, *self._faults], "listed and missing": report.counts["missing"]}
        notes += [
            f"Left out, {counted(len(some), 'video')} {how}: {first_few(some)}."
            for how, some in left_out.items()
            if some
        ]
        if self._notes:
            notes.append(f"Reading changed {counted(len(self._notes), 'video')}: {first_few(self._notes)}.")
        if whole.partial:
            notes.append("This is a partial copy of the dataset, so its accuracy compares with no published one.")
        return result | {
            "skipped": len(left_out["unusable"]) + unreached,
            "missing": len(report.counts["missing"]),
            "partial": whole.partial,
            "notes": notes,
        }

    def write_predictions(self, folder: Path) -> None:
        if self.predictions:
            write_scores(folder, self.predictions)

    def _attach_head(self, encoder: Encoder, classes: list[str]) -> None:
        self.network = self.classifier(encoder, classes).to(self.device)
        self.network.encoder = encoder
