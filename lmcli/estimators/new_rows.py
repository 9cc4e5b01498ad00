"""Reading new rows for a saved model."""

from dataclasses import dataclass, replace

import numpy as np

from lmcli.arrays import Floats
from lmcli.engine.runner import Runner
from lmcli.errors import LmfitError
from lmcli.estimators.predictor import Cautions, Predictor
from lmcli.formula.parser import parse
from lmcli.formula.scope import NAMED_CONSTANTS
from lmcli.readers.frame import Frame
from lmcli.readers.scan import Scan
from lmcli.readers.source import Source
from lmcli.sample import text_columns
from lmcli.sample.plan import scan_for, selector_references
from lmcli.sample.rows import Rows, Selector


def selector_for(predictor: Predictor, where: str | None, with_response: bool) -> Selector:
    variables = predictor.design.formula.variables[0 if with_response else 1 :]
    return Selector(tuple(variables), where=None if where is None else parse(where), state=dict(predictor.state))


def wanted_names(predictor: Predictor, selector: Selector) -> list[str]:
    names = (node.text for node, _ in selector_references(selector))
    return [name for name in dict.fromkeys(names) if name in predictor.kinds or name not in NAMED_CONSTANTS]


def scan_of(source: Source, predictor: Predictor, selector: Selector) -> Scan:
    """Each column is read as the kind that it had when the model was fitted."""
    wanted = wanted_names(predictor, selector)
    found = [(n, replace(need, kind=predictor.kinds.get(n.text))) for n, need in selector_references(selector)]
    return scan_for(
        source, [(node, need) for node, need in found if node.text in wanted], is_column=wanted.__contains__
    )


def refuse_other_kinds(runner: Runner) -> None:
    decoder = runner.scan.decoder
    for name, need in decoder.needs.items():
        kind = decoder.kinds[name]
        if need.kind in (None, kind) or not need.values:
            continue
        if kind == "text" and need.kind != "logical":
            raise text_columns.not_numbers(runner, name, predictor=False, dates=need.kind != "number")
        raise LmfitError(f"Column {name} had the type {need.kind} when the model was fitted, but now has {kind}.")


@dataclass(frozen=True, eq=False)
class NewRows:
    predictor: Predictor
    selector: Selector
    skip_unseen: bool

    def predict(self, frame: Frame, errors: bool) -> tuple[list[tuple[Rows, Floats, Floats | None]], Cautions]:
        """The usable rows in pieces, each with its predictions and perhaps their errors."""
        predictor = self.predictor
        rows, counts = self.selector.rows(frame, predictor.precise)
        rows, cautions = predictor.known(rows, self.skip_unseen)
        found = [(piece, *predictor.predict(piece, errors)) for piece in rows.slices(predictor.design.width + 1)]
        inestimable = sum(int(np.count_nonzero(np.isnan(predicted))) for _, predicted, _ in found)
        return found, replace(cautions, counts=counts, inestimable=inestimable)
