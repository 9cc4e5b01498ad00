"""A bounded set of rows to plot: a seeded sample, plus the extremes."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from lmcli.arrays import Floats, Mask, scrambled
from lmcli.diagnostics.influence import Influences, largest
from lmcli.estimators.estimate import Estimate
from lmcli.linalg.block import Block
from lmcli.sample.rows import Rows

SAMPLE_ROWS = 3000
EXTREME_ROWS = 50


@dataclass(frozen=True, eq=False)
class Points:
    """Columns by name, in file order. `count` is the number of rows that have a standardized residual."""

    columns: dict[str, Floats]
    count: int

    @classmethod
    def of(cls, influences: Influences, predictor: str | None, block: Block, rows: Rows) -> Points:
        found = influences(block, rows)
        numbers = rows.frame.start + rows.positions + 1
        columns: dict[str, Floats] = {
            "row": numbers.astype(float),
            # Drawn from the row number, so that the sample does not depend on the blocks.
            "lot": scrambled(numbers).astype(float),
            "x": rows.column(predictor) if predictor else found.fitted,
            "observed": influences.observed(rows),
            "fitted": found.fitted,
            "residual": found.residual * (1.0 if rows.weights is None else np.sqrt(rows.weights)),
            "std_residual": found.std_residual,
            "leverage": found.leverage,
            "cooks_distance": found.cooks_distance,
        }
        return cls(columns, int(np.count_nonzero(np.isfinite(found.std_residual))))._thinned()

    def _thinned(self) -> Points:
        c = self.columns
        keep = self.sampled
        for values in (c["std_residual"], -c["std_residual"], c["leverage"], c["cooks_distance"]):
            keep[largest(values, EXTREME_ROWS)] = True
        for values in (c["x"], -c["x"]):
            keep[largest(values, 1)] = True
        return Points({name: values[keep] for name, values in c.items()}, self.count)

    @property
    def sampled(self) -> Mask:
        """Which rows are here by lot. Only they may shape a trend."""
        lots = self.columns["lot"]
        return lots <= (np.partition(lots, SAMPLE_ROWS - 1)[SAMPLE_ROWS - 1] if len(lots) > SAMPLE_ROWS else np.inf)

    def merge(self, later: Points) -> Points:
        columns = {name: np.concatenate([values, later.columns[name]]) for name, values in self.columns.items()}
        return Points(columns, self.count + later.count)._thinned()


def points_of(model: Estimate, predictor: str | None) -> Points:
    return model.fold(partial(Points.of, Influences.of(model), predictor))
