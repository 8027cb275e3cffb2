"""Choosing a device, and a precision and seeded random numbers on it."""

import os
import re
import shutil
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, get_args

import torch

from mutoscope.errors import UserError

Speedup = Literal["bfloat16", "channels_last", "fused", "overlap"]
_TURNED_OFF = set(re.findall(r"\w+", os.environ.get("MUTOSCOPE_TURN_OFF", "")))
if _unknown := _TURNED_OFF - set(get_args(Speedup)):
    raise UserError(f"MUTOSCOPE_TURN_OFF takes {', '.join(get_args(Speedup))}, not {_unknown.pop()}.")


def is_on(speedup: Speedup) -> bool:
    """Return whether `MUTOSCOPE_TURN_OFF` leaves it on. That holds for every network and loader in a process."""
    return speedup not in _TURNED_OFF


def pick_device(name: str = "auto") -> torch.device:
    """Return the device for `cpu`, `cuda`, `cuda:1` or `mps`; for `auto`, an accelerator if there is one."""
    if name == "auto":
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise UserError(f"Device {name!r} can't be used: {str(error).splitlines()[0]}. Try cpu or auto.") from error


def has_bfloat16(device: torch.device) -> bool:
    """Return whether a device has instructions for bfloat16. Without them it is several times slower than float32."""
    if not is_on("bfloat16"):
        return False
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # oneDNN runs the convolutions, and this variable holds it to an older processor's instructions.
    is_held_back = re.fullmatch(r"SSE41|AVX|AVX2.*|AVX512_CORE(_VNNI)?", os.environ.get("ONEDNN_MAX_CPU_ISA", ""), re.I)
    return device.type == "cpu" and not is_held_back and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def has_compiler(device: torch.device) -> bool:
    """Return whether torch.compile can build a GPU's kernels: Triton needs a C compiler and Python's headers."""
    if device.type != "cuda" or find_spec("triton") is None or torch.cuda.get_device_capability(device) < (7, 0):
        return False
    has_c = any(map(shutil.which, [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"]))
    return has_c and Path(sysconfig.get_path("include"), "Python.h").exists()


@contextmanager
def _allowing(precision: str) -> Iterator[None]:
    switch = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    before, switch.fp32_precision = switch.fp32_precision, precision
    try:
        yield
    finally:
        switch.fp32_precision = before


@cache
def _quickest_exact_precision() -> str:
    needs_every_digit = torch.full((4, 256, 256), 1 + 2**-23, dtype=torch.float32, device="cpu")
    identity = torch.eye(256, dtype=torch.float32, device="cpu").repeat(4, 1, 1)
    with _allowing("bf16"), torch.autocast("cpu", enabled=False):
        return "bf16" if torch.equal(needs_every_digit @ identity, needs_every_digit) else "ieee"


def quick_products() -> AbstractContextManager[None]:
    """Run a CPU's float32 products in oneDNN. MKL, torch's default, leaves half of an AMD CPU's AVX-512 unused.

    Allowing bfloat16 hands a product to oneDNN, which takes up the permission only on processors with matrix units.
    So it is allowed where a trial shows that no digit is lost.
    """
    return _allowing(_quickest_exact_precision())


@contextmanager
def computing_in(dtype: torch.dtype, device: torch.device) -> Iterator[None]:
    """Run convolutions and matrix products in bfloat16, or in true float32."""
    rounds = dtype == torch.bfloat16
    with true_float32(device), quick_products(), torch.autocast(device.type, torch.bfloat16, enabled=rounds):
        yield


@contextmanager
def true_float32(device: torch.device) -> Iterator[None]:
    """Turn off autocast and TF32, cuDNN's default: either would make a score depend on the hardware."""
    backends: Any = torch.backends
    switches = [backends.cudnn.conv, backends.cuda.matmul, backends.mkldnn.conv, backends.mkldnn.matmul]
    before = [switch.fp32_precision for switch in switches]
    try:
        for switch in switches:
            switch.fp32_precision = "ieee"
        with torch.autocast(device.type, enabled=False):
            yield
    finally:
        for switch, precision in zip(switches, before, strict=True):
            switch.fp32_precision = precision


def seed_generators(seed: int, device: torch.device) -> Callable[[], None]:
    """Seed the global generators of the host and of `device`, and return a function that puts them back."""
    host, accelerator = torch.get_rng_state(), torch.get_device_module(device)
    torch.default_generator.manual_seed(seed)
    if device.type == "cpu":
        return partial(torch.set_rng_state, host)
    on_device = accelerator.get_rng_state(device)
    accelerator.manual_seed(seed)
    return partial(_restore_generators, host, on_device, device)


def _restore_generators(host: torch.Tensor, on_device: torch.Tensor, device: torch.device) -> None:
    torch.set_rng_state(host)
    torch.get_device_module(device).set_rng_state(on_device, device)
