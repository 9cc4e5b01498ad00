"""Names for points on a page: each near its point, inside the axes, and clear of the other names."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from lmcli.arrays import Floats
from lmcli.plots.shapes import SMALL, Area, Box, Line, Shape, Text, text_width

_DIRECTIONS = ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1))
_GAPS = (4, 12, 22, 34)


def _touching(centre: Floats, half: Floats, centres: Floats, halves: Floats | float) -> int:
    return int(np.count_nonzero((np.abs(centres - centre) < half + halves).all(axis=1)))


def labelled(area: Box, named: Sequence[tuple[Floats, str, str]], marks: Floats) -> Iterator[Shape]:
    """`named` has a point, its text and the text's colour. Each text goes where it hides the fewest `marks`."""
    corners = area.place(np.array([0.0, 1.0]), np.array([0.0, 1.0]))
    # The boxes that are taken: at first the named points, and then their texts too.
    centres, halves = np.array([point for point, _, _ in named]), np.full((len(named), 2), 2.0)
    for point, text, colour in named:
        half = np.array([text_width(text, SMALL), SMALL]) / 2
        near = marks[(np.abs(marks - point) < 2 * half + _GAPS[-1] + 4).all(axis=1)]
        options = []
        for gap in _GAPS:
            for direction in _DIRECTIONS:
                centre = point + (half + gap / math.hypot(*direction)) * direction
                centre = centre.clip(corners[0] + half + 2, corners[1] - half - 2)
                hidden = min(_touching(centre, half + 3, near, 0.0), 8)
                # Close to a second named point, a text could be read as belonging to either.
                cost = hidden + gap / 2 + _touching(centre, half + 6, centres, halves)
                options.append((_touching(centre, half + 1, centres, halves), cost, gap, centre))
        *_, gap, centre = min(options, key=lambda option: option[:2])
        centres, halves = np.vstack([centres, centre]), np.vstack([halves, half + 1])
        if gap > _GAPS[0]:
            yield Line(np.array([point, point.clip(centre - half, centre + half)]), colour, 0.4)
        yield Area(centre + (half + 0.5) * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]), "#ffffff", 0.7)
        yield Text(centre[0], centre[1] - 0.36 * SMALL, text, colour=colour, anchor="middle")
