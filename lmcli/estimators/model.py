"""A fitted model, and how its rows become blocks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from lmcli.engine.runner import SMALL_ROWS, S, T, total
from lmcli.formula.design import Design
from lmcli.formula.encode import Encoder
from lmcli.linalg.block import Block
from lmcli.linalg.fit import Fit
from lmcli.report import Note
from lmcli.sample.rows import Rows
from lmcli.sample.sample import Sample

if TYPE_CHECKING:
    from lmcli.estimators.absorb import Effects
    from lmcli.linalg.indicators import CellLayout


@dataclass(frozen=True, eq=False)
class Blocks:
    """Rows to [X y], net of any absorbed effects."""

    encoder: Encoder
    effects: Effects | None = None

    def __call__(self, rows: Rows) -> Block:
        block = self.encoder.block(rows.values, rows.size, rows.weights, rows.precise)
        return block if self.effects is None else self.effects.removed(block, rows)

    @property
    def width(self) -> int:
        return self.encoder.dense_width

    def dense(self) -> Blocks:
        return replace(self, encoder=Encoder(self.encoder.design))


def _with_block(task: Callable[[Block, Rows], T], blocks: Blocks, rows: Rows) -> T:
    return task(blocks(rows), rows)


@dataclass(frozen=True, eq=False)
class Model:
    """`blocks` are dense if the fit needs extra precision, and `layout` is there only if they are not."""

    sample: Sample
    blocks: Blocks
    layout: CellLayout | None
    fit: Fit
    notes: tuple[Note, ...]

    @property
    def design(self) -> Design:
        return self.blocks.encoder.design

    def dense(self) -> Model:
        return replace(self, blocks=self.blocks.dense(), layout=None)

    @property
    def small(self) -> bool:
        """Whether a further pass is too cheap to matter. One for each group of a large input is not."""
        return max(self.fit.rows, self.sample.runner.grouped_rows) <= SMALL_ROWS

    def map(self, task: Callable[[Block, Rows], T]) -> Iterator[T]:
        """One more pass over the model's rows."""
        return self.sample.map(partial(_with_block, task, self.blocks), self.blocks.width, self.fit.cancels)

    def fold(self, task: Callable[[Block, Rows], S]) -> S:
        return total(self.map(task))
