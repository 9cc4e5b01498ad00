"""The lasso: a pass makes a triangle for each fold, and the whole path follows from those."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lmcli.arrays import Floats
from lmcli.estimators import least_squares, validation
from lmcli.estimators.choice import sample_notes
from lmcli.estimators.chosen import chosen
from lmcli.estimators.predictor import Predictor
from lmcli.formula.design import Design, design
from lmcli.formula.terms import Formula
from lmcli.linalg.selection.lasso import Lasso, LassoErrors, LassoPath, lasso_errors
from lmcli.reports import Note
from lmcli.sample.prepare import Prepared


class LassoFit(NamedTuple):
    """`place` is that of the chosen λ on the path, and `selected` are the terms with a coefficient there."""

    prepared: Prepared
    design: Design
    lasso: Lasso
    path: LassoPath
    errors: LassoErrors | None
    place: int
    notes: tuple[Note, ...]

    @property
    def coefficients(self) -> Floats:
        return self.path.coefficients[self.place, int(not self.design.intercept) :]

    @property
    def selected(self) -> list[int]:
        coefficients = self.coefficients
        return [term for term, span in enumerate(self.design.spans) if coefficients[span].any()]

    def predictor(self) -> Predictor:
        """New rows need only the columns of the selected terms, unless a factor's coding rests on others."""
        smaller, columns = chosen(self.prepared, self.design, self.selected)
        if columns is None:
            return Predictor.without_errors(self.prepared.sample, self.design, self.coefficients)
        return Predictor.without_errors(self.prepared.sample, smaller, self.coefficients[columns])


def lasso_fit(prepared: Prepared, formula: Formula, penalty: float | None) -> LassoFit:
    """With no `penalty`, λ is that with the least cross-validated error."""
    sample, folds, largest = prepared.sample, prepared.folds, design(formula, prepared.values, prepared.levels)
    # The columns' SDs need their means, even where the model has no intercept.
    blocks = least_squares.blocks_of(prepared, replace(largest, intercept=True))
    triangle, _, by_fold = (
        validation.with_folds(sample, blocks, folds) if folds else (*least_squares.triangle_of(sample, blocks), None)
    )
    sample.runner.progress("Solving", None)
    lasso, notes, errors = Lasso(triangle, formula.intercept), sample_notes(prepared), None
    path = lasso.path()
    if penalty is not None:
        path = lasso.at(np.union1d(path.lambdas, [penalty])[::-1])
    if folds and by_fold:
        validation.too_few_folds(by_fold, sample)
        errors = lasso_errors(
            by_fold.triangles, formula.intercept, path.lambdas, folds.forward, sample.runner.workers.map
        )
        notes += (*folds.notes, *validation.not_estimable(errors.validations[0], by_fold.names, blocks.encoder.design))
    place = errors.best if errors and penalty is None else path.lambdas.tolist().index(penalty)
    return LassoFit(prepared, largest, lasso, path, errors, place, notes)
