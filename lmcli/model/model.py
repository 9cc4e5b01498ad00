"""A fitted model, and how its rows become blocks."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from lmcli.core.block import Block
from lmcli.core.fit import Fit
from lmcli.formula.design import Design
from lmcli.formula.encode import Encoder
from lmcli.frozen import frozen
from lmcli.model.rows import Rows
from lmcli.model.runner import SMALL_ROWS, S, T, total
from lmcli.model.sample import Sample
from lmcli.report import Note

if TYPE_CHECKING:
    from lmcli.core.indicators import Layout
    from lmcli.model.absorb import Effects


@frozen
class Blocks:
    """Rows to [X y], net of any absorbed effects."""

    encoder: Encoder
    effects: "Effects | None" = None

    def __call__(self, rows: Rows) -> Block:
        block = self.encoder.block(rows.values, rows.size, rows.weights, rows.precise)
        return block if self.effects is None else self.effects.removed(block, rows)

    @property
    def width(self) -> int:
        return self.encoder.dense_width

    def dense(self) -> "Blocks":
        return replace(self, encoder=Encoder(self.encoder.design))


def _with_block(task: Callable[[Block, Rows], T], blocks: Blocks, rows: Rows) -> T:
    return task(blocks(rows), rows)


@frozen
class Model:
    """`blocks` are dense if the fit needs extra precision, and `layout` is there only if they are not."""

    sample: Sample
    blocks: Blocks
    layout: "Layout | None"
    fit: Fit
    notes: tuple[Note, ...]

    @property
    def design(self) -> Design:
        return self.blocks.encoder.design

    def dense(self) -> "Model":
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
