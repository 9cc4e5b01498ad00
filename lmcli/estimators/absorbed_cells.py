"""Large factors beside absorbed effects, with no dense column for each level.

Taking the absorbed effects out of a dummy column would fill it with numbers. So the cells S of such factors stay as
indicators, and the absorbed levels A join them: what the effects leave of S is [S A] times a few sparse matrices.
The dense columns lose their effects as usual. The rest is the work of `cell_fit`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
lazy from scipy import sparse

from lmcli.arrays import Floats
from lmcli.estimators.absorb import Effects
from lmcli.estimators.sparse_triangles import Passes, centred_sums
from lmcli.linalg.block import Block
from lmcli.linalg.cell_fit import CellFit, Remainder, assemble
from lmcli.linalg.fit import Fit
from lmcli.linalg.fixed_effects.equations import NormalEquations
from lmcli.linalg.indicators import CellLayout, Indicators
from lmcli.linalg.reflections import invert
from lmcli.linalg.triangle import Triangle
from lmcli.sample.rows import Rows
from lmcli.sample.sample import Sample


def _through(steps: Sequence[Any], combinations: Any) -> Any:
    return reduce(lambda found, step: step @ found, steps, combinations)


class NetTriangle(NamedTuple):
    triangle: Triangle
    layout: CellLayout
    # Of the coded columns, about their means. They are 0 for the dense ones.
    centred_lengths: Floats


def _level_sums(layout: CellLayout, block_of: Callable[[Rows], Block], rows: Rows) -> tuple[Any, Any, Any]:
    """A'WS, as entries with their rows and columns."""
    block = block_of(rows)
    slots, count = layout.indicators(block).slots, sum(map(len, layout.shares))
    own, levels = Indicators(slots[:count]), Indicators(slots[count:])
    found = (own.matrix(None).T.tocsr() @ levels.matrix(block.weights)).tocoo()
    return found.data, found.col - own.width, found.row


def _centred_lengths(gram: Any, layout: CellLayout) -> Floats:
    coding, constant = _through(layout.steps[1:], layout.coding), layout.places[0][0]
    squares, totals = (coding * (gram @ coding)).sum(axis=0), gram[constant].sum(axis=0)
    lengths: Floats = np.sqrt((squares - np.square(totals @ coding) / totals[constant].sum()).clip(min=0))
    return lengths


def net_triangle(sample: Sample, block_of: Callable[[Rows], Block], effects: Effects) -> NetTriangle | None:
    """`block_of` takes the effects out of the dense columns. None if only dense dummies would be accurate enough."""
    passes = Passes(sample, block_of, len(effects.noise))
    layouts, sums = centred_sums(passes)
    plain, totals = layouts[0], sums[0]
    shapes = tuple(factor.basis.totals.shape for factor in effects.factors)
    layout = replace(plain, absorbed=shapes)
    pieces = sample.map(partial(_level_sums, layout, block_of), passes.width)
    entries, levels, cells = map(np.concatenate, zip(*pieces, strict=True))
    by_level = sparse.csr_array((entries, (levels, cells)), (sum(map(np.prod, shapes)), totals.gram.shape[0]))
    del entries, levels, cells
    equations = NormalEquations(effects.factors, effects.weights, sample.runner.workers.map)
    net = equations.net_of_effects(by_level, np.sqrt(totals.gram.diagonal()))
    if net is None or not (fit := CellFit.of(totals, plain, net.explained)):
        return None
    found, probe = _through(net.steps, fit.effects), _through(net.steps, fit.probe)
    (remainder,) = passes.fold({0: partial(Remainder.of, layout=layout, effects=found, probe=probe)}).values()
    if not (triangle := assemble(fit, remainder)):
        return None
    noise = np.array(triangle.noise)
    noise[layout.dense_columns] += effects.noise
    whole = replace(fit.layout, absorbed=shapes, absorbing=net.steps)
    return NetTriangle(replace(triangle, noise=noise), whole, _centred_lengths(totals.gram, plain))


@dataclass(frozen=True, eq=False, kw_only=True)
class EffectsBesideCells(Effects):
    """`rounds` are for the dense columns alone, and were estimated together with the coded ones.

    So the coded columns can stay as they are in any combination that is orthogonal to them, as the residuals are.
    """

    layout: CellLayout
    # For each dense column, its coefficients on the coded columns of [X y].
    loadings: Floats

    @classmethod
    def of(cls, effects: Effects, net: NetTriangle, fit: Fit) -> EffectsBesideCells:
        layout, dense, r = replace(net.layout, reduction=None), net.layout.dense_columns, net.triangle.r
        coded, loadings = np.setdiff1d(fit.kept, dense), np.zeros((layout.width, len(dense)))
        q, triangle = np.linalg.qr(r[:, coded])
        loadings[coded] = invert(triangle) @ (q.T @ r[:, dense])
        lengths = net.centred_lengths.copy()
        lengths[dense] = effects.centred_lengths
        rounds = (*effects.rounds, _by_factor(layout, _through(layout.steps, loadings)))
        changes: dict[str, Any] = {"rounds": rounds, "centred_lengths": lengths, "noise": net.triangle.noise}
        return cls(**vars(effects) | changes, layout=layout, loadings=loadings)

    def of_combination(self, weights: Floats) -> list[Floats]:
        dense = weights[self.layout.dense_columns]
        coded = _by_factor(self.layout, _through(self.layout.steps, (weights + self.loadings @ dense)[:, None]))
        return [found - own[0] for found, own in zip(super().of_combination(dense), coded, strict=True)]

    def averages(self, shares: Sequence[Floats]) -> Floats:
        by_level, steps = np.concatenate([share.ravel() for share in shares]), self.layout.steps
        found: Floats = -_through([step.T for step in steps[::-1]], np.pad(by_level, (self.layout.size, 0)))
        found[self.layout.dense_columns] = super().averages(shares) + found @ self.loadings
        return found


def _by_factor(layout: CellLayout, combinations: Floats) -> list[Floats]:
    """The part in A of some combinations of [S A], shaped as each factor's effects are."""
    edges = np.cumsum([layout.size, *map(np.prod, layout.absorbed[:-1])])
    parts = np.split(np.ascontiguousarray(combinations), edges)[1:]
    return [part.T.reshape(-1, *shape) for part, shape in zip(parts, layout.absorbed, strict=True)]
