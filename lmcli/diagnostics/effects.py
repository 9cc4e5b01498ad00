"""Which predictor a figure of the fit varies, and which other it splits by."""

from collections.abc import Sequence
from typing import NamedTuple

from lmcli.errors import InvalidOption, LmfitError, listed, suggestion
from lmcli.figure import MOST_SERIES
from lmcli.formula.design import Coding, Term
from lmcli.formula.lags import first_lag
from lmcli.inference.axes import GridAxis, set_axes
from lmcli.inference.grid import Grid

# The name of a number column, or a factor.
type Variable = str | Coding


class Effect(NamedTuple):
    of: Variable
    within: Variable | None = None


def name_of(variable: Variable) -> str:
    return variable if isinstance(variable, str) else variable.node.label


def level_count(variable: Variable) -> int:
    return 0 if isinstance(variable, str) else len(variable.levels or ())


def _variables(grid: Grid, part: Coding) -> list[Variable]:
    """A factor such as `x > 5` is part of the curve of x, if x is also in the model as a number."""
    columns, held = grid.columns_of(part.node), grid.held
    if part.levels is None or (columns and not part.node.is_call("i") and {*columns} <= held.keys()):
        return list(columns)
    return [grid.model.design.factors[part.node.label]]


def _predictors(grid: Grid) -> list[Variable]:
    parts = (part for term in grid.model.design.terms for part in term.parts)
    return list(dict.fromkeys([*_variables(grid, part) for part in parts]))


def _variable(grid: Grid, flag: str, name: str) -> Variable:
    """By its column, or by a label such as `log(x)`."""
    if (column := grid.column(name)) in grid.held:
        return column
    if factor := grid.factor(name):
        return factor
    for node in grid.numbers:
        if "".join(node.label.split()) == "".join(name.split()) and len(columns := grid.columns_of(node)) == 1:
            return columns[0]
    advice = suggestion(name, map(name_of, _predictors(grid)), "predictors")
    raise LmfitError(f"{flag} {name} does not name one predictor of the formula. {advice}", "unknown_column")


def chosen_effect(grid: Grid, of: str | None, within: str | None) -> Effect:
    """With no `of`, the only predictor that there is to vary."""
    split = None if within is None else _variable(grid, "--within", within)
    if of is not None:
        varied = _variable(grid, "--of", of)
    elif len(others := [variable for variable in _predictors(grid) if variable != split]) == 1:
        varied = others[0]
    elif others:
        names = list(map(name_of, others))
        message = f"--which fit needs to know which of {listed(names)} to vary, as in --of '{names[0]}'."
        raise LmfitError(message, "invalid_option")
    else:
        raise LmfitError("--which fit needs a predictor to vary, and the formula has none.", "nothing_to_draw")
    if varied == split:
        raise LmfitError("--of and --within must name different predictors.", "invalid_option")
    if split and level_count(split) > MOST_SERIES:
        raise LmfitError(
            f"--within {within} has {level_count(split):,} levels, and more than {MOST_SERIES} cannot be told apart. "
            "Leave it out to average over them, or choose some with --where.",
            "limit",
        )
    return Effect(varied, split)


def chosen_values(grid: Grid, effect: Effect, texts: Sequence[str]) -> dict[str, GridAxis]:
    """What --at sets, by variable. Only a number that splits the figure can take several values."""
    axes = {axis.name: axis for axis in set_axes(grid, texts).values()}
    for name, axis in axes.items():
        if name == effect.within:
            if len(axis.labels) > MOST_SERIES:
                raise LmfitError(f"More than {MOST_SERIES} values of {name} cannot be told apart.", "limit")
        elif name in (name_of(variable) for variable in effect if variable):
            raise InvalidOption(f"--at cannot set {name}, which the figure varies. To narrow the data, use --where.")
        elif len(axis.labels) > 1:
            raise InvalidOption(f"--at gives {name} several values. Give it one, or add --within '{name}'.")
    return axes


def shown_by_coefficients(grid: Grid, term: Term) -> bool:
    """An i() term compares levels with a reference, and lags and row_number() have no column of their own to vary."""
    nodes = [part.node for part in term.parts]
    return bool(first_lag(nodes)) or any(node.is_call("i") or not grid.columns_of(node) for node in nodes)


def all_effects(grid: Grid, terms: Sequence[Term]) -> list[Effect]:
    """One for each predictor in the terms, split by another that it interacts with."""
    crossed = [[*_variables(grid, part) for part in term.parts] for term in terms]
    effects, drawn = [], set[frozenset[Variable | None]]()
    for of in dict.fromkeys([*variables for variables in crossed]):
        partners = [*variables for variables in crossed if of in variables]
        # Curves within a factor show an interaction better than the factor's means at a few numbers do.
        usable = [
            other
            for other in sorted(partners, key=lambda other: isinstance(other, str))
            if other != of and level_count(other) <= MOST_SERIES and (isinstance(of, str) or level_count(other))
        ]
        within = next((other for other in usable if frozenset([of, other]) not in drawn), None)
        drawn.add(frozenset([of, within]))
        effects.append(Effect(of, within))
    return effects
