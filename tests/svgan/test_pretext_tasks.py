from itertools import permutations

import pytest
import torch
from tiny import quiet_trainer, tiny_module

from mutoscope.errors import UserError
from mutoscope.modules import pretext


def numbered(count):
    """Every pixel holds its frame's number."""
    return torch.arange(16.0).view(1, 16, 1, 1, 1).repeat(count, 1, 3, 8, 8)


def shown_to_the_encoder(task, clips, real=True):
    shown = []
    task(lambda pixels: shown.append(pixels) or pixels.movedim(-3, 1), clips, real)
    return shown[0]


def test_the_puzzles_label_names_the_order_of_its_segments():
    segments, labels = pretext.TemporalPuzzle(3, 16, 16, crop=False).shuffle(numbered(300))
    orders = list(permutations(range(4)))
    assert set(labels.tolist()) == set(range(24))
    for frames, label in zip(segments[..., 0, 0, 0].tolist(), labels, strict=True):
        assert frames == [list(range(4 * segment, 4 * segment + 4)) for segment in orders[label]]


def test_each_segment_has_its_own_crop():
    segments, _ = pretext.TemporalPuzzle(3, 16, 16, crop=True).shuffle(torch.rand(3, 8, 8).repeat(1, 16, 1, 1, 1))
    torch.testing.assert_close(segments, segments[:, :, :1].expand_as(segments))
    assert len(segments[0].flatten(1).unique(dim=0)) == 4


def test_the_clip_level_puzzle_shows_one_segment_at_a_time():
    shown = shown_to_the_encoder(pretext.SegmentPuzzle(3, 16, crop=False), numbered(1))[..., 0, 0, 0]
    assert sorted(frames.unique().tolist() for frames in shown) == torch.arange(16).view(4, 4).tolist()


def test_only_real_views_are_augmented():
    task, clips = pretext.AppearanceContrast(3, 0.07, temporal_sampling=True, literal=False), numbered(8) / 16
    first, second = (shown_to_the_encoder(task, clips, real=False) * 16).chunk(2)
    assert (second - first >= 8).all()
    assert torch.equal(first, first.round())
    augmented = shown_to_the_encoder(task, clips) * 16
    assert not torch.allclose(augmented, augmented.round())


def test_without_temporal_sampling_both_views_are_of_one_frame(monkeypatch):
    monkeypatch.setattr(pretext, "simclr_augment", lambda views: views)
    task = pretext.AppearanceContrast(3, 0.07, temporal_sampling=False, literal=False)
    assert torch.equal(*shown_to_the_encoder(task, numbered(8)).chunk(2))


def test_a_clip_that_has_no_four_equal_segments_is_refused():
    with pytest.raises(UserError, match="multiple of 4"):
        tiny_module(frames=10)


def solvable_batches(count):
    """Each clip is stripes of its own colour and direction that brighten, and are darker at the top."""
    for _ in range(count):
        x, y = torch.arange(32.0), torch.arange(32.0)[:, None]
        across, down = torch.rand(2, 8, 1, 1, 1, 1)
        stripes = 0.6 + 0.4 * torch.sin(across * x + down * y)
        yield stripes * torch.rand(8, 1, 3, 1, 1) * torch.linspace(0.4, 1, 8).view(8, 1, 1, 1) * (0.5 + y / 64)


@pytest.mark.parametrize(
    ("options", "chance"),
    [
        ({}, {"appearance": 1 / 15, "puzzle": 1 / 24}),
        ({"image_task": "rotation", "video_task": "segments"}, {"rotation": 1 / 4, "puzzle": 1 / 24}),
    ],
)
def test_the_tasks_are_learned(options, chance):
    trainer = quiet_trainer(max_steps=200, log_every_n_steps=50)
    trainer.fit(tiny_module(width=8, frames=8, learning_rate=2e-3, **options), solvable_batches(200))
    for task, level in chance.items():
        assert trainer.callback_metrics[f"accuracy/{task}"] > 3 * level
