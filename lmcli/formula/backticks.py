"""Column names such as Mkt-RF, which a formula would read as something else."""

import re
from collections.abc import Sequence

from lmcli.formula.terms import formula_references
from lmcli.formula.tree import Node, pointing, written_name


def _removals(node: Node) -> list[tuple[int, int]]:
    """Where terms are taken out with a minus."""
    if node.kind not in ("chain", "group"):
        return []
    gaps = zip(node.args, node.tags, node.args[1:], strict=False)
    found = [(left.end, right.start) for left, tag, right in gaps if tag == "-"]
    return [*found, *[*_removals(arg) for arg in node.args]]


def refuse_unquoted_names(text: str, columns: Sequence[str]) -> None:
    """Stop at a column's name that is written without its backticks, unless the formula makes sense as it stands."""
    parts = formula_references(text)
    known = {name.casefold() for name in columns}
    names = [node for part in parts for node in part.walk() if node.kind == "name"]
    faults = [(node.start, node.end) for node in names if node.text.casefold() not in known]
    faults += _removals(parts[1])
    quoted = [
        (node.start, node.end) for part in parts for node in part.walk() if text[node.start] in "`\"'" and not node.args
    ]
    for name in sorted((name for name in columns if name and written_name(name) != name), key=len, reverse=True):
        for match in re.finditer(rf"(?<![\w.]){re.escape(name)}(?![\w.])", text, re.IGNORECASE):
            start, end = match.span()
            if any(start <= a and b <= end for a, b in faults) and not any(a <= start < b for a, b in quoted):
                mended = text[:start] + written_name(name) + text[end:]
                message = f"The column {name} needs backticks, as {written_name(name)}. Write '{mended}'."
                raise pointing(message, text, start, end)
