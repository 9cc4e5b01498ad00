"""Process-wide settings for speed. They must come before numpy and pyarrow load."""

import gc
import os
import sys

from lmcli.lean_imports import LeanImports

# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3


def _reuse_memory() -> None:
    """glibc gives each freed block back to the system, and the next then pays for a page fault on every page."""
    if "CS_GNU_LIBC_VERSION" not in getattr(os, "confstr_names", {}):
        return
    import ctypes

    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)
        # Without this, a worker's spare heap is unmapped whenever it is empty, whatever the threshold.
        mallopt(_M_TOP_PAD, 64 << 20)
        # With one heap, numpy reuses what Arrow frees.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


def tune() -> None:
    # lmfit spreads blocks over the cores itself, and BLAS threads would make the last bits depend on their number.
    for library in ("OPENBLAS_NUM", "MKL_NUM", "OMP_NUM", "VECLIB_MAXIMUM"):
        os.environ[f"{library}_THREADS"] = "1"
    sys.meta_path.insert(0, LeanImports())
    gc.set_threshold(100_000)
    # Workers need the interpreter often but briefly, and would wait 5 ms each time that another thread imports.
    sys.setswitchinterval(2e-4)
    _reuse_memory()
