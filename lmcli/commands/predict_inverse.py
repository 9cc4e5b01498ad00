"""`lmfit predict --inverse`: the value of one column that gives a response."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from typing import Any

import numpy as np

from lmcli.arrays import Floats
from lmcli.commands.predict_at import Answer, Question, as_typed, blank_if_undefined
from lmcli.commands.prediction_columns import interval_notes
from lmcli.errors import InvalidOption, LmfitError, listed
from lmcli.estimators import inverse
from lmcli.estimators.group_predictors import GroupPredictors, first_of
from lmcli.estimators.predictor import Predictor, column_names
from lmcli.formula import lags
from lmcli.formula.evaluate import Evaluator
from lmcli.readers.frame import Column, Frame
from lmcli.readers.labels import value_names
from lmcli.reports import Note


@dataclass(frozen=True, eq=False)
class Calibration:
    question: Question

    @property
    def _first(self) -> Predictor:
        return first_of(self.question.model)

    @cached_property
    def _unknown(self) -> str:
        free = [name for name in self.question.needed if name not in self.question.cells]
        if len(free) != 1:
            cause = f"has {listed(free)}. Set all but one with --at" if free else "has none that --at leaves free"
            raise InvalidOption(f"--inverse solves for one column, and this model {cause}.", "needs_value")
        (name,) = free
        if name in self.question.by_columns:
            raise InvalidOption(f"--inverse cannot solve for {name}, since it chooses the group of --by.")
        if name not in self._first.ranges:
            raise InvalidOption(f"--inverse solves for a number, and the model uses {name} as categories.")
        return name

    @cached_property
    def _measured(self) -> list[str]:
        """The column whose values are given, if the left side is a function of just that column."""
        response = self._first.design.formula.response
        names = [name for name in column_names([response]) if name in self._first.inputs.kinds]
        return names if len(names) == 1 and not lags.first_lag([response]) else []

    def _with_unknown(self, frame: Frame, x: Floats) -> Frame:
        return Frame(
            len(x), frame.columns | {self._unknown: Column(self.question.kinds[self._unknown], x, finite=True)}
        )

    def _predictors(self) -> list[Predictor]:
        """The one for each typed row, whose levels are checked as those of any new row are."""
        model, frame = self.question.model, self.question.frame
        if isinstance(model, GroupPredictors):
            keys = [labels.texts().to_pylist() for labels in model.labels(frame)]
            found = [model.predictors.get(key, model.first) for key in zip(*keys, strict=True)]
        else:
            found = [model] * frame.size
        self.question.refuse_unusable(self._with_unknown(frame, np.array([p.ranges[self._unknown][0] for p in found])))
        return found

    def _curve(self, predictor: Predictor, row: Frame, target: float, x: Floats) -> tuple[Floats, Floats]:
        question, frame = self.question, self._with_unknown(row.take(np.zeros(len(x), dtype=np.intp)), x)
        found = predictor.at(frame)
        weights = question.weights.of(frame, predictor.state) if question.weights else 1.0
        return found.mean - target, found.margin(
            question.level, weights if question.interval == "prediction" else np.inf
        )

    def _solved(self, predictor: Predictor, place: int, value: float) -> inverse.InversePrediction:
        response = predictor.design.formula.response
        own = dict.fromkeys(self._measured, Column("number", np.array([value]), finite=True))
        target = float(Evaluator(Frame(1, own), predictor.state).numeric(response).values[0]) if own else value
        if not math.isfinite(target):
            raise InvalidOption(f"--inverse {value:g} is not a value that {response.label} is defined for.")
        row = Frame(1, own | self.question.frame.take(np.array([place])).columns)
        return inverse.solve(partial(self._curve, predictor, row, target), target, *predictor.ranges[self._unknown])

    def _notes(self, solution: inverse.InversePrediction, place: int, value: float) -> list[Note]:
        name, cells = self._unknown, self.question.cells
        given = listed(f"{column} = {values[place]}" for column, values in cells.items())
        response = f"{value:.15g}{given and f' where {given}'}"
        if len(solution.inside) > 1:
            raise LmfitError(
                f"The curve reaches {response} more than once in the fitted range, at {name} = "
                f"{listed(f'{x:.6g}' for x in solution.inside)}. Fit it to one side of the turn, with --where.",
                "several_solutions",
            )
        if math.isnan(solution.estimate):
            return [Note("no_solution", f"No value of {name} gives {response}.")]
        notes = []
        if not solution.inside:
            notes.append(Note("extrapolation", f"The {name} that gives {response} is outside the fitted range."))
        if math.isnan(solution.lower + solution.upper) and not self._first.lacks_errors:
            notes.append(Note("no_limit", f"The data leave the {name} that gives {response} without a limit."))
        if solution.elsewhere:
            notes.append(Note("other_solutions", f"Values of {name} beyond these limits could also give {response}."))
        return notes

    def _as_column(self, values: Floats) -> Any:
        kind = self.question.kinds[self._unknown]
        return value_names(np.rint(values), kind) if kind in ("date", "timestamp") else blank_if_undefined(values)

    def answer(self, responses: Sequence[float]) -> Answer:
        question = self.question
        question.refuse_incomplete([self._unknown, *self._measured])
        solutions, notes = [], [*interval_notes(self._first), *question.lag_notes()]
        for (place, predictor), value in product(enumerate(self._predictors()), responses):
            solution = self._solved(predictor, place, value)
            notes += self._notes(solution, place, value)
            solutions.append(solution[:3])
        found = {"response": as_typed(np.tile(responses, question.frame.size))}
        found |= zip(("estimate", "lower", "upper"), map(self._as_column, np.array(solutions).T), strict=True)
        given = question.given(np.arange(question.frame.size).repeat(len(responses)))
        response = self._measured[0] if self._measured else self._first.design.formula.response.label
        return Answer(given, found, notes, response, self._unknown)
