"""Import the libraries that a fit needs, and do nothing."""

import importlib

for name in ("click", "numpy", "patsy", "pyarrow.compute", "pyarrow.csv", "scipy.linalg", "scipy.special"):
    importlib.import_module(name)
