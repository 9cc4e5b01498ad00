"""The passes that reduce blocks to a triangle, and a triangle to a fit."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from lmcli.estimators.estimate import Blocks, Estimate
from lmcli.formula.design import Design
from lmcli.formula.encode import Encoder
from lmcli.linalg.basis import Basis
from lmcli.linalg.block import Block
from lmcli.linalg.fit import Fit, solve
from lmcli.linalg.triangle import Triangle
from lmcli.sample.absorbed import Absorbed
from lmcli.sample.prepare import Prepared
from lmcli.sample.rows import Rows
from lmcli.sample.sample import Sample
lazy from lmcli.estimators.absorb import effects_of
lazy from lmcli.estimators.absorbed_cells import EffectsBesideCells, net_triangle
lazy from lmcli.estimators.sparse_triangles import Passes, sparse_triangles
lazy from lmcli.linalg import refine
lazy from lmcli.linalg.indicators import CellLayout

type Change = Callable[[Block, Rows], Block]
# Below this many multiplications, dense columns cost less than setting up sparse ones.
SPARSE_WORK = 2e8
SPARSE_BESIDE_EFFECTS = 24


def _block(blocks: Blocks, change: Change | None, rows: Rows) -> Block:
    return change(blocks(rows), rows) if change else blocks(rows)


def _summary[T](summarise: Callable[[Block], T], blocks: Blocks, change: Change | None, rows: Rows) -> T:
    return summarise(_block(blocks, change, rows))


def triangle_of(
    sample: Sample, blocks: Blocks, change: Change | None = None, precise: bool = False
) -> tuple[Triangle, CellLayout | None]:
    """`change` makes the block of an auxiliary regression. The layout is there if large factors stayed sparse."""
    if blocks.encoder.codings:
        if found := sparse_triangles(Passes(sample, partial(_block, blocks, change), blocks.width, precise)):
            return found[0]
        blocks = blocks.dense()
    return sample.fold(partial(_summary, Triangle.of, blocks, change), blocks.width, precise), None


def _refined(sample: Sample, blocks: Blocks, layout: CellLayout | None, fit: Fit) -> Fit:
    basis = Basis.of(fit, layout, precise=True)
    task = partial(_summary, partial(refine.Correction.of, basis=basis, unit=refine.residual_unit(fit)), blocks, None)
    return refine.refined(fit, basis, sample.fold(task, blocks.width, precise=True))


def fitted(sample: Sample, blocks: Blocks) -> Estimate:
    return solved(sample, blocks, *triangle_of(sample, blocks))


def solved(sample: Sample, blocks: Blocks, triangle: Triangle, layout: CellLayout | None) -> Estimate:
    blocks = blocks if layout or not blocks.encoder.sparse else blocks.dense()
    sample.runner.progress("Solving", None)
    effects = blocks.effects
    if effects:
        triangle = replace(triangle, noise=effects.noise)
    fit = solve(triangle, blocks.encoder.design.intercept, effects.df if effects else 0)
    model = Estimate(sample, blocks, layout, fit, effects.notes if effects else ())
    return replace(model, fit=_refined(sample, blocks, layout, fit)) if refine.worthwhile(fit, model.small) else model


def blocks_of(prepared: Prepared, design: Design) -> Blocks:
    sample, encoder = prepared.sample, Encoder(design)
    if design.factors and sample.counts.used * encoder.dense_width**2 > SPARSE_WORK:
        return Blocks(Encoder(design, sparse=True))
    return Blocks(encoder)


def _stays_sparse(encoder: Encoder) -> bool:
    """Beside absorbed effects, coded columns must be many to repay that, and exogenous for the residuals' sake."""
    design, coded = encoder.design, [*coding.columns.tolist() for coding in encoder.codings]
    exogenous = sum(term.width for term in design.terms[: len(design.formula.terms)])
    return len(coded) >= SPARSE_BESIDE_EFFECTS and max(coded) < exogenous


def _absorbing(sample: Sample, absorbed: Absorbed, blocks: Blocks) -> Estimate:
    blocks = blocks if blocks.encoder.sparse and _stays_sparse(blocks.encoder) else blocks.dense()
    effects = effects_of(sample, absorbed, blocks)
    if blocks.encoder.sparse:
        if net := net_triangle(sample, replace(blocks, effects=effects), effects):
            fit = solve(net.triangle, intercept=False, absorbed_df=effects.df)
            blocks = replace(blocks, effects=EffectsBesideCells.of(effects, net, fit))
            return Estimate(sample, blocks, net.layout, fit, effects.notes)
        blocks = blocks.dense()
        effects = effects.of_columns(sample, blocks, blocks.width)
    return fitted(sample, replace(blocks, effects=effects))


def estimate(prepared: Prepared, design: Design) -> Estimate:
    if prepared.absorbed and design.formula.absorbed:
        return _absorbing(prepared.sample, prepared.absorbed, blocks_of(prepared, design))
    return fitted(prepared.sample, blocks_of(prepared, design))
