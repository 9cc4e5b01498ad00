"""What an expression evaluates to. A constant has one entry, and broadcasts against a column."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Literal

import numpy as np

from lmcli.arrays import Floats, Integers, Mask
from lmcli.errors import LmfitError
from lmcli.linalg.compensated import Pair
from lmcli.readers.frame import Kind, Labels

Contrasts = Literal["treatment", "sum", "helmert", "poly"]


@dataclass(frozen=True, eq=False)
class Numeric:
    """Numbers, or logicals as 0 and 1. A NaN is a missing value only where `missing` says so."""

    values: Floats
    missing: Mask | None = None
    kind: Kind = "number"
    low: Floats | None = None
    finite: bool = False
    # For a matrix, what each column adds to the term's name.
    suffixes: tuple[str, ...] | None = None
    # For timestamps with a zone: the seconds to add to each value to get its local clock.
    utc_offsets: Floats | None = None

    @property
    def local_clock(self) -> Floats:
        return self.values if self.utc_offsets is None else self.values + self.utc_offsets

    @property
    def pair(self) -> Pair:
        return Pair(self.values, 0.0 if self.low is None else self.low)

    def take(self, rows: Integers | slice) -> Numeric:
        missing = None if self.missing is None else self.missing[rows]
        low = None if self.low is None else self.low[rows]
        offsets = None if self.utc_offsets is None else self.utc_offsets[rows]
        return Numeric(self.values[rows], missing, self.kind, low, self.finite, self.suffixes, offsets)


@dataclass(frozen=True, eq=False)
class Factor:
    """Text or categories. Levels are `stated`, or else sorted as values of `kind`; `first` moves to the front."""

    labels: Labels
    kind: Kind = "text"
    stated: tuple[str, ...] | None = None
    first: str | None = None
    contrasts: Contrasts = "treatment"
    # The level that the contrasts leave out, by name or by place.
    reference: str | int | None = None
    # Whether the user asked for categories, rather than just naming a text column.
    declared: bool = False
    # For i(): the levels that get no column.
    omitted: tuple[str, ...] = ()

    @property
    def missing(self) -> Mask:
        return self.labels.codes < 0

    def take(self, rows: Integers | slice) -> Factor:
        return replace(self, labels=self.labels.take(rows))


Value = Numeric | Factor


class TextAsNumber(LmfitError):
    """A text column where numbers are needed. The caller can look for the cell that made it text."""

    def __init__(self, message: str, code: str, column: str) -> None:
        super().__init__(message, code, column)
        self.column = column


def derived(values: Floats, inputs: Sequence[Numeric], kind: Kind = "number", low: Floats | None = None) -> Numeric:
    """A result that is missing where it is NaN because an input was missing."""
    gaps = [value.missing for value in inputs if value.missing is not None]
    missing = reduce(np.logical_or, gaps) & np.isnan(values) if gaps else None
    return Numeric(values, missing, kind, low)


def logical(truth: Mask, unknown: Mask, inputs: Sequence[Numeric]) -> Numeric:
    return derived(np.where(unknown, np.nan, truth), inputs, "logical")
