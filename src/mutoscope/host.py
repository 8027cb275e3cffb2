"""The process itself: its signals, its cores and its allocator. This imports no torch."""

import ctypes
import os
import platform
import signal

# Schedulers send the last as a warning. Windows doesn't have it.
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR1") if hasattr(signal, name)]
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def keep_freed_memory() -> None:
    """Have this process reuse the memory of freed tensors, as CUDA's allocator does. The command line calls this.

    glibc hands each large block back to the kernel, which must then zero fresh pages for the next tensor. That
    makes writing a tensor up to eight times slower. A user who has tuned glibc's allocator is left alone.
    """
    if platform.libc_ver()[0] == "glibc" and not {"MALLOC_MMAP_MAX_", "MALLOC_TRIM_THRESHOLD_"} & os.environ.keys():
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)


def usable_cores() -> int:
    """Return the cores that this process may use, which on a cluster are fewer than the machine has."""
    return os.process_cpu_count() or 1
