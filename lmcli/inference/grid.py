"""The reference grid: the model's prediction with some predictors set, and the others held.

A number column is held at its mean. A factor is averaged over its levels with equal weights, and a nested factor
over the levels that occur within its parents. Each prediction is a linear function of the coefficients: a row of X.
The grid itself is never built, since a term's average is the product of its independent parts' averages.
"""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lmcli.arrays import Floats, Integers, Mask
from lmcli.errors import listed
from lmcli.estimators.estimate import Estimate
from lmcli.formula.design import Coding, Term
from lmcli.formula.evaluate import Evaluator, references
from lmcli.formula.lags import held_constant
from lmcli.formula.scope import Shifted
from lmcli.formula.tree import Node
from lmcli.formula.values import Numeric
from lmcli.inference.nesting import Nest, nests_of
from lmcli.linalg.covariance import Covariance
from lmcli.linalg.null_space import orthogonal
from lmcli.readers.frame import Column, Frame
from lmcli.readers.header import Header


@dataclass(frozen=True, eq=False)
class Points:
    """What is set at each of `size` points: factors by label, to places among their levels, and number columns."""

    size: int
    levels: Mapping[str, Integers] = field(default_factory=dict)
    columns: Mapping[str, Floats] = field(default_factory=dict)


class Functions(NamedTuple):
    """Linear functions of the coefficients: `rows @ b + constants`."""

    rows: Floats
    constants: Floats

    def averaged(self, starts: Integers, counts: Integers) -> Functions:
        """Over runs of consecutive functions."""
        return Functions(*((np.add.reduceat(part, starts).T / counts).T for part in self))

    def take(self, places: Integers) -> Functions:
        return Functions(self.rows[places], self.constants[places])

    def minus(self, other: Functions) -> Functions:
        return Functions(self.rows - other.rows, self.constants - other.constants)


@dataclass(frozen=True, eq=False)
class Grid:
    """The model's sample must know its extents."""

    model: Estimate

    @cached_property
    def nests(self) -> list[Nest]:
        return nests_of(self.model)

    @cached_property
    def numbers(self) -> list[Node]:
        """The variables that are not factors, offsets included."""
        design = self.model.design
        return [
            node for node in (*design.formula.predictors, *design.formula.offsets) if node.label not in design.factors
        ]

    @cached_property
    def held(self) -> dict[str, float]:
        """The columns behind those variables, with their means."""
        extents = self.model.sample.extents
        for node in self.numbers:
            if others := [name for name in self.columns_of(node) if name not in extents]:
                message = f"{listed(others)} has no mean to set this term at. Use it as a factor of its own."
                raise node.error(message, "unsupported")
        return {name: extents[name].mean for node in self.numbers for name in self.columns_of(node)}

    def held_copies(self, given: Container[str]) -> dict[Shifted, float]:
        """Lags have means of their own, so that diff(x) is held at its mean. Those of a `given` column follow it."""
        means = self.model.sample.shifted_means
        return {copy: mean for copy, mean in means.items() if copy.name in self.held and copy.name not in given}

    def steady(self, given: Container[str]) -> list[str]:
        """The `given` columns that have lags. Each is taken to have had its value in every period."""
        return list(dict.fromkeys(copy.name for copy in self.model.sample.shifted if copy.name in given))

    def held_means(self, given: Container[str]) -> list[tuple[str, str, float]]:
        """All that is at its mean beside the `given` columns: its label, its column and that mean."""
        own = [(name, name, mean) for name, mean in self.held.items() if name not in given]
        return own + [(copy.label, copy.name, mean) for copy, mean in self.held_copies(given).items()]

    def columns_of(self, node: Node) -> list[str]:
        kinds = self.model.sample.runner.scan.kinds
        return list(dict.fromkeys(name.text for name, _ in references(node) if name.text in kinds))

    def factor(self, name: str) -> Coding | None:
        """By its label, or by a column that it alone is made from."""
        factors = self.model.design.factors
        found = [coding for label, coding in factors.items() if "".join(label.split()) == "".join(name.split())]
        found = found or [c for c in factors.values() if Header(self.columns_of(c.node)).matches(name.strip("`"))]
        if len(found) > 1:
            found = [c for c in found if any(term.parts == (c,) for term in self.model.design.terms)]
        return found[0] if len(found) == 1 else None

    def column(self, name: str) -> str | None:
        """A number column that the predictors use, as the formula spells it."""
        names = list(self.model.sample.extents)
        found = Header(names).matches(name.strip("`"))
        return names[found[0]] if found else None

    def _scope(self, size: int, columns: Mapping[str, Floats]) -> Evaluator:
        sample = self.model.sample
        kinds = sample.runner.scan.kinds
        values = {name: np.full(size, mean) for name, mean in self.held.items()} | dict(columns)
        # row_number() is held at the middle row.
        middle = np.full(size, (sample.counts.read - 1) // 2)
        frame = Frame(size, {name: Column(kinds[name], v, finite=True) for name, v in values.items()}, middle)
        frame = held_constant(frame, self.model.design.formula.variables)
        copies = {
            copy.key: Column(kinds[copy.name], np.full(size, mean), finite=True)
            for copy, mean in self.held_copies(columns).items()
        }
        return Evaluator(replace(frame, columns=frame.columns | copies), sample.selector.state)

    def completed(self, points: Points) -> Points:
        """A column and a factor that is made from it, such as `x > 5` or `factor(x)`, must agree."""
        levels, columns = dict(points.levels), dict(points.columns)
        kinds = self.model.sample.runner.scan.kinds
        for label, coding in self.model.design.factors.items():
            names = self.columns_of(coding.node)
            by_value = all(need.values for _, need in references(coding.node))
            if label in levels:
                if coding.node.is_call("factor", "as.factor") and "labels" not in coding.node.tags and not by_value:
                    for name in self.held.keys() & names - columns.keys():
                        if kinds[name] == "number":
                            columns[name] = np.array(coding.levels, dtype=float)[levels[label]]
            elif names and all(
                name in points.columns or (by_value and name in self.held and kinds[name] == "number") for name in names
            ):
                levels[label] = coding.codes(self._scope(points.size, points.columns).column(coding.node))
        return Points(points.size, levels, columns)

    def values(self, points: Points) -> dict[str, Floats]:
        """Each variable that is not a factor, as a row for each point."""
        scope = self._scope(points.size, points.columns)
        values = {node.label: scope.column(node) for node in self.numbers}
        return {label: v.values.reshape(points.size, -1) for label, v in values.items() if isinstance(v, Numeric)}

    def occurring(self, points: Points) -> Mask:
        """False where a nested factor's level does not belong to its parent's."""
        found: Mask = np.ones(points.size, dtype=bool)
        for nest in self.nests:
            found &= nest.weights(points.levels, points.size).any(axis=1)
        return found

    def rows(self, levels: Mapping[str, Integers], values: Mapping[str, Floats], size: int) -> Floats:
        """Rows of X, averaged over the factors that are not in `levels`."""
        design = self.model.design
        weights = [(nest, nest.weights(levels, size)) for nest in self.nests]
        terms = (_term_rows(term, levels, values, weights, size) for term in design.terms)
        rows: Floats = np.hstack([np.ones((size, int(design.intercept))), *terms])
        for codes in levels.values():
            rows[codes < 0] = np.nan
        return rows

    def _functions(self, points: Points, values: Mapping[str, Floats]) -> Functions:
        offsets = (values[node.label][:, 0] for node in self.model.design.formula.offsets)
        return Functions(self.rows(points.levels, values, points.size), sum(offsets, np.zeros(points.size)))

    def means(self, points: Points) -> Functions:
        points = self.completed(points)
        return self._functions(points, self.values(points))

    def slopes(self, points: Points, name: str) -> Functions:
        """The derivatives of the means in a number column, by a central difference of fourth order."""
        points, (low, high, mean) = self.completed(points), self.model.sample.extents[name]
        centres = points.columns.get(name, np.full(points.size, mean))
        # A positive column may be under a logarithm, which bends on the scale of the value itself.
        scale = min(high - low, centres.min()) if low >= 0 and centres.min() > 0 else high - low
        step = 2.0 ** (np.frexp(scale or 1.0)[1] - 11)

        def at(steps: int) -> Functions:
            moved = replace(points, columns={**points.columns, name: centres + steps * step})
            return self._functions(moved, self.values(moved))

        near, far = at(1).minus(at(-1)), at(2).minus(at(-2))
        return Functions(*((8 * a - b) / (12 * step) for a, b in zip(near, far, strict=True)))

    def loadings(self, functions: Functions) -> tuple[Floats, Floats]:
        """Estimates, NaN where empty cells or aliased columns leave them open, and their loadings on the effects."""
        fit, known = self.model.fit, np.isfinite(functions.rows).all(axis=1)
        rows = np.where(known[:, None], functions.rows, 0.0)
        estimates, loadings = fit.functions(rows)
        return np.where(known & orthogonal(rows, fit.null_space), estimates + functions.constants, np.nan), loadings

    def estimated(self, functions: Functions, covariance: Covariance) -> tuple[Floats, Floats]:
        """Estimates and their standard errors."""
        estimates, loadings = self.loadings(functions)
        return estimates, np.where(np.isnan(estimates), np.nan, covariance.errors(loadings))


def _term_rows(
    term: Term,
    levels: Mapping[str, Integers],
    values: Mapping[str, Floats],
    weights: list[tuple[Nest, Floats]],
    size: int,
) -> Floats:
    """For einsum, axis 0 is the points, 1 + i is part i's columns, and `count` further on are its levels."""
    count, operands = len(term.parts), list[Any]()
    parts = {part.node.label: (axis, part) for axis, part in enumerate(term.parts, 1)}
    for nest, cell_weights in weights:
        if own := {label: parts.pop(label) for label in nest.cells if label in parts}:
            shares = np.zeros((size, *(len(part.matrix) for _, part in own.values())))
            places: Any = slice(None), *(nest.cells[label] for label in own)
            np.add.at(shares, places, cell_weights)
            operands += [shares, [0, *(axis + count for axis, _ in own.values())]]
            operands += [*(part.matrix, [axis + count, axis]) for axis, part in own.values()]
    for label, (axis, part) in parts.items():
        if part.levels is None:
            rows = values[label]
        else:
            rows = part.matrix[levels[label]] if label in levels else np.tile(part.matrix.mean(axis=0), (size, 1))
        operands += [rows, [0, axis]]
    product: Floats = np.einsum(*operands, [0, *range(count, 0, -1)], optimize=True)
    return product.reshape(size, term.width)
