"""Geometry-guided pre-training (Gan et al., CVPR 2018)."""

import inspect
from pathlib import Path
from typing import Any, Literal, Self, cast

import torch
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn

from mutoscope.batches import TASKS, DataNeeds, Pairs, Task
from mutoscope.devices import true_float32
from mutoscope.errors import UserError, require_at_least
from mutoscope.losses import flow
from mutoscope.metrics import EndPointError
from mutoscope.models import load_flownet
from mutoscope.modules.base import Pictures, TaskModule
from mutoscope.nets import FlowNetS, FlowNetwork, PyramidFlow
from mutoscope.nets.network import build
from mutoscope.viz.flow import comparison

PAIRS_SHOWN = 4
NETWORKS: dict[str, type[FlowNetwork]] = {"flownet": FlowNetS, "pyramid": PyramidFlow}
DISTANCES: dict[str, flow.Distance] = {
    "end_point": flow.end_point,
    "squared": flow.squared_end_point,
    "robust": flow.robust_end_point,
    "cross_entropy": flow.binned_cross_entropy,
}


class GeometryPretrainModule(TaskModule):
    """A network learning flow, disparity or both, without forgetting what an earlier stage learned.

    Args:
        task: What this stage learns. Both at once is the paper's early fusion.
        init_from: The earlier stage: a run folder, a checkpoint or an export.
        width: Channels of the first layer: that of init_from, or else 64 for FlowNetS and 24 for PyramidFlow.
        stages: How many of FlowNetS's five stages it has: those of init_from, or else all.
        batch_norm: BatchNorm in FlowNetS's encoder: as in init_from, or else none.
        pyramid: Run FlowNetS from coarse to fine, which finds longer motions: as init_from, or else not.
        loss: The end-point error, its square, or its power of 0.6, which heeds outliers less.
        distillation: Weight of keeping to the earlier stage's answers. 0 is plain fine-tuning.
        distillation_loss: The end-point error, or the paper's cross-entropy, over soft bins of displacement.
        learning_rate: Adam's highest learning rate.
        milestones: The steps at which it is divided by 10, such as [6000, 12000].
        one_cycle: In place of milestones, rise to it and fall to nothing over the run.
        weight_decay: Adam's weight decay. The default is FlowNet's, scaled to this loss.
        compile: Use torch.compile. By default, on a GPU when the run is long enough to repay it.
        cuda_graph: On one GPU, replay what is compiled as CUDA graphs.
        network: The paper's FlowNetS, by default, or the small PyramidFlow. A later stage has that of init_from.
    """

    kind, monitor = "flow", "val/epe"

    def __init__(
        self,
        task: Literal["flow", "disparity", "both"] = "flow",
        init_from: str | Path | None = None,
        width: int | None = None,
        stages: int | None = None,
        batch_norm: bool | None = None,
        pyramid: bool | None = None,
        loss: Literal["end_point", "squared", "robust"] = "end_point",
        distillation: float = 1.0,
        distillation_loss: Literal["end_point", "cross_entropy"] = "end_point",
        learning_rate: float = 1e-4,
        milestones: list[int] | None = None,
        one_cycle: bool = False,
        weight_decay: float = 8e-5,
        compile: bool | None = None,
        cuda_graph: bool = True,
        network: Literal["flownet", "pyramid"] | None = None,
    ) -> None:
        super().__init__()
        require_at_least(0, distillation=distillation, learning_rate=learning_rate, weight_decay=weight_decay)
        self.trained_tasks: list[Task] = list(TASKS) if task == "both" else [task]
        options = {"width": width, "stages": stages, "batch_norm": batch_norm, "pyramid": pyramid}
        self.network = _starting_network(init_from, NETWORKS[network or "flownet"], self.trained_tasks, options)
        self.scored_tasks = self.network.tasks
        old = [task for task in self.scored_tasks if task not in self.trained_tasks]
        if not distillation:
            for name in old:
                self.network.freeze(name)
        self.teacher = self.network.with_tasks(old).requires_grad_(False).eval() if old and distillation else None
        self.distillation = distillation
        self.scores_first = init_from is not None  # so that forgetting can be read from the run's own metrics
        self.distance, self.old_distance = DISTANCES[loss], DISTANCES[distillation_loss]
        names = [f"{task}_epe{baseline}" for task in self.scored_tasks for baseline in ("", "_if_still")]
        self.errors = cast(dict[str, EndPointError], nn.ModuleDict({name: EndPointError() for name in names}))

        # A checkpoint holds the network's recipe in place of a path, so that it outlives the earlier stage.
        self.save_hyperparameters(ignore="init_from")
        self.hparams["init_from"] = self.network.recipe()

    def forward(self, pairs: Tensor, task: Task = "flow") -> Tensor:
        return self.network(pairs, task)

    def training_step(self, batch: dict[Task, Pairs], batch_idx: int) -> Tensor:
        """Equation 1: L_new against the truth, plus L_old against the earlier stage's answers for the same pairs."""
        losses = self.losses(batch)
        self.log_means({f"loss/{name}": loss for name, loss in losses.items()})
        new = torch.stack([losses[task] for task in self.trained_tasks]).sum()
        return new if self.teacher is None else new + self.distillation * losses["distillation"]

    def losses(self, batch: dict[Task, Pairs]) -> dict[str, Tensor]:
        losses: dict[str, Tensor] = {}
        old_tasks = [] if self.teacher is None else self.teacher.tasks
        for task in self.trained_tasks:
            images, truth = batch[task]
            new, *old = self.network.estimates(images, [task, *old_tasks])
            losses[task] = flow.multi_scale(new, truth, self.distance)
            if self.teacher is not None:
                (recorded,) = self.teacher.estimates(images, old_tasks)
                losses["distillation"] = flow.distillation(old[0], recorded, self.old_distance)
        return losses

    def train(self, mode: bool = True) -> Self:
        """Set the mode, but not the teacher's, which keeps its BatchNorm statistics."""
        super().train(mode)
        if self.teacher is not None:
            self.teacher.eval()
        return self

    def validation_step(self, batch: dict[Task, Pairs], batch_idx: int) -> None:
        for task, (images, truth) in batch.items():
            with true_float32(self.device):
                self.errors[f"{task}_epe"].update(self(images, task), truth)
            self.errors[f"{task}_epe_if_still"].update(torch.zeros_like(truth), truth)

    def on_validation_epoch_end(self) -> None:
        errors = {}
        for name, metric in self.errors.items():
            errors[name] = float(metric.compute())
            metric.reset()
        errors["epe"] = sum(errors[f"{task}_epe"] for task in self.trained_tasks) / len(self.trained_tasks)
        if len(self.scored_tasks) > 1:
            errors["mean_epe"] = sum(errors[f"{task}_epe"] for task in self.scored_tasks) / len(self.scored_tasks)
        stage = "test" if self.trainer.testing else "val"
        self.log_dict({f"{stage}/{name}": error for name, error in errors.items()}, sync_dist=True)

    test_step, on_test_epoch_end = validation_step, on_validation_epoch_end

    def configure_optimizers(self) -> OptimizerLRScheduler:
        weights = [weight for weight in self.parameters() if weight.requires_grad]
        kernels = {"params": [w for w in weights if w.ndim > 1], "weight_decay": self.hparams["weight_decay"]}
        others = {"params": [w for w in weights if w.ndim == 1]}
        optimizer = torch.optim.Adam([kernels, others], self.hparams["learning_rate"], fused=self.fused)
        return self.scheduled(optimizer)

    def compilable(self) -> list[tuple[nn.Module, str]]:
        return [(self, "losses")]

    def needs(self) -> DataNeeds:
        return DataNeeds(trained_tasks=self.trained_tasks, scored_tasks=self.scored_tasks)

    def exported(self) -> FlowNetwork:
        return self.network

    @torch.no_grad()
    def pictures(self, batch: dict[Task, Pairs]) -> Pictures:
        """Return input, prediction and truth."""
        shown = {task: Pairs(images[:PAIRS_SHOWN], truth[:PAIRS_SHOWN]) for task, (images, truth) in batch.items()}
        network = self.network.eval()
        pictures: Pictures = {
            task: comparison(pairs, network(pairs.images, task), task) for task, pairs in shown.items()
        }
        network.train()
        return pictures


def _starting_network(
    init_from: Any, kind: type[FlowNetwork], tasks: list[Task], options: dict[str, Any]
) -> FlowNetwork:
    if isinstance(init_from, dict):  # from `load_from_checkpoint`
        return build(FlowNetwork, init_from)
    earlier = None if init_from is None else load_flownet(init_from)
    kind = kind if earlier is None else type(earlier)
    given = {name: value for name, value in options.items() if value is not None}
    if foreign := [name for name in given if name not in inspect.signature(kind.__init__).parameters]:
        whose, preset = (init_from, "quick") if earlier else ("This run", "small")
        raise UserError(
            f"--model.{foreign[0]} is an option of FlowNetS, which geometry/small trains. "
            f"{whose} has a {kind.__name__}. Use -c geometry/{preset}, or set --model.{foreign[0]} to null."
        )
    if earlier is None:
        return kind(**given, tasks=tasks)
    changes = {"pyramid": given.pop("pyramid")} if "pyramid" in given else {}
    for name, value in given.items():
        if (theirs := earlier.recipe()["init_args"][name]) != value:
            raise UserError(f"{init_from} has {name} {theirs}, not {value}. Set --model.{name} to null.")
    return earlier.with_tasks([task for task in TASKS if task in (*earlier.tasks, *tasks)], **changes)
