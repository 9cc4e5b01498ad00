"""From the terms that a search keeps to a formula and a design of their own."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from lmcli.arrays import Integers
from lmcli.formula.design import Design, design
from lmcli.formula.terms import Formula, expand
from lmcli.formula.tree import Node
from lmcli.sample.prepare import Prepared


class Chosen(NamedTuple):
    design: Design
    # Where its columns are in the larger design, or None if a factor is coded anew for lack of a dropped term.
    columns: Integers | None


def _written(variable: Node) -> str:
    return variable.label if variable.kind in ("name", "call") else f"({variable.label})"


def _formula(largest: Formula, terms: Iterable[int]) -> Formula:
    """Made from its text, so that pasting or saving it gives the same columns in the same order."""
    parts = [":".join(map(_written, largest.terms[term])) for term in terms]
    parts = ["0"] * (not largest.intercept) + parts + [offset.label for offset in largest.offsets]
    return expand(f"{largest.response.label} ~ {' + '.join(parts) or 1}", ())


def _columns(smaller: Design, larger: Design) -> Integers | None:
    spans = {
        (term.variables, *term.names()): range(span.start, span.stop)
        for term, span in zip(larger.terms, larger.spans, strict=True)
    }
    keys = [(term.variables, *term.names()) for term in smaller.terms]
    if smaller.intercept != larger.intercept or not all(key in spans for key in keys):
        return None
    return np.array([*[0] * smaller.intercept, *[*spans[key] for key in keys]], dtype=np.intp)


def chosen(prepared: Prepared, larger: Design, terms: Iterable[int]) -> Chosen:
    """`terms` are places among those of the larger design's formula."""
    smaller = design(_formula(larger.formula, terms), prepared.values, prepared.levels)
    return Chosen(smaller, _columns(smaller, larger))
