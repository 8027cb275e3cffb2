"""Hub models, the user's own modules and joined lists; the feature cache, the untrained control and `compare`."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import torch
import transformers
from hub_models import image_model, timm_model, video_model
from labelled_videos import PEOPLE, blinking, class_folders
from miniatures import noise_frames
from moving_videos import moving
from tiny import quiet_trainer, stored_weights
from torch import nn
from torch.nn import functional as F

import mutoscope
from mutoscope import ClipSpec, LabelledDataModule, embed_videos, load_encoder, nets
from mutoscope.errors import UserError
from mutoscope.metrics.predictions import Predictions, write_scores
from mutoscope.storage.hub import WeightsUnavailable

REAL_HUB = {name: getattr(huggingface_hub.constants, name) for name in ("HF_HUB_OFFLINE", "HF_HUB_CACHE")}


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    return class_folders(tmp_path_factory.mktemp("videos"), PEOPLE[:3])


@pytest.fixture
def from_the_hub(monkeypatch):
    for name, value in REAL_HUB.items():
        monkeypatch.setattr(huggingface_hub.constants, name, value)

    def load(name):
        try:
            return load_encoder(f"hf:{name}")
        except WeightsUnavailable:
            pytest.skip("the model hub can't be reached")

    return load


def unit(features):
    return F.normalize(features).detach().numpy()


def test_an_image_model_gives_what_its_own_processor_and_code_give():
    (model, processor), frames = image_model("m"), noise_frames(1, 40, 40)
    expected = model(**processor(frames[0], return_tensors="pt")).pooler_output
    for name in ("hf:m", "m"):
        assert embed_videos(name, frames).features == pytest.approx(unit(expected), abs=1e-5)


def test_a_video_model_does_and_a_short_video_is_stretched_to_its_clip():
    (model, processor), frames = video_model("m"), noise_frames(25, 32, 32)
    for length, times in ((25, [0, 8, 16, 24]), (7, [0, 2, 4, 6])):
        expected = model(**processor(list(frames[times]), return_tensors="pt")).last_hidden_state.mean(1)
        assert embed_videos("hf:m", frames[:length]).features == pytest.approx(unit(expected), abs=1e-5)


def test_a_timm_model_does():
    model, frames = timm_model("m"), noise_frames(1, 40, 40)
    pixels = (torch.from_numpy(frames[:, 4:36, 4:36]) / 255 - torch.tensor([0.2, 0.4, 0.6])) / 0.5
    expected = model.forward_features(pixels.movedim(3, 1)).mean((2, 3))
    assert embed_videos("hf:m", frames).features == pytest.approx(unit(expected), abs=1e-5)


def test_dinov2(from_the_hub):
    encoder, frames = from_the_hub(name := "facebook/dinov2-small"), moving([("still", 1)], 0, size=(120, 160))
    pixels = transformers.AutoImageProcessor.from_pretrained(name)(frames[0], return_tensors="pt")
    expected = transformers.AutoModel.from_pretrained(name)(**pixels).pooler_output
    assert (embed_videos(encoder, frames).features @ unit(expected).T).item() > 0.98  # the two scalers differ a little


def test_x_clip(from_the_hub):
    encoder = from_the_hub("microsoft/xclip-base-patch32")
    assert (encoder.channels, encoder.clip_spec.frames, encoder.clip_spec.size) == (512, 8, (224, 224))


def test_code_that_comes_with_a_model_never_runs():
    image_model("m")
    Path("m/theirs.py").write_text(f"open({str(Path('ran').resolve())!r}, 'w')")
    classes = dict.fromkeys(("AutoConfig", "AutoModel", "AutoImageProcessor"), "theirs.Thing")
    for file in map(Path, ("m/config.json", "m/preprocessor_config.json")):
        file.write_text(json.dumps(json.loads(file.read_text()) | {"auto_map": classes}))
    assert load_encoder("hf:m").channels == 16
    Path("m/config.json").write_text(json.dumps({"model_type": "theirs", "auto_map": classes}))
    with pytest.raises(UserError, match="needs no code of its own"):
        load_encoder("hf:m")
    assert not Path("ran").exists()


def test_mistaken_names(refused, videos, monkeypatch):
    assert "write hf:some/model" in refused("probe", videos, "--encoder=some/model")
    assert "Check its name and the connection" in refused("probe", videos, "--encoder=hf:some/model")
    assert "--groups (x) gives no group" in refused("probe", videos, "--encoder=motion", "--groups=(x)")
    unreachable = refused("probe", videos)
    assert "786 MB" in unreachable
    assert "didn't supply them" in unreachable
    monkeypatch.setattr("mutoscope.nets.hub.find_spec", lambda name: None)
    assert "mutoscope[hub]" in refused("probe", videos, "--encoder=hf:some/model")


def test_joined_models_are_probed_tuned_and_embedded_and_their_runs_need_no_folder(cli, videos):
    image_model("image"), video_model("video"), timm_model("timm")
    cli("embed", "[hf:timm,image]", videos, "--out=both.npz")
    alone = np.hstack([embed_videos(name, videos).features for name in ("timm", "image")])
    with np.load("both.npz") as both:
        assert both["features"] == pytest.approx(alone / 2**0.5, abs=1e-5)

    result = json.loads(cli("probe", videos, "--encoder=hf:image", "--encoder=hf:video", "--out=probe", "--json").out)
    assert (result["count"], result["skipped"]) == (9, 0)
    brief = ["--data.samples=2", "--data.gap=1", "--data.batch_size=2", "--trainer.max_steps=2"]
    start = ["--model.init_from=[hf:timm,hf:image]", "--trainer.default_root_dir=tuned", "--trainer.accelerator=cpu"]
    cli("fit", "-c=action/quick", f"--data.root={videos}", *brief, *start)
    name = "embeddings.patch_embeddings.projection.weight"
    tuned = stored_weights("tuned")[f"network.encoder.members.1.body.{name}"]
    assert not torch.equal(tuned, load_encoder("image").body.state_dict()[name])
    for folder in ("image", "video", "timm"):
        shutil.rmtree(folder)
    for run in ("probe", "tuned"):
        assert mutoscope.classify_videos(run, blinking("red", 9)).scores.sum() == pytest.approx(1)
    assert json.loads(cli("test", "-c=probe/config.yaml", "--json").out)["accuracy"] == result["accuracy"]


class MeanColour(nn.Module):
    clip_spec = ClipSpec((32, 32), frames=2)

    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.ones(3))

    def forward(self, clips):
        return clips.mean((1, 3, 4)) * self.gain


def test_a_module_of_ones_own(videos):
    colour = np.full((3, 8, 8, 3), (30, 0, 40), np.uint8)
    assert embed_videos(MeanColour(), colour).features == pytest.approx(np.array([[0.6, 0, 0.8]]), abs=1e-5)
    assert load_encoder(nn.Conv2d(3, 5, 32, 32)).clip_spec.frames == 1
    with pytest.raises(UserError, match="Set its `clip_spec`"):
        load_encoder(nn.Linear(7, 2))

    probe, trainer = mutoscope.SceneProbeModule([MeanColour(), nets.GeometryEncoder(2, 1)]), quiet_trainer()
    assert trainer.test(probe, datamodule=LabelledDataModule(videos), verbose=False)[0]["test/accuracy"] > 0.8
    assert probe.network(torch.from_numpy(blinking("red", 9)).movedim(3, 1)[None]).argmax() == 2

    tuned, trainer = mutoscope.ActionFinetuneModule(module := MeanColour()), quiet_trainer(max_steps=2)
    trainer.fit(tuned, datamodule=LabelledDataModule(videos, samples=2, batch_size=4))
    assert (module.gain != 1).all()
    trainer.save_checkpoint("own.ckpt")
    with pytest.raises(UserError, match="MeanColour of your own"):
        mutoscope.load_classifier("own.ckpt")
    again = mutoscope.ActionFinetuneModule.load_from_checkpoint("own.ckpt", init_from=MeanColour())
    assert torch.equal(again.network.encoder.body.gain, module.gain)


def test_features_are_cached_by_content_and_by_weights(cli, videos, monkeypatch):
    torch.manual_seed(1)  # or the control would draw the same weights
    image_model("m")
    first = json.loads(cli("probe", videos, "--encoder=m", "--json").out)
    clips, pooled = [], nets.HubEncoder.pooled
    monkeypatch.setattr(nets.HubEncoder, "pooled", lambda self, some: clips.extend(some) or pooled(self, some))
    second = json.loads(cli("probe", shutil.copytree(videos, "moved"), "--encoder=m", "--json").out)
    assert (len(clips), second["C"], second["accuracy"]) == (0, first["C"], first["accuracy"])
    control = json.loads(cli("probe", videos, "--encoder=m", "--untrained", "--json").out)
    assert len(clips) == 9
    assert control["encoder"].endswith("m, untrained")


def test_compare_pairs_videos_and_counts_groups(cli, refused):
    names, labels = np.arange(40).astype(str), np.arange(40) % 2
    truth = Predictions(np.array(["a", "b"]), names, labels, np.arange(10).repeat(4).astype(str), np.empty(0), names)
    wrong = {"base": np.arange(40) % 4 == 0, "perfect": np.zeros(40, bool), "lucky": np.arange(40) % 4 == 0}
    wrong["lucky"][0] = False
    for run, mistakes in wrong.items():
        Path(run).mkdir()
        write_scores(Path(run), replace(truth, scores=np.eye(2)[labels ^ mistakes]))
    result = json.loads(cli("compare", *wrong, "--json").out)
    assert [run["accuracy"] for run in result["runs"]] == [0.75, 1, 0.775]
    assert (result["count"], result["groups"]) == (40, 10)
    assert [(pair["difference"], pair["verdict"]) for pair in result["differences"]] == [
        (pytest.approx(0.25), "better"),
        (pytest.approx(0.025), "not told apart"),
        (pytest.approx(-0.225), "worse"),
    ]
    assert "perfect against base: +25.0%" in cli("compare", "base", "perfect").out
    assert "two tested runs" in refused("compare", "base")
