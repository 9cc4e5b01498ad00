"""Cross-validation and model selection."""

from tests.benchmarks.commands import Data, lmfit, r
from tests.benchmarks.targets import Memory, Within
from tests.benchmarks.workloads import NUMBERS, PLAIN, TEN, M, Workload, beats, fit

STEPWISE, SUBSETS, LASSO = Data("candidates30", M // 2), Data("candidates25", M // 2), Data("candidates100", M)

WORKLOADS = [
    Workload("cv", "5M × 10, 10 folds", fit(NUMBERS, TEN, "--cv", "10"), [Within(PLAIN, 1.25), Memory(300)]),
    Workload(
        "select-stepwise",
        "500,000 rows, 30 candidates",
        lmfit("select", STEPWISE, "y ~ .", "--json"),
        beats(r("fread + step", "step.R", STEPWISE), 30),
    ),
    Workload(
        "select-subsets",
        "500,000 rows, 25 candidates",
        lmfit("select", SUBSETS, "y ~ .", "--method", "subsets", "--criterion", "bic", "--json"),
        beats(r("fread + regsubsets", "subsets.R", SUBSETS, needs=("data.table", "leaps")), 2),
    ),
    Workload(
        "select-lasso",
        "1M × 100, 10 folds",
        lmfit("select", LASSO, "y ~ .", "--method", "lasso", "--json"),
        [*beats(r("fread + cv.glmnet", "lasso.R", LASSO, needs=("data.table", "glmnet")), 5, 1e-3), Memory(400)],
    ),
]
