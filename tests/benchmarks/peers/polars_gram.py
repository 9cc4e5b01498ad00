"""polars_gram.py DATA: y on every other column by the normal equations, with no checks at all."""

import sys

import numpy as np
import polars as pl

path = sys.argv[1]
data = pl.read_parquet(path) if path.endswith(".parquet") else pl.read_csv(path)
terms = [name for name in data.columns if name != "y"]
matrix = data.select(pl.lit(1.0).alias("(Intercept)"), *terms, "y").to_numpy()
gram = matrix.T @ matrix
inverse = np.linalg.inv(gram[:-1, :-1])
estimates = inverse @ gram[:-1, -1]
variance = (gram[-1, -1] - estimates @ gram[:-1, -1]) / (len(data) - len(estimates))
errors = np.sqrt(variance * inverse.diagonal())
for name, estimate, error in zip(["(Intercept)", *terms], estimates, errors, strict=True):
    print(f"estimate {name}\t{estimate}\nstd_error {name}\t{error}")
