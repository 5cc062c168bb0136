"""Settings of the allocator and the garbage collector."""

import atexit
import ctypes
import gc
import platform
import sys
from functools import cache

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


@cache
def reuse_freed_memory() -> None:
    """Ask glibc to keep freed blocks, for the rest of the process.

    It otherwise hands every large block back to the kernel, and faulting the pages in again takes nearly half
    of a 3D network's training step.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def collect_seldom() -> None:
    """For a process of our own. Searching the libraries' objects for garbage takes a third of a start and an exit."""
    gc.set_threshold(50_000)
    atexit.register(_skip_last_collection)


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # which PyTorch's optimisers load, and which prints a list of all that is not freed
        gc.freeze()
