"""Which columns repeat earlier ones.

Column j is aliased when what the earlier columns leave of it is no longer than the rounding noise in the
combination that reproduces it: |R[j, j]| <= noise[j] + sum(|c[i]| noise[i]). The combination c is column j of
R⁻¹ times -R[j, j], so the test reads noise @ |R⁻¹[:, j]| >= 1.
"""

from typing import NamedTuple

import numpy as np

from lmcli.arrays import Floats, Integers
from lmcli.linalg.triangle import invert

# Half a unit in the last of 15 written digits.
WRITTEN_ROUNDING = 5e-15
_QR_ROUNDING = 5e-14
# Merges add their rounding errors in squares, which matters from about this many rows.
_MANY_ROWS = 1e7


class Echelon(NamedTuple):
    """`r` holds every column, y last, in the orthonormal basis of the kept ones; further rows hold the rest."""

    kept: Integers
    r: Floats
    inverse: Floats


def rounding_noise(raw_lengths: Floats, centred_lengths: Floats, rows: int) -> Floats:
    growth = max(1.0, rows / _MANY_ROWS) ** 0.5
    noise: Floats = WRITTEN_ROUNDING * raw_lengths + _QR_ROUNDING * growth * centred_lengths
    return noise


def echelon(r: Floats, noise: Floats) -> Echelon:
    """Reduce a square triangle with columns of about unit length in place, passing over aliased columns."""
    width = len(r) - 1
    start = _first(np.abs(r.diagonal()[:width]) <= noise[:width])
    inverse = np.zeros((width, width))
    inverse[:start, :start] = invert(r[:start, :start])
    start = _first(~(noise[:start] @ np.abs(inverse[:start, :start]) < 1))
    kept = list(range(start))
    for column in range(start, width):
        rank = len(kept)
        rest = r[rank : column + 1, column:]
        length = float(np.linalg.norm(rest[:, 0]))
        combination = inverse[:rank, :rank] @ r[:rank, column]
        if length <= noise[column] + np.abs(combination) @ noise[kept]:
            rest[:, 0] = 0.0
            continue
        _reflect(rest, length)
        inverse[:rank, rank] = -combination / rest[0, 0]
        inverse[rank, rank] = 1 / rest[0, 0]
        kept.append(column)
    return Echelon(np.array(kept, dtype=np.intp), r, inverse[: len(kept), : len(kept)])


def _first(flags: np.ndarray) -> int:
    return int(flags.argmax()) if flags.any() else len(flags)


def _reflect(rows: Floats, length: float) -> None:
    """A Householder step, in place: the first column keeps only its top entry."""
    normal = rows[:, 0].copy()
    normal[0] += np.copysign(length, normal[0])
    rows -= np.outer(normal, (normal @ rows) / (length * abs(normal[0])))
    rows[1:, 0] = 0.0
