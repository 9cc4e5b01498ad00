"""The passes that reduce a design with large factors to a triangle, as `cell_fit` describes.

Several subsets of the rows, such as the folds of a cross-validation, share the same passes.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from lmcli.engine.summaries import Summary
from lmcli.linalg.block import Block
from lmcli.linalg.cell_fit import CellFit, CellSums, Remainder, assemble, recentred
from lmcli.linalg.indicators import CellLayout
from lmcli.linalg.triangle import Triangle
from lmcli.sample.rows import Rows
from lmcli.sample.sample import Sample

# Each takes a pass. One is enough unless a factor has slopes on high powers of a variable that is far from zero.
_MOST_CENTRINGS = 3


type Subsets = Callable[[Block, Rows], Iterable[tuple[int, Block]]]


def _all_rows(block: Block, _: Rows) -> Iterable[tuple[int, Block]]:
    return [(0, block)]


def _summaries[S](
    subsets: Subsets,
    block_of: Callable[[Rows], Block],
    summarisers: Mapping[int, Callable[[Block], S]],
    rows: Rows,
) -> dict[int, S]:
    return {key: summarisers[key](own) for key, own in subsets(block_of(rows), rows) if key in summarisers}


@dataclass(frozen=True, eq=False)
class Passes:
    """`subsets` cuts a block into one for each subset, numbered from 0. `width` is that of a block's values."""

    sample: Sample
    block_of: Callable[[Rows], Block]
    width: int
    precise: bool = False
    subsets: Subsets = _all_rows

    def fold[S: Summary](self, summarisers: Mapping[int, Callable[[Block], S]]) -> dict[int, S]:
        """One pass, for the subsets that have a summariser."""
        totals: dict[int, S] = {}
        task = partial(_summaries, self.subsets, self.block_of, summarisers)
        for found in self.sample.map(task, self.width, self.precise) if summarisers else ():
            totals |= {key: totals[key].merge(later) if key in totals else later for key, later in found.items()}
        return totals


class SparseTriangle(NamedTuple):
    triangle: Triangle
    layout: CellLayout


def _layout(block_of: Callable[[Rows], Block], rows: Rows) -> CellLayout:
    return CellLayout.of(block_of(rows))


def centred_sums(passes: Passes, count: int = 1) -> tuple[dict[int, CellLayout], dict[int, CellSums]]:
    """By subset, a layout whose slopes are well centred, and the sums in that layout."""
    layouts = dict.fromkeys(range(count), passes.sample.first(partial(_layout, passes.block_of), passes.width))
    totals = passes.fold({key: partial(CellSums.of, layout=layout) for key, layout in layouts.items()})
    better = layouts
    for _ in range(_MOST_CENTRINGS):
        better = {key: layout for key in better if (layout := recentred(totals[key], layouts[key]))}
        totals |= passes.fold({key: partial(CellSums.of, layout=layout) for key, layout in better.items()})
        layouts |= better
    return layouts, totals


def sparse_triangles(passes: Passes, count: int = 1) -> dict[int, SparseTriangle]:
    """By subset. One is left out if its cells are so ill-conditioned that it needs dense columns."""
    layouts, totals = centred_sums(passes, count)
    fits = {key: fit for key, layout in layouts.items() if (fit := CellFit.of(totals[key], layout))}
    remainders = {key: found for key, fit in fits.items() if (found := Remainder.implied(totals[key], fit))}
    remainders |= passes.fold(
        {
            key: partial(Remainder.of, layout=layouts[key], effects=fit.effects, probe=fit.probe)
            for key, fit in fits.items()
            if key not in remainders
        }
    )
    triangles = {key: assemble(fit, remainders[key]) for key, fit in fits.items()}
    return {key: SparseTriangle(triangle, fits[key].layout) for key, triangle in triangles.items() if triangle}
