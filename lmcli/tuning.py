"""Process-wide settings for speed. They must come before numpy and pyarrow load."""

import gc
import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Sequence
from types import ModuleType

# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3
# scipy loads the first two through `from numpy import *`, and pyarrow the third.
_NEVER_USED = ("numpy.f2py", "numpy.testing", "pydoc")


class _CompiledFirst(importlib.machinery.SourceFileLoader):
    """Gives scipy.special its compiled functions, and loads the rest, which takes ten times as long, on demand."""

    def exec_module(self, module: ModuleType) -> None:
        names, load = vars(module), super().exec_module

        def rest(name: str) -> object:
            # A private name may be a submodule, which Python imports if this fails.
            if name.startswith("_") and name != "__all__":
                raise AttributeError(name)
            del names["__getattr__"]
            load(module)
            return getattr(module, name)

        try:
            compiled = importlib.import_module(f"{module.__name__}._ufuncs")
        except ImportError:
            # The name is private, so a later scipy may not have it.
            return load(module)
        names |= {name: value for name, value in vars(compiled).items() if not name.startswith("_")}
        names["__getattr__"] = rest


class _LeanImports:
    """Keeps out what our libraries load but lmfit never uses."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        # patsy and pyarrow load pandas if it is installed, which doubles the time to start.
        if name == "pandas":
            raise ModuleNotFoundError("lmfit does not use pandas", name=name)
        if name not in (*_NEVER_USED, "scipy.special"):
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        if spec and spec.loader and spec.origin:
            lazy = name in _NEVER_USED
            spec.loader = importlib.util.LazyLoader(spec.loader) if lazy else _CompiledFirst(name, spec.origin)
        return spec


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
    sys.meta_path.insert(0, _LeanImports())
    gc.set_threshold(100_000)
    # Workers need the interpreter often but briefly, and would wait 5 ms each time that the main thread is busy.
    sys.setswitchinterval(2e-4)
    _reuse_memory()
