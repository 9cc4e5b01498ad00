"""Column names such as Mkt-RF or 2014, which a formula or an expression would read as something else."""

import re
from collections.abc import Iterator, Sequence

from lmcli.errors import listed
from lmcli.formula.parser import COMPARISONS, parse
from lmcli.formula.terms import formula_references
from lmcli.formula.tree import Node, pointing, written_name

type Span = tuple[int, int]


def _removals(node: Node) -> list[Span]:
    """Where terms are taken out with a minus."""
    if node.kind not in ("chain", "group"):
        return []
    gaps = zip(node.args, node.tags, node.args[1:], strict=False)
    found = [(left.end, right.start) for left, tag, right in gaps if tag == "-"]
    return [*found, *[*_removals(arg) for arg in node.args]]


def _calls(node: Node) -> Iterator[Node]:
    """Those that stand among a formula's terms, and not inside another call."""
    yield from [node] if node.kind == "call" else [*_calls(arg) for arg in node.args]


def _is_constant(node: Node) -> bool:
    return not any(inner.kind == "name" or inner.is_call("row_number") for inner in node.walk())


def _refuse(
    text: str, parts: Sequence[Node], wholes: Sequence[Node], faults: list[Span], columns: Sequence[str]
) -> None:
    """`wholes` are values that should differ from row to row, as should any comparison."""
    known = {name.casefold() for name in columns}
    nodes = [*part.walk() for part in parts]
    constants = filter(_is_constant, [*wholes, *(node for node in nodes if node.is_chain(*COMPARISONS))])
    suspects = [node for node in nodes if node.kind == "name" and node.text.casefold() not in known]
    suspects += [node for constant in constants for node in constant.walk() if node.kind == "number"]
    faults = [*faults, *((node.start, node.end) for node in suspects)]
    quoted = [(node.start, node.end) for node in nodes if text[node.start] in "`\"'" and not node.args]
    found: dict[Span, str] = {}
    for name in sorted((name for name in columns if name and written_name(name) != name), key=len, reverse=True):
        for match in re.finditer(rf"(?<![\w.]){re.escape(name)}(?![\w.])", text, re.IGNORECASE) if faults else ():
            start, end = match.span()
            free = not any(a < end and start < b for a, b in (*quoted, *found))
            if free and any(start <= a and b <= end for a, b in faults):
                found[start, end] = name
    if found:
        mended = text
        for (start, end), name in sorted(found.items(), reverse=True):
            mended = mended[:start] + written_name(name) + mended[end:]
        names = listed(dict.fromkeys(found[span] for span in sorted(found)))
        raise pointing(f"Column names such as {names} need backticks. Write '{mended}'.", text, *min(found))


def refuse_unquoted_names(formula: str, columns: Sequence[str]) -> None:
    """Stop at a column's name that is written without its backticks, unless the formula makes sense as it stands."""
    response, *others = parts = formula_references(formula)
    # A response that is just a number is refused later, whatever the columns are.
    wholes = [*([response] if response.args else []), *[*_calls(part) for part in others]]
    _refuse(formula, parts, wholes, _removals(parts[1]), columns)


def expression(text: str, columns: Sequence[str]) -> Node:
    """An option's expression, checked in the same way."""
    node = parse(text)
    _refuse(text, [node], [node], [], columns)
    return node
