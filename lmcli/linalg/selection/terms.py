"""Which terms contain which, and what each spans in a given model.

R codes a factor by contrasts only if the term without that factor is in the model, and otherwise gives it a column
for each level. So in `0 + a + b`, b gains a column when a is dropped. To serve every model from one triangle, terms
are cut into components: products of variables in which every factor has contrasts. A factor with a column for each
level spans the component with it and the one without it. In a formula that has an intercept and all its margins,
the components are just the terms.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

# The names of the variables in a product. With none, it is the constant.
type Variables = frozenset[str]

CONSTANT: Variables = frozenset()


def _without_any(term: Variables, factors: Sequence[str]) -> list[Variables]:
    return [term.difference(gone) for size in range(len(factors) + 1) for gone in combinations(factors, size)]


@dataclass(frozen=True, eq=False)
class TermStructure:
    """The terms of the largest model, lowest order first as in a formula. A model is a sequence of their positions."""

    terms: tuple[Variables, ...]
    factors: Variables
    intercept: bool

    @cached_property
    def margins(self) -> list[frozenset[int]]:
        """For each term, the terms that it contains, which a model must have if it has this one."""
        return [frozenset(i for i, other in enumerate(self.terms) if other < term) for term in self.terms]

    @cached_property
    def extras(self) -> tuple[Variables, ...]:
        """The components that some model spans, beyond the terms themselves and the intercept."""
        known = {*self.terms, *[CONSTANT] * self.intercept}
        found: list[Variables] = []
        for term in self.terms:
            found += _without_any(term, [name for name in sorted(term & self.factors) if term - {name} not in known])
        return tuple(component for component in dict.fromkeys(found) if component not in known)

    def spans(self, model: Sequence[int]) -> dict[int, list[Variables]]:
        """The components of each term, as it is coded in this model."""
        result: dict[int, list[Variables]] = {}
        first_factor = not self.intercept
        for index in model:
            term, by_level = self.terms[index], []
            for name in sorted(term & self.factors):
                rest = term - {name}
                if first_factor or (rest and not any(rest <= self.terms[earlier] for earlier in result)):
                    by_level.append(name)
                first_factor = False
            result[index] = [part for part in _without_any(term, by_level) if part or not self.intercept]
        return result
