"""Checks large two-way designs, as CSV and as Parquet, against least squares with a dummy for every level.

python -m tests.benchmarks.two_way [COUNT] [FIRST_SEED]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv
from scipy import sparse
from scipy.sparse.linalg import splu

import lmcli

TOLERANCE = 1e-8
SHAPES = ("crossed", "sorted", "panel", "gaps", "nested")


def factors(random, shape):
    """The first factor has at least as many levels as the second."""
    row, (few, many) = np.arange(random.integers(200_000, 1_000_001)), sorted(random.integers(2, 51, size=2))
    if shape in ("crossed", "sorted"):
        first = random.integers(many, size=len(row))
        return np.sort(first) if shape == "sorted" else first, random.integers(few, size=len(row))
    unit, period = np.divmod(row, many + 2)
    if shape == "nested":
        return unit, unit % few
    kept = random.random(len(row)) < (0.8 if shape == "gaps" else 1)
    kept[:200_000] = True
    return unit[kept], period[kept]


def design(seed):
    """`d` is 0 or 1, and `x` has few values. Both depend on the factors."""
    random, shape = np.random.default_rng(seed), SHAPES[seed % len(SHAPES)]
    s, t = factors(random, shape)
    of_s, of_t = random.normal(size=s.max() + 1)[s], random.normal(size=t.max() + 1)[t]
    treated = (of_s > 0) & (t > t.max() // 2) if shape in ("panel", "gaps") else random.normal(size=len(s)) > of_s
    d, x = treated.astype(int), np.round(of_t + random.normal(size=len(s)), seed % 3)
    y = 0.3 * d - 0.2 * x + random.choice([0, 1, 100]) * (of_s + of_t) + random.normal(size=len(s))
    return shape, {"y": y, "d": d, "x": x, "s": s, "t": t}


def with_dummies(shape, columns):
    """The estimates of d and x, and their errors."""
    y, rows = columns["y"], np.arange(len(columns["y"]))
    s, t = (sparse.csc_array((np.ones(len(y)), (rows, columns[name]))) for name in "st")
    # A nested factor's dummies add nothing.
    dummies = [s] if shape == "nested" else [s, t[:, 1:]]
    x = sparse.hstack([*dummies, np.column_stack([columns["d"], columns["x"]])], format="csc")
    equations, estimates = splu((x.T @ x).tocsc(), "NATURAL", diag_pivot_thresh=0), np.zeros(x.shape[1])
    for _ in range(3):
        estimates += equations.solve(x.T @ (y - x @ estimates))
    variance = np.square(y - x @ estimates).sum() / (len(y) - x.shape[1])
    inverse = equations.solve(np.eye(x.shape[1], 2, 2 - x.shape[1]))[-2:]
    return np.array([estimates[-2:], np.sqrt(variance * inverse.diagonal())])


def difference(seed, folder):
    """The largest relative one, in either format."""
    shape, columns = design(seed)
    table, expected, found = pa.table(columns), with_dummies(shape, columns), []
    for name, write in (("d.csv", csv.write_csv), ("d.parquet", pq.write_table)):
        write(table, folder / name)
        coefficients = lmcli.fit(folder / name, "y ~ d + x | s + t", keep_model=False).coefficients
        found.append([coefficients[key].to_numpy() for key in ("estimate", "std_error")])
    largest = np.abs(np.array(found) / expected - 1).max()
    levels = " × ".join(f"{columns[name].max() + 1:,}" for name in "st")
    print(f"seed {seed}: {shape}, {len(table):,} rows, {levels} levels, differs by {largest:.0e}", flush=True)
    return largest


def main(count=200, first=0):
    with tempfile.TemporaryDirectory() as folder:
        differences = np.array([difference(seed, Path(folder)) for seed in range(first, first + count)])
    agreed = np.count_nonzero(differences <= TOLERANCE)
    print(f"{agreed} of {count} agree to {TOLERANCE:g}. The largest difference is {differences.max():.0e}.")
    return int(agreed < count)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
