"""What fine-tuning and the probe share: an encoder to start from, and scoring whole videos."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mutoscope.batches import UNRECORDED, DataNeeds, Seen, merge_seen
from mutoscope.clips import ClipSpec, Video, VideoPart
from mutoscope.clips.cache import Cache
from mutoscope.errors import UserError
from mutoscope.metrics.predictions import NO_GROUPS, UNRECORDED_LABELS, Predictions, write_scores
from mutoscope.metrics.segments import Labelled, Segment, score_segments
from mutoscope.metrics.summaries import Summaries, Summary
from mutoscope.models import DiscriminatorKind, load_encoder
from mutoscope.modules.base import TaskModule, gather
from mutoscope.nets import Classifier, Encoder, GeometryEncoder
from mutoscope.nets.network import build
from mutoscope.storage.formats import SECTION
from mutoscope.text import counted, first_few, listed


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
        self, init_from: Any, discriminator: DiscriminatorKind, untrained: bool, classes: list[str] | None, *shape: Any
    ) -> Encoder:
        """Load or build the encoder, put a head on it, and return it. Call this after `save_hyperparameters`."""
        if isinstance(init_from, dict):  # `load_from_checkpoint` passes a recipe
            encoder = build(Encoder, init_from)
        elif init_from is None:
            encoder = GeometryEncoder(*shape)
        else:
            encoder = load_encoder(init_from, discriminator)
            encoder = encoder.untrained() if untrained else encoder
        # A checkpoint holds the recipe in place of a path, so that it outlives what it started from.
        self.hparams["init_from"] = encoder.recipe()
        self._attach_head(encoder, classes or ["", ""])
        self.classes = classes
        self.clip_spec = encoder.clip_spec = replace(encoder.clip_spec, per_video=None, augmentable=False)
        self.seen: Seen = encoder.seen
        self.split_record: dict[str, Any] | None = None
        self.predictions: Predictions | None = None
        self._summaries: Summaries | None = None
        return encoder

    def classifier(self, encoder: Encoder, classes: list[str]) -> Classifier:
        raise NotImplementedError

    def clip_outputs(self, clips: Tensor, label: str) -> Tensor:
        """Return `(B, D)`, to be averaged over a video."""
        raise NotImplementedError

    def predict(self, summaries: np.ndarray, rows: Predictions, counts: np.ndarray) -> Predictions:
        """Return `rows` with their scores filled in. A row is a video of so many clips, or one clip of a segment."""
        raise NotImplementedError

    def feature_cache(self, dtype: torch.dtype) -> Cache | None:
        """Return where videos' summaries may be kept."""
        return None

    @property
    def summaries(self) -> Summaries:
        """Made at their first use in a stage, by when the weights are loaded."""
        dtype = torch.bfloat16 if self.trainer.precision == "bf16-mixed" else torch.float32
        self._summaries = self._summaries or Summaries(self.network.summarise, dtype, self.feature_cache(dtype))
        return self._summaries

    def is_known(self, video: Video) -> bool:
        return self.summaries.is_known(video)

    def needs(self) -> DataNeeds:
        trained = DataNeeds(clip_spec=self.clip_spec, classes=self.classes, split_record=self.split_record)
        return trained._replace(seen=self.seen, is_known=self.is_known)

    def connect(self, datamodule: object, training: bool) -> None:
        super().connect(datamodule, training)
        self._summaries = None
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
        self._read: list[tuple[Video, Summary | str]] = []

    def validation_step(self, part: VideoPart, batch_idx: int) -> None:
        summary = self.summaries.add(part, lambda clips: self.clip_outputs(clips, part.video.label))
        if outcome := part.fault or summary:
            # A plain loader doesn't know what the network has learned from.
            is_seen = self.trainer.testing and part.video.id in self.needs().seen
            self._read.append((part.video._replace(split="train") if is_seen else part.video, outcome))

    def on_validation_epoch_end(self) -> None:
        read, self._read, self._summaries = gather(self._read) if self.trainer.world_size > 1 else self._read, [], None
        read.sort(key=lambda one: (one[0].recording, one[0].span or ()))
        usable = [(video, summary) for video, summary in read if isinstance(summary, Summary)]
        self._faults = [f"{v.name}: {fault}" for v, fault in read if isinstance(fault, str) and v.split != "train"]
        self._notes = [f"{video.name}: {', '.join(summary.notes)}" for video, summary in usable if summary.notes]
        held_out = np.flatnonzero([video.split != "train" for video, _ in usable])
        if len(self._faults) > len(held_out):
            raise UserError(f"Most of the videos can't be used. Mend or remove them:\n{listed(self._faults)}")
        if not len(held_out):
            raise UserError("The network has learned from every video that was read. Test it on others.")
        videos, summaries = zip(*usable, strict=True)
        label_of = {name: label for label, name in enumerate(self.network.classes)}
        unscored = Predictions(
            np.array(self.network.classes),
            np.array([video.name for video in videos]),
            np.array([label_of[video.label] for video in videos]),
            np.array([video.group or video.name for video in videos]),
            np.empty(len(videos)),
            np.array([video.id for video in videos]),
        )
        lengths = np.array([len(summary.rows) for summary in summaries])
        owners, firsts = np.repeat(np.arange(len(videos)), lengths), lengths.cumsum() - lengths
        counts = (np.array([summary.clips for summary in summaries]) // lengths)[owners]
        rows = self.predict(np.concatenate([summary.rows for summary in summaries]), unscored.select(owners), counts)
        self.predictions = predictions = rows.merged(firsts).select(held_out)
        windows = np.split(rows.scores, firsts[1:])
        self._timelines = score_segments(
            Labelled(
                video.recording,
                Segment(video.span[0], video.span[1], int(rows.labels[firsts[n]])),
                summaries[n].times,
                windows[n],
            )
            for n in held_out
            if (video := videos[n]).span
        )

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
        result, report, whole = (
            self.predictions.metrics() | self._timelines,
            self.data.split_reports.get(split),
            self.data.report,
        )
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
