"""Reading new rows for a saved model, and predicting for a frame of them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lmcli.arrays import Floats
from lmcli.engine.runner import Runner
from lmcli.errors import LmfitError
from lmcli.estimators.group_predictors import Family, GroupPredictors, Saved, by_nodes, first_of
from lmcli.estimators.predictions import Cautions, Predictions
from lmcli.estimators.predictor import Predictor, absorbed_factors, column_names
from lmcli.formula.evaluate import Evaluator
from lmcli.formula.keys import key_references
from lmcli.formula.scope import NAMED_CONSTANTS, State
from lmcli.formula.tree import Node
from lmcli.readers.frame import Frame, Kind
from lmcli.readers.scan import Scan
from lmcli.readers.source import Source
from lmcli.sample import text_columns
from lmcli.sample.plan import Reference, scan_for, selector_references
from lmcli.sample.rows import Counts, Rows, Selector


def selector_for(predictor: Predictor, with_response: bool = False, where: Node | None = None) -> Selector:
    formula = predictor.design.formula
    variables = formula.equation_variables[0 if with_response else 1 :]
    return Selector(tuple(variables), absorbed_factors(formula), where, state=predictor.state)


def references_of(model: Saved, selector: Selector) -> list[Reference]:
    """The columns that new rows need. Those that the model knows are read as they were when it was fitted."""
    kinds, written = saved_kinds(model), first_of(model).inputs.written
    found = [*selector_references(selector), *[*key_references(key) for key in by_nodes(model)]]
    return [
        (node, replace(need, kind=kinds.get(node.text), written=written.get(node.text)))
        for node, need in found
        if node.text in kinds or node.text not in NAMED_CONSTANTS
    ]


def saved_kinds(model: Saved) -> dict[str, Kind]:
    predictor = first_of(model)
    inputs = predictor.inputs
    selector = replace(selector_for(predictor, with_response=True), weights=inputs.weights, order=inputs.order)
    names = {*(node.text for node, _ in selector_references(selector)), *column_names(by_nodes(model))}
    return {name: kind for name, kind in inputs.kinds.items() if name in names}


def names_in(references: Iterable[Reference]) -> list[str]:
    return list(dict.fromkeys(node.text for node, _ in references))


def weight_columns(predictor: Predictor) -> list[str]:
    return [name for name in column_names([predictor.inputs.weights]) if name in predictor.inputs.kinds]


def scan_of(source: Source, references: list[Reference]) -> Scan:
    return scan_for(source, references, is_column=names_in(references).__contains__)


def refuse_other_kinds(runner: Runner) -> None:
    decoder = runner.scan.decoder
    for name, need in decoder.needs.items():
        kind = decoder.kinds[name]
        if need.kind in (None, kind) or not need.values:
            continue
        if kind == "text" and need.kind != "logical":
            raise text_columns.not_numbers(runner, name, predictor=False, dates=need.kind != "number")
        message = f"Column {name} had the type {need.kind} when the model was fitted, but now has {kind}."
        raise LmfitError(f"{message} Write it as it was then, or fit the model again.", "mixed_types")


class Weights(NamedTuple):
    """`state` is for weights that are not the model's own, and so have learned from the new rows."""

    node: Node
    state: State | None = None

    def of(self, frame: Frame, saved: State) -> Floats:
        """NaN where a row has no weight that an interval could use."""
        scope = Evaluator(frame, saved if self.state is None else self.state)
        values = scope.numeric(self.node, scope.column(self.node)).values
        return np.where(values > 0, values, np.nan)


class Predicted(NamedTuple):
    rows: Rows
    predictions: Predictions
    weights: Floats | float


@dataclass(frozen=True, eq=False)
class NewRows:
    model: Saved
    selector: Selector
    skip_unseen: bool
    errors: bool
    weights: Weights | None = None

    def __post_init__(self) -> None:
        """What takes long is worked out here, once, and not by each worker that comes to need it."""
        if isinstance(self.model, GroupPredictors):
            self.model.prepare()
        elif self.model.effects:
            self.model.effects()
        elif self.errors and not self.model.lacks_errors:
            _ = self.model.std_errors

    @property
    def missing_weights(self) -> Node | None:
        """The model's weights, if its prediction intervals need them and these rows have none."""
        predictor = first_of(self.model)
        return None if self.weights or predictor.lacks_errors else predictor.inputs.weights

    @cached_property
    def _unfiltered(self) -> Selector:
        return replace(self.selector, where=None)

    def predict(self, whole: Frame) -> tuple[list[Predicted], Cautions]:
        """The usable rows, in pieces."""
        frame, model = self.selector.filtered(whole), self.model
        families: Iterable[tuple[Family, Frame]]
        if isinstance(model, GroupPredictors):
            families, cautions = model.split(frame, self.skip_unseen)
        else:
            families, cautions = [(Family(model, model), frame)], Cautions()
        filtered = whole.size - frame.size
        found, cautions = [], cautions.merge(Cautions(counts=Counts(filtered, filtered)))
        for (first, family), own in families:
            rows, counts = replace(self._unfiltered, state=first.state).rows(own, first.coefficients.precise)
            rows, unseen = first.known(rows, self.skip_unseen)
            cautions = cautions.merge(Cautions(unseen, counts=counts))
            weights = self.weights.of(own, first.state) if self.weights else None
            for piece in rows.slices(first.encoder.dense_width):
                predictions, doubts = family.predict(piece, self.errors)
                chosen = 1.0 if weights is None else weights[slice(None) if piece.chosen is None else piece.chosen]
                blank = np.isnan(predictions.mean)
                weightless = int(np.count_nonzero(np.isnan(chosen) & ~blank))
                cautions = cautions.merge(replace(doubts, inestimable=int(blank.sum()), weightless=weightless))
                found.append(Predicted(piece, predictions, chosen))
        return found, cautions
