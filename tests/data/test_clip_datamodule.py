import pickle
import subprocess
import sys
import warnings
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch
from labelled_videos import class_folders
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment, SLURMEnvironment
from miniatures import video_folder
from torch.utils._pytree import tree_leaves

from mutoscope import ClipDataModule, LabelledDataModule, PairDataModule
from mutoscope.batches import to_uint8
from mutoscope.errors import UserError


@pytest.fixture
def clips(tmp_path):
    root = video_folder(tmp_path / "videos", [7, 12, 20])
    defaults = {"size": 16, "frames": 4, "stride": [2, 3], "batch_size": 8, "mirror": True, "seed": 1}
    return lambda **options: ClipDataModule(root, **defaults | options)


def first_batches(data, count=3):
    return torch.stack(list(islice(data.train_dataloader(), count)))


def as_rank(data, rank, world_size=2):
    strategy = SimpleNamespace(root_device=torch.device("cpu"))
    data.trainer = SimpleNamespace(
        global_rank=rank, world_size=world_size, global_step=0, accumulate_grad_batches=1, strategy=strategy
    )
    return data


class Recorder(LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))
        self.trained_on, self.scored_on = [], []

    def training_step(self, batch):
        self.trained_on.append(batch.cpu())
        return self.weight * batch.mean()

    def validation_step(self, batch):
        self.scored_on.append(batch)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())


def fit(data, steps, checkpoint=None, accelerator="cpu", **options):
    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False)
    trainer = Trainer(accelerator=accelerator, devices=1, max_steps=steps, num_sanity_val_steps=0, **quiet, **options)
    trainer.fit(Recorder(), datamodule=data, ckpt_path=checkpoint, weights_only=True)
    return trainer


@pytest.mark.parametrize("mirror", [False, True])
def test_a_clip_is_evenly_spaced_frames_of_one_video(clips, mirror):
    batch = next(iter(clips(batch_size=200, mirror=mirror).train_dataloader()))
    assert (batch.shape, batch.dtype) == ((200, 4, 3, 16, 16), torch.uint8)
    assert batch.flatten(0, 1).is_contiguous(memory_format=torch.channels_last)
    numbers, videos, left_edges = batch[..., 0, 0].int().unbind(2)
    kinds = {
        (*video.unique().tolist(), *frames.diff().unique().tolist())
        for video, frames in zip(videos, numbers, strict=True)
    }
    assert kinds == {(0, 2), (1, 2), (1, 3), (2, 2), (2, 3)}
    assert {tuple(edge.tolist()) for edge in left_edges} == ({(0,) * 4, (255,) * 4} if mirror else {(0,) * 4})


def test_batches_depend_on_seed_rank_and_step_alone(clips):
    state = torch.get_rng_state()
    batches = first_batches(clips())
    assert torch.equal(first_batches(clips(num_workers=2)), batches)
    assert torch.equal(first_batches(pickle.loads(pickle.dumps(clips()))), batches)
    assert torch.equal(torch.get_rng_state(), state)
    assert not torch.equal(batches[0], batches[1])
    assert not torch.equal(first_batches(clips(seed=2)), batches)
    assert not torch.equal(first_batches(as_rank(clips(), 1)), batches)


SCRIPT_WITHOUT_A_GUARD = """
import multiprocessing, sys
from itertools import islice
import torch
from torch.utils._pytree import tree_leaves
from mutoscope import ClipDataModule, LabelledDataModule, PairDataModule

def no_shared_memory(*_):
    raise RuntimeError("unable to allocate shared memory")

print("started")
torch.UntypedStorage._share_fd_cpu_ = torch.UntypedStorage._share_filename_cpu_ = no_shared_memory
for kind, root in (PairDataModule, None), (ClipDataModule, sys.argv[1]), (LabelledDataModule, sys.argv[1]):
    loaders = [iter(kind(root, size=16, seed=0, num_workers=count).train_dataloader()) for count in (0, 3)]
    alone, with_workers = (tree_leaves(list(islice(loader, 8))) for loader in loaders)
    torch.testing.assert_close(alone, with_workers, rtol=0, atol=0)
    assert not multiprocessing.active_children()
"""


def test_workers_need_no_shared_memory_and_no_main_guard_and_change_no_batch(tmp_path):
    Path("script.py").write_text(SCRIPT_WITHOUT_A_GUARD)
    command = [sys.executable, "script.py", class_folders(tmp_path, length=31)]
    assert subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=300).stdout == "started\n"


def test_a_workers_error_reaches_the_caller_as_it_is(clips, cli):
    loader = clips(num_workers=2).train_dataloader()
    cli("cache", "--clear")
    with pytest.raises(UserError, match=r"^The cache in .* was cleared while in use"):
        next(iter(loader))


def test_the_default_seed_is_torchs(clips):
    torch.manual_seed(7)
    assert torch.equal(first_batches(clips(seed=None)), first_batches(clips(seed=7)))


@pytest.mark.parametrize("options", [{"val_check_interval": 2}, {"limit_train_batches": 2}])
def test_a_plain_trainer_gets_each_batch_once_across_a_resume(clips, tmp_path, options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        before = fit(clips(), 3, **options)
        before.save_checkpoint(tmp_path / "last.ckpt")
        after = fit(clips(), 6, tmp_path / "last.ckpt", **options)
    assert not [warning for warning in caught if "dataloader" in str(warning.message)]
    trained_on = before.lightning_module.trained_on + after.lightning_module.trained_on
    assert torch.equal(torch.stack(trained_on), first_batches(clips(), 6) / 255)
    assert torch.equal(before.lightning_module.scored_on[0].clips, next(iter(clips().val_dataloader())).clips / 255)


def test_skipped_videos_are_told_once(clips, capsys):
    data = clips(stride=3)
    data.prepare_data()
    data.setup("fit")
    data.setup("test")
    assert capsys.readouterr().err.count("0.mkv") == 1
    assert [data.report.counts[name] for name in ("videos", "frames", "clips")] == [2, 32, 3 + 11]


@pytest.mark.parametrize("mirror", [False, True])
def test_gathering_on_the_device_gives_the_same_batches(clips, mirror):
    on_host, on_device = (clips(mirror=mirror).train_dataloader().batch_of for _ in range(2))
    on_device.hold_on(torch.device("cpu"))
    for step in range(3):
        assert torch.equal(on_device(step), on_host(step))
        assert on_device(step).stride() == on_host(step).stride()


@pytest.mark.gpu
@pytest.mark.parametrize("held_on_device", [True, False])
def test_a_gpu_gets_the_same_batches(clips, monkeypatch, held_on_device):
    if not held_on_device:
        monkeypatch.setattr("mutoscope.data.base.MOST_BYTES_ON_DEVICE", 0)
    trainer = fit(clips(), 3, accelerator="cuda")
    assert torch.equal(to_uint8(torch.stack(trainer.lightning_module.trained_on)), first_batches(clips()))
    assert (trainer.train_dataloader.batch_of.held is not None) == held_on_device


@pytest.mark.gpu
def test_gathering_never_waits_for_the_gpu(clips):
    on_device = clips().train_dataloader().batch_of
    on_device.hold_on(torch.device("cuda"))
    torch.cuda.set_sync_debug_mode("error")
    try:
        assert on_device(0).is_cuda
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize(("workers", "most_bytes", "held"), [(None, 10**9, True), (0, 10**9, False), (None, 1, False)])
@pytest.mark.parametrize("kind", [ClipDataModule, LabelledDataModule])
def test_a_small_dataset_is_held_on_the_gpu(kind, workers, most_bytes, held, tmp_path, monkeypatch):
    data = kind(class_folders(tmp_path, length=31), size=8, mirror=True, num_workers=workers)
    hold_on = type(batches := data.train_dataloader().batch_of).hold_on
    monkeypatch.setattr(type(batches), "hold_on", lambda self, _: hold_on(self, torch.device("meta")))
    monkeypatch.setattr(kind, "_device", torch.device("cuda"))
    monkeypatch.setattr("mutoscope.data.base.MOST_BYTES_ON_DEVICE", most_bytes)
    assert {part.is_meta for part in tree_leaves(data.train_dataloader().batch_of(0))} == {held}


def test_ranks_share_out_the_scoring_clips(clips):
    (whole,) = clips(score_clips=7).val_dataloader()
    assert torch.equal(whole.videos, whole.clips[:, 0, 1, 0, 0].long())
    loaders = [as_rank(clips(score_clips=7, batch_size=2), rank, 3).val_dataloader() for rank in range(3)]
    assert [len(loader) for loader in loaders] == [2, 2, 2]
    assert [[batch.ids.tolist() for batch in loader] for loader in loaders] == [
        [[0, 3], [6]],
        [[1, 4], []],
        [[2, 5], []],
    ]
    for batch in (batch for loader in loaders for batch in loader):
        assert torch.equal(batch.clips, whole.clips[batch.ids])
        assert torch.equal(batch.videos, whole.videos[batch.ids])


def test_testing_draws_other_clips_than_validating(clips):
    data = clips(score_clips=7)
    (first,), (again,), (tested,) = data.val_dataloader(), data.val_dataloader(), data.test_dataloader()
    assert torch.equal(first.clips, again.clips)
    assert not torch.equal(first.clips, tested.clips)


@pytest.mark.parametrize(("frames", "stride"), [(16, 2), (1, 1), (5, [2, 3])])
def test_without_a_root_the_clips_are_built_in(frames, stride):
    data = ClipDataModule(size=8, frames=frames, stride=stride, batch_size=4)
    assert first_batches(data).shape == (3, 4, frames, 3, 8, 8)
    assert len(data.val_dataloader()) == 2048 / 4


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("root", ""),
        ("size", 0),
        ("frames", 0),
        ("stride", [2, 0]),
        ("stride", []),
        ("crop", "center"),
        ("batch_size", 0),
        ("score_clips", 1),
        ("num_workers", -1),
    ],
)
def test_bad_values_are_refused_by_name(name, value):
    with pytest.raises(UserError, match=f"^{name} "):
        ClipDataModule(**{name: value})


@pytest.mark.parametrize(("cluster", "threads"), [(LightningEnvironment, 3), (SLURMEnvironment, 8)])
def test_ranks_share_the_cores_of_a_node_unless_each_has_its_own(cluster, threads, monkeypatch):
    monkeypatch.setattr("os.process_cpu_count", lambda: 16)
    data, strategy = PairDataModule(size=16), Mock(root_device=torch.device("cuda"), cluster_environment=cluster())
    data.trainer = Mock(strategy=strategy, num_devices=4, global_rank=0, world_size=4)
    assert data.train_dataloader().workers == threads
