"""The passes that come before any fit: learn what transforms need, code absorbed factors, and find the levels."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from lmcli.engine.runner import Runner
from lmcli.engine.summaries import Each
from lmcli.errors import listed, quoted
from lmcli.formula.calendar import counted_from_1970
from lmcli.formula.evaluate import Evaluator, references
from lmcli.formula.lags import shifted_columns
from lmcli.formula.levels import Seen
from lmcli.formula.tree import Node
from lmcli.formula.values import Factor, Value
from lmcli.readers.frame import Kind
from lmcli.readers.labels import lookalikes
from lmcli.reports import Note
from lmcli.sample import text_columns
from lmcli.sample.absorbed import without_singletons
from lmcli.sample.learn import learn
from lmcli.sample.plan import Plan
from lmcli.sample.rows import Rows, Selector
from lmcli.sample.sample import Sample
lazy from lmcli.sample.folds import folds_of

if TYPE_CHECKING:
    from lmcli.sample.absorbed import Absorbed
    from lmcli.sample.folds import Folds

_UNITS = {"date": "days", "timestamp": "seconds"}
# What databases and Python write for a missing text.
_EXPORTED_NULLS = frozenset({"NULL", "null", "\\N", "nan", "NaN", "<NA>"})


@dataclass(frozen=True, eq=False)
class Prepared:
    """All that an estimator needs to turn the sample into numbers."""

    sample: Sample
    # Each variable on no rows, which shows its type.
    values: dict[str, Value]
    levels: dict[str, tuple[str, ...]]
    absorbed: Absorbed | None
    notes: tuple[Note, ...]
    folds: Folds | None = None


def prepare(runner: Runner, plan: Plan, measure: bool = False) -> Prepared:
    """With `measure`, the sample will know the extents of the predictors' columns. Plain numbers need no pass here."""
    selector, formulas = plan.selector, plan.formulas
    with text_columns.explaining_text(runner):
        selector = replace(selector, state=learn(runner, selector, selector.evaluated))
        values = _variable_types(runner, selector, [formula.response for formula in formulas])
    factors = {node: value for node in selector.variables if isinstance(value := values[node.label], Factor)}
    absorbing = any(formula.absorbed for formula in formulas)
    runner = runner.keeping() if factors or absorbing or len(formulas) > 1 else runner
    predictors = [*formula.variables[1:] for formula in formulas]
    measured = _numeric_columns(predictors, runner.scan.kinds) if measure else ()
    sample = Sample(runner, selector, measured, tuple(c for c in shifted_columns(predictors) if c.name in measured))
    sample, absorbed = without_singletons(sample, formulas) if absorbing else (sample, None)
    levels = _levels(sample, factors) if factors else {}
    notes = (*plan.notes, *_date_notes(selector.variables, runner.scan.kinds), *lookalike_notes(levels))
    folds = folds_of(sample, plan.folds, plan.seed) if plan.folds else None
    return Prepared(sample, values, levels, absorbed, notes, folds)


def _variable_types(runner: Runner, selector: Selector, numeric: list[Node]) -> dict[str, Value]:
    """Evaluate everything on no rows, which shows each variable's type and any misuse."""
    scope = Evaluator(runner.scan.empty_frame(), selector.state)
    for node in filter(None, [*numeric, selector.weights]):
        scope.numeric(node)
    for node in selector.groups:
        scope.factor(node)
    return {node.label: scope.column(node) for node in selector.variables}


def _numeric_columns(nodes: list[Node], kinds: dict[str, Kind]) -> tuple[str, ...]:
    used = (name.text for node in nodes for name, need in references(node) if need.values)
    return tuple(name for name in dict.fromkeys(used) if kinds.get(name, "text") != "text")


def _seen(rows: Rows) -> Each[Seen]:
    return Each(tuple(Seen.of(value) for value in rows.values.values() if isinstance(value, Factor)))


def _levels(sample: Sample, factors: dict[Node, Factor]) -> dict[str, tuple[str, ...]]:
    pieces = sample.map(_seen, width=1)
    found = next(pieces)
    for later in pieces:
        found = found.merge(later)
        # An id column is refused as soon as it shows itself.
        if any(seen and seen.too_many for seen in found.summaries):
            break
    levels = {}
    everything = [(*entry, seen) for entry, seen in zip(factors.items(), found.summaries, strict=True) if seen]
    for node, factor, seen in sorted(everything, key=lambda entry: not entry[2].too_many):
        if node.kind == "name":
            rows = 2 * len(seen.names) if seen.too_many else sample.counts.used
            text_columns.refuse_misread(sample.runner, node, seen, rows)
        levels[node.label] = seen.levels(node, factor)
    return levels


def lookalike_notes(levels: dict[str, tuple[str, ...]]) -> Iterator[Note]:
    for label, names in levels.items():
        if alike := lookalikes(names):
            groups = listed(" and ".join(map(quoted, group)) for group in alike)
            first, second = (json.dumps(name, ensure_ascii=False) for name in alike[0][:2])
            by_case = len({*map(str.lower, names)}) < len(names)
            cure = f"tolower({label})" if by_case else f"ifelse({label} == {second}, {first}, {label})"
            message = f"Levels of {label} look alike but are kept apart: {groups}. To join them, write {cure}."
            yield Note("similar_levels", message)
        for name in sorted(_EXPORTED_NULLS.intersection(names)):
            message = f"{quoted(name)} is a level of {label}. If it means a missing value, add --na '{name}'."
            yield Note("suspect_value", message)


def _date_notes(variables: tuple[Node, ...], kinds: dict[str, Kind]) -> Iterator[Note]:
    for name in dict.fromkeys([*counted_from_1970(node) for node in variables]):
        if kinds.get(name) in _UNITS:
            yield Note("date_as_number", f"Column {name} is used as {_UNITS[kinds[name]]} since 1970.")
