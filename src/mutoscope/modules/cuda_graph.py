"""Replaying a training step as one CUDA graph."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from mutoscope.errors import UserError

type Step = Callable[..., dict[str, Tensor]]
# Optimizer state, cuDNN's choices and compiled kernels must all exist before the recording.
EAGER_STEPS = 3


class GraphedStep:
    """Runs `step` a few times, records its kernels, and from then on replays them.

    A GAN's step is over a thousand small kernels, and Python takes longer to launch them than the GPU to run them.
    `step` must not read from the GPU or branch on data. Its results are overwritten by the next call.
    """

    def __init__(self, step: Step, optimizers: Sequence[Optimizer]) -> None:
        self.step, self.optimizers, self.calls = step, optimizers, 0
        self.rates: list[Tensor] = []
        self.stream, self.graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()

    def __call__(self, *batch: Tensor) -> dict[str, Tensor]:
        self.calls += 1
        if self.calls <= EAGER_STEPS:
            return self._warm_up(*batch)
        if self.calls == EAGER_STEPS + 1:
            self._record(*batch)
        if batch[0].shape != self.batch[0].shape:
            raise UserError(
                f"A batch of {len(batch[0])} follows batches of {len(self.batch[0])}, which a CUDA graph can't replay. "
                "Give the loader drop_last=True, or set cuda_graph to false."
            )
        for recorded, part in zip(self.batch, batch, strict=True):
            recorded.copy_(part)
        for rate, group in zip(self.rates, self._groups(), strict=True):
            rate.fill_(group["lr"])
        self.graph.replay()
        return self.results

    def _groups(self) -> list[dict[str, Any]]:
        return [group for optimizer in self.optimizers for group in optimizer.param_groups]

    def _record(self, *batch: Tensor) -> None:
        self.batch, before = [part.clone() for part in batch], [group["lr"] for group in self._groups()]
        # A number would be recorded as a constant, and a tensor is read at each replay.
        self.rates = [torch.tensor(float(rate), device=batch[0].device) for rate in before]
        # Fused optimizers can always be recorded, but they demand this flag then, and warn about it otherwise.
        for group, rate in zip(self._groups(), self.rates, strict=True):
            group |= {"capturable": True, "lr": rate}
        try:
            # Thread-local, because a loader's thread may pin memory meanwhile.
            with torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local"):
                self.results = self.step(*self.batch)
        except RuntimeError as error:
            raise UserError(f"The step can't be recorded as a CUDA graph: {error}\nSet cuda_graph to false.") from error
        finally:
            for group, rate in zip(self._groups(), before, strict=True):
                group |= {"capturable": False, "lr": rate}

    def _warm_up(self, *batch: Tensor) -> dict[str, Tensor]:
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            results = self.step(*batch)
        torch.cuda.current_stream().wait_stream(self.stream)
        return results
