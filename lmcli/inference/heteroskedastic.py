"""HC0 to HC3: errors that allow each row its own variance."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lmcli.arrays import Floats
from lmcli.engine.summaries import total
from lmcli.errors import LmfitError, counted
from lmcli.estimators.estimate import Blocks, Estimate
from lmcli.linalg.basis import Basis, Projected, netted
from lmcli.linalg.covariance import Covariance
from lmcli.options import StandardErrors
from lmcli.reports import Note
from lmcli.sample.rows import Rows

LEVERAGE_POWERS = {"hc0": 0.0, "hc1": 0.0, "hc2": 0.5, "hc3": 1.0}


@dataclass(frozen=True, eq=False)
class _Meat:
    meat: Floats
    # The Gram matrix and the number of the rows with leverage 1, whose variance cannot be estimated.
    undefined: Floats | float = 0.0
    undefined_rows: int = 0

    @classmethod
    def of(cls, blocks: Blocks, basis: Basis, sigma: float, power: float, rows: Projected, source: Rows) -> _Meat:
        factor = rows.score_factor(sigma)
        if not power:
            return cls(rows.gram(factor))
        room = 1 - basis.leverage(rows, blocks.absorbed_leverage(source))
        exact = room == 0
        undefined = rows.gram(exact * np.sqrt(rows.weights)) if exact.any() else 0.0
        return cls(rows.gram(np.where(exact, 0.0, factor / room**power)), undefined, int(exact.sum()))

    def merge(self, later: _Meat) -> _Meat:
        return _Meat(
            self.meat + later.meat, self.undefined + later.undefined, self.undefined_rows + later.undefined_rows
        )


def covariance(model: Estimate, classical: Covariance, errors: StandardErrors) -> tuple[Covariance, list[Note]]:
    fit, kind = model.fit, errors.type
    if LEVERAGE_POWERS[kind] and len(model.design.formula.absorbed) > 1:
        message = f"--se {kind} needs leverages, which are known for one absorbed factor only. Use hc1 or --cluster."
        raise LmfitError(message, "unsupported")
    if not fit.sigma > 0:
        return classical, []
    basis = model.basis
    sums = total(model.scores(partial(_Meat.of, model.blocks, basis, fit.sigma, LEVERAGE_POWERS[kind])))
    meat = basis.lifted(netted(sums.meat, basis.netting))
    robust = replace(classical, meat=meat * (fit.rows / fit.df_residual if kind == "hc1" else 1))
    if not sums.undefined_rows:
        return robust, []
    message = (
        f"Leverage is 1 in {counted(sums.undefined_rows, 'row')}, where {kind.upper()} is undefined. "
        "Errors that depend on such a row are left empty."
    )
    undefined = basis.lifted(netted(sums.undefined, basis.netting))
    return replace(robust, undefined=undefined), [Note("leverage_one", message)]
