"""frame_fit.py lmcli|statsmodels pandas|polars DATA FORMULA CALLS: the median time of a fit to a frame in memory."""

import importlib
import statistics
import sys
import time

library, frames, path, formula, calls = sys.argv[1:]
frame = importlib.import_module(frames).read_csv(path)

if library == "lmcli":
    import lmcli

    def fit(rows):
        return lmcli.fit(rows, formula).coefficients["estimate"].to_pylist()
else:
    from statsmodels.formula.api import ols

    def fit(rows):
        return ols(formula, rows).fit().params.tolist()


# So that no import is timed.
fit(frame.head(32))
times = []
for _ in range(int(calls)):
    start = time.perf_counter()
    estimates = fit(frame)
    times.append(time.perf_counter() - start)
print(f"seconds\t{statistics.median(times)}")
for place, estimate in enumerate(estimates):
    print(f"estimate {place}\t{estimate}")
