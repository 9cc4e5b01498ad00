"""Decoded columns of one part of the input."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmcli.arrays import CACHED_ROWS, Floats, Integers, Mask, taken

Kind = Literal["number", "logical", "text", "date", "timestamp"]
# A saved model takes either for the other, since pandas holds dates as timestamps at midnight.
TIME_KINDS = frozenset({"date", "timestamp"})
# pyarrow has no type annotations.
Arrow = Any


def one_array(chunks: Arrow) -> Arrow:
    """`combine_chunks` would copy a lone chunk too."""
    return chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()


def codes_of(indices: Arrow) -> Integers:
    """Arrow's indices, with -1 for each that is null."""
    codes: Integers = (indices.fill_null(-1) if indices.null_count else indices).to_numpy()
    return codes


def as_printed(values: Floats) -> Floats:
    """Single-precision values as the shortest decimals that stand for them: 0.2, and not 0.20000000298."""
    single = values.astype(np.float32)
    if ((values == np.rint(values)) & (np.abs(values) <= 2**24)).all():
        return values
    return np.where(single == values, pa.array(single).cast(pa.string()).cast(pa.float64()).to_numpy(), values)


def common_type(a: Any, b: Any) -> Any:
    """An Arrow type that holds the values of both."""
    if a == b:
        return a
    try:
        unified = pa.unify_schemas([pa.schema([("", a)]), pa.schema([("", b)])], promote_options="permissive")
        return unified.types[0]
    except pa.ArrowException:
        return pa.string()


@dataclass(frozen=True, eq=False)
class Need:
    """What a column is read for. Text always gives labels; other kinds give either or both."""

    values: bool = False
    labels: bool = False
    # A saved model fixes the kind; otherwise the cells decide.
    kind: Kind | None = None
    # Labels that only say which rows belong together. They go to a GroupIndex, so their names may repeat.
    key: bool = False
    # How a saved model's column was written, from `Scan.remembered`.
    written: Mapping[str, Any] | None = None

    @property
    def as_stored(self) -> bool:
        """Whether float32 values keep their binary digits, and times are in UTC, as a model of version 1 had them."""
        return bool(self.written and self.written.get("as_stored"))

    def __or__(self, other: Need) -> Need:
        either = self.values or other.values, self.labels or other.labels, self.kind or other.kind
        return Need(*either, self.key and other.key, self.written or other.written)


@dataclass(frozen=True, eq=False)
class Labels:
    """Rows as positions in a list of distinct names, some perhaps unused. -1 is missing."""

    codes: Integers
    names: Arrow
    ordered: bool = False

    @classmethod
    def of(cls, texts: Arrow) -> Labels:
        encoded = texts.dictionary_encode()
        if isinstance(encoded, pa.ChunkedArray):
            encoded = encoded.combine_chunks()
        return cls(codes_of(encoded.indices), encoded.dictionary)

    @classmethod
    def of_ids(cls, ids: Arrow) -> Labels:
        """Whole numbers as names, one for each row, so they may repeat until all parts are coded together."""
        return cls(np.arange(len(ids), dtype=np.int32), ids)

    @classmethod
    def of_integers(cls, ids: Arrow) -> Labels:
        """Ids that lie close together are their own codes, which halves their size."""
        numbers = ids.to_numpy()
        if not len(numbers) or (high := int(numbers.max())) - (low := int(numbers.min())) >= len(numbers):
            return cls.of_ids(ids)
        return cls((numbers - low).astype(np.int32, copy=False), pa.array(np.arange(high - low + 1) + low))

    @classmethod
    def concatenate(cls, pieces: Sequence[Labels]) -> Labels:
        names = [piece.names for piece in pieces]
        if len({found.type for found in names}) > 1:
            common = pa.int64() if all(pa.types.is_signed_integer(found.type) for found in names) else pa.string()
            names = [found.cast(common) for found in names]
        known = cls.of(pa.chunked_array(names))
        places = np.split(known.codes, np.cumsum([len(piece.names) for piece in pieces[:-1]], dtype=int))
        codes = [piece.lookup(place, -1) for piece, place in zip(pieces, places, strict=True)]
        return cls(np.concatenate(codes), known.names, pieces[0].ordered)

    def lookup(self, table: np.ndarray, missing: float) -> Any:
        """Each row's entry in a table that has one for each name."""
        return np.concatenate([table, np.array([missing], dtype=table.dtype)]).take(self.codes)

    def renamed(self, names: Arrow) -> Labels:
        """Give each name another. Names that become equal merge, and null ones go missing."""
        merged = Labels.of(names)
        return Labels(self.lookup(merged.codes, -1), merged.names, self.ordered)

    def take(self, rows: Integers | slice) -> Labels:
        return Labels(taken(self.codes, rows), self.names, self.ordered)

    def used(self) -> Mask:
        used = np.zeros(len(self.names) + 1, dtype=bool)
        # Indexing by shorter integers takes twice as long, and a copy of them all would not stay in the cache.
        for start in range(0, len(self.codes), CACHED_ROWS):
            used[self.codes[start : start + CACHED_ROWS].astype(np.intp)] = True
        return used[:-1]

    def compacted(self) -> Labels:
        used = self.used()
        if used.all():
            return self
        places = np.cumsum(used, dtype=np.int32) - 1
        return Labels(self.lookup(places, -1), self.names.filter(used), self.ordered)

    def texts(self) -> Arrow:
        return self.names.take(pa.array(self.codes, mask=self.codes < 0))

    def crossed(self, other: Labels) -> Labels:
        """A label for each pair of labels: the two, joined by a character that text does not hold."""
        pairs = self.codes.astype(np.int64) * len(other.names) + other.codes
        cells = Labels.of(pa.array(pairs, mask=(self.codes < 0) | (other.codes < 0)))
        first, second = np.divmod(cells.names.to_numpy(), max(1, len(other.names)))
        names = pc.binary_join_element_wise(
            *(n.cast(pa.string()) for n in (self.names.take(first), other.names.take(second))), JOINER
        )
        return Labels(cells.codes, names)

    @property
    def nbytes(self) -> int:
        return int(self.codes.nbytes + self.names.get_total_buffer_size())


JOINER = "\0"


@dataclass(frozen=True, eq=False)
class Column:
    """`values` are NaN where missing. `finite` promises that none is missing or infinite.

    Text has values only if it is the labels of numeric codes, as in a Stata file.
    """

    kind: Kind
    values: Floats | None = None
    labels: Labels | None = None
    finite: bool = False
    # Whether `NA` was taken as missing in a text column, with no --na to say so.
    assumed_na: bool = False
    # For timestamps with a zone: the seconds to add to each value to get its local clock.
    utc_offsets: Floats | None = None
    # Whether it was stored in single precision, and so compares as the decimals that it prints as.
    float32: bool = False
    # The sum of the values, if they are finite and just as the decoder made them.
    total: float | None = None

    def missing(self) -> Mask | None:
        if self.finite:
            return None
        if self.values is not None:
            return np.isnan(self.values)
        assert self.labels is not None
        return self.labels.codes < 0

    def take(self, rows: Integers | slice) -> Column:
        values = None if self.values is None else taken(self.values, rows)
        offsets = None if self.utc_offsets is None else taken(self.utc_offsets, rows)
        labels = self.labels and self.labels.take(rows)
        return replace(self, values=values, labels=labels, utc_offsets=offsets, total=None)

    @classmethod
    def concatenate(cls, pieces: Sequence[Column]) -> Column:
        values = [piece.values for piece in pieces if piece.values is not None]
        labels = [piece.labels for piece in pieces if piece.labels is not None]
        return cls(
            pieces[0].kind,
            np.concatenate(values) if len(values) == len(pieces) else None,
            Labels.concatenate(labels) if labels else None,
            all(piece.finite for piece in pieces),
            utc_offsets=_joined_offsets(pieces),
            float32=any(piece.float32 for piece in pieces),
        )


def _joined_offsets(pieces: Sequence[Column]) -> Floats | None:
    if all(piece.utc_offsets is None for piece in pieces):
        return None
    sized = [(piece.utc_offsets, len(piece.values)) for piece in pieces if piece.values is not None]
    return np.concatenate(
        [np.zeros(size) if offsets is None else np.asarray(offsets, float) for offsets, size in sized]
    )


@dataclass(frozen=True, eq=False)
class Frame:
    """Columns by the names that the command line used for them."""

    size: int
    columns: dict[str, Column]
    # Each row's place in the part it was read from, once rows have been taken out.
    places: Integers | None = None
    # The frame's place among those of its pass, and the input's rows before its part.
    number: int = 0
    start: int = 0

    @property
    def positions(self) -> Integers:
        return np.arange(self.size) if self.places is None else self.places

    @property
    def nbytes(self) -> int:
        stored = (
            part for column in self.columns.values() for part in (column.values, column.labels, column.utc_offsets)
        )
        return sum(part.nbytes for part in stored if part is not None)

    def take(self, rows: Integers | slice) -> Frame:
        places = taken(self.positions, rows)
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return replace(self, size=len(places), columns=columns, places=places)

    def where(self, keep: Mask) -> Frame:
        return self if keep.all() else self.take(np.flatnonzero(keep))
