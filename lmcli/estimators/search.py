"""Stepwise and best-subsets selection: a pass makes one triangle, from which every candidate is fitted."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from lmcli.arrays import Integers
from lmcli.errors import Unfittable, counted
from lmcli.estimators import least_squares
from lmcli.estimators.choice import sample_notes
from lmcli.estimators.chosen import chosen
from lmcli.estimators.estimate import Blocks, Estimate
from lmcli.formula.design import Design, Term, design
from lmcli.formula.encode import Encoder
from lmcli.formula.terms import Formula
from lmcli.linalg.reflections import householder
from lmcli.linalg.selection.candidates import Candidates, Criterion
from lmcli.linalg.selection.terms import CONSTANT, TermStructure, Variables
from lmcli.linalg.triangle import Triangle
from lmcli.sample.prepare import Prepared
lazy from lmcli.estimators import validation


class Outcome(Protocol):
    @property
    def selected(self) -> tuple[int, ...]: ...


@dataclass(frozen=True, eq=False)
class _Components:
    """A design whose columns span every candidate, however its factors come to be coded."""

    structure: TermStructure
    design: Design

    @classmethod
    def of(cls, prepared: Prepared, formula: Formula) -> _Components:
        variables = {node.label: node for term in formula.terms for node in term}
        alone = replace(formula, terms=tuple((node,) for node in variables.values()), intercept=True)
        parts = dict(zip(variables, design(alone, prepared.values, prepared.levels).terms, strict=True))
        # i() has the same columns in every model, as numbers do.
        factors = (label for label, node in variables.items() if parts[label].parts[0].levels and not node.is_call("i"))
        labels = [tuple(node.label for node in term) for term in formula.terms]
        structure = TermStructure(tuple(map(frozenset, labels)), frozenset(factors), formula.intercept)
        labels += [tuple(sorted(extra)) for extra in structure.extras if extra]
        terms = tuple(Term(tuple([*parts[label].parts for label in term])) for term in labels)
        return cls(structure, Design(formula, terms, formula.intercept or CONSTANT in structure.extras))

    @cached_property
    def spans(self) -> dict[Variables, slice]:
        components = filter(None, (*self.structure.terms, *self.structure.extras))
        return {CONSTANT: slice(0, 1)} | dict(zip(components, self.design.spans, strict=True))


def _narrowed(triangle: Triangle, columns: Integers) -> Triangle:
    """The triangle of these columns and y."""
    kept = np.append(columns, -1)
    return Triangle(householder(triangle.r[:, kept]), (), triangle.shift[kept], triangle.rows, triangle.log_weights)


def searched[T: Outcome](
    prepared: Prepared, formula: Formula, search: Callable[[Candidates], T], criterion: Criterion
) -> tuple[Estimate, T]:
    """The chosen model, and how it was found. Cross-validation repeats the whole search without each fold."""
    sample, folds = prepared.sample, prepared.folds
    # This refuses a model that is too wide.
    design(formula, prepared.values, prepared.levels)
    components = _Components.of(prepared, formula)

    def candidates(triangle: Triangle) -> Candidates:
        return Candidates.of(triangle, components.structure, components.spans, criterion)

    def columns_for(training: Triangle) -> Integers:
        try:
            found = candidates(training)
        except Unfittable:
            raise Unfittable(
                f"Cross-validation leaves a fold only {counted(training.rows, 'row')} to train on, which the largest "
                "model fits exactly. Offer fewer terms, change the folds, or use --method lasso.",
                "no_rows",
            ) from None
        return found.triangle_columns(search(found).selected)

    blocks = least_squares.blocks_of(prepared, components.design)
    triangle, layout, by_fold = (
        validation.with_folds(sample, blocks, folds) if folds else (*least_squares.triangle_of(sample, blocks), None)
    )
    sample.runner.progress("Searching", None)
    outcome = search(candidates(triangle))
    smaller, columns = chosen(prepared, components.design, outcome.selected)
    if columns is None or layout:
        # Only with factors, so the decoded rows are still at hand.
        model = least_squares.estimate(prepared, smaller)
    else:
        model = least_squares.solved(sample, Blocks(Encoder(smaller)), _narrowed(triangle, columns), None)
    model = replace(model, notes=(*sample_notes(prepared), *model.notes))
    if folds and by_fold:
        model = validation.validated(model, by_fold, folds, components.design, columns_for)
    return model, outcome
