"""The order of the passes: learn transforms, code absorbed factors, find levels, then fit each formula."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from lmcli.engine.runner import Runner
from lmcli.errors import listed, quoted
from lmcli.estimators.least_squares import fitted
from lmcli.estimators.model import Blocks, Model
from lmcli.formula.design import design
from lmcli.formula.encode import SPARSE_FROM, Encoder
from lmcli.formula.evaluate import Evaluator, references
from lmcli.formula.levels import Seen
from lmcli.formula.tree import Node, column
from lmcli.formula.values import Factor, TextAsNumber, Value
from lmcli.readers.labels import lookalikes
from lmcli.report import Note
from lmcli.sample import text_columns
from lmcli.sample.learn import learn
from lmcli.sample.plan import Plan
from lmcli.sample.rows import Rows, Selector
from lmcli.sample.sample import Each, Sample

if TYPE_CHECKING:
    from lmcli.estimators.absorb import Absorbed

# Below this many multiplications, dense columns cost less than loading scipy.sparse.
SPARSE_WORK = 2e9
_UNITS = {"date": "days", "timestamp": "seconds"}


@contextmanager
def explaining_text(runner: Runner) -> Iterator[None]:
    """Follow "this column is text" with the cell that made it so."""
    try:
        yield
    except TextAsNumber as error:
        raise text_columns.not_numbers(runner, error.column, predictor=False) from None


def learn_where(runner: Runner, selector: Selector) -> Selector:
    """A mean or the like inside --where is that of all rows, and is kept apart from the formula's own."""
    if selector.where is None:
        return selector
    unfiltered = Selector(())
    with explaining_text(runner):
        learn(runner, unfiltered, [selector.where])
        selector = replace(selector, where_state=unfiltered.state)
        selector.filtered(runner.source.empty_frame())
    return selector


def _seen(rows: Rows) -> Each[Seen]:
    return Each(tuple(Seen.of(value) for value in rows.values.values() if isinstance(value, Factor)))


def _levels(sample: Sample, factors: dict[Node, Factor], notes: list[Note]) -> dict[str, tuple[str, ...]]:
    if not factors:
        return {}
    pieces = sample.map(_seen, width=1)
    found = next(pieces)
    for later in pieces:
        found = found.merge(later)
        # An id column is refused as soon as it shows itself.
        if any(seen and seen.too_many for seen in found.summaries):
            break
        if any(seen and len(seen.names) > SPARSE_FROM for seen in found.summaries):
            sample.runner.preload("lmcli.linalg.indicators")
    levels = {}
    everything = [
        (node, factor, seen) for (node, factor), seen in zip(factors.items(), found.summaries, strict=True) if seen
    ]
    for node, factor, seen in sorted(everything, key=lambda entry: not entry[2].too_many):
        if node.kind == "name":
            text_columns.refuse_misread(sample.runner, node, seen, sample.counts.used)
        levels[node.label] = seen.levels(node, factor)
        for name in {name.text for name, _ in references(node)} & sample.counts.assumed_na:
            text_columns.refuse_namibia(name, seen.names)
        if alike := lookalikes(levels[node.label]):
            groups = listed(" and ".join(map(quoted, group)) for group in alike)
            notes.append(Note("similar_levels", f"Levels of {node.label} look alike but are kept apart: {groups}."))
    return levels


def _date_notes(runner: Runner, selector: Selector) -> list[Note]:
    units = {name: _UNITS[kind] for name, kind in runner.source.decoder.kinds.items() if kind in _UNITS}
    used = {name.text for node in selector.variables * bool(units) for name, need in references(node) if need.values}
    return [
        Note("date_as_number", f"Column {name} is used as {unit} since 1970.")
        for name, unit in units.items()
        if name in used
    ]


def variable_types(runner: Runner, selector: Selector, numeric: list[Node]) -> dict[str, Value]:
    """Evaluate everything on no rows, which shows each variable's type and any misuse."""
    scope = Evaluator(runner.source.empty_frame(), selector.state)
    for node in filter(None, [*numeric, selector.weights]):
        scope.numeric(node)
    for node in selector.groups:
        scope.factor(node)
    return {node.label: scope.column(node) for node in selector.variables}


class _Prepared(NamedTuple):
    selector: Selector
    encoders: list[Encoder]
    absorbed: Absorbed | None
    notes: list[Note]


class Builder:
    """Fits every formula of a plan on the rows that all can use. `learn_where` must have run."""

    def __init__(self, plan: Plan, sum_to_zero: bool = False) -> None:
        self._plan, self._sum_to_zero = plan, sum_to_zero
        # Designs that owe nothing to the rows serve for every group.
        self._fixed: _Prepared | None = None

    def _prepare(self, runner: Runner) -> _Prepared:
        formulas, errors = self._plan.formulas, self._plan.specification.errors
        selector = replace(self._plan.selector, state={})
        with explaining_text(runner):
            learn(runner, selector, [*selector.variables, *selector.groups])
            values = variable_types(runner, selector, [formula.response for formula in formulas])
        factors = {node: value for node in selector.variables if isinstance(value := values[node.label], Factor)}
        absorbing = any(formula.absorbed for formula in formulas)
        runner.keep |= bool(factors) or absorbing or len(formulas) > 1 or errors.robust
        sample, absorbed = Sample(runner, selector), None
        if absorbing:
            from lmcli.estimators.absorb import Absorbed

            absorbed = Absorbed(sample, formulas, [column(name) for name in errors.cluster])
        notes = _date_notes(runner, selector)
        levels = _levels(sample, factors, notes)
        encoders = [Encoder(design(formula, values, levels, self._sum_to_zero)) for formula in formulas]
        encoders = [replace(e, sparse=sample.counts.used * e.dense_width**2 > SPARSE_WORK) for e in encoders]
        prepared = _Prepared(sample.selector, encoders, absorbed, notes)
        if not (selector.state or factors or absorbing):
            self._fixed = prepared
        return prepared

    def __call__(self, runner: Runner) -> list[Model]:
        selector, encoders, absorbed, notes = self._fixed or self._prepare(runner)
        sample, models = Sample(runner, selector), []
        for encoder in encoders:
            blocks = Blocks(encoder)
            if absorbed and encoder.design.formula.absorbed:
                blocks = absorbed.net_of_effects(sample, blocks.dense())
            model = fitted(sample, blocks)
            reading = [*runner.source.notes, *runner.notes, *self._plan.notes, *sample.counts.notes()]
            models.append(replace(model, notes=(*reading, *notes)))
        return models
