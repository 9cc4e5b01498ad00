"""The levels of a factor: met as they come, and put in order at the end."""

import graphlib
from dataclasses import dataclass
from itertools import pairwise

from lmcli.errors import LmfitError, Unfittable, suggestion
from lmcli.formula.tree import Node
from lmcli.formula.values import Factor
from lmcli.readers.frame import Kind, Labels
from lmcli.readers.labels import level_order

MOST_COLUMNS = 10_000
Orders = frozenset[tuple[str, ...]]


def stored_orders(labels: Labels) -> Orders:
    return frozenset([tuple(labels.names.to_pylist())] if labels.ordered else [])


@dataclass(frozen=True, eq=False)
class Seen:
    """The levels in use, up to just past the limit, and the orders in which a typed file stored them."""

    names: frozenset[str]
    orders: Orders

    @classmethod
    def of(cls, factor: Factor) -> Seen:
        labels = factor.labels
        used = labels.compacted().names[: MOST_COLUMNS + 1].to_pylist()
        return cls(frozenset(used), stored_orders(labels))

    @property
    def too_many(self) -> bool:
        return len(self.names) > MOST_COLUMNS

    def merge(self, later: Seen) -> Seen:
        return self if self.too_many else Seen(self.names | later.names, self.orders | later.orders)

    def levels(self, node: Node, factor: Factor) -> tuple[str, ...]:
        if self.too_many:
            raise LmfitError(
                f"{node.label} has more than {MOST_COLUMNS:,} levels, which is the limit for a model's columns. "
                "Absorb it instead, after a |.",
                "limit",
            )
        order = factor.stated or self.order(node, factor.kind)
        levels = [name for name in order if name in self.names]
        if factor.first is not None:
            levels.insert(0, levels.pop(level_place(node, factor.first, levels)))
        return tuple(levels)

    def order(self, node: Node, kind: Kind) -> list[str]:
        if not self.orders:
            return level_order(self.names, kind)
        sorter: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
        for order in sorted(self.orders):
            for name in order:
                sorter.add(name)
            for earlier, later in pairwise(order):
                sorter.add(later, earlier)
        try:
            return list(dict.fromkeys([*sorter.static_order(), *level_order(self.names, kind)]))
        except graphlib.CycleError:
            raise LmfitError(
                f"The parts of the input order the levels of {node.label} differently. "
                f"State the order with factor({node.label}, levels = c(...)).",
                "ambiguous",
            ) from None


def level_place(node: Node, level: str | int, levels: list[str] | tuple[str, ...]) -> int:
    if isinstance(level, int) and -len(levels) <= level < len(levels):
        return level % len(levels)
    if isinstance(level, str) and level in levels:
        return levels.index(level)
    advice = suggestion(str(level), levels, "levels")
    raise Unfittable(node.error(f"The rows in use have no level {level}. {advice}").message, "unknown_level")
