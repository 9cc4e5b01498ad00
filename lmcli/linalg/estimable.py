"""Which rows a model can say something about: those orthogonal to every combination of columns that vanishes."""

import numpy as np
lazy from scipy import sparse

from lmcli.arrays import Floats, Mask
from lmcli.linalg.block import Block
from lmcli.linalg.null_space import NEGLIGIBLE_SHARE, orthogonal


def orthogonal_rows(block: Block, combinations: Floats) -> Mask:
    """Whether each row of X is orthogonal to all the combinations, at a cost by the nonzeros of both."""
    if not block.cells or not combinations.size:
        return orthogonal(block.values[:, :-1], combinations) if combinations.size else np.ones(block.rows, dtype=bool)
    result, dense = np.empty(block.rows, dtype=bool), block.dense_columns[:-1]
    used = np.flatnonzero(combinations[dense].any(axis=1))
    coded = [(terms.coding.matrix, sparse.csr_array(combinations[terms.coding.columns])) for terms in block.cells]
    own = sparse.csr_array(combinations[dense[used]])
    # A row for each dense column that takes part, and for each cell of each slot.
    signed = sparse.vstack([own, *(coding @ part for coding, part in coded)], format="csr")
    absolute = sparse.vstack([abs(own), *(abs(coding) @ abs(part) for coding, part in coded)], format="csr")
    for rows in block.slices():
        piece = block.take(rows)
        entries, columns, start = [*piece.values.T[used]], [np.full(piece.rows, i) for i in range(len(used))], len(used)
        for terms in piece.cells:
            entries += [np.ones(piece.rows), *(slope.high for slope in terms.slopes)]
            columns += [terms.codes + start + span.start for span in terms.coding.spans]
            start += terms.coding.matrix.shape[0]
        starts = np.arange(piece.rows + 1) * len(entries)
        x = sparse.csr_array((np.ravel(entries, "F"), np.ravel(columns, "F"), starts), (piece.rows, start))
        excess = abs(x @ signed) > NEGLIGIBLE_SHARE * (abs(x) @ absolute)
        result[rows] = np.diff(excess.indptr) == 0
    return result
