"""--test: Wald tests of linear hypotheses about coefficients, named as they are printed."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from lmcli.arrays import Floats
from lmcli.errors import LmfitError, Unfittable, listed, suggestion
from lmcli.formula.parser import parse
from lmcli.formula.tree import Node, pointing
from lmcli.linalg.covariance import Covariance
from lmcli.linalg.distributions import f_p_value
from lmcli.linalg.fit import Fit
from lmcli.linalg.triangle import norms
from lmcli.reports import Record, record

_OPERAND = re.compile(r"\s+|[-+*/^(),=]|(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?(?![\w.])")


class UnknownCoefficient(LmfitError):
    pass


def _name_pattern(name: str) -> str:
    """Spaces inside a name are optional, and so are backticks around all of it."""
    loose = r"\s*".join(map(re.escape, name.replace(" ", "")))
    return rf"(?:`{loose}`|\"{loose}\"|{loose})(?![\w.])"


def with_placeholders(text: str, names: Sequence[str], words: Sequence[str] = ()) -> str:
    """Swap each name, the longest first, for one that the expression parser can read. `words` may stand too."""
    squeezed = "".join(text.split())
    present = [(name, i) for i, name in enumerate(names) if "".join(name.split()) in squeezed]
    present.sort(key=lambda entry: (-len(entry[0].replace(" ", "")), entry[0] not in text))
    patterns = [(re.compile(_name_pattern(name)), name, i) for name, i in present]
    others = re.compile("|".join([_OPERAND.pattern, *(rf"{word}(?![\w.])" for word in words)]))
    pieces, position = [], 0
    while position < len(text):
        for pattern, name, index in patterns:
            if match := pattern.match(text, position):
                if names.count(name) > 1:
                    raise LmfitError(
                        f"Two coefficients are named {name}. Rename a column to tell them apart.", "ambiguous"
                    )
                pieces.append(f" b{index} ")
                break
        else:
            if not (match := others.match(text, position)):
                word = re.split(r"\s*[=,+*]|\s[-/^]", text[position:])[0] or text[position]
                message = f"There is no coefficient {word}. {suggestion(word, names, 'coefficients')}"
                raise UnknownCoefficient(
                    pointing(message, text, position, position + len(word)).message, "unknown_coefficient"
                )
            pieces.append(match[0])
        assert match
        position = match.end()
    return "".join(pieces)


def _linear(node: Node, width: int) -> Floats:
    """An expression's weight on each coefficient, and then its constant."""
    form: Floats = np.zeros(width + 1)
    if node.kind in ("number", "name"):
        form[int(node.text[1:]) if node.kind == "name" else -1] = 1.0 if node.kind == "name" else float(node.text)
        return form
    if node.kind in ("group", "unary"):
        return _linear(node.args[0], width) * (-1 if node.text == "-" else 1)
    if not node.is_chain("+", "-", "*", "/"):
        raise ValueError
    form = _linear(node.args[0], width)
    for operator, operand in zip(node.tags, node.args[1:], strict=True):
        other = _linear(operand, width)
        if operator in "+-":
            form = form + other if operator == "+" else form - other
        elif not other[:-1].any():
            form = form * other[-1] if operator == "*" else form / other[-1]
        elif operator == "*" and not form[:-1].any():
            form = other * form[-1]
        else:
            raise ValueError
    return form


def restrictions(text: str, names: Sequence[str]) -> Floats:
    """Rows [L c] of the hypothesis L b + c = 0. `a = b = 0` is two of them, and `a` alone is `a = 0`."""
    rows: list[Floats] = []
    swapped = with_placeholders(text, names)
    try:
        for equation in swapped.split(","):
            sides = [_linear(parse(side), len(names)) for side in re.split("==?", equation)]
            rows += [side - sides[-1] for side in sides[:-1]] or sides
        if not np.isfinite(np.array(rows)).all() or not np.array(rows)[:, :-1].any(axis=1).all():
            raise ValueError
    except ValueError, LmfitError:
        raise LmfitError(
            f'--test "{text}" is not a linear hypothesis. Write sums of coefficients and their multiples, '
            'as in "wt = 2 * hp, qsec = 0". For other functions of them, use --estimate.',
            "invalid_hypothesis",
        ) from None
    return np.array(rows)


def refuse_aliased(subject: str, used: Iterable[int], names: Sequence[str], fit: Fit) -> None:
    if involved := [names[j] for j in dict.fromkeys(used) if j in fit.aliased]:
        raise Unfittable(f"{subject} involves {listed(involved)}, which is aliased and has no estimate.", "aliased")


def wald_test(text: str, names: Sequence[str], fit: Fit, covariance: Covariance) -> Record:
    rows = restrictions(text, names)
    refuse_aliased(f'--test "{text}"', np.flatnonzero(rows[:, :-1].any(axis=0)).tolist(), names, fit)
    weights = rows[:, :-1] / np.where(fit.lengths[:-1] > 0, fit.lengths[:-1], 1.0)
    if np.linalg.matrix_rank(weights / norms(weights, axis=1)[:, None]) < len(rows):
        raise LmfitError(
            f'In --test "{text}", one restriction follows from the others or contradicts them.', "invalid_hypothesis"
        )
    estimates, loadings = fit.functions(rows[:, :-1])
    directions, r = np.linalg.qr(loadings.T)
    whitened = covariance.whitened(directions, np.linalg.solve(r.T, estimates + rows[:, -1]))
    statistic = float(whitened @ whitened) / len(rows)
    p_value = f_p_value(statistic, len(rows), covariance.df)
    return record(hypothesis=text, statistic=statistic, df1=len(rows), df2=covariance.df, p_value=p_value)
