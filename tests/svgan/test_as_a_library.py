"""A GAN in a user's own script, with a plain Trainer."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from tiny import assert_same

TWO_RANKS = """
import torch
from tiny import quiet_trainer, tiny_module
from mutoscope import ClipDataModule

module, own, applied = tiny_module(), [], []
minimize = module.minimize

def watched(network, loss):
    weights = list(network.parameters())
    own.append(torch.autograd.grad(loss, weights, retain_graph=True))
    minimize(network, loss)
    applied.append([weight.grad.clone() for weight in weights])

module.minimize = watched
trainer = quiet_trainer(devices=2, strategy="ddp", max_steps=2)
trainer.fit(module, datamodule=ClipDataModule(size=32, batch_size=2))
torch.save([own, applied, list(module.parameters())], f"{trainer.global_rank}.pt")
trainer.strategy.barrier()
"""

PROCESS_STATE = """
import ctypes, pickle, random
import numpy as np
import torch

libraries, load = [], ctypes.CDLL.__getitem__
ctypes.CDLL.__getitem__ = lambda library, name: libraries.append(name) or load(library, name)

def flags():
    b = torch.backends
    switches = [b, b.cudnn, b.cudnn.conv, b.cuda.matmul, b.mkldnn, b.mkldnn.conv, b.mkldnn.matmul]
    found = [switch.fp32_precision for switch in switches] + [b.cudnn.benchmark, b.cudnn.deterministic]
    found += [torch.get_float32_matmul_precision(), torch.are_deterministic_algorithms_enabled()]
    return found + [torch.get_num_threads(), torch.get_default_dtype(), torch.is_grad_enabled()]

def generators():
    return torch.get_rng_state().tolist(), torch.initial_seed(), pickle.dumps(np.random.get_state()), random.getstate()

first_flags = flags()
from tiny import quiet_trainer, tiny_module
from mutoscope import ClipDataModule, generate, load_generator
from mutoscope.nets.fast import winograd

winograd.FIXED_COST = winograd.COST_OF_A_WRITE = 0  # so that tiny layers take the route that switches a flag
module, trainer = tiny_module(width=4, average_decay=0.9), quiet_trainer(max_steps=1)
first_generators = generators()
for call in (
    lambda: trainer.fit(module, datamodule=ClipDataModule(size=32, batch_size=2, num_workers=1)),
    lambda: trainer.save_checkpoint("own.ckpt"),
    lambda: generate(load_generator("own.ckpt").generator, [0, 1], seed=0),
):
    call()
    assert flags() == first_flags
    assert generators() == first_generators
assert winograd._of_a_tile.cache_info().currsize
assert "mallopt" not in libraries
"""


def run(script):
    Path("script.py").write_text(script)
    path = os.pathsep.join(filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]))
    subprocess.run([sys.executable, "script.py"], env=os.environ | {"PYTHONPATH": path}, check=True, timeout=600)


@pytest.mark.skipif(not torch.distributed.is_available(), reason="needs torch.distributed")
def test_two_ranks_apply_their_mean_gradient_and_keep_equal_weights():
    run(TWO_RANKS)
    (own, applied, weights), (other, applied_by_other, others_weights) = (torch.load(f"{rank}.pt") for rank in (0, 1))
    assert len(own) == 2 * 3  # steps and networks
    for ours, theirs, mean in zip(own, other, applied, strict=True):
        assert not torch.allclose(ours[0], theirs[0])
        torch.testing.assert_close(mean, [(a + b) / 2 for a, b in zip(ours, theirs, strict=True)])
    assert_same(applied, applied_by_other)
    assert_same(weights, others_weights)


def test_fitting_loading_and_generating_leave_the_process_as_it_was():
    run(PROCESS_STATE)
