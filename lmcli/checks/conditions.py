"""--check: conditions on a result, in the formula's expression language."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lmcli.errors import LmfitError, suggestion
from lmcli.formula.evaluate import FUNCTIONS, Evaluator
from lmcli.formula.parser import parse
from lmcli.formula.tree import Node
from lmcli.formula.values import Numeric
from lmcli.readers.frame import Column, Frame
from lmcli.reports import COEFFICIENT_KEYS, Record

_ROW_NAMES = ("rows_read", "rows_used", "rows_filtered", "rows_dropped")
_OF_TERMS = (*COEFFICIENT_KEYS, "p_bootstrap")
_SECTIONS = ("fit", "diagnostics", "instruments", "score")


@dataclass(frozen=True, eq=False)
class Check:
    """`tree` refers to each value by a name, and `values` says what that name was written as."""

    text: str
    tree: Node
    values: dict[str, Node]

    @classmethod
    def of(cls, text: str, keys: Iterable[str], has_terms: bool) -> Check:
        """Refuses all that can be known to be wrong before the data is read."""
        names = [*keys, *_ROW_NAMES]
        of_terms = _OF_TERMS if has_terms else ()
        functions = [name for name, f in FUNCTIONS.items() if not f.learn] + list(of_terms)
        values: dict[str, Node] = {}

        def resolved(node: Node) -> Node:
            if node.kind == "name" and node.text not in (*names, "pi"):
                advice = suggestion(node.text, names, "names")
                advice = f"Name a term, as in {node.text}(x)." if node.text in of_terms else advice
                raise node.error(f"--check does not know {node.text}. {advice}")
            if node.kind == "call" and node.text not in functions:
                raise node.error(
                    f"--check has no function {node.text}. {suggestion(node.text, functions, 'functions')}"
                )
            if node.is_call(*_OF_TERMS) and len(node.args) != 1:
                raise node.error(f"{node.text}() takes one term.")
            if node.is_call(*_OF_TERMS) or (node.kind == "name" and node.text != "pi"):
                values[node.label] = node
                return replace(node, kind="name", text=node.label, args=(), tags=())
            return replace(node, args=tuple(map(resolved, node.args)))

        check = cls(text, resolved(_parsed(text)), values)
        check._holds([dict.fromkeys(values, 1.0)])
        return check

    def _holds(self, observed: Sequence[Record]) -> list[bool]:
        """For all the results at once. A value that is null fails the check, whatever is done with it."""
        columns = {label: np.array([values[label] for values in observed], float) for label in self.values}
        frame = Frame(len(observed), {label: Column("number", values) for label, values in columns.items()})
        outcome = Evaluator(frame, {}).column(self.tree)
        if not isinstance(outcome, Numeric) or outcome.kind != "logical":
            raise self.tree.error("A check must be a condition, as in 'r_squared > 0.8'.")
        null = np.isnan(np.array([*columns.values()])).any(axis=0)
        return list(((outcome.values == 1) & ~null).tolist())

    def _observed(self, result: Record) -> Record:
        named = {f"rows_{key}": count for key, count in result["rows"].items()}
        named |= {key: value for section in _SECTIONS for key, value in (result.get(section) or {}).items()}
        return {
            label: named.get(node.text) if node.kind == "name" else _coefficient(node, result).get(node.text)
            for label, node in self.values.items()
        }

    def outcomes(self, results: Sequence[Record]) -> list[Record]:
        observed = list(map(self._observed, results))
        return [
            {"check": self.text, "passed": passed, "observed": values}
            for passed, values in zip(self._holds(observed), observed, strict=True)
        ]


def _parsed(text: str) -> Node:
    try:
        return parse(text)
    except LmfitError as error:
        if not any(f"{key}(" in text for key in _OF_TERMS):
            raise
        raise LmfitError(
            f'{error.message}\nA term can go in quotes, as in estimate("factor(cyl)6").', error.code
        ) from None


def _coefficient(node: Node, result: Record) -> Record:
    """By its printed name, or by the one name that differs from it only in spaces and backticks."""
    written = node.args[0].text if node.args[0].kind in ("name", "text") else node.args[0].label
    rows = result["coefficients"]
    found = [row for row in rows if row["term"] == written]
    found = found or [row for row in rows if _squeezed(row["term"]) == _squeezed(written)]
    if len(found) > 1:
        raise node.error(f"More than one coefficient is named {written}. Rename a column.")
    return found[0] if found else {}


def _squeezed(name: str) -> str:
    return name.replace(" ", "").replace("`", "")


def outcomes(checks: Sequence[Check], results: Sequence[Record]) -> list[list[Record]]:
    """For each result, each check's outcome. A term that no result has is a mistake, not a failure.

    But whether `select` keeps a term depends on the data, so there the check fails.
    """
    fixed = [result for result in results if "selected" not in result] if checks else []
    terms = [row["term"] for result in fixed for row in result.get("coefficients", ())]
    for node in (node for check in checks for node in check.values.values() if node.kind == "call"):
        if terms and not any(_coefficient(node, result) for result in results):
            advice = suggestion(node.args[0].text or node.args[0].label, terms, "coefficients")
            raise node.args[0].error(f"There is no coefficient {node.args[0].label}. {advice}")
    return list(map(list, zip(*(check.outcomes(results) for check in checks), strict=True)))
