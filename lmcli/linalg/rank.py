"""Which columns repeat earlier ones.

Column j is aliased when what the earlier columns leave of it is no longer than the rounding noise in the
combination that reproduces it: |R[j, j]| <= noise[j] + sum(|c[i]| noise[i]). The combination c is column j of
R⁻¹ times -R[j, j], so the test reads noise @ |R⁻¹[:, j]| >= 1.
"""

from typing import NamedTuple

import numpy as np

from lmcli.arrays import Floats, Integers
from lmcli.linalg.reflections import PANEL, invert, reflect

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
    for first in range(start, width, PANEL):
        _reduce_panel(r, noise, inverse, kept, range(first, min(first + PANEL, width)))
    return Echelon(np.array(kept, dtype=np.intp), r, inverse[: len(kept), : len(kept)])


def _reduce_panel(r: Floats, noise: Floats, inverse: Floats, kept: list[int], panel: range) -> None:
    """Adds to `kept` and `inverse`. The earlier and the later columns meet the whole panel in matrix products."""
    before, kept_noise = len(kept), np.append(noise[kept], np.zeros(len(panel)))
    earlier = r[:before, panel.start : panel.stop].T @ inverse[:before, :before].T
    normals = np.zeros((len(panel), panel.stop - before))
    for column, share in zip(panel, earlier, strict=True):
        rank = len(kept)
        rest = r[rank : column + 1, column : panel.stop]
        length = float(np.linalg.norm(rest[:, 0]))
        combination = inverse[:rank, before:rank] @ r[before:rank, column]
        combination[:before] += share
        if length <= noise[column] + np.abs(combination) @ kept_noise[:rank]:
            rest[:, 0] = 0.0
            continue
        normals[rank - before, rank - before : column + 1 - before] = _reflected(rest, length)
        inverse[:rank, rank] = -combination / rest[0, 0]
        inverse[rank, rank], kept_noise[rank] = 1 / rest[0, 0], noise[column]
        kept.append(column)
    reflect(r[before : panel.stop, panel.stop :], normals[: len(kept) - before])


def _first(flags: np.ndarray) -> int:
    return int(flags.argmax()) if flags.any() else len(flags)


def _reflected(rows: Floats, length: float) -> Floats:
    """A Householder step, in place: the first column keeps only its top entry. Gives the step's normal."""
    normal = rows[:, 0].copy()
    normal[0] += np.copysign(length, normal[0])
    rows -= np.outer(normal, (normal @ rows) / (length * abs(normal[0])))
    rows[1:, 0] = 0.0
    return np.asarray(normal / normal[0])
