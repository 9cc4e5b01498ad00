"""Stepwise selection that takes the same steps as R's `step`, from the largest model and in both directions.

A term that adds nothing to the rank is dropped first, the last such term before the others. Otherwise the move with
the least criterion is taken. Ties go to staying, then to dropping, then to the earlier term.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from lmcli.linalg.selection.candidates import Candidates
from lmcli.linalg.selection.columns import ScaledColumns, Submodel

# As in R.
_MOST_STEPS = 1000
_WORSE = 1e-7


class TermChange(NamedTuple):
    """A change, and the criterion of the model after it."""

    action: Literal["drop", "add"]
    term: int
    criterion: float


class Stepwise(NamedTuple):
    selected: tuple[int, ...]
    start: float
    steps: tuple[TermChange, ...]


class _Move(NamedTuple):
    step: TermChange
    changes_rank: bool


def _drops(candidates: Candidates, model: list[int], fit: Submodel) -> Iterator[_Move]:
    """Each term that no other contains, taken out while the others keep their coding."""
    structure = candidates.structure
    spans = structure.spans(model)
    contained = {margin for term in model for margin in structure.margins[term]}
    uses = Counter(part for parts in spans.values() for part in parts)
    row_of = np.zeros(len(candidates.matrix.scale), dtype=np.intp)
    row_of[fit.kept] = np.arange(fit.rank)
    for term in (term for term in model if term not in contained):
        own = [part for part in spans[term] if uses[part] == 1]
        if len(fit.aliased):
            # An aliased column may take the term's place, which only a new fit can tell.
            smaller = candidates.matrix.fit(candidates.columns(part for part in uses if part not in own))
            rss, rank = smaller.rss, smaller.rank
        else:
            # The term's rows of R⁻¹ span what it alone explains.
            basis, _ = np.linalg.qr(fit.inverse[row_of[candidates.columns(own)]].T)
            rss, rank = fit.rss + float(np.square(fit.effects @ basis).sum()), fit.rank - basis.shape[1]
        yield _Move(TermChange("drop", term, float(candidates.criteria(rss, rank))), rank != fit.rank)


def _additions(candidates: Candidates, model: list[int]) -> Iterator[_Move]:
    """Each term whose margins are all present. R codes them as in the model that has all these terms at once."""
    structure, matrix, present = candidates.structure, candidates.matrix, set(model)
    absent = [term for term, margins in enumerate(structure.margins) if term not in present and margins <= present]
    spans = structure.spans(_by_order(candidates, model + absent))
    fit = matrix.fit(candidates.columns(part for term in model for part in spans[term]))
    basis, r = np.linalg.qr(matrix.r[:, fit.kept], mode="complete")
    rotated = basis.T @ matrix.r
    combinations = np.linalg.solve(r[: fit.rank], rotated[: fit.rank])
    rest = ScaledColumns(
        rotated[fit.rank :], matrix.noise + matrix.noise[fit.kept] @ np.abs(combinations), matrix.scale
    )
    for term in absent:
        added = rest.fit(candidates.columns(spans[term]))
        yield _Move(
            TermChange("add", term, float(candidates.criteria(added.rss, fit.rank + added.rank))), added.rank > 0
        )


def _by_order(candidates: Candidates, model: list[int]) -> list[int]:
    """A term that comes back goes after the others of its order, which matters to ties and to coding."""
    return sorted(model, key=lambda term: len(candidates.structure.terms[term]))


def _next_step(candidates: Candidates, model: list[int], fit: Submodel) -> TermChange | None:
    drops = list(_drops(candidates, model, fit))
    if redundant := [move.step for move in drops if not move.changes_rank]:
        return redundant[-1]
    steps = [move.step for move in (*drops, *_additions(candidates, model)) if move.changes_rank]
    good_enough = min((step.criterion for step in steps), default=np.inf) + candidates.tie
    if candidates.criterion(fit) <= good_enough:
        return None
    return next(step for step in steps if step.criterion <= good_enough)


def stepwise(candidates: Candidates) -> Stepwise:
    model, fit = list(range(len(candidates.structure.terms))), candidates.largest
    steps: list[TermChange] = []
    while len(steps) < _MOST_STEPS and (step := _next_step(candidates, model, fit)):
        before = candidates.criterion(fit)
        model = (
            _by_order(candidates, [*model, step.term])
            if step.action == "add"
            else [term for term in model if term != step.term]
        )
        fit = candidates.fit(model)
        steps.append(step._replace(criterion=candidates.criterion(fit)))
        # Recoding the remaining terms can undo the gain. R then stops, with the new model.
        if steps[-1].criterion >= before + _WORSE + candidates.tie:
            break
    return Stepwise(tuple(sorted(model)), candidates.criterion(candidates.largest), tuple(steps))
