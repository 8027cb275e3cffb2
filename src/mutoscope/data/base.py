"""What every datamodule shares: batches by step, and their way to the device."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any, Self

import torch
from lightning.pytorch import LightningDataModule
from lightning.pytorch.plugins.environments import SLURMEnvironment
from lightning.pytorch.utilities import rank_zero_only
from lightning_utilities import apply_to_collection

from mutoscope.batches import DataInfo, DataNeeds
from mutoscope.clips import Report
from mutoscope.data.batching import ClipsByStep
from mutoscope.devices import is_on
from mutoscope.errors import UserError, require_at_least
from mutoscope.files import expand_home
from mutoscope.host import usable_cores
from mutoscope.media import Skipped
from mutoscope.storage.checkpoints import RUNNING_NO_CODE
from mutoscope.text import console, counted, listed

MOST_WORKERS, MOST_BYTES_ON_DEVICE = 8, 2 * 10**9


def optional_folder(name: str, path: str | Path | None) -> Path | None:
    if path == "":
        raise UserError(f"{name} is empty. Name a folder, or leave it out.")
    return None if path is None else expand_home(path)


@rank_zero_only
def announce(skipped: Sequence[Skipped], notes: Sequence[str], videos: int = 0) -> None:
    """Name the videos that are left out, and those that reading has changed."""
    if skipped:
        console.print(f"Skipping {len(skipped):,} of {counted(videos, 'video')}:\n{listed(skipped)}")
    if notes:
        console.print(listed(notes))


@cache
def _copying_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


@dataclass(eq=False)
class TrainingLoader:
    """Endless batches, from whichever step training has reached when the first is asked for.

    It is a plain iterable, so Lightning adds no sampler. Its workers are threads: copying and decoding release the
    GIL, and unlike processes they need no shared memory or `__main__` guard, and no signal can kill them.
    """

    batch_of: Callable[[int], Any]
    current_step: Callable[[], int]
    workers: int = 0
    pin_memory: bool = False

    def __iter__(self) -> Iterator[Any]:
        steps = count(self.current_step())
        if not self.workers:
            yield from map(self._load, steps)
        # Not `with`: a garbage collection in one of the pool's own threads may be what closes this generator.
        pool = ThreadPoolExecutor(self.workers)
        try:
            yield from pool.map(self._load, steps, buffersize=2 * self.workers)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _load(self, step: int) -> Any:
        batch = self.batch_of(step)
        return apply_to_collection(batch, torch.Tensor, torch.Tensor.pin_memory) if self.pin_memory else batch

    # The step is all the state there is. Without these two, Lightning warns that the loader can't be resumed.
    def state_dict(self) -> dict:
        return {}

    def load_state_dict(self, state: dict) -> None:
        pass


class StepDataModule(LightningDataModule):
    """Serves training batches by step, not by epoch."""

    def __init__(self, root: str | Path | None, batch_size: int, num_workers: int | None, seed: int | None) -> None:
        super().__init__()
        require_at_least(1, batch_size=batch_size)
        require_at_least(0, num_workers=num_workers)
        self.root, self.batch_size, self.num_workers = optional_folder("root", root), batch_size, num_workers
        self.seed = torch.initial_seed() if seed is None else seed
        self.needs = DataNeeds()

    def connect(self, needs: DataNeeds) -> DataInfo:
        """Open the data for a module. Each stage of a Trainer begins with this, so nothing earlier counts."""
        self.needs = needs
        return DataInfo(self.report)

    @property
    def report(self) -> Report:
        """What was found and skipped. The first use fills the cache."""
        raise NotImplementedError

    @classmethod
    def load_from_checkpoint(cls, *args: Any, **kwargs: Any) -> Self:
        """As Lightning's, but nothing that the file names is imported or run."""
        return super().load_from_checkpoint(*args, **RUNNING_NO_CODE | kwargs)

    def setup(self, stage: str | None = None) -> None:
        if self.trainer is not None:  # unseeded ranks must still agree on what they share out
            self.seed = self.trainer.strategy.broadcast(self.seed)

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        """Copy on a CUDA stream of its own. The host runs ahead of the GPU, so the copy overlaps the step before."""
        if not self._overlaps:
            return super().transfer_batch_to_device(batch, device, dataloader_idx)
        computing, copying = torch.cuda.current_stream(device), _copying_stream(device)
        with torch.cuda.stream(copying):
            batch = super().transfer_batch_to_device(batch, device, dataloader_idx)
        computing.wait_stream(copying)
        apply_to_collection(batch, torch.Tensor, torch.Tensor.record_stream, computing)
        return batch

    def _training_loader(self, batch_of: Callable[[int], Any]) -> TrainingLoader:
        return TrainingLoader(batch_of, self._current_step, self._workers(), pin_memory=self._overlaps)

    def _clip_loader(self, batches: ClipsByStep) -> TrainingLoader:
        """Return the loader. A small dataset is held on the GPU, where cutting a batch takes no worker and no wait."""
        if self._device.type == "cuda" and self.num_workers is None and batches.bytes <= MOST_BYTES_ON_DEVICE:
            batches.hold_on(self._device)
            return TrainingLoader(batches, self._current_step)
        return self._training_loader(batches)

    @property
    def _overlaps(self) -> bool:
        """Whether batches are pinned, and copied while the GPU computes."""
        return self._device.type == "cuda" and is_on("overlap")

    @property
    def _device(self) -> torch.device:
        return torch.device("cpu") if self.trainer is None else self.trainer.strategy.root_device

    def _workers(self) -> int:
        """Return the number of threads. On the CPU, one would only take a core from the network."""
        if self.num_workers is not None:
            return self.num_workers
        if self.trainer is None or self._device.type != "cuda":
            return 0
        # SLURM gives each rank cores of its own. Other launchers leave a node's to all of its ranks.
        is_alone = isinstance(getattr(self.trainer.strategy, "cluster_environment", None), SLURMEnvironment)
        share = usable_cores() // (1 if is_alone else self.trainer.num_devices)
        return min(max(share - 1, 0), MOST_WORKERS)

    def _rank_and_world_size(self) -> tuple[int, int]:
        return (0, 1) if self.trainer is None else (self.trainer.global_rank, self.trainer.world_size)

    def _current_step(self) -> int:
        """Return the number of the next training batch. A step that accumulates gradients takes several."""
        return 0 if self.trainer is None else self.trainer.global_step * self.trainer.accumulate_grad_batches
