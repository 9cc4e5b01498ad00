"""Keeps out what our libraries load but lmfit does not use."""

import importlib.util
import threading
from collections.abc import Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

# These load only if something touches them. `_add_newdocs` holds nothing but docstrings.
_DEFERRED = ("numpy.f2py", "numpy.testing", "numpy._core._add_newdocs", "pydoc", "socket", "subprocess")
# Packages that take ten times as long to load as the compiled module that has the functions we call.
_COMPILED = {"scipy.special": "_ufuncs", "scipy.sparse.csgraph": "_traversal"}


class _CompiledFirst(SourceFileLoader):
    """Gives a package the names of its compiled module, and loads the rest when another name is asked for."""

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
            compiled = importlib.import_module(f"{self.name}.{_COMPILED[self.name]}")
        except ImportError:
            # The name is private, so a later scipy may not have it.
            load(module)
        else:
            names |= {name: value for name, value in vars(compiled).items() if not name.startswith("_")}
            names["__getattr__"] = rest


class _WrappersLater(SourceFileLoader):
    """pyarrow.compute spends 30 ms on a wrapper for each function. `call_function` and the options need none."""

    def exec_module(self, module: ModuleType) -> None:
        names, load, lock = vars(module), super().exec_module, threading.Lock()

        def rest(name: str) -> object:
            if name.startswith("__"):
                raise AttributeError(name)
            # It loads on the side, so that no other thread sees it half done.
            with lock:
                if "__getattr__" in names:
                    load(whole := ModuleType(self.name))
                    names.update({key: value for key, value in vars(whole).items() if not key.startswith("__")})
                    del names["__getattr__"]
            return getattr(module, name)

        with suppress(ImportError):
            compiled = vars(importlib.import_module("pyarrow._compute"))
            names |= {name: value for name, value in compiled.items() if name.endswith(("call_function", "Options"))}
        names["__getattr__"] = rest


_LOADERS = dict.fromkeys(_COMPILED, _CompiledFirst) | {"pyarrow.compute": _WrappersLater}


class LeanImports:
    """A finder for the front of `sys.meta_path`."""

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        # patsy and pyarrow load pandas if it is installed, which doubles the time to start.
        if name == "pandas":
            raise ModuleNotFoundError("lmfit does not use pandas", name=name)
        if name not in (*_DEFERRED, *_LOADERS):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and isinstance(loader := spec.loader, SourceFileLoader):
            spec.loader = importlib.util.LazyLoader(loader) if name in _DEFERRED else _LOADERS[name](name, loader.path)
        return spec
