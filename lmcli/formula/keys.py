"""Keys: the columns or expressions, such as month(date), whose values put rows in groups."""

from collections.abc import Container, Iterator

from lmcli.formula.evaluate import Evaluator, function_of, references
from lmcli.formula.lags import first_lag
from lmcli.formula.parser import parse
from lmcli.formula.tree import Node, column
from lmcli.formula.values import Factor
from lmcli.readers.frame import Frame, Need


def key_name(key: Node) -> str:
    """As results and saved models give it."""
    return key.text if key.kind == "name" else key.label


def named_key(name: str, columns: Container[str]) -> Node:
    return column(name) if name in columns else parse(name)


def key_references(key: Node) -> Iterator[tuple[Node, Need]]:
    yield from [(key, Need(labels=True, key=True))] if key.kind == "name" else references(key, as_factor=True)


def _needs_other_rows(call: Node) -> bool:
    if call.is_call("cut"):
        return not any(arg.is_call("c") and len(arg.args) > 1 for arg in call.args[1:2])
    if call.is_call("factor"):
        return len(call.args) > 1 and "levels" not in call.tags
    return bool(function_of(call).learn or first_lag([call]) or call.is_call("row_number"))


def row_key(key: Node, option: str) -> Node:
    """A key that each row settles alone, so that new rows fall in the groups that they would have had."""
    for call in (node for node in key.walk() if node.kind == "call" and _needs_other_rows(node)):
        advice = "Give its breaks, as in cut(x, c(0, 10, 20))." if call.is_call("cut") else "Make it a column."
        raise call.error(f"{option} cannot use this {call.text}(), which depends on other rows. {advice}")
    return key


def key_values(key: Node, frame: Frame) -> Factor:
    """The calls in a `row_key` have nothing to learn."""
    return Evaluator(frame, dict.fromkeys(node.label for node in key.walk() if node.kind == "call")).factor(key)
