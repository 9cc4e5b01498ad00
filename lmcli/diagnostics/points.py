"""A bounded set of rows to plot: a seeded sample, plus the extremes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from lmcli.arrays import Floats, Integers, Mask, scrambled
from lmcli.diagnostics.influence import Influences, largest
from lmcli.estimators.estimate import Estimate
from lmcli.formula.design import Coding
from lmcli.formula.values import Numeric
from lmcli.linalg.block import Block
from lmcli.sample.rows import Rows

SAMPLE_ROWS = 3000
EXTREME_ROWS = 50
# So that a rare group is seen, each has at least this many points.
_GROUP_ROWS = 50
# The extremes of all rows would stand far off from a small sample, like a cluster of outliers. Those of every 4th row
# by lot, every 16th and so on fill the gap.
_TAIL_STEPS = 4.0 ** np.arange(9)

type Columns = dict[str, Floats]
# Gives the places of the rows that are kept whatever their lot.
type Extremes = Callable[[Columns], Iterable[Integers]]


def _lowest(lots: Floats, count: int) -> Mask:
    return lots <= (np.partition(lots, count - 1)[count - 1] if len(lots) > count else np.inf)


@dataclass(frozen=True, eq=False)
class PlottedRows:
    """Columns by name, in file order. `count` is the number of rows that have a standardized residual."""

    columns: Columns
    extremes: Extremes
    count: int = 0

    @classmethod
    def of(cls, rows: Rows, columns: Columns, extremes: Extremes, count: int = 0) -> PlottedRows:
        numbers = rows.frame.start + rows.positions + 1
        # Lots are drawn from the row number, so that the sample does not depend on the blocks.
        lots = scrambled(numbers).view(np.int64).astype(float)
        return cls({"row": numbers.astype(float), "lot": lots} | columns, extremes, count)._thinned()

    def _thinned(self) -> PlottedRows:
        keep = self.sampled
        for places in self.extremes(self.columns):
            keep[places] = True
        kept = np.flatnonzero(keep)
        return PlottedRows({name: values[kept] for name, values in self.columns.items()}, self.extremes, self.count)

    @property
    def sampled(self) -> Mask:
        """Which rows are here by lot. Only they may shape a trend."""
        return _lowest(self.columns["lot"], SAMPLE_ROWS)

    def merge(self, later: PlottedRows) -> PlottedRows:
        columns = {name: np.concatenate([values, later.columns[name]]) for name, values in self.columns.items()}
        return PlottedRows(columns, self.extremes, self.count + later.count)._thinned()


def sample_caption(model: Estimate) -> str:
    rows = model.fit.rows
    return f"A seeded sample of {SAMPLE_ROWS:,} of the {rows:,} rows, plus the extremes." if rows > SAMPLE_ROWS else ""


def _ends(values: Floats) -> Integers:
    return np.concatenate([largest(values, 1), largest(-values, 1)])


def tails(columns: Columns) -> Iterator[tuple[float, Integers]]:
    """The places of the residuals in both tails, with the number of rows that each stands for."""
    places, lots, values = np.arange(len(columns["lot"])), columns["lot"], columns["std_residual"]
    for step in _TAIL_STEPS.tolist():
        if step > 1:
            own = np.flatnonzero(lots < 2.0**64 / step - 2.0**63)
            places, lots, values = places[own], lots[own], values[own]
        yield from ((step, places[largest(side, EXTREME_ROWS)]) for side in (values, -values))


def _outlying(columns: Columns) -> Iterator[Integers]:
    yield from (places for _, places in tails(columns))
    yield from (largest(columns[name], EXTREME_ROWS) for name in ("leverage", "cooks_distance"))
    yield _ends(columns["fitted"])


def _residual_points(influences: Influences, block: Block, rows: Rows) -> PlottedRows:
    found = influences(block, rows)
    weighted, standardized = (
        found.residual * (1.0 if rows.weights is None else np.sqrt(rows.weights)),
        found.std_residual,
    )
    if not influences.has_leverage:
        standardized = weighted / influences.sigma * np.sqrt(np.divide(influences.df + influences.rank, influences.df))
    columns = {
        "fitted": found.fitted,
        "residual": weighted,
        "std_residual": standardized,
        "leverage": found.leverage,
        "cooks_distance": found.cooks_distance,
    }
    return PlottedRows.of(rows, columns, _outlying, int(np.count_nonzero(np.isfinite(standardized))))


def residual_points(model: Estimate) -> PlottedRows:
    return model.fold(partial(_residual_points, Influences.of(model)))


def _spanning(numbers: Sequence[str], groups: Sequence[tuple[Coding, str]], columns: Columns) -> Iterator[Integers]:
    yield from (_ends(columns[name]) for name in ["observed", *(f"values {name}" for name in numbers)])
    for factor, name in groups:
        for level in range(len(factor.levels or ())):
            own = np.flatnonzero(columns[f"levels {factor.node.label}"] == level)
            yield own[_lowest(columns["lot"][own], _GROUP_ROWS)]
            yield own[_ends(columns[f"values {name}"][own])]


def _data_points(
    response: str, numbers: Sequence[str], groups: Sequence[tuple[Coding, str]], rows: Rows
) -> PlottedRows:
    observed = rows.values[response]
    assert isinstance(observed, Numeric)
    columns = {"observed": observed.values} | {f"values {name}": rows.column(name) for name in numbers}
    for factor, _ in groups:
        columns[f"levels {factor.node.label}"] = factor.codes(rows.values[factor.node.label]).astype(float)
    return PlottedRows.of(rows, columns, partial(_spanning, numbers, groups))


def data_points(model: Estimate, numbers: Sequence[str], groups: Sequence[tuple[Coding, str]]) -> PlottedRows:
    """The response as `observed`, each number column as `values NAME`, and each factor as `levels LABEL`.

    `groups` pairs a factor with a column, whose least and greatest value in each level are kept.
    """
    return model.sample.fold(partial(_data_points, model.design.formula.response.label, numbers, groups), width=1)
