"""Two-stage least squares, from one triangle.

With W the exogenous columns, Z the instruments and X the instrumented ones, least squares of y on [W Z X] gives every
column's coordinates in an orthonormal basis whose first vectors span [W Z]. Projecting on the instruments is then
just dropping the later coordinates. So each stage, and each test, is a regression on a few rows of coordinates.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lmcli.arrays import Floats, Integers
from lmcli.errors import Unfittable, counted, listed
from lmcli.estimators import least_squares
from lmcli.estimators.estimate import Estimate, Stages
from lmcli.formula.design import Design, instrument_design
from lmcli.linalg.block import Block
from lmcli.linalg.fit import Fit, solve
from lmcli.linalg.reflections import householder
from lmcli.linalg.triangle import Triangle, norms
from lmcli.sample.prepare import Prepared


@dataclass(frozen=True, eq=False)
class _Restated(Estimate):
    """A regression on combinations of the blocks' columns."""

    equation: Design
    # Each combination's coordinates, the response last. The last row is its share of the joint fit's residual.
    coordinates: Floats
    joint: Fit
    # Where the equation's columns are in a block. The regressions behind the tests have none.
    places: Integers | None = None

    @property
    def design(self) -> Design:
        return self.equation

    @cached_property
    def block_fit(self) -> Fit:
        own = self.fit.transform
        transform = self.joint.transform_times(Block(self.coordinates, False).times(own, self.fit.cancelling(own)))
        if self.places is not None:
            # Residuals are those of the observed columns, not of their projections.
            for part, observed in zip(transform, own, strict=True):
                np.asarray(part)[:, -1] = 0.0
                np.asarray(part)[self.places, -1] = np.asarray(observed)[:, -1]
        return replace(self.fit, transform=transform, lengths=self.joint.lengths)

    @property
    def block_columns(self) -> Integers:
        assert self.places is not None
        return self.places

    @property
    def centred_lengths(self) -> Floats:
        effects = self.blocks.effects
        lengths = effects.centred_lengths if effects else _lengths(self.joint, _coordinates(self.joint))
        return np.where(np.arange(self.fit.width + 1) < self.fit.intercept, np.nan, lengths[self.places])

    @property
    def within_norm(self) -> float:
        return float(_lengths(self.joint, _coordinates(self.joint))[-1])


def _coordinates(joint: Fit) -> Floats:
    """Of each column of [W Z X y]."""
    found = np.zeros((joint.rank + 1, joint.width + 1))
    found[:-1, joint.kept] = joint.r
    found[:-1, joint.aliased] = -joint.r @ joint.null_space[joint.kept]
    found[:, -1] = *joint.effects, 1.0
    return found


def _lengths(joint: Fit, coordinates: Floats) -> Floats:
    """About the mean, if there is an intercept."""
    return np.asarray(np.hypot(norms(coordinates[int(joint.intercept) : -1]), coordinates[-1] * joint.residual_norm))


def _regression(joint: Fit, coordinates: Floats, noise: Floats) -> Fit:
    rows, shift = coordinates.copy(), np.zeros(coordinates.shape[1])
    rows[-1] *= joint.residual_norm
    if joint.intercept:
        shift[1:], rows[0, 1:] = rows[0, 1:] / rows[0, 0], 0.0
    triangle = Triangle(householder(rows), (), shift, joint.rows, joint.log_weights, noise)
    return solve(triangle, joint.intercept, joint.absorbed_df)


def estimate(prepared: Prepared, design: Design) -> Estimate:
    formula = design.formula
    wide = instrument_design(formula, prepared.values, prepared.levels)
    model = least_squares.estimate(prepared, wide)
    joint = model.fit
    columns = np.arange(wide.width + 1)
    first = wide.width - sum(term.width for term in design.terms[: len(formula.instrumented)])
    instrumented = columns[first:-1]
    exogenous = columns[: design.width - len(instrumented)]
    places = np.concatenate([exogenous[: design.intercept], instrumented, exogenous[design.intercept :], [wide.width]])
    observed = _coordinates(joint)
    # The basis vectors that span W, and those that span [W Z].
    own, spanned = np.searchsorted(joint.kept, [len(exogenous), first]).tolist()
    projected = observed * (np.arange(len(observed)) < spanned)[:, None]

    def regression(coordinates: Floats, of: Integers) -> _Restated:
        fit = _regression(joint, coordinates, joint.noise[of])
        return _Restated(model.sample, model.blocks, model.layout, fit, model.notes, design, coordinates, joint)

    second, plain = (
        regression(projected[:, places], places),
        _regression(joint, observed[:, places], joint.noise[places]),
    )
    names = wide.names[first:]
    if second.fit.rank < plain.rank:
        raise _not_identified(names, first - len(exogenous), spanned - own)
    left = (observed - projected)[:, places] @ second.fit.transform.high[:, -1]
    left[-1] *= joint.residual_norm
    fit = replace(second.fit, residual_norm=float(np.hypot(second.fit.residual_norm, norms(left))))
    used = [column for column in instrumented.tolist() if column in places[fit.kept]]
    stages = [np.append(columns[:first], column) for column in used]
    with_fitted = np.column_stack([observed[:, places[:-1]], projected[:, used], observed[:, -1]])
    control = regression(with_fitted, np.concatenate([places[:-1], used, places[-1:]]).astype(int))
    found = Stages(
        first={wide.names[stage[-1]]: regression(observed[:, stage], stage) for stage in stages},
        instruments=spanned - own,
        control=control,
        projected_residual_norm=second.fit.residual_norm,
    )
    return replace(second, fit=fit, places=places, stages=found)


def _not_identified(names: list[str], given: int, independent: int) -> Unfittable:
    if given < len(names):
        cause = f"there {'is' if given == 1 else 'are'} only {counted(given, 'instrument')} for {len(names)} columns"
    elif independent < len(names):
        cause = "the instruments repeat each other, the other terms or the absorbed effects"
    else:
        cause = "the instruments are unrelated to it, given the other terms"
    return Unfittable(
        f"The effect of {listed(names)} is not identified: {cause}. Add instruments after the last ~.", "not_identified"
    )
