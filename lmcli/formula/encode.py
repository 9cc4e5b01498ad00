"""Fills a block from evaluated variables, straight from their level codes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
lazy from scipy import sparse

from lmcli.arrays import Floats, Integers
from lmcli.formula.design import Coding, Design, Term
from lmcli.formula.values import Numeric, Value
from lmcli.linalg import compensated
from lmcli.linalg.block import Block, CellCoding, SparseTerms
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
    return _numeric(value).pair.each(lambda numbers: numbers.T.reshape(part.width, len(numbers)))


def _crossed(earlier: Pair, later: Pair, precise: bool) -> Pair:
    shape = (len(earlier.high) * len(later.high), earlier.high.shape[1])
    product = compensated.arithmetic(precise).multiply(later.at((slice(None), None)), earlier)
    return product.each(lambda part: part.reshape(shape))


def _product(parts: Sequence[Coding], values: Mapping[str, Value], precise: bool) -> Pair:
    columns = _columns(parts[0], values[parts[0].node.label])
    for part in parts[1:]:
        columns = _crossed(columns, _columns(part, values[part.node.label]), precise)
    return columns


def _factors(term: Term) -> dict[str, Coding]:
    return {part.node.label: part for part in term.parts if part.levels is not None}


def _numbers(term: Term) -> list[Coding]:
    return [part for part in term.parts if part.levels is None]


class _Cells(NamedTuple):
    """The cells of some factors, the first varying fastest, and the terms that are coded from them."""

    factors: dict[str, Coding]
    terms: list[int]


def _cells(design: Design) -> list[_Cells]:
    """A term without slopes joins any cells that its factors are among, as a and b join those of a:b."""
    factors = [_factors(term) for term in design.terms]
    found: list[_Cells] = []
    for index in sorted(range(len(factors)), key=lambda i: -len(factors[i])):
        own, slopes = factors[index].keys(), _numbers(design.terms[index])
        large = math.prod(part.width for part in factors[index].values()) >= SPARSE_FROM
        hosts = [cells for cells in found if (own == cells.factors.keys() if slopes else own <= cells.factors.keys())]
        if hosts:
            hosts[0].terms.append(index)
        elif large:
            found.append(_Cells(factors[index], [index]))
    return found


def _term_coding(term: Term, span: slice, cells: _Cells) -> tuple[Any, Integers]:
    """From the cells to the columns of the term's factors, and those columns' places in X for each slope."""
    own = _factors(term)
    matrices = [
        own[label].matrix if label in own else np.ones((len(part.levels or ()), 1))
        for label, part in cells.factors.items()
    ]
    coding = reduce(lambda earlier, later: sparse.kron(later, earlier, format="csr"), map(sparse.csr_array, matrices))
    ordered = [*(own[label] for label in cells.factors if label in own), *_numbers(term)]
    positions = np.arange(span.start, span.stop).reshape([part.width for part in term.parts], order="F")
    by_slope = positions.transpose([term.parts.index(part) for part in ordered]).reshape(coding.shape[1], -1, order="F")
    return coding, by_slope.T


def _cell_coding(design: Design, cells: _Cells) -> CellCoding:
    count = math.prod(len(part.levels or ()) for part in cells.factors.values())
    plain: list[tuple[Any, Integers]] = [(sparse.csr_array((count, 0)), np.zeros(0, dtype=np.intp))]
    sloped: list[tuple[Any, Integers]] = []
    for index in cells.terms:
        coding, by_slope = _term_coding(design.terms[index], design.spans[index], cells)
        (sloped if _numbers(design.terms[index]) else plain).extend((coding, columns) for columns in by_slope)
    matrices = [sparse.hstack([coding for coding, _ in plain]), *(coding for coding, _ in sloped)]
    columns = np.concatenate([columns for _, columns in plain + sloped])
    return CellCoding(count, sparse.block_diag(matrices, format="csr"), columns)


@dataclass(frozen=True, eq=False)
class Encoder:
    """With `sparse`, terms with large factors become cell codes and not columns."""

    design: Design
    sparse: bool = False

    @cached_property
    def _cells(self) -> list[_Cells]:
        return _cells(self.design) if self.sparse else []

    @cached_property
    def codings(self) -> tuple[CellCoding, ...]:
        """Those of each block's `cells`."""
        return tuple(_cell_coding(self.design, cells) for cells in self._cells)

    @cached_property
    def _dense_terms(self) -> list[Term]:
        coded = {index for cells in self._cells for index in cells.terms}
        return [term for index, term in enumerate(self.design.terms) if index not in coded]

    @cached_property
    def dense_width(self) -> int:
        """The number of columns in a block's values."""
        return self.design.intercept + sum(term.width for term in self._dense_terms) + 1

    def offset(self, values: Mapping[str, Value]) -> Floats | float:
        return sum((_numeric(values[node.label]).values for node in self.design.formula.offsets), 0.0)

    def block(self, values: Mapping[str, Value], rows: int, weights: Floats | None, precise: bool = False) -> Block:
        """y is the response less any offsets. New rows may lack a response, which then counts as zero."""
        design = self.design
        high = np.empty((self.dense_width, rows))
        low = np.zeros_like(high) if precise else None
        place = int(design.intercept)
        high[:place] = 1.0
        for term in self._dense_terms:
            columns = _product(term.parts, values, precise)
            high[place : place + term.width] = columns.high
            if low is not None:
                low[place : place + term.width] = columns.low
            place += term.width
        response = values.get(design.formula.response.label)
        y = Pair(np.zeros(rows)) if response is None else _numeric(response).pair
        for offset in (_numeric(values[node.label]) for node in design.formula.offsets):
            y = compensated.arithmetic(precise).add(y, compensated.negative(offset.pair))
        high[-1] = y.high
        if low is not None:
            low[-1] = y.low
        cells = tuple(
            self._sparse_terms(*pair, values, precise) for pair in zip(self._cells, self.codings, strict=True)
        )
        return Block(high.T, design.intercept, weights, cells, None if low is None else low.T)

    def _sparse_terms(
        self, cells: _Cells, coding: CellCoding, values: Mapping[str, Value], precise: bool
    ) -> SparseTerms:
        *earlier, (label, last) = cells.factors.items()
        codes = last.codes(values[label]).astype(np.intp, copy=False)
        for label, part in reversed(earlier):
            codes = codes * len(part.levels or ()) + part.codes(values[label])
        slopes = []
        for numbers in filter(None, (_numbers(self.design.terms[index]) for index in cells.terms)):
            product = _product(numbers, values, precise)
            slopes += [product.at(row) for row in range(len(product.high))]
        return SparseTerms(coding, codes, tuple(slopes))
