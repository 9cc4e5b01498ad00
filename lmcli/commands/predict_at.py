"""`lmfit predict --at` and `--inverse`: answers for values that are typed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from lmcli.arrays import Floats
from lmcli.commands.extend import in_row_order
from lmcli.commands.prediction_columns import PredictionColumns, interval_notes, weights_needed
from lmcli.errors import InvalidOption, LmfitError, RowError, listed
from lmcli.estimators import inverse, new_rows
from lmcli.estimators.group_predictors import GroupPredictors, Saved, by_of, first_of
from lmcli.estimators.new_rows import NewRows, Weights
from lmcli.estimators.predictor import Predictor, column_names
from lmcli.formula import at, lags
from lmcli.formula.evaluate import Evaluator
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
    solved_for: str | None = None


def _shown(column: Column, cells: list[str]) -> Any:
    """Numbers, unless that would change a code such as 007."""
    if column.kind == "logical" and column.values is not None:
        return pa.array(column.values == 1)
    if column.kind != "number" or column.values is None or not column.labels:
        return pa.array(cells, pa.string())
    plain = value_names(column.values, "number").equals(column.labels.texts())
    return pa.array(column.values) if plain else pa.array(cells, pa.string())


def _numbers(values: Floats) -> Any:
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
    def _needed(self) -> list[str]:
        return new_rows.names_in(new_rows.references_of(first_of(self.model), self._selector))

    @cached_property
    def _weights(self) -> Weights | None:
        own = first_of(self.model).inputs.weights
        if self.interval != "prediction" or self.options.weights is None:
            return Weights(own) if own and self.interval == "prediction" else None
        node = column_or_expression(self.options.weights, Header(list(new_rows.saved_kinds(self.model))))
        for call in filter(learns, node.walk()):
            raise call.error(f"Typed values are too few for {call.text}(). Write its value.", "unsupported")
        return Weights(node, {})

    @cached_property
    def _weight_columns(self) -> list[str]:
        names = column_names([self._weights and self._weights.node])
        return [name for name in names if name not in NAMED_CONSTANTS or name in first_of(self.model).inputs.kinds]

    @cached_property
    def _kinds(self) -> dict[str, Kind]:
        kinds: dict[str, Kind] = dict.fromkeys(self._weight_columns, "number")
        kinds |= new_rows.saved_kinds(self.model)
        weights = column_names([first_of(self.model).inputs.weights])
        usable = [*self._needed, *by_of(self.model), *self._weight_columns, *weights]
        return {name: kinds[name] for name in usable if name in kinds}

    @cached_property
    def _cells(self) -> dict[str, list[str]]:
        """A row for each combination of the values in each --at. With no word of the group, that for each group."""
        given, by = [at.settings(text, self._kinds) for text in self.at] or [{}], by_of(self.model)
        if any(each.keys() != given[0].keys() for each in given):
            raise InvalidOption("Each --at must set the same columns.")
        every_group = isinstance(self.model, GroupPredictors) and not given[0].keys() & set(by)
        groups = list(self.model.predictors) if every_group and isinstance(self.model, GroupPredictors) else [()]
        if len(groups) * sum(math.prod(map(len, each.values())) for each in given) > at.MOST_ROWS:
            raise InvalidOption(f"The limit for --at is {at.MOST_ROWS:,} rows. Put more in a file.", "limit")
        rows = [(*key, *row) for key in groups for each in given for row in product(*map(each.__getitem__, given[0]))]
        names = [*(by if every_group else ()), *given[0]]
        return {name: [row[place] for row in rows] for place, name in enumerate(names)}

    @cached_property
    def _frame(self) -> Frame:
        columns = {name: at.column_of(name, cells, self._kinds[name]) for name, cells in self._cells.items()}
        return Frame(max(map(len, self._cells.values()), default=1), columns)

    def _refuse_incomplete(self, supplied: Sequence[str] = ()) -> None:
        known = {*self._cells, *supplied}
        if lacking := [name for name in dict.fromkeys([*self._needed, *by_of(self.model)]) if name not in known]:
            example = ", ".join(f"{written_name(name)} = ..." for name in lacking[:3])
            raise InvalidOption(f"--at needs a value for {listed(lacking)} too, as in '{example}'.", "needs_value")
        if self._weights and (lacking := [name for name in self._weight_columns if name not in known]):
            if self.options.weights is not None:
                raise InvalidOption(f"--weights uses {listed(lacking)}. Give it a value in --at.", "needs_value")
            remedy = f"Give {listed(lacking)} a value in --at, or give a saved model --weights, as in --weights 1."
            raise weights_needed(self._weights.node, remedy)

    def _typed(self, rows: Any = slice(None)) -> dict[str, Any]:
        places = np.arange(self._frame.size)[rows]
        return {name: _shown(self._frame.columns[name], cells).take(places) for name, cells in self._cells.items()}

    def _lag_notes(self) -> list[Note]:
        message = "Each column is taken to have had its value in every period, so its lags are that value too."
        return [Note("lags_held", message)] if lags.first_lag(self._selector.expressions) else []

    def predictions(self) -> Answer:
        self._refuse_incomplete()
        rows = NewRows(self.model, self._selector, self.options.skip_unseen, self.interval is not None, self._weights)
        columns = PredictionColumns(rows, self.interval, self.level)
        nodes = [*self._selector.expressions, *([self._weights.node] if self._weights else [])]
        try:
            pieces, cautions = columns(lags.held_constant(self._frame, nodes))
        except RowError as error:
            raise _for_typed_row(error) from None
        values = map(_numbers, in_row_order(pieces, len(columns.names), self._frame.size))
        found = dict(zip(columns.names, values, strict=True))
        return Answer(self._typed(), found, [*columns.notes(cautions), *self._lag_notes()])

    def _unknown(self) -> str:
        free = [name for name in self._needed if name not in self._cells]
        if len(free) != 1:
            cause = f"has {listed(free)}. Set all but one with --at" if free else "has none that --at leaves free"
            raise InvalidOption(f"--inverse solves for one column, and this model {cause}.", "needs_value")
        if free[0] not in first_of(self.model).ranges or first_of(self.model).design.factors.keys() & {free[0]}:
            raise InvalidOption(f"--inverse solves for a number, and the model uses {free[0]} as categories.")
        return free[0]

    def _curve(self, predictor: Predictor, row: Frame, name: str, target: float, x: Floats) -> tuple[Floats, Floats]:
        frame = row.take(np.zeros(len(x), dtype=np.intp))
        frame = Frame(len(x), frame.columns | {name: Column(self._kinds[name], x, finite=True)})
        found = predictor.at(frame)
        weights = self._weights.of(frame, predictor.state) if self._weights else 1.0
        return found.mean - target, found.margin(self.level, weights if self.interval == "prediction" else np.inf)

    def _predictors(self, name: str) -> list[Predictor]:
        """The one for each typed row, whose levels are checked as those of any new row are."""
        model, frame = self.model, self._frame
        if isinstance(model, GroupPredictors):
            keys = [labels.texts().to_pylist() for by in model.by if (labels := frame.columns[by].labels)]
            found = [model.predictors.get(key, model.first) for key in zip(*keys, strict=True)]
        else:
            found = [model] * frame.size
        typical = Column(self._kinds[name], np.array([each.ranges[name][0] for each in found]), finite=True)
        frame = lags.held_constant(Frame(frame.size, frame.columns | {name: typical}), self._selector.expressions)
        try:
            NewRows(model, self._selector, skip_unseen=False, errors=False).predict(frame)
        except RowError as error:
            raise _for_typed_row(error, remedy=False) from None
        return found

    def inverses(self, responses: Sequence[float]) -> Answer:
        name, response = self._unknown(), first_of(self.model).design.formula.response
        measured = [each for each in column_names([response]) if each in first_of(self.model).inputs.kinds]
        # A response is given on its column's own scale, if the left side is a function of just that column.
        measured = measured if len(measured) == 1 and not lags.first_lag([response]) else []
        self._refuse_incomplete([name, *measured])
        solutions, notes = [], [*interval_notes(first_of(self.model)), *self._lag_notes()]
        for (place, predictor), value in product(enumerate(self._predictors(name)), responses):
            own = dict.fromkeys(measured, Column("number", np.array([value]), finite=True))
            row = Frame(1, own | self._frame.take(np.array([place])).columns)
            target = float(Evaluator(Frame(1, own), predictor.state).numeric(response).values[0]) if own else value
            if not math.isfinite(target):
                raise InvalidOption(f"--inverse {value:g} is not a value that {response.label} is defined for.")
            solution = inverse.solve(
                partial(self._curve, predictor, row, name, target), target, *predictor.ranges[name]
            )
            notes += _solution_notes(solution, name, value, bool(predictor.lacks_errors))
            solutions.append(solution[:3])
        found = [_as_kind(values, self._kinds[name]) for values in np.array(solutions).T]
        columns = {"response": pa.array(np.tile(responses, self._frame.size))}
        columns |= zip(("estimate", "lower", "upper"), found, strict=True)
        return Answer(self._typed(np.arange(self._frame.size).repeat(len(responses))), columns, notes, name)


def _for_typed_row(error: RowError, remedy: bool = True) -> LmfitError:
    """--where cannot leave a typed row out."""
    found = error.at(f"row {error.position + 1} of --at")
    message = found.message.partition(" Leave such rows out")[0]
    return LmfitError(message if remedy else message.partition(" To go on")[0], found.code)


def _as_kind(values: Floats, kind: Kind) -> Any:
    return value_names(np.rint(values), kind) if kind in ("date", "timestamp") else _numbers(values)


def _solution_notes(solution: inverse.Solution, name: str, response: float, lacks_errors: bool) -> list[Note]:
    if len(solution.inside) > 1:
        raise LmfitError(
            f"The curve reaches {response:g} more than once in the fitted range, at {name} = "
            f"{listed(f'{x:.6g}' for x in solution.inside)}. Fit it to one side of the turn, with --where.",
            "several_solutions",
        )
    if math.isnan(solution.estimate):
        return [Note("no_solution", f"No value of {name} gives {response:g}.")]
    notes = {
        Note("extrapolation", f"The {name} that gives {response:g} lies outside the range that was fitted."): (
            not solution.inside
        ),
        Note("no_limit", f"The data put no limit on one side or both of the {name} that gives {response:g}."): (
            math.isnan(solution.lower + solution.upper) and not lacks_errors
        ),
        Note("other_solutions", f"Other values of {name}, beyond these limits, could also give {response:g}."): (
            solution.elsewhere
        ),
    }
    return [note for note, applies in notes.items() if applies]
