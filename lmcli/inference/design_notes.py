"""Notes on how an experiment's factors entered the model."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial

import numpy as np

from lmcli.arrays import Floats
from lmcli.estimators.estimate import Estimate
from lmcli.formula.tree import Node
from lmcli.inference.nesting import Nest, ancestors_of
from lmcli.inference.summary import fit_notes
from lmcli.reports import Note
from lmcli.sample.rows import Rows

_FEW_VALUES = 12
# Most columns show that they have many values within this many rows.
_FIRST_ROWS = 256


def _nesting_notes(nests: Collection[Nest]) -> Iterator[Note]:
    for child, above in ancestors_of(nests).items():
        parents = " and ".join(sorted(above))
        message = (
            f"{child} is nested in {parents}. Errors take each row as a replicate. "
            f"If the levels of {child} are the replicates, take it out of the formula and cluster by it."
        )
        yield Note("nested", message)


def _few_whole(values: Floats) -> Floats | None:
    for part in (values[:_FIRST_ROWS], values):
        distinct = np.unique(part)
        if len(distinct) > _FEW_VALUES or (distinct % 1).any():
            return None
    return distinct


def _values(nodes: Sequence[Node], rows: Rows) -> list[Floats | None]:
    return [_few_whole(rows.column(node.text)) for node in nodes]


def _numbered_notes(model: Estimate, meant: Collection[str | None]) -> Iterator[Note]:
    """For columns that may be codes, as numbered blocks are. Those in `meant`, or inside a function, are numbers."""
    formula, kinds = model.design.formula, model.sample.runner.scan.kinds
    inside = {inner.label for node in formula.predictors for inner in node.walk() if inner is not node}
    nodes = [n for n in formula.predictors if n.kind == "name" and kinds.get(n.text) == "number"]
    nodes = [node for node in nodes if node.text not in meant and node.label not in inside]
    seen: dict[Node, Floats] = {node: np.empty(0) for node in nodes}
    for piece in model.sample.map(partial(_values, nodes), width=1) if nodes else ():
        for node, values in zip(nodes, piece, strict=True):
            if node in seen and values is not None and len(both := np.union1d(seen[node], values)) <= _FEW_VALUES:
                seen[node] = both
            else:
                seen.pop(node, None)
        if not seen:
            break
    for node, values in seen.items():
        # With two values, a slope and a factor are the same model.
        if 2 < len(values) <= model.fit.rows / 2:
            message = (
                f"{node.label} has only {len(values)} whole values, and enters as one slope. "
                f"If they number blocks or treatments, write factor({node.label})."
            )
            yield Note("numbered_levels", message)


def design_notes(model: Estimate, nests: Collection[Nest], meant: Collection[str | None] = ()) -> list[Note]:
    """The fit's notes too, less those on aliased dummies where nesting is the cause, and has been allowed for."""
    design, nested = model.design, {*nest.cells for nest in nests}
    spans = (span for term, span in zip(design.terms, design.spans, strict=True) if term.variables & nested)
    expected = {*model.fit.aliased.tolist()} <= {*range(span.start, span.stop) for span in spans}
    notes = [note for note in fit_notes(model) if not (expected and note.code == "aliased")]
    return [*notes, *_nesting_notes(nests), *_numbered_notes(model, meant)]
