"""Fills a block from evaluated variables, straight from their level codes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from lmcli.arrays import Floats
from lmcli.formula.design import Coding, Design, Term
from lmcli.formula.values import Numeric, Value
from lmcli.linalg import compensated
from lmcli.linalg.block import Block, SparseTerm
from lmcli.linalg.compensated import Pair

# Narrower than this, a term is quicker as plain columns.
SPARSE_FROM = 16


def _numeric(value: Value) -> Numeric:
    assert isinstance(value, Numeric)
    return value


def _columns(part: Coding, value: Value) -> Pair:
    """A part's columns, as the rows of an array."""
    if part.levels is not None:
        return Pair(part.matrix.T.take(part.codes(value), axis=1))
    value = _numeric(value)
    shape = (part.width, len(value.values))
    return Pair(value.values.T.reshape(shape), 0.0 if value.low is None else value.low.T.reshape(shape))


def _crossed(earlier: Pair, later: Pair, precise: bool) -> Pair:
    shape = (len(earlier.high) * len(later.high), earlier.high.shape[1])
    if not precise:
        return Pair((later.high[:, None] * earlier.high).reshape(shape))
    stacked = Pair(later.high[:, None], np.broadcast_to(later.low, later.high.shape)[:, None])
    high, low = compensated.multiply(stacked, earlier)
    return Pair(high.reshape(shape), np.reshape(low, shape))


def _product(parts: Sequence[Coding], values: Mapping[str, Value], precise: bool) -> Pair:
    columns = _columns(parts[0], values[parts[0].node.label])
    for part in parts[1:]:
        columns = _crossed(columns, _columns(part, values[part.node.label]), precise)
    return columns


def _is_large(term: Term) -> bool:
    return int(np.prod([part.width for part in term.parts if part.levels is not None])) >= SPARSE_FROM


@dataclass(frozen=True, eq=False)
class Encoder:
    """With `sparse`, terms with large factors become cell codes and not columns."""

    design: Design
    sparse: bool = False

    @cached_property
    def _codings(self) -> dict[int, Any]:
        """For each large term, the sparse coding of its cells."""
        large = [i for i, term in enumerate(self.design.terms) if self.sparse and _is_large(term)]
        if not large:
            return {}
        from scipy import sparse

        def coding(term: Term) -> Any:
            matrices = [sparse.csr_array(part.matrix) for part in term.parts if part.levels is not None]
            return reduce(lambda earlier, later: sparse.kron(later, earlier, format="csr"), matrices)

        return {i: coding(self.design.terms[i]) for i in large}

    @cached_property
    def dense_width(self) -> int:
        """The number of columns in a block's values."""
        return self.design.width + 1 - sum(self.design.terms[i].width for i in self._codings)

    def offset(self, values: Mapping[str, Value]) -> Floats | float:
        return sum((_numeric(values[node.label]).values for node in self.design.formula.offsets), 0.0)

    def block(self, values: Mapping[str, Value], rows: int, weights: Floats | None, precise: bool = False) -> Block:
        """y is the response less any offsets. New rows may lack a response, which then counts as zero."""
        design = self.design
        high = np.empty((self.dense_width, rows))
        low = np.zeros_like(high) if precise else None
        cells: list[SparseTerm] = []
        place = int(design.intercept)
        high[:place] = 1.0
        for index, term in enumerate(design.terms):
            if index in self._codings:
                cells += self._cells(index, values)
                continue
            columns = _product(term.parts, values, precise)
            high[place : place + term.width] = columns.high
            if low is not None:
                low[place : place + term.width] = columns.low
            place += term.width
        response = values.get(design.formula.response.label)
        y = Pair(np.zeros(rows)) if response is None else _numeric(response).pair
        for offset in (_numeric(values[node.label]) for node in design.formula.offsets):
            y = compensated.subtract(y, offset.pair) if precise else Pair(y.high - offset.values)
        high[-1] = y.high
        if low is not None:
            low[-1] = y.low
        return Block(high.T, design.intercept, weights, tuple(cells), None if low is None else low.T)

    def _cells(self, index: int, values: Mapping[str, Value]) -> list[SparseTerm]:
        """One for each product of the term's numeric columns."""
        term, span = self.design.terms[index], self.design.spans[index]
        factors = [part for part in term.parts if part.levels is not None]
        numbers = [part for part in term.parts if part.levels is None]
        codes = factors[-1].codes(values[factors[-1].node.label])
        for part in reversed(factors[:-1]):
            codes = codes * len(part.levels or ()) + part.codes(values[part.node.label])
        positions = np.arange(span.start, span.stop).reshape([part.width for part in term.parts], order="F")
        axes = np.argsort([part.levels is None for part in term.parts], kind="stable").tolist()
        by_slope = positions.transpose(axes).reshape(self._codings[index].shape[1], -1, order="F").T
        if not numbers:
            return [SparseTerm(codes, None, self._codings[index], by_slope[0])]
        slopes = _product(numbers, values, precise=False).high
        return [
            SparseTerm(codes, slope, self._codings[index], where) for slope, where in zip(slopes, by_slope, strict=True)
        ]
