"""A classifier as one ONNX file, for use without mutoscope or torch."""

import json
import warnings
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn

from mutoscope.batches import to_unit
from mutoscope.errors import UserError
from mutoscope.files import replacing
from mutoscope.models import load_classifier
from mutoscope.nets.classifier import Classifier, mean_and_trend


class _WholeVideo(nn.Module):
    """One video's clips, as uint8 RGB `(N, T, H, W, 3)`, to its scores `(1, classes)`."""

    def __init__(self, classifier: Classifier) -> None:
        super().__init__()
        self.classifier = classifier

    def forward(self, clips: Tensor) -> Tensor:
        outputs = self.classifier.clip_outputs(to_unit(clips.float()).movedim(-1, 2))
        return self.classifier.scores(self.classifier.summarise(*mean_and_trend(outputs)))


def export_onnx(run: str | Path, out: Path, trust_code: bool = False) -> None:
    """Write a classifier with its preprocessing. The file's metadata has its `classes` and its `clip_spec`."""
    if find_spec("onnxscript") is None:
        raise UserError("Exporting to ONNX needs onnx and onnxscript: pip install 'mutoscope[onnx]'")
    classifier, remedy = load_classifier(run, trust_code), "Export it to a folder, or probe with another encoder."
    if not classifier.encoder.exportable:
        raise UserError(f"The encoder of {run} can't be exported to ONNX, since it calls OpenCV. {remedy}")
    spec = classifier.encoder.clip_spec
    example = torch.zeros(2, spec.frames, *spec.size, 3, dtype=torch.uint8)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                _WholeVideo(classifier).eval(),
                (example,),
                input_names=["clips"],
                output_names=["scores"],
                dynamic_shapes=({0: "N"},),
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise UserError(f"The encoder of {run} can't be exported to ONNX: {cause} {remedy}") from error
    assert program is not None
    metadata = program.model.metadata_props
    metadata |= {
        "classes": json.dumps(classifier.classes),
        "clip_spec": json.dumps(asdict(spec) | {"stride": spec.stride, "span": spec.span, "hop": spec.hop}),
    }
    with replacing(out) as partial:
        program.save(partial, external_data=False)
