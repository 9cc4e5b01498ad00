"""The mean and range of the columns behind some variables, over the rows in use."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from lmcli.arrays import Floats
from lmcli.formula.evaluate import references
from lmcli.formula.tree import Node
from lmcli.linalg.moments import Moments
from lmcli.sample.rows import Rows
from lmcli.sample.sample import Each, Sample


def column_values(rows: Rows, name: str) -> Floats:
    values = rows.frame.columns[name].values
    assert values is not None
    return values if rows.chosen is None else values[rows.chosen]


def _moments(names: Sequence[str], rows: Rows) -> Each[Moments]:
    columns = (column_values(rows, name) for name in names)
    # A row can be in use with a column missing, as under ifelse(is.na(x), 0, x).
    present = (values if np.isfinite(values).all() else values[np.isfinite(values)] for values in columns)
    return Each(tuple(Moments.of(values) if len(values) else None for values in present))


def column_moments(sample: Sample, nodes: Sequence[Node]) -> dict[str, Moments]:
    """For the columns that are used as numbers."""
    kinds = sample.runner.source.decoder.kinds
    used = (name.text for node in nodes for name, need in references(node) if need.values)
    names = [name for name in dict.fromkeys(used) if kinds.get(name, "text") != "text"]
    found = sample.fold(partial(_moments, names), width=1).summaries if names else ()
    return {name: moments for name, moments in zip(names, found, strict=True) if moments}
