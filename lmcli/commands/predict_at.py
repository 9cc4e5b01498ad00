"""`lmfit predict --at`: answers for values that are typed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from lmcli.arrays import Floats
from lmcli.commands.extend import in_row_order
from lmcli.commands.prediction_columns import PredictionColumns, weights_needed
from lmcli.errors import InvalidOption, LmfitError, RowError, listed
from lmcli.estimators import new_rows
from lmcli.estimators.group_predictors import GroupPredictors, Saved, by_nodes, by_of, first_of
from lmcli.estimators.new_rows import NewRows, Weights
from lmcli.estimators.predictor import column_names
from lmcli.estimators.response_scale import inverse_of
from lmcli.formula import at, lags
from lmcli.formula.scope import NAMED_CONSTANTS
from lmcli.formula.tree import written_name
from lmcli.options import Applying
from lmcli.readers.frame import Column, Frame, Kind
from lmcli.readers.header import Header
from lmcli.readers.labels import value_names
from lmcli.reports import Note
from lmcli.sample.learn import learns
from lmcli.sample.plan import column_or_expression
from lmcli.sample.rows import Selector


class Answer(NamedTuple):
    """Arrow arrays by name: the values that were typed, and those that are worked out."""

    given: dict[str, Any]
    found: dict[str, Any]
    notes: list[Note]
    # The column that the answer is on the scale of, or else the formula's left side.
    response: str
    solved_for: str | None = None


def as_typed(values: Floats) -> Any:
    """Whole numbers stay whole."""
    whole = ((values == np.rint(values)) & (np.abs(values) < 2**53)).all()
    return pa.array(values.astype(np.int64) if whole else values)


def _shown(column: Column, cells: list[str]) -> Any:
    """Numbers, unless that would change a code such as 007."""
    if column.kind == "logical" and column.values is not None:
        return pa.array(column.values == 1)
    if column.kind != "number" or column.values is None or not column.labels:
        return pa.array(cells, pa.string())
    plain = value_names(column.values, "number").equals(column.labels.texts())
    return as_typed(column.values) if plain else pa.array(cells, pa.string())


def blank_if_undefined(values: Floats) -> Any:
    return pa.array(values, mask=~np.isfinite(values))


@dataclass(frozen=True, eq=False)
class Question:
    model: Saved
    at: Sequence[str]
    interval: str | None
    level: float
    options: Applying

    @cached_property
    def _selector(self) -> Selector:
        selector = replace(new_rows.selector_for(first_of(self.model)), order=None)
        for node in (inner for outer in selector.expressions for inner in outer.walk() if inner.is_call("row_number")):
            raise node.error("Typed values have no row_number(). Fit the model on a column of numbers.", "unsupported")
        return selector

    @cached_property
    def needed(self) -> list[str]:
        return new_rows.names_in(new_rows.references_of(first_of(self.model), self._selector))

    @cached_property
    def by_columns(self) -> list[str]:
        """A group's name does not give these their values, if it comes from an expression."""
        return [name for name in column_names(by_nodes(self.model)) if name in first_of(self.model).inputs.kinds]

    @cached_property
    def weights(self) -> Weights | None:
        if self.interval != "prediction" or first_of(self.model).lacks_errors:
            return None
        own = first_of(self.model).inputs.weights
        if self.options.weights is None:
            return Weights(own) if own else None
        node = column_or_expression(self.options.weights, Header(list(new_rows.saved_kinds(self.model))))
        if own and node.label == own.label:
            return Weights(own)
        for call in filter(learns, node.walk()):
            raise call.error(f"Typed values are too few for {call.text}(). Write its value.", "unsupported")
        return Weights(node, {})

    @cached_property
    def _weight_columns(self) -> list[str]:
        names = column_names([self.weights and self.weights.node])
        return [name for name in names if name not in NAMED_CONSTANTS or name in first_of(self.model).inputs.kinds]

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        kinds: dict[str, Kind] = dict.fromkeys(self._weight_columns, "number")
        kinds |= new_rows.saved_kinds(self.model)
        weights = column_names([first_of(self.model).inputs.weights])
        usable = [*self.needed, *self.by_columns, *self._weight_columns, *weights]
        return {name: kinds[name] for name in usable if name in kinds}

    @cached_property
    def cells(self) -> dict[str, list[str]]:
        """A row for each combination of the values in each --at. With no word of the group, that for each group."""
        given, by = [at.settings(text, self.kinds) for text in self.at] or [{}], by_of(self.model)
        if any(each.keys() != given[0].keys() for each in given):
            raise InvalidOption("Each --at must set the same columns.")
        every_group = set(by) == set(self.by_columns) and not given[0].keys() & set(by)
        groups = list(self.model.predictors) if every_group and isinstance(self.model, GroupPredictors) else [()]
        if len(groups) * sum(math.prod(map(len, each.values())) for each in given) > at.MOST_ROWS:
            raise InvalidOption(f"The limit for --at is {at.MOST_ROWS:,} rows. Put more in a file.", "limit")
        rows = [(*key, *row) for key in groups for each in given for row in product(*map(each.__getitem__, given[0]))]
        names = [*(by if every_group else ()), *given[0]]
        return {name: [row[place] for row in rows] for place, name in enumerate(names)}

    @cached_property
    def frame(self) -> Frame:
        columns = {name: at.column_of(name, cells, self.kinds[name]) for name, cells in self.cells.items()}
        return Frame(max(map(len, self.cells.values()), default=1), columns)

    def refuse_incomplete(self, supplied: Sequence[str] = ()) -> None:
        known = {*self.cells, *supplied}
        if lacking := [name for name in dict.fromkeys([*self.needed, *self.by_columns]) if name not in known]:
            example = ", ".join(f"{written_name(name)} = ..." for name in lacking[:3])
            raise InvalidOption(f"--at needs a value for {listed(lacking)} too, as in '{example}'.", "needs_value")
        if self.weights and (lacking := [name for name in self._weight_columns if name not in known]):
            if self.options.weights is not None:
                raise InvalidOption(f"--weights uses {listed(lacking)}. Give it a value in --at.", "needs_value")
            remedy = f"Give {listed(lacking)} a value in --at, or give a saved model --weights, as in --weights 1."
            raise weights_needed(self.weights.node, remedy)

    def given(self, rows: Any = slice(None)) -> dict[str, Any]:
        places = np.arange(self.frame.size)[rows]
        return {name: _shown(self.frame.columns[name], cells).take(places) for name, cells in self.cells.items()}

    def lag_notes(self) -> list[Note]:
        message = "Each column is taken to have had its value in every period, so its lags are that value too."
        return [Note("lags_held", message)] if lags.first_lag(self._selector.expressions) else []

    def predictions(self) -> Answer:
        self.refuse_incomplete()
        rows = NewRows(self.model, self._selector, self.options.skip_unseen, self.interval is not None, self.weights)
        columns = PredictionColumns(rows, self.interval, self.level)
        nodes = [*self._selector.expressions, *([self.weights.node] if self.weights else [])]
        try:
            pieces, cautions = columns(lags.held_constant(self.frame, nodes))
        except RowError as error:
            raise _for_typed_row(error) from None
        values = map(blank_if_undefined, in_row_order(pieces, len(columns.names), self.frame.size))
        found = dict(zip(columns.names, values, strict=True))
        left = first_of(self.model).design.formula.response
        response = column_names([left])[0] if inverse_of(left) else left.label
        return Answer(self.given(), found, [*columns.notes(cautions), *self.lag_notes()], response)

    def refuse_unusable(self, frame: Frame) -> None:
        """Stop at a typed row that the model cannot take."""
        try:
            rows = NewRows(self.model, self._selector, skip_unseen=False, errors=False)
            rows.predict(lags.held_constant(frame, self._selector.expressions))
        except RowError as error:
            raise _for_typed_row(error, " To go on") from None


def _for_typed_row(error: RowError, *remedies: str) -> LmfitError:
    """Without the advice that starts with these words, or that of --where, which cannot leave a typed row out."""
    message = error.at(f"row {error.position + 1} of --at").message
    for start in (" Leave such rows out", *remedies):
        message = message.partition(start)[0]
    return LmfitError(message, error.code)
