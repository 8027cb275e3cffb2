"""The backbones beside the plain baseline, which spells out the published networks."""

import baseline
import pytest
import torch
from torch import nn

from mutoscope import GeometryPretrainModule, nets
from mutoscope.errors import UserError
from mutoscope.nets.g3an import FactorisedAttention
from mutoscope.nets.gan import seeded_latents

GENERATORS = [nets.MoCoGANGenerator, nets.G3ANGenerator]


def weighted(network):
    kinds = nn.Conv2d, nn.Conv3d, nn.ConvTranspose2d, nn.ConvTranspose3d, nn.BatchNorm2d, nn.BatchNorm3d, nn.GRUCell
    return [layer for layer in network.modules() if isinstance(layer, kinds)]


def copy_weights(ours, plain):
    """With the spectral norm worked in, so that the two power iterations don't matter."""
    for mine, theirs in zip(weighted(ours.eval()), weighted(plain), strict=True):
        if hasattr(theirs, "weight_orig"):
            nn.utils.remove_spectral_norm(theirs)
        for name, weight in theirs.named_parameters():
            source = getattr(mine, name)
            assert source is None or source.shape == weight.shape
            weight.data = torch.zeros_like(weight) if source is None else source.detach().contiguous()
    for layer in weighted(ours):
        layer.training = True


def test_mocogans_generator_is_the_published_one():
    ours, plain = nets.MoCoGANGenerator(), baseline.MoCoGANGenerator()
    copy_weights(ours, plain)
    torch.manual_seed(1)
    appearance, motion = torch.randn(2, 50), torch.stack([torch.randn(2, 10) for _ in range(17)], 1)
    torch.manual_seed(1)
    torch.testing.assert_close(ours(appearance, motion), (plain(2).transpose(1, 2) + 1) / 2, rtol=0, atol=1e-4)


def test_g3ans_generator_is_the_published_one():
    ours, plain = nets.G3ANGenerator(), baseline.G3ANGenerator()
    copy_weights(ours, plain)
    torch.manual_seed(1)
    appearance, motion = torch.randn(2, 128), torch.randn(2, 1, 10)
    torch.manual_seed(1)
    torch.testing.assert_close(ours(appearance, motion), (plain(2).transpose(1, 2) + 1) / 2, rtol=0, atol=1e-3)


@pytest.mark.parametrize("backbone", ["MoCoGAN", "G3AN"])
def test_the_discriminators_are_the_published_ones(backbone, monkeypatch):
    built = []
    monkeypatch.setattr(baseline, "adam", built.append)
    getattr(baseline, backbone.lower())(1)
    clips = torch.rand(2, 16, 3, 64, 64)
    for kind, plain, pixels in zip(["Image", "Video"], built[1:], [clips[:, 0], clips], strict=True):
        ours = getattr(nets, f"{backbone}{kind}Discriminator")()
        copy_weights(ours, plain)
        torch.testing.assert_close(ours(pixels), plain(pixels.movedim(-3, 1) * 2 - 1), rtol=1e-3, atol=1e-4)


def test_the_default_flownet_is_the_published_one():
    ours, plain = GeometryPretrainModule().network, baseline.FlowNetS()
    assert sum(weight.numel() for weight in ours.parameters()) == 38_675_536
    assert sum(weight.numel() for weight in ours.encoder.parameters()) == 24_050_752
    for mine, theirs in zip(ours.parameters(), plain.parameters(), strict=True):
        theirs.data.copy_(mine)
    pairs = torch.rand(2, 2, 3, 192, 256)
    (expected,) = plain((pairs - pairs.mean((1, 3, 4), keepdim=True)).flatten(1, 2))
    found = ours.decode(ours.encoder(pairs), "flow")
    torch.testing.assert_close(found, [20 * flow for flow in reversed(expected)], rtol=0, atol=1e-3)


@pytest.mark.parametrize("backbone", ["MoCoGAN", "G3AN"])
@pytest.mark.parametrize(("size", "frames"), [(32, 4), (64, 12), (128, 32)])
def test_other_sizes_and_lengths(backbone, size, frames):
    clips = getattr(nets, f"{backbone}Generator")(size, frames, 2).sample(3)
    assert clips.shape == (3, frames, 3, size, size)
    assert 0 <= clips.min() <= clips.max() <= 1
    assert len(getattr(nets, f"{backbone}VideoDiscriminator")(size, frames, 2)(clips)) == 3


@pytest.mark.parametrize("kind", GENERATORS)
@pytest.mark.parametrize("frames", [3, 16, 37, 100])
def test_a_clip_made_in_pieces_is_the_clip_made_whole(kind, frames):
    generator = kind(32, 16, 2)
    for _ in range(30):  # so that BatchNorm's statistics fit, and the frames differ
        generator.sample(2)
    whole = generator.eval()(*seeded_latents(generator, [4, 9], 1, frames))[:, :frames]
    assert whole.diff(dim=1).abs().mean() > 1e-3
    torch.testing.assert_close(nets.generate(generator, [4, 9], 1, frames), whole)


@pytest.mark.parametrize("kind", GENERATORS)
def test_a_clip_depends_on_its_seed_and_id_alone(kind):
    generator, state = kind(32, 16, 2), torch.get_rng_state()
    clips = nets.generate(generator, range(20), 7)
    torch.testing.assert_close(nets.generate(generator, [19], 7)[0], clips[19])
    assert not torch.equal(nets.generate(generator, [19], 8)[0], clips[19])
    assert generator.training
    assert torch.equal(torch.get_rng_state(), state)


def test_attention_starts_shut_and_is_unscaled_over_time_then_space():
    attention, video = FactorisedAttention(16), torch.randn(2, 16, 3, 2, 2)
    assert torch.equal(attention(video), video)

    def attend(part, x):
        return x + part.gate * (part.query(x) @ part.key(x).mT).softmax(-1) @ part.value(x)

    attention.time.gate.data.fill_(0.5), attention.space.gate.data.fill_(2)
    by_place = attend(attention.time, video.flatten(3).permute(0, 3, 2, 1))
    expected = attend(attention.space, by_place.transpose(1, 2)).permute(0, 3, 1, 2).unflatten(3, (2, 2))
    torch.testing.assert_close(attention(video), expected)


@pytest.mark.parametrize("size", [8, 129, (24, 96)])
def test_a_size_that_the_backbone_lacks_is_named(size):
    with pytest.raises(UserError, match="from 16 to 128"):
        nets.MoCoGANGenerator(size)
