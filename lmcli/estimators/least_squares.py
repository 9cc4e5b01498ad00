"""The passes that reduce blocks to a triangle, and a triangle to a fit."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from lmcli.engine.runner import S
from lmcli.estimators.model import Blocks, Model
from lmcli.linalg import refine
from lmcli.linalg.block import Block
from lmcli.linalg.fit import solve
from lmcli.linalg.triangle import Triangle
from lmcli.sample.rows import Rows
from lmcli.sample.sample import Sample

if TYPE_CHECKING:
    from lmcli.linalg.indicators import CellLayout

Change = Callable[[Block, Rows], Block]


def _summary(summarise: Callable[[Block], S], blocks: Blocks, change: Change | None, rows: Rows) -> S:
    block = blocks(rows)
    return summarise(change(block, rows) if change else block)


def _itself(block: Block) -> Any:
    return block


def triangle_of(
    sample: Sample, blocks: Blocks, change: Change | None = None, precise: bool = False
) -> tuple[Triangle, CellLayout | None]:
    """`change` makes the block of an auxiliary regression. The layout is there if large factors stayed sparse."""

    def task(summarise: Callable[[Block], S]) -> Callable[[Rows], S]:
        return partial(_summary, summarise, blocks, change)

    if blocks.width <= blocks.encoder.design.width:
        from lmcli.linalg.indicators import CellFit, CellLayout, CellSums, Remainder, assemble

        layout = CellLayout.of(sample.first(task(_itself), blocks.width))
        if cells := CellFit.of(sample.fold(task(partial(CellSums.of, layout=layout)), blocks.width), layout):
            remainder = sample.fold(task(partial(Remainder.of, layout=layout, effects=cells.effects)), blocks.width)
            if triangle := assemble(cells, remainder):
                return triangle, layout
        blocks = blocks.dense()
    return sample.fold(task(Triangle.of), blocks.width, precise), None


def fitted(sample: Sample, blocks: Blocks) -> Model:
    triangle, layout = triangle_of(sample, blocks)
    sample.runner.progress("Solving", None)
    effects = blocks.effects
    if effects:
        triangle = replace(triangle, noise=effects.noise)
    fit = solve(triangle, blocks.encoder.design.intercept, effects.df if effects else 0)
    model = Model(sample, blocks, layout, fit, ())
    if refine.worthwhile(fit, model.small):
        dense = blocks.dense()
        task = partial(_summary, partial(refine.Correction.of, fit=fit), dense, None)
        model = replace(model, fit=refine.refined(fit, sample.fold(task, dense.width, precise=True)))
    return model.dense() if blocks.encoder.sparse and (layout is None or model.fit.cancels) else model
