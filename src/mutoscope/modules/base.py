"""The task interface: the hooks that a module overrides, and the training logic that all share."""

import math
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import reduce
from pathlib import Path
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
import torch
from lightning import Callback, LightningModule
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
lazy from torch._functorch import config as compiler_config

from mutoscope.batches import Connectable, DataInfo, DataNeeds
from mutoscope.devices import has_compiler, is_on, seed_generators
from mutoscope.errors import UserError
from mutoscope.modules.optimizers import learning_rate_schedule, match_layouts
from mutoscope.nets.encoders import Encoder
from mutoscope.nets.network import Network
from mutoscope.seeds import derive_seed
from mutoscope.storage.checkpoints import RUNNING_NO_CODE
from mutoscope.storage.formats import FORMAT, SECTION, migrate

# An estimate: compiling costs minutes, and saves milliseconds a step.
STEPS_THAT_REPAY_COMPILING = 20_000

type Pictures = dict[str, np.ndarray | Iterator[np.ndarray]]


class TaskModule(LightningModule):
    """A module that counts in steps, whose random numbers depend only on the seed, the rank and the step.

    A step is one update of the weights, however many batches it accumulates. The commands know a module only by the
    attributes below and the hooks up to `compilable`.

    Attributes:
        kind: What its checkpoints and exports hold, which tells `mutoscope.models` how to load them.
        trains: False for a module whose whole run is one test.
        monitor: The logged metric that is lowest at the best checkpoint.
        scores_first: Whether it is also scored before its first step.
        data: What the current stage's datamodule serves.
    """

    kind: ClassVar[str]
    trains: ClassVar[bool] = True
    monitor = ""
    scores_first = False

    def __init__(self) -> None:
        super().__init__()
        self.seed, self.data = torch.initial_seed(), DataInfo()
        self.step, self.ends_step = 0, True
        self._stage: str | None = None
        self._unlogged: dict[tuple[str, ...], list[Tensor]] = {}
        self._stop_after_step = False
        self._restore_generators: Callable[[], None] | None = None

    def needs(self) -> DataNeeds:
        """Return what it asks of a datamodule."""
        return DataNeeds()

    def exported(self) -> Network:
        """Return the network that the run is for."""
        raise NotImplementedError

    def stored(self) -> dict[str, Any]:
        """Return the plain data that using that network takes, beside its recipe and weights."""
        return {}

    def pictures(self, batch: Any) -> Pictures:
        """Return what `samples/` gets now and then, by name: uint8 pictures, or the frames of one GIF."""
        return {}

    def scorers(self, weights: str | None) -> list[Callback]:
        """Return the callbacks that score it, given the user's `--weights`."""
        return []

    def result(self, split: str, logged: dict[str, float]) -> dict[str, Any]:
        """Return the result of the validation or test that has just ended."""
        return {name.partition("/")[2]: value for name, value in logged.items()}

    def write_predictions(self, folder: Path) -> None:
        """Write a test's predictions, if it has any, into the run's folder."""

    def compilable(self) -> list[tuple[nn.Module, str]]:
        """Return the methods that hold a training step's arithmetic, each with its owner."""
        return []

    def connect(self, datamodule: object, training: bool) -> None:
        needs = self.needs()._replace(training=training)
        self.data = datamodule.connect(needs) if isinstance(datamodule, Connectable) else DataInfo()

    def log_means(self, metrics: dict[str, Tensor]) -> None:
        """Log means over `log_every_n_steps` and all ranks. One batch's are noisy, and a GPU waits to read them."""
        stacked = torch.stack(list(metrics.values())).detach().float()
        self._unlogged.setdefault(tuple(metrics), []).append(self.trainer.strategy.reduce(stacked))
        if self.is_logged:
            self.log_dict(self._finite_means(self.step), prog_bar=True, batch_size=1)
            self._unlogged = {}

    def scheduled(self, optimizer: torch.optim.Optimizer) -> OptimizerLRScheduler:
        """Return the optimizer with the module's `milestones` or `one_cycle`."""
        cycle = self.trainer.max_steps if self.hparams["one_cycle"] else None
        schedule = learning_rate_schedule(optimizer, self.hparams["milestones"] or [], cycle)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def is_due(self, every: int) -> bool:
        """Return whether the current batch ends a step that is a multiple of `every`, or the last."""
        return self.ends_step and (self.step == self.trainer.max_steps or self.step % max(every, 1) == 0)

    @property
    def is_logged(self) -> bool:
        return self.is_due(self.trainer.log_every_n_steps)  # type: ignore[attr-defined]

    def is_scored(self, step: int) -> bool:
        """Return whether validation follows `step`, as far as steps decide that."""
        every = steps_between_scores(self.trainer)
        return self.trainer.enable_validation and (step == self.trainer.max_steps or bool(every and step % every == 0))

    @property
    def uses_cuda_graph(self) -> bool:
        """DDP, loss scaling and accumulation all decide things on the host, which a graph can't replay."""
        trainer = self.trainer
        plain = trainer.world_size == trainer.accumulate_grad_batches == 1 and trainer.scaler is None
        wanted = plain and self.device.type == "cuda" and self.hparams.get("cuda_graph", False)
        # torch.compile finds out for itself what it can record.
        networks = [] if self.automatic_optimization else self.modules()
        return wanted and all(network.capturable for network in networks if isinstance(network, Network))

    @property
    def fused(self) -> bool:
        """Lightning can't clip the gradients of a fused optimizer under mixed precision."""
        return is_on("fused") and not self.trainer.gradient_clip_val

    def setup(self, stage: str) -> None:
        self._stage = stage
        self.connect(self.trainer.datamodule, stage == "fit")  # type: ignore[attr-defined]

    def teardown(self, stage: str) -> None:
        """Undo compilation, so that the networks can be copied, pickled and trained again."""
        self._stage = None
        for owner, method in self.compilable():
            vars(owner).pop(method, None)

    def on_fit_start(self) -> None:
        self.seed = self.trainer.strategy.broadcast(self.seed)  # a checkpoint holds only the first rank's
        if not self.data.validates:
            self.trainer.limit_val_batches = 0
        wrapped = self.trainer.model
        # Two ranks' gradients sum alike in any order.
        if isinstance(wrapped, DistributedDataParallel) and self.device.type == "cpu" and self.trainer.world_size > 2:
            wrapped.register_comm_hook(None, _mean_in_rank_order)

    def on_train_start(self) -> None:
        for optimizer in self.trainer.optimizers:
            match_layouts(optimizer)
        if (compiles := self.hparams.get("compile")) is None:
            is_long = self.trainer.max_steps - self.global_step >= STEPS_THAT_REPAY_COMPILING
            compiles = is_long and has_compiler(self.device)
        if compiles:
            # A module that optimizes by hand records its whole step itself.
            mode = "reduce-overhead" if self.automatic_optimization and self.uses_cuda_graph else None
            for owner, method in self.compilable():
                compiled = torch.compile(getattr(owner, method), dynamic=False, mode=mode)
                # Or backward would be traced under the forward's autocast, which rounds the float32 parts' gradients.
                setattr(owner, method, compiler_config.patch(backward_pass_autocast="off")(compiled))

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        trainer, batches = self.trainer, self.trainer.accumulate_grad_batches
        seed = derive_seed(self.seed, "step", self.global_rank, self.global_step * batches + batch_idx % batches)
        self._restore_generators = seed_generators(seed, self.device)
        self.step, self.ends_step = self.global_step + 1, (batch_idx + 1) % batches == 0 or trainer.is_last_batch
        if self.step == trainer.max_steps and self.ends_step:
            trainer.should_stop = True  # has Lightning log and validate the last step too
        if every := steps_between_scores(trainer):  # which Lightning would count in batches
            trainer.val_check_batch = every * batches

    def on_train_batch_end(self, outputs: Any, batch: Any, batch_idx: int) -> None:
        """Put off a stop, such as `max_time`'s, to the step's end: no checkpoint holds half-summed gradients."""
        stop = self.trainer.should_stop or self._stop_after_step
        self.trainer.should_stop, self._stop_after_step = stop and self.ends_step, stop and not self.ends_step
        if self._restore_generators:
            self._restore_generators()

    def on_validation_start(self) -> None:
        """Give every rank the first one's BatchNorm statistics, which drift apart in training."""
        if self.trainer.world_size > 1:
            for buffer in self.buffers():
                torch.distributed.broadcast(buffer, 0)
        self._require_finite()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Add all that using the exported network needs, so that it never takes building the rest."""
        self._require_finite()
        network = self.exported()
        checkpoint["unlogged"] = {names: list(rows) for names, rows in self._unlogged.items()}
        checkpoint[SECTION] = {
            "format": FORMAT,
            "kind": self.kind,
            "seed": self.seed,
            "steps": self.global_step,
            "precision": self.trainer.precision,
            "network": network.recipe(),
            "weights": network.state_dict(),
            **self.stored(),
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        migrate(checkpoint, "This checkpoint")
        self.restore(checkpoint)
        if self._stage is None:
            return
        # A Trainer loads its checkpoint after `setup`, and that may change what the module needs.
        self.connect(self.trainer.datamodule, self._stage == "fit")  # type: ignore[attr-defined]
        for group in (group for state in checkpoint.get("optimizer_states", []) for group in state["param_groups"]):
            if group.get("fused") is not None:  # it is this process's choice, and not the saved one's
                group["fused"] = self.fused

    def restore(self, checkpoint: dict[str, Any]) -> None:
        """Restore what `on_save_checkpoint` added, from a checkpoint in the current format."""
        self.seed, self._unlogged = checkpoint[SECTION]["seed"], checkpoint.get("unlogged", {})

    def load_for_scoring(self, checkpoint: dict[str, Any]) -> None:
        self.restore(checkpoint)
        self.load_state_dict(checkpoint["state_dict"])

    @classmethod
    def load_from_checkpoint(cls, *args: Any, **kwargs: Any) -> Self:
        """As Lightning's, but nothing that the file names is imported or run."""
        return super().load_from_checkpoint(*args, **RUNNING_NO_CODE | kwargs)

    def _finite_means(self, step: int) -> dict[str, float]:
        means: dict[str, float] = {}
        for names, rows in self._unlogged.items():
            means.update(zip(names, torch.stack([row.to(self.device) for row in rows]).mean(0).tolist(), strict=True))
        for name, mean in means.items():
            if not math.isfinite(mean):
                _diverged(name, step)
        return means

    def _require_finite(self) -> None:
        self._finite_means(self.global_step)
        for name, weight in self.state_dict().items():
            if isinstance(weight, Tensor) and not weight.isfinite().all():
                _diverged(name, self.global_step)


class EncoderModule(TaskModule):
    """An objective that trains `self.encoder` on clips. Its runs serve wherever an encoder is taken."""

    kind = "encoder"
    encoder: Encoder

    def exported(self) -> Encoder:
        return self.encoder

    def stored(self) -> dict[str, Any]:
        return {"clip_spec": asdict(self.data.clip_spec or self.encoder.clip_spec)}


def steps_between_scores(trainer: Any) -> int | None:
    """Return the steps between validations, or None if time or the epoch decides."""
    every = getattr(trainer, "val_check_interval", None)  # a Trainer that validates by time has none
    return every if isinstance(every, int) else None


def gather(values: list[Any]) -> list[Any]:
    """Return every rank's values, in the order of the ranks."""
    shares: list[Any] = [None] * torch.distributed.get_world_size()
    torch.distributed.all_gather_object(shares, values)
    return [value for share in shares for value in share]


def _mean_in_rank_order(state: None, bucket: torch.distributed.GradBucket) -> torch.futures.Future[torch.Tensor]:
    """Average gradients in a fixed order. DDP's changes after the first step, so a resumed run would differ."""
    shares = [torch.empty_like(bucket.buffer()) for _ in range(torch.distributed.get_world_size())]
    torch.distributed.all_gather(shares, bucket.buffer())
    mean: torch.futures.Future[torch.Tensor] = torch.futures.Future()
    mean.set_result(reduce(torch.Tensor.add_, shares).div_(len(shares)))
    return mean


def _diverged(name: str, step: int) -> NoReturn:
    raise UserError(
        f"{name} is no longer finite by step {step}, which was not saved. "
        "Start a new run with a lower learning rate or a higher precision."
    )
