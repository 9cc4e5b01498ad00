"""The command's process-wide settings, for speed. They come before numpy loads, and the library makes none."""

import gc
import os
import sys

# Packages whose imports wait until a name is used (PEP 810). One run needs little of what they import.
# Others, such as numpy and matplotlib, import some modules for their side effects, and so are left alone.
_DEFERRING = {"lmcli", "scipy", "patsy", "pyarrow", "click", "rich"}
# The filter also overrules the `lazy` imports that the standard library has itself.
_DEFERRING |= {"concurrent", "contextlib", "dataclasses", "inspect", "logging", "pathlib", "tokenize", "traceback"}
# This one makes its functions by looking through the names that it has imported.
_EAGER = "pyarrow.compute"
# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -2, -3, -8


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
        # Threads that share a heap reuse what each other frees, which saves a tenth of the memory.
        mallopt(_M_ARENA_MAX, max(1, (os.process_cpu_count() or 1) // 2))
        # With one heap, numpy reuses what Arrow frees.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


def _may_wait(importer: str | None, name: str, names: object) -> bool:
    return (importer or "").partition(".")[0] in _DEFERRING and importer != _EAGER


class _WithoutPandas:
    """patsy and pyarrow load pandas if it is installed, which doubles the time to start."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("lmfit does not use pandas", name=name)


def tune() -> None:
    # lmfit spreads blocks over the cores itself, and BLAS threads would make the last bits depend on their number.
    for library in ("OPENBLAS_NUM", "MKL_NUM", "OMP_NUM", "VECLIB_MAXIMUM"):
        os.environ[f"{library}_THREADS"] = "1"
    sys.meta_path.insert(0, _WithoutPandas())
    sys.set_lazy_imports_filter(_may_wait)
    sys.set_lazy_imports("all")
    gc.set_threshold(1_000_000)
    # Workers need the interpreter often but briefly, and would wait 5 ms each time that another thread imports.
    sys.setswitchinterval(2e-4)
    _reuse_memory()
