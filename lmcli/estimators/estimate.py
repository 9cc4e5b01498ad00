"""What an estimator gives, and all that inference and diagnostics see of it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from lmcli.arrays import Floats, Integers
from lmcli.engine.runner import SMALL_ROWS
from lmcli.engine.summaries import Summary, total
from lmcli.formula.design import Design
from lmcli.formula.encode import Encoder
from lmcli.linalg.basis import Basis, Projected
from lmcli.linalg.block import Block
from lmcli.linalg.fit import Fit
from lmcli.reports import Note
from lmcli.sample.rows import Rows
from lmcli.sample.sample import Sample

if TYPE_CHECKING:
    from lmcli.estimators.absorb import Effects
    from lmcli.linalg.indicators import CellLayout
    from lmcli.linalg.selection.cross_validation import CrossValidation


@dataclass(frozen=True, eq=False)
class Blocks:
    """Rows to [X y], net of any absorbed effects."""

    encoder: Encoder
    effects: Effects | None = None

    def __call__(self, rows: Rows) -> Block:
        block = self.encoder.block(rows.values, rows.size, rows.weights, rows.precise)
        return block if self.effects is None else self.effects.removed(block, rows)

    def absorbed_leverage(self, rows: Rows) -> Floats | float:
        return 0.0 if self.effects is None else self.effects.leverage(rows)

    @property
    def width(self) -> int:
        return self.encoder.dense_width

    def dense(self) -> Blocks:
        return replace(self, encoder=Encoder(self.encoder.design))


def _with_block[T](task: Callable[[Block, Rows], T], blocks: Blocks, rows: Rows) -> T:
    return task(blocks(rows), rows)


def _projected[T](task: Callable[[Projected, Rows], T], basis: Basis, block: Block, rows: Rows) -> T:
    return task(basis.project(block), rows)


class Stages(NamedTuple):
    """The regressions behind the tests of a two-stage fit."""

    # Each instrumented column on the exogenous ones and then the `instruments`, by its name.
    first: dict[str, Estimate]
    instruments: int
    # The response on the regressors, and then on the first stages' fitted values.
    control: Estimate
    # The length of what the exogenous columns and the instruments explain of the residuals.
    projected_residual_norm: float

    @property
    def regressions(self) -> list[Estimate]:
        return [*self.first.values(), self.control]


@dataclass(frozen=True, eq=False)
class Estimate:
    """`fit` has the coefficients of `design`, their bread and their df. `scores` is a pass over rows for a sandwich."""

    sample: Sample
    blocks: Blocks
    # Only where large factors are kept as codes.
    layout: CellLayout | None
    fit: Fit
    notes: tuple[Note, ...]
    validation: CrossValidation | None = field(default=None, kw_only=True)
    stages: Stages | None = field(default=None, kw_only=True)

    @property
    def design(self) -> Design:
        return self.blocks.encoder.design

    @property
    def block_fit(self) -> Fit:
        """The fit, with a `transform` that applies to the blocks. They may hold more columns than the design has."""
        return self.fit

    @property
    def block_columns(self) -> Integers:
        """Where the design's columns and then the response are in a block."""
        return np.arange(self.fit.width + 1)

    @property
    def within_norm(self) -> float:
        """The length of the response about its mean, or net of absorbed effects."""
        return float(np.hypot(self.fit.explained_norm, self.fit.residual_norm))

    @property
    def centred_lengths(self) -> Floats:
        """Those of the design's columns and then the response, about their means if the model spans a constant."""
        effects = self.blocks.effects
        return effects.centred_lengths if effects else np.append(self.fit.centred_lengths, self.within_norm)

    @cached_property
    def basis(self) -> Basis:
        """From a block to its regressors, made orthonormal, and its residuals."""
        return Basis.of(self.block_fit, self.layout)

    @property
    def small(self) -> bool:
        """Whether a further pass is too cheap to matter. Under --by every group would take one, so all rows count."""
        runner = self.sample.runner
        return (runner.overview.rows if runner.subset else self.fit.rows) <= SMALL_ROWS

    def dense(self) -> Self:
        blocks = self.blocks.dense()
        if blocks.effects and self.layout:
            blocks = replace(
                blocks, effects=blocks.effects.of_columns(self.sample, Blocks(blocks.encoder), blocks.width)
            )
        return replace(self, blocks=blocks, layout=None)

    def map[T](self, task: Callable[[Block, Rows], T]) -> Iterator[T]:
        """One more pass over the rows."""
        return self.sample.map(partial(_with_block, task, self.blocks), self.blocks.width, self.block_fit.cancels)

    def fold[S: Summary](self, task: Callable[[Block, Rows], S]) -> S:
        return total(self.map(task))

    def scores[T](self, task: Callable[[Projected, Rows], T]) -> Iterator[T]:
        """One more pass, over the rows in the `basis`."""
        return self.map(partial(_projected, task, self.basis))
