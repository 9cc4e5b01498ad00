"""Which estimator fits a formula. A new one is a module with such a function, and one row in the table."""

from collections.abc import Callable
from dataclasses import replace

from lmcli.engine.runner import Runner
from lmcli.estimators import least_squares
from lmcli.estimators.estimate import Estimate
from lmcli.formula.design import Design, design
from lmcli.formula.terms import Formula
from lmcli.reports import Note
from lmcli.sample.plan import Plan
from lmcli.sample.prepare import Prepared, prepare
lazy from lmcli.estimators import two_stage, validation

type Estimator = Callable[[Prepared, Design], Estimate]

# The first row that applies to a sample and a formula fits them.
ESTIMATORS: tuple[tuple[Callable[[Prepared, Formula], object], Estimator], ...] = (
    (lambda prepared, _: prepared.folds, lambda *given: validation.estimate(*given)),
    (lambda _, formula: formula.instrumented, lambda *given: two_stage.estimate(*given)),
    (lambda *_: True, least_squares.estimate),
)


def sample_notes(prepared: Prepared) -> tuple[Note, ...]:
    """To be asked for after a pass, which finds most of them."""
    return *prepared.sample.runner.overview.notes, *prepared.sample.counts.notes(), *prepared.notes


def estimate(prepared: Prepared, formula: Formula, sum_to_zero: bool = False) -> Estimate:
    estimator = next(estimator for applies, estimator in ESTIMATORS if applies(prepared, formula))
    found = estimator(prepared, design(formula, prepared.values, prepared.levels, sum_to_zero))
    return replace(found, notes=(*sample_notes(prepared), *found.notes))


def estimates(runner: Runner, plan: Plan, measure: bool = False, sum_to_zero: bool = False) -> list[Estimate]:
    """One for each formula."""
    runner = runner.keeping() if len(plan.formulas) > 1 else runner
    samples = ((prepare(runner, part, measure), part.formulas) for part in plan.by_sample())
    return [estimate(prepared, formula, sum_to_zero) for prepared, formulas in samples for formula in formulas]
