"""Dense codes for a key. Clusters, absorbed effects, --by, panels and folds all index their groups here."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lmcli.arrays import Integers
from lmcli.readers.frame import Arrow, Labels

# Whole numbers are looked up in a table, which is several times quicker than hashing, if it need not be much
# longer than the rows.
_SLOTS_PER_ROW = 4
_SHORT_TABLE = 1 << 16


@dataclass(frozen=True, eq=False)
class GroupIndex:
    """Each row's group, counted from 0, and the groups' names. Every group has a row."""

    codes: Integers
    names: Arrow

    @classmethod
    def of(cls, pieces: Sequence[Labels]) -> GroupIndex:
        """Over the rows of all the pieces, none of which may lack a label."""
        rows = sum(len(piece.codes) for piece in pieces)
        if rows and all(pa.types.is_integer(piece.names.type) for piece in pieces):
            # A few rows may carry the names of all the groups, and the work should not grow with those.
            pieces = [
                Labels.of_ids(piece.texts()) if len(piece.names) > len(piece.codes) else piece for piece in pieces
            ]
            ids = [piece.names.to_numpy() for piece in pieces]
            low, high = int(min(map(np.min, filter(len, ids)))), int(max(map(np.max, filter(len, ids))))
            if high - low < min(max(_SLOTS_PER_ROW * rows, _SHORT_TABLE), 2**31):
                # Filled in place, since concatenating would hold every code twice.
                slots = np.empty(rows, np.int32)
                places = np.split(slots, np.cumsum([len(piece.codes) for piece in pieces[:-1]], dtype=int))
                for place, piece, found in zip(places, pieces, ids, strict=True):
                    place[:] = (found.astype(np.int64, copy=False) - low).take(piece.codes)
                return cls._dense(Labels(slots, pa.array(np.arange(low, high + 1))))
        return cls._dense(Labels.concatenate(pieces))

    @classmethod
    def _dense(cls, labels: Labels) -> GroupIndex:
        used = labels.compacted()
        return cls(used.codes, used.names)

    @property
    def size(self) -> int:
        return len(self.names)

    def take(self, rows: np.ndarray) -> GroupIndex:
        return self._dense(Labels(self.codes[rows], self.names))

    def crossed(self, other: GroupIndex) -> GroupIndex:
        """The cells that occur. A cell's name is this index's code times the other's size, plus the other's code."""
        return GroupIndex.of([Labels.of_ids(pa.array(self.codes.astype(np.int64) * other.size + other.codes))])
