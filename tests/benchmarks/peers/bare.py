"""What the bare_*.py scripts share. Each does the least that fits one benchmark's file with lmfit's libraries.

They have no formula, checks or missing values, and solve the normal equations, which lose twice the digits of QR.
"""

import os
from importlib import import_module

from lmcli.startup import tune

tune()

import numpy as np  # noqa: E402
from parse_only import pool  # noqa: E402

# Any fit needs these. They load beside the first pass, so that no core waits for them.
loaded = pool.submit(lambda: [import_module(name) for name in ("click.core", "patsy.desc", "scipy.special")])


def matrix(table, names):
    """With a row for each column."""
    values = np.empty((len(names), len(table)))
    for row, name in zip(values, names, strict=True):
        np.concatenate([chunk.to_numpy() for chunk in table[name].chunks], out=row)
    return values


def solved(gram):
    """The response is last."""
    return np.linalg.solve(gram[:-1, :-1], gram[:-1, -1])


def finish(**columns):
    loaded.result()
    for key, values in columns.items():
        for number, value in enumerate(values, 1):
            print(f"{key} x{number}\t{value}", flush=True)
    os._exit(0)
