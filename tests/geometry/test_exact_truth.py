"""Warping the second image by the flow gives back the first, wherever it is visible."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from mutoscope.batches import Pairs
from mutoscope.data.pairs.rendering import nearest_layers, random_scenes, render
from mutoscope.transforms.pairs import compose, inverse, matrix, pixel_grid, random_exposure, random_views, warp

SEEDS, SIZES = st.integers(0, 2**32), st.tuples(st.integers(24, 80), st.integers(24, 80))


def places(height, width):
    return torch.stack(torch.meshgrid(torch.arange(width), torch.arange(height), indexing="xy")).float()


def pulled_back(second, flow):
    """NaN where the flow is unknown or ends outside."""
    height, width = flow.shape[2:]
    ends = 2 * (places(height, width) + flow.nan_to_num(1e6)).movedim(1, -1) / torch.tensor([width - 1, height - 1]) - 1
    return F.grid_sample(second, ends, align_corners=True).where((ends.abs() <= 1).all(-1)[:, None], torch.nan)


@pytest.mark.parametrize("stereo", [False, True])
@given(seed=SEEDS, size=SIZES)
def test_augmented_pairs(stereo, seed, size):
    """Each point of the scene is coloured by its own place, so a wrong vector shows as that many pixels."""
    torch.manual_seed(seed)
    x, y = here = places(48, 64)
    zoom, shear, dx, dy = 1.05, 0.04, -3.0, 0 if stereo else 2.0
    flow = torch.stack([(zoom - 1) * x + shear * y + dx, 0 * y + dy])
    there = torch.stack([(x - dx - shear * (y - dy)) / zoom, y - dy])
    # The third channel is 1 only well inside the source, where the second image isn't its padding.
    images = torch.stack([torch.cat([view, F.pad(torch.ones(1, 46, 62), [1] * 4)]) for view in (here, there)])
    flow[:, 20:24, 30:34] = torch.nan

    views, moved = random_views(Pairs(images.expand(6, -1, -1, -1, -1), flow.expand(6, -1, -1, -1)), size, stereo)
    first, second = views[:, 0], pulled_back(views[:, 1], moved)
    visible = second[:, 2] > 1 - 1e-6
    assert visible.float().mean() > 0.5
    assert (first - second)[:, :2].abs().amax(1)[visible].max() < 0.01
    was_unknown = ((first[:, 0] - 31.5).abs() < 2.4) & ((first[:, 1] - 21.5).abs() < 2.4)
    assert moved[:, 0][was_unknown].isnan().all()
    assert len(moved.nan_to_num().flatten(1).unique(dim=0)) == 6
    if stereo:
        assert moved[:, 1].nan_to_num().abs().max() < 1e-3


def test_a_mirror_negates_disparity_and_a_zoom_scales_it():
    pairs = Pairs(torch.rand(1, 2, 3, 8, 8), torch.tensor([-3.0, 0]).view(1, 2, 1, 1).expand(1, 2, 8, 8))
    view = matrix(*torch.tensor([[-0.5], [0], [0], [0], [0.5], [0]]))
    torch.testing.assert_close(warp(pairs, view, view, (8, 8)).flow, -2 * pairs.flow)


@pytest.mark.parametrize("stereo", [False, True])
@given(seed=SEEDS, size=SIZES, motion=st.floats(4, 20))
def test_rendered_pairs(stereo, seed, size, motion):
    """On smooth waves, which interpolation keeps, an error of a tenth of a pixel would show."""
    x, y = places(256, 256) * torch.pi / 255
    sheet = 0.5 + 0.2 * torch.stack([(16 * x).cos(), (16 * y).cos(), (11 * x).cos() * (11 * y).cos()]).repeat(1, 3, 1)
    scenes = random_scenes(range(seed, seed + 4), size, motion, stereo)
    scenes = scenes._replace(colour=torch.cat([torch.ones(4, 6, 1), 0.3 + 0.4 * torch.rand(4, 6, 3)], 2))
    images, flow = render(scenes, sheet, size)

    first, second = (
        F.one_hot(nearest_layers(to_shape, scenes.roundness, pixel_grid(*size, "cpu")), 6).movedim(-1, 1).float()
        for to_shape in (scenes.to_shape, compose(scenes.to_shape, inverse(scenes.motion)))
    )
    visible = (pulled_back(second, flow) * first).sum(1) > 1 - 1e-5
    assert 0.2 < visible.float().mean() < 1
    assert (pulled_back(images[:, 1], flow) - images[:, 0]).abs().amax(1)[visible].max() < 0.004
    assert (flow[:, 1].abs().max() < 1e-4) == stereo


def test_nearer_layers_have_the_larger_disparity():
    scenes = random_scenes(range(50), (64, 64), 12, stereo=True)
    centres = inverse(scenes.to_shape)[..., 2:]
    disparity = (centres - compose(scenes.motion, inverse(scenes.to_shape))[..., 2:])[..., 0, 0]
    assert (disparity.diff(dim=1) > -1e-3).all()


def test_a_scene_depends_on_its_seed_alone_and_motions_are_small_and_large():
    sheet = torch.rand(3, 512, 256)
    alone, among = (render(random_scenes(seeds, (32, 32), 16, False), sheet, (32, 32)) for seeds in ([7], range(64)))
    torch.testing.assert_close(alone.images[0], among.images[7])
    lengths = among.flow.norm(dim=1)
    assert (lengths < 1).float().mean() > 0.1
    assert (lengths > 8).float().mean() > 0.05


def test_exposure_moves_nothing_and_stays_in_range():
    dot = torch.full((8, 2, 3, 9, 9), 0.1)
    dot[..., 2, 6] = 1
    lit = random_exposure(dot)
    assert (lit.flatten(3).argmax(3) == 2 * 9 + 6).all()
    assert 0 <= lit.min() < lit.max() <= 1
