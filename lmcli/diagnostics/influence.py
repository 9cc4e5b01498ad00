"""Each row's residuals and its pull on the fit."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lmcli.arrays import Floats
from lmcli.estimators.estimate import Blocks, Estimate
from lmcli.formula.values import Numeric
from lmcli.linalg.basis import Basis
from lmcli.linalg.block import Block
from lmcli.reports import Note
from lmcli.sample.rows import Rows


class Influence(NamedTuple):
    fitted: Floats
    residual: Floats
    leverage: Floats
    std_residual: Floats
    stud_residual: Floats
    cooks_distance: Floats
    dffits: Floats


@dataclass(frozen=True, eq=False)
class Influences:
    """The measures that divide by 1 - leverage are NaN where the leverage is 1.

    A two-stage fit has the leverages of its second stage. Leaving a row out would change its first stage too, so the
    measures of that change are NaN.
    """

    blocks: Blocks
    basis: Basis
    response: str
    sigma: float
    rank: int
    df: int
    two_stage: bool

    @classmethod
    def of(cls, model: Estimate) -> Influences:
        fit = model.fit
        sigma = 0.0 if fit.exact else fit.sigma
        formula, rank = model.design.formula, fit.rank + fit.absorbed_df
        two_stage = bool(formula.instrumented)
        return cls(model.blocks, model.basis, formula.response.label, sigma, rank, fit.df_residual, two_stage)

    @property
    def notes(self) -> list[Note]:
        message = (
            "For a two-stage fit, leverage is that of the second stage. Studentized residuals, Cook's distance, "
            "DFFITS, PRESS and the Breusch-Pagan and RESET tests assume least squares, and are left blank."
        )
        notes = [Note("two_stage", message)] if self.two_stage else []
        return notes + (self.blocks.effects.leverage_notes if self.blocks.effects else [])

    @property
    def has_leverage(self) -> bool:
        return not (self.blocks.effects and self.blocks.effects.leverage_notes)

    def observed(self, rows: Rows) -> Floats:
        response = rows.values[self.response]
        assert isinstance(response, Numeric)
        return response.values

    def __call__(self, block: Block, rows: Rows) -> Influence:
        projected = self.basis.project(block)
        residual = projected.residual if self.sigma > 0 else np.zeros(rows.size)
        absorbed = self.blocks.absorbed_leverage(rows)
        leverage = self.basis.leverage(projected, absorbed) if self.has_leverage else np.asarray(absorbed)
        room = np.where(leverage < 1, 1 - leverage, np.nan)
        standardized = residual / self.sigma * np.sqrt(projected.weights / room)
        squared = np.full(rows.size, np.nan) if self.two_stage else np.square(standardized)
        odds = leverage / room
        studentized = standardized * np.sqrt((self.df - 1 or np.nan) / (self.df - squared).clip(min=0))
        return Influence(
            fitted=self.observed(rows) - residual,
            residual=residual,
            leverage=leverage,
            std_residual=standardized,
            stud_residual=studentized,
            cooks_distance=squared * odds / self.rank,
            dffits=studentized * np.sqrt(odds),
        )


def pull(cooks_distance: Floats, leverage: Floats) -> Floats:
    """What ranks rows by influence. A row of leverage 1 has no Cook's distance, but a coefficient rests on it alone."""
    return np.where(leverage == 1, np.inf, cooks_distance)


def largest(values: Floats, count: int) -> np.ndarray:
    """The places of the largest values, largest first, and the earliest first among equals. NaN never counts."""
    # The values that beat the best few of a small share are quicker to find than all are to sort.
    some = np.sort(-values[::64])
    places = np.flatnonzero(values >= (np.fmax(-some[count - 1], -np.inf) if len(some) >= count else -np.inf))
    if len(places) > count:
        present = values[places]
        places = places[present >= np.partition(present, -count)[-count]]
    return places[np.argsort(-values[places], kind="stable")[:count]]
