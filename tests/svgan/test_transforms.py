import pytest
import torch
from torch.nn import functional as F

from mutoscope.transforms.augment import diff_augment, rotate_hue, simclr_augment
from mutoscope.transforms.clips import distant_frames, random_crop, random_shift, window


def test_a_window_is_bilinear_sampling():
    pixels = torch.rand(2, 3, 8, 12)
    width, height, x, y = torch.tensor([[0.5, -0.7], [0.6, 0.9], [0.4, -0.2], [-0.4, 0.1]])
    affine = torch.tensor([[[0.5, 0, 0.4], [0, 0.6, -0.4]], [[-0.7, 0, -0.2], [0, 0.9, 0.1]]])
    places = F.affine_grid(affine, pixels.shape, align_corners=False)
    expected = F.grid_sample(pixels, places, padding_mode="border", align_corners=False)
    torch.testing.assert_close(window(pixels, width, height, x, y), expected)


def test_shifts_are_whole_pixels_up_to_an_eighth():
    dot = torch.full((400, 16, 16), 0.5)
    dot[:, 8, 8] = 1
    _, rows, columns = (random_shift(dot, 1 / 8) == 1).nonzero().T
    assert len(rows) == 400
    assert set(rows.tolist()) == set(columns.tolist()) == {6, 7, 8, 9, 10}


def test_a_third_of_a_turn_takes_red_to_green():
    red = torch.tensor([1.0, 0, 0]).view(1, 3, 1, 1)
    torch.testing.assert_close(rotate_hue(red, torch.tensor([1 / 3])), red.roll(1, 1))


@pytest.mark.parametrize("augment", [diff_augment, simclr_augment, lambda clips: random_crop(clips, 0.8)])
def test_each_clip_has_one_draw_of_its_own(augment):
    clips = augment(torch.rand(3, 16, 16).expand(4, 5, -1, -1, -1))
    torch.testing.assert_close(clips, clips[:, :1].expand_as(clips))
    assert len(clips.flatten(1).unique(dim=0)) == 4


def test_distant_frames_are_of_one_clip_and_half_of_it_apart():
    first, second = distant_frames(torch.arange(16 * 500).view(500, 16))
    assert torch.equal(first // 16, torch.arange(500))
    assert torch.equal(second // 16, torch.arange(500))
    assert set((second - first).tolist()) == set(range(8, 16))
