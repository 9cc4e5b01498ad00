"""The kinds of array that the package passes around, and a few operations that numpy lacks."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
# A `map` that may use several threads.
type ParallelMap = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

CACHED_ROWS = 1 << 16


def taken(array: NDArray[Any], rows: Integers | slice, axis: int = 0) -> NDArray[Any]:
    """Indexing along an axis, in half the time."""
    return array[(slice(None),) * axis + (rows,)] if isinstance(rows, slice) else array.take(rows, axis)


def quick_sum(values: Floats) -> float:
    """In a third of the time of `sum`, which takes more care over rounding."""
    return float(np.einsum("i->", values))


def scrambled(numbers: Integers) -> Integers:
    """64 pseudo-random bits for each number, the same in every process."""
    bits = (numbers.astype(np.uint64, copy=False) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed: Integers = (bits ^ (bits >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    return mixed ^ (mixed >> np.uint64(32))
