"""Coarse to fine, an estimator of short motions finds long ones."""

import pytest
import torch

from mutoscope import GeometryPretrainModule, load_flownet
from mutoscope.nets.flownet import coarse_to_fine, warp


def within_two_pixels(pairs):
    """Each point is coloured by its own place, so the difference at the centre is the shift that is left."""
    height, width = pairs.shape[-2:]
    first, second = pairs[:, :, :2, height // 2, width // 2].unbind(1)
    pixel = pairs[0, 0, 0, 0, 1] - pairs[0, 0, 0, 0, 0]
    return ((first - second) / pixel).clamp(-2, 2)[..., None, None].expand(-1, -1, height, width)


@pytest.mark.parametrize(("size", "found"), [((256, 256), (21, -9)), ((131, 301), (14, -9)), ((40, 300), (2, -2))])
def test_each_halving_doubles_the_reach(size, found):
    """Three levels reach 2 + 4 + 8 pixels, and four reach 30. The blend with the direct estimate costs a little."""
    places = torch.stack(torch.meshgrid(torch.arange(size[1]), torch.arange(size[0]), indexing="xy")).float()
    pairs = torch.stack([places, places - torch.tensor([21, -9]).view(2, 1, 1)])[None]
    flow = coarse_to_fine(within_two_pixels, pairs)
    assert flow.shape == (1, 2, *size)
    assert flow[0, :, size[0] // 2, size[1] // 2].tolist() == pytest.approx(found, abs=0.1)


def test_the_direct_estimate_wins_where_it_matches_better():
    def wrong_when_halved(pairs):
        return torch.full((1, 2, *pairs.shape[-2:]), 3.0 * (pairs.shape[-1] < 64))

    assert coarse_to_fine(wrong_when_halved, torch.rand(1, 1, 3, 64, 64).expand(1, 2, 3, 64, 64)).median() < 1e-3


def test_pulling_back_reads_where_the_flow_ends():
    image = torch.rand(1, 3, 6, 9)
    moved = warp(image, torch.tensor([2.0, -1]).view(1, 2, 1, 1).expand(1, 2, 6, 9))
    torch.testing.assert_close(moved[..., 1:, :-2], image[..., :-1, 2:])


def test_a_run_keeps_its_pyramid_and_hands_it_on(cli):
    tiny = ["--model.width=2", "--data.size=16", "--data.score_pairs=2", "--trainer.max_steps=1"]
    cli("fit", "-c", "geometry/small", "-c", "plus", *tiny, "--trainer.default_root_dir=run")
    assert load_flownet("run").pyramid
    assert GeometryPretrainModule("disparity", "run").network.pyramid
    assert not GeometryPretrainModule("disparity", "run", pyramid=False).network.pyramid
