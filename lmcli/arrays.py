"""The kinds of array that the package passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def taken(array: NDArray[Any], rows: Integers | slice, axis: int = 0) -> NDArray[Any]:
    """Indexing along an axis, in half the time."""
    return array[(slice(None),) * axis + (rows,)] if isinstance(rows, slice) else array.take(rows, axis)
