"""Further regressions on an estimate's rows, for tests that need them."""

from lmcli.estimators.estimate import Blocks, Estimate
from lmcli.estimators.least_squares import Change, triangle_of
from lmcli.formula.design import Design
from lmcli.formula.encode import Encoder
from lmcli.linalg.fit import Fit, solve


def regression(model: Estimate, change: Change) -> Fit:
    """Least squares on each of the model's blocks as `change` makes it."""
    return solve(triangle_of(model.sample, model.blocks, change, model.fit.cancels)[0], model.fit.intercept)


def rank_of(model: Estimate, design: Design) -> int:
    """That of another design on the model's rows."""
    triangle, _ = triangle_of(model.sample, Blocks(Encoder(design, model.blocks.encoder.sparse)))
    return solve(triangle, design.intercept).rank
