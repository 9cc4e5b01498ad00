"""statsmodels_ols.py DATA FORMULA [FLOAT_PRECISION]"""

import sys

import pandas as pd
from statsmodels.formula.api import ols

path, formula, *precision = sys.argv[1:]
if path.endswith(".jsonl"):
    data = pd.read_json(path, lines=True)
elif path.endswith(".xlsx"):
    data = pd.read_excel(path)
else:
    data = pd.read_csv(path, **({"float_precision": precision[0]} if precision else {}))
fit = ols(formula.replace("^", "**"), data).fit()
for term, estimate, error in zip(fit.params.index, fit.params, fit.bse, strict=True):
    name = term.replace("Intercept", "(Intercept)").replace(" ** ", "^")
    print(f"estimate {name}\t{estimate}\nstd_error {name}\t{error}")
print(f"sigma\t{fit.scale**0.5}\nr_squared\t{fit.rsquared}")
