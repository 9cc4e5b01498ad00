"""Further regressions on an estimate's rows, for tests that need them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from lmcli.arrays import Floats
from lmcli.estimators.estimate import Blocks, Estimate
from lmcli.estimators.least_squares import Change, triangle_of
from lmcli.formula.design import Design
from lmcli.formula.encode import Encoder
from lmcli.linalg.block import Block
from lmcli.linalg.fit import Fit, solve
from lmcli.linalg.triangle import Triangle
from lmcli.sample.rows import Rows
lazy from lmcli.estimators.absorb import CodedTerm
lazy from lmcli.estimators.absorbed_cells import net_triangle
lazy from lmcli.linalg.fixed_effects.projection import subtract


def _solved(model: Estimate, blocks: Blocks, change: Change | None, intercept: bool) -> Fit:
    """Any absorbed effects are taken out of the columns that `change` makes, too."""
    sample, effects = model.sample, model.blocks.effects
    if not effects:
        return solve(triangle_of(sample, blocks, change, model.fit.cancels)[0], intercept)

    def changed(rows: Rows) -> Block:
        return change(blocks(rows), rows) if change else blocks(rows)

    def net(rows: Rows) -> Block:
        return again.removed(changed(rows), rows)

    again = effects.of_columns(sample, changed, blocks.width)
    if not blocks.encoder.codings:
        triangle = replace(sample.fold(lambda rows: Triangle.of(net(rows)), blocks.width), noise=again.noise)
    elif found := net_triangle(sample, net, again):
        triangle = found.triangle
    else:
        return _solved(model := model.dense(), model.blocks, change, intercept)
    noise = np.array(triangle.noise)
    noise[: model.fit.width] += effects.noise[:-1]
    return solve(replace(triangle, noise=noise), intercept, effects.df)


def regression(model: Estimate, change: Change) -> Fit:
    """Least squares on each of the model's blocks as `change` makes it."""
    return _solved(model, model.blocks, change, model.fit.intercept)


def pooled_regression(model: Estimate, change: Change) -> Fit:
    """The same with an intercept in place of absorbed effects. `change` must encode the rows itself to get those."""
    blocks = Blocks(Encoder(replace(model.design, intercept=True), model.blocks.encoder.sparse))
    return solve(triangle_of(model.sample, blocks, change)[0], intercept=True)


def _with_effects(terms: Sequence[CodedTerm], effects: Sequence[Floats], block: Block, rows: Rows) -> Block:
    column = np.zeros((rows.size, 1))
    subtract(column, effects, [coded.within(rows) for coded in terms])
    return block.explaining(column[:, 0], block.values[:, -1])


def rank_of(model: Estimate, design: Design, absorbed: Sequence[CodedTerm] = ()) -> int:
    """That of a design which extends the model's, beside one column of random effects of the `absorbed` terms.

    If the model spans that column, it spans every column of those terms.
    """
    random = np.random.default_rng(0)
    scales = [coded.factor.basis.totals.mean(axis=1, keepdims=True) ** 0.5 for coded in absorbed]
    effects = [
        random.normal(size=(1, *coded.factor.basis.totals.shape)) / np.where(scale > 0, scale, 1.0)
        for coded, scale in zip(absorbed, scales, strict=True)
    ]
    blocks = Blocks(Encoder(design, model.blocks.encoder.sparse and not model.blocks.effects))
    change = partial(_with_effects, absorbed, effects) if absorbed else None
    return _solved(model, blocks, change, design.intercept).rank
