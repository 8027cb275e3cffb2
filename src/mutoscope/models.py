"""The one place where a name, a run, a checkpoint or an export becomes a network: on the CPU, in eval mode."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import torch
from safetensors.torch import load_file
from torch import nn

from mutoscope import nets
from mutoscope.clips import ClipSpec, VideoIndex
from mutoscope.errors import UserError
from mutoscope.files import expand_home
from mutoscope.media import VIDEO_SUFFIXES
from mutoscope.metrics.i3d import load_i3d
from mutoscope.nets.hub import require_hub_libraries
from mutoscope.nets.network import Network, class_of, load_weights, restore
from mutoscope.storage.hub import download
from mutoscope.storage.networks import Stored, is_trained, not_a_run, read_stored
from mutoscope.storage.run_folder import RUNS
from mutoscope.text import console, did_you_mean

DiscriminatorKind = Literal["video", "image"]
type EncoderName = str | Path | nn.Module | Sequence[str | Path | nn.Module]
HUB, BEST_FROM_THE_HUB = "hf:", "hf:microsoft/xclip-base-patch32"
HUB_NAME = r"\w[\w.-]*/\w[\w.-]*"
HUB_ADDRESS = re.compile(rf"(?:hf:)?(?:hf://|hf[-_]hub:|(?:https?://)?(?:huggingface|hf)\.co/)({HUB_NAME}).*")
HUB_NICKNAMES = {"xclip": BEST_FROM_THE_HUB, "dinov2": "hf:facebook/dinov2-small", "resnet50": "hf:microsoft/resnet-50"}
RESNET_REPOSITORY, RESNET_FILE = "timm/resnet18.a1_in1k", "model.safetensors"
KINDS = {"gan": "a video GAN", "flow": "a flow network", "classifier": "a classifier", "encoder": "an encoder"}


class Source(NamedTuple):
    """What the user named, with the options that say how to load it."""

    name: str | Path
    trust_code: bool = False
    discriminator: DiscriminatorKind = "video"

    def read(self, kind: str | None = None, remedy: str = "Name another run.") -> Stored:
        path = expand_home(self.name)
        if not is_trained(path) and path.suffix.lower() in VIDEO_SUFFIXES:
            raise not_a_run(self.name, "A command takes the run first, and then the videos.")
        stored = read_stored(path)
        if kind and stored["kind"] != kind:
            holds = KINDS.get(stored["kind"], stored["kind"])
            raise UserError(f"{self.name} holds {holds}, and this needs {KINDS[kind]}. {remedy}")
        return stored

    def restore[N: Network](self, base: type[N], stored: Stored) -> N:
        return restore(base, stored["network"], stored["weights"], self.name, self.trust_code)


class TrainedGenerator(NamedTuple):
    generator: nets.VideoGenerator
    steps: int


def load_generator(path: str | Path, trust_code: bool = False) -> TrainedGenerator:
    """Load a generator; from a run folder, its best.

    Args:
        path: A run folder, a checkpoint or an export.
        trust_code: Import the generator's class, if it is neither mutoscope's nor imported already.
    """
    source = Source(path, trust_code)
    generator = source.restore(nets.VideoGenerator, stored := source.read("gan"))
    generator.clip_spec = ClipSpec(**stored["clip_spec"])
    return TrainedGenerator(generator, stored["steps"])


def load_gan(path: str | Path) -> tuple[nets.VideoGenerator, nets.Discriminator, nets.Discriminator]:
    """Load a generator, with its image and its video discriminator."""
    source = Source(path)
    stored = source.read("gan")
    image, video = (
        restore(nets.Discriminator, stored["discriminators"][kind], _discriminator_weights(stored, kind), path)
        for kind in ("image", "video")
    )
    return source.restore(nets.VideoGenerator, stored), image, video


def load_flownet(path: str | Path) -> nets.FlowNetwork:
    """Load a geometry network; from a run folder, its best."""
    source = Source(path)
    return source.restore(nets.FlowNetwork, source.read("flow"))


def load_classifier(path: str | Path, trust_code: bool = False) -> nets.Classifier:
    """Load a fine-tuned or probed classifier, which is called on videos; from a run folder, its best."""
    source = Source(path, trust_code)
    remedy = f"Give it classes with: mutoscope probe VIDEOS --encoder {path}"
    return _classifier(source, source.read("classifier", remedy))


def load_encoder(
    name: EncoderName, discriminator: DiscriminatorKind = "video", trust_code: bool = False
) -> nets.Encoder:
    """Load an encoder, whose `clip_spec` says which clips to give it.

    Args:
        name: A run folder, checkpoint or export; `motion`, `i3d` or `resnet18`; `hf:ORG/NAME` or the folder of a timm
            or transformers model; any `nn.Module`; or a list of these, to be joined.
        discriminator: Which of a GAN's two.
        trust_code: Import a stored class, if it is neither mutoscope's nor imported already.
    """
    if isinstance(name, str) and name.startswith("[") and not Path(name).exists():
        name = [part.strip(" '\"") for part in name.strip("[]").split(",")]
    with torch.random.fork_rng([]):
        if isinstance(name, nn.Module):
            return name if isinstance(name, nets.Encoder) else nets.ModuleEncoder(name)
        if isinstance(name, str | Path):
            return _encoder(Source(name, trust_code, discriminator)).eval()
        if not (members := [load_encoder(member, discriminator, trust_code) for member in name]):
            raise UserError("The list of encoders is empty. Name one or more.")
        return members[0] if len(members) == 1 else nets.JoinedEncoder.of(members).eval()


def default_encoders(index: VideoIndex) -> list[str]:
    """Return the best encoders that we have measured for such videos, and say what they download."""
    if any(video.span for video in index.videos):
        console.print("Encoder: motion, which is quick enough for long recordings. --encoder chooses another.")
        return ["motion"]
    console.print(
        f"Encoders: motion and {BEST_FROM_THE_HUB}, whose 786 MB come from huggingface.co at their first use. "
        "--encoder motion needs no download."
    )
    return ["motion", BEST_FROM_THE_HUB]


def names_a_path(name: str) -> bool:
    return name not in NAMED_ENCODERS and not name.startswith(HUB)


def _encoder(source: Source) -> nets.Encoder:
    name = source.name
    if isinstance(name, str) and name in NAMED_ENCODERS:
        return NAMED_ENCODERS[name]()
    if address := HUB_ADDRESS.fullmatch(str(name)):
        raise UserError(f"{name} is an address. For the model hub's model, write {HUB}{address[1]}.")
    if str(name).startswith(HUB) or (not is_trained(name) and (expand_home(name) / "config.json").is_file()):
        return _hub_encoder(str(name).removeprefix(HUB))
    if not expand_home(name).exists():
        raise not_a_run(name, _encoder_meant(str(name)))
    stored = source.read()
    encoder = STORED_ENCODERS[stored["kind"]](source, stored)
    encoder.takes_bfloat16 = _was_in_bfloat16(stored)
    return encoder


def _encoder_meant(name: str) -> str:
    """Return advice for a name that is no encoder and no path."""
    if "," in name:
        return f"To join several encoders, write [{name}]."
    if re.fullmatch(HUB_NAME, name) and (owner := Path(name).parent) != RUNS and not owner.exists():
        return f"For the model hub's, write {HUB}{name}."
    others = f"The built-in encoders are {', '.join(NAMED_ENCODERS)}, and the model hub's are written {HUB}ORG/NAME."
    return others if "/" in name else f"{did_you_mean(name, NAMED_ENCODERS, '', HUB_NICKNAMES)} {others}".strip()


def _was_in_bfloat16(stored: Stored) -> bool:
    return stored.get("precision") == "bf16-mixed"


def _classifier(source: Source, stored: Stored) -> nets.Classifier:
    classifier = source.restore(nets.Classifier, stored)
    classifier.encoder.clip_spec = ClipSpec(**stored["clip_spec"])
    classifier.seen, classifier.encoder.seen = stored["seen"], stored["encoder_seen"]
    classifier.encoder.takes_bfloat16 = _was_in_bfloat16(stored)
    return classifier


def _pretrained_encoder(source: Source, stored: Stored) -> nets.Encoder:
    encoder = source.restore(nets.Encoder, stored)
    encoder.clip_spec = ClipSpec(**stored["clip_spec"])
    return encoder


def _discriminator(source: Source, stored: Stored) -> nets.Encoder:
    kind, spec = source.discriminator, ClipSpec(**stored["clip_spec"])
    class_of(nets.Discriminator, recipe := stored["discriminators"][kind], source.trust_code)
    frames = spec.frames if kind == "video" else 1
    encoder = nets.DiscriminatorEncoder(recipe, spec.size, frames, spec.stride, spec.crop, spec.fps)
    load_weights(encoder.body, _discriminator_weights(stored, kind), source.name)
    return encoder


def _discriminator_weights(stored: Stored, kind: str) -> dict[str, torch.Tensor]:
    return {k.removeprefix(f"{kind}."): v for k, v in stored["discriminator_weights"].items() if k.startswith(kind)}


def _flow_encoder(source: Source, stored: Stored) -> nets.Encoder:
    shape = stored["network"]["init_args"]
    if issubclass(class_of(nets.FlowNetwork, stored["network"], source.trust_code), nets.PyramidFlow):
        pyramid = nets.PyramidFlowEncoder(shape["width"])
        load_weights(pyramid.body, stored["weights"], source.name)
        return pyramid
    with torch.device("meta"):  # its body is replaced
        encoder = nets.GeometryEncoder(shape["width"], shape["stages"], shape["batch_norm"])
    encoder.body = source.restore(nets.FlowNetS, stored).encoder
    return encoder


def _hub_encoder(name: str) -> nets.Encoder:
    require_hub_libraries(HUB + name)
    if expand_home(name).is_dir():
        return nets.HubEncoder.from_pretrained(expand_home(name))
    if not re.fullmatch(HUB_NAME, name):
        meant = did_you_mean(name, [], f"Write {HUB}ORG/NAME, as on the model's page.", HUB_NICKNAMES)
        raise UserError(f"{name} is neither a folder nor a model's name on the hub. {meant}")
    download(name, "config.json", f"the files of {name}", "Check its name and the connection, or name a folder.")
    return nets.HubEncoder.from_pretrained(name)


def _motion() -> nets.Encoder:
    """Return the motion encoder with a small random codebook, which is always the same."""
    torch.default_generator.manual_seed(0)
    return nets.MotionEncoder()


def _i3d() -> nets.Encoder:
    i3d = load_i3d().module
    assert isinstance(i3d, nets.i3d.I3D)
    encoder = nets.I3DEncoder(i3d.shapes)
    encoder.body = i3d
    return encoder


def _resnet18() -> nets.Encoder:
    remedy = f"Where there is a connection, run: hf download {RESNET_REPOSITORY} {RESNET_FILE}"
    path = download(RESNET_REPOSITORY, RESNET_FILE, "ResNet-18's weights", remedy)
    encoder = nets.ResNet18Encoder()
    load_weights(encoder.body, {k: v for k, v in load_file(path).items() if not k.startswith("fc.")}, path)
    return encoder


# Every source of encoders is a row in one of these.
NAMED_ENCODERS: dict[str, Callable[[], nets.Encoder]] = {"motion": _motion, "i3d": _i3d, "resnet18": _resnet18}
STORED_ENCODERS: dict[str, Callable[[Source, Stored], nets.Encoder]] = {
    "encoder": _pretrained_encoder,
    "gan": _discriminator,
    "flow": _flow_encoder,
    "classifier": lambda source, stored: _classifier(source, stored).encoder,
}
