"""Learning-rate schedules, SOAP, and resuming an optimizer in another memory layout."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR

from mutoscope.devices import quick_products
from mutoscope.errors import UserError

COVARIANCE_DECAY = 0.975
WARMUP_STEPS, STEPS_BETWEEN_UPDATES = 20, 10
LONGEST_AXIS = 1024
WARMUP_SHARE = 0.1


class _Cycles(LambdaLR):
    """A warm-up and a cosine decay. A run that is extended keeps its cycle, and gets another over the added steps."""

    def __init__(self, optimizer: Optimizer, steps: int) -> None:
        self.ends = [steps]
        super().__init__(optimizer, lambda step: self._factor(step))  # the state would hold a method's whole object

    def _factor(self, step: int) -> float:
        start = max((end for end in self.ends[:-1] if end <= step), default=0)
        length = min(end for end in self.ends if end > start) - start
        done = step - start
        return min((done + 1) / (WARMUP_SHARE * length), (1 + math.cos(math.pi * done / length)) / 2)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        end = self.ends[-1]
        super().load_state_dict(state_dict)
        if end > self.ends[-1]:
            self.ends = [*self.ends, end]
        for group, highest in zip(self.optimizer.param_groups, self.base_lrs, strict=True):
            group["lr"] = highest * self._factor(self.last_epoch)


def learning_rate_schedule(optimizer: Optimizer, milestones: Sequence[int], cycle: int | None) -> LambdaLR:
    """Return a tenth at each milestone, or a warm-up and a cosine decay over `cycle` steps."""
    if cycle is None:
        return LambdaLR(optimizer, lambda step: 0.1 ** sum(step >= milestone for milestone in milestones))
    if cycle < 1:
        raise UserError("one_cycle needs the run's length. Set --trainer.max_steps.")
    return _Cycles(optimizer, cycle)


def match_layouts(optimizer: Optimizer) -> None:
    """Give restored moments their weights' strides. A fused optimizer assumes that, and is silently wrong without."""
    for weight, state in optimizer.state.items():
        for name, moment in state.items():
            if isinstance(moment, Tensor) and moment.shape == weight.shape and moment.stride() != weight.stride():
                state[name] = torch.empty_like(weight, dtype=moment.dtype).copy_(moment)


def _channels_last_view(tensor: Tensor) -> Tensor:
    """Return a weight with its axes in the order of channels-last memory."""
    return tensor.movedim(1, -1) if tensor.ndim > 2 else tensor


def _axes(weight: Tensor) -> list[int]:
    """Return the lengths of the axes that get a basis. A kernel's taps count as one. With none, SOAP is Adam."""
    lengths = [*weight.shape[:1], weight.shape[2:].numel(), *weight.shape[1:2]]
    return [n for n in lengths if n > 1] if weight.ndim > 1 and max(lengths) <= LONGEST_AXIS else []


def _rotated(flat: Tensor, bases: Sequence[Tensor]) -> Tensor:
    """Rotate each axis into its basis. Each product moves the first axis to the end, so all end up in order."""
    for basis in bases:
        flat = flat.view(len(basis), -1).T @ basis
    return flat.flatten()


class Soap(torch.optim.Optimizer):
    """SOAP (Vyas et al., 2024): Adam in the eigenbasis of each weight's gradients.

    A kernel's gradient is ruled by a few directions, such as overall brightness. Given a step size each, the weak ones
    learn too. `step` decides nothing on the host, so a CUDA graph can replay it. Call `update_bases` after each.
    """

    def __init__(self, weights: Iterable[Tensor], lr: float, betas: tuple[float, float], weight_decay: float) -> None:
        super().__init__(weights, {"lr": lr, "betas": betas, "weight_decay": weight_decay})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure and closure()
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    with torch.no_grad(), torch.autocast(weight.device.type, enabled=False), quick_products():
                        gradient = _channels_last_view(weight.grad.add(weight, alpha=group["weight_decay"]))
                        change = self._change(self._state_of(weight), gradient.flatten(), *group["betas"])
                        if isinstance(rate := group["lr"], Tensor):  # in a CUDA graph, and `alpha` can't be one
                            change, rate = change.mul_(rate), 1
                        _channels_last_view(weight).sub_(change.view(gradient.shape), alpha=rate)
        return loss

    def update_bases(self, step: int) -> None:
        """Bring the bases nearer to the eigenvectors, by one power iteration: at first at each step, then seldom."""
        if step < WARMUP_STEPS or step % STEPS_BETWEEN_UPDATES == 0:
            for state in self.state.values():
                for covariance, basis in zip(state["covariances"], state["bases"], strict=True):
                    with torch.autocast(basis.device.type, enabled=False), quick_products():
                        stretched = covariance / (covariance.trace() + 1e-30) @ basis + 1e-7 * basis
                        # Apple's GPUs have no QR.
                        basis.copy_(torch.linalg.qr(stretched.cpu() if stretched.is_mps else stretched).Q)

    def _state_of(self, weight: Tensor) -> dict[str, Any]:
        if not (state := self.state[weight]):
            state["steps"] = weight.new_zeros(())
            state["square"] = weight.new_zeros(weight.numel())
            state["covariances"] = [weight.new_zeros(n, n) for n in _axes(weight)]
            state["bases"] = [torch.eye(n).to(weight) for n in _axes(weight)]
        return state

    @staticmethod
    def _change(state: dict[str, Any], gradient: Tensor, first: float, second: float) -> Tensor:
        steps, bases, before = state["steps"].add_(1), state["bases"], 1
        for covariance in state["covariances"]:
            rows = gradient.view(before, len(covariance), -1).transpose(0, 1).flatten(1)
            covariance.addmm_(rows, rows.T, beta=COVARIANCE_DECAY)
            before *= len(covariance)
        rotated = _rotated(gradient, bases)
        deviation = (state["square"].lerp_(rotated.square(), 1 - second) / (1 - second**steps)).sqrt_()
        if first:
            if "mean" not in state:
                state["mean"] = torch.zeros_like(gradient)
            rotated = _rotated(state["mean"].lerp_(gradient, 1 - first), bases) / (1 - first**steps)
        # The first steps are short, since the bases are not yet found.
        change = rotated / deviation.add_(1e-10) * (steps / WARMUP_STEPS).clamp(max=1)
        return _rotated(change, [basis.T for basis in bases])
