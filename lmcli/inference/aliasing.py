"""Why some columns have no estimate.

Of several columns that depend on each other, the last is left out, and it need not be the one at fault. In
`y ~ area + country`, a dummy of country goes, though the cause is that area never varies within a country. The
estimate that area keeps then says nothing about area, so the note has to name it.
"""

from collections.abc import Iterator

import numpy as np

from lmcli.arrays import Integers, Mask
from lmcli.errors import listed
from lmcli.estimators.estimate import Estimate
from lmcli.formula.design import Design
from lmcli.reports import Note


def _groupings(design: Design) -> Iterator[tuple[str, slice, Mask]]:
    """Each term of factors alone, with its columns, and all the columns that its levels decide by construction."""
    for term, span in zip(design.terms, design.spans, strict=True):
        if term.variables <= design.factors.keys():
            within = [other.variables <= term.variables for other in design.terms]
            widths = [design.intercept, *(other.width for other in design.terms)]
            yield term.label, slice(span.start, span.stop), np.repeat([True, *within], widths)


def _named(design: Design, columns: Integers) -> list[str]:
    """A term stands for its columns if all of them are there."""
    chosen, names = set(columns.tolist()), list[str]()
    for term, span in zip(design.terms, design.spans, strict=True):
        own = [design.names[place] for place in range(span.start, span.stop) if place in chosen]
        names += [term.label] if len(own) == term.width else own
    return names


def _displaced(model: Estimate) -> Iterator[tuple[Integers, Note]]:
    """The dummies that gave way to earlier columns which are constant within each of their factor's levels."""
    fit, design = model.fit, model.design
    for label, span, decided in _groupings(design):
        ties = (fit.null_space != 0) & ~decided[:, None]
        own = np.flatnonzero((span.start <= fit.aliased) & (fit.aliased < span.stop) & ties.any(axis=0))
        causes = np.flatnonzero(ties[:, own].any(axis=1))
        # With a lower rank, only some combinations of these columns are constant.
        shares = fit.null_space[np.ix_(causes, own)] * fit.lengths[causes, None]
        if len(causes) and np.linalg.matrix_rank(shares, rtol=1e-8) == len(causes):
            names, dummies = _named(design, causes), [design.names[place] for place in fit.aliased[own]]
            message = (
                f"{listed(names)} {'is' if len(names) == 1 else 'are'} constant within each level of {label}, so their "
                f"effects cannot be told apart, and the estimates of {listed(names)} mean nothing by themselves. "
                f"Leave out one or the other. Aliased, so not estimated: {listed(dummies)}."
            )
            yield own, Note("aliased", message)


def _cause(model: Estimate, column: int, others: Integers, groupings: list[tuple[str, slice, Mask]]) -> str:
    fit, design, absorbed = model.fit, model.design, model.blocks.effects is not None
    if fit.lengths[column] <= fit.noise[column]:
        return "absorbed by the fixed effects" if absorbed else "zero in every row"
    if not absorbed:
        if design.intercept and not others.any():
            return "the same in every row"
        for label, _, decided in groupings:
            if decided[others].all() and not decided[column]:
                return f"constant within each level of {label}"
    return f"a linear combination of {listed([design.names[i] for i in others] + ['the fixed effects'] * absorbed)}"


def aliasing_notes(model: Estimate) -> list[Note]:
    fit, groupings = model.fit, list(_groupings(model.design))
    displaced = [] if model.blocks.effects else list(_displaced(model))
    explained = {*places.tolist() for places, _ in displaced}
    causes: dict[str, list[str]] = {}
    for place, column in enumerate(fit.aliased):
        if place not in explained:
            involved = np.flatnonzero(fit.null_space[:, place])
            cause = _cause(model, column, involved[involved != column], groupings)
            causes.setdefault(cause, []).append(model.design.names[column])
    notes = [
        Note("aliased", f"Aliased, so not estimated: {listed(found)} ({cause}).") for cause, found in causes.items()
    ]
    if len(notes) > 10:
        notes[8:] = [Note("aliased", f"Also aliased: {listed([*found for found in list(causes.values())[8:]])}.")]
    return [*(note for _, note in displaced), *notes]
