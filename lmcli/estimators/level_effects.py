"""The estimated effect of each absorbed level: to list, to save, and to look up for new rows."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import repeat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmcli.arrays import Floats, Integers, Mask
from lmcli.errors import ROW, RowError, listed, quoted
from lmcli.estimators.absorb import Effects
from lmcli.estimators.estimate import Estimate
from lmcli.formula.terms import AbsorbedTerm, term_label
from lmcli.linalg.block import Block
from lmcli.linalg.compensated import Pair
from lmcli.linalg.fit import Fit
from lmcli.linalg.fixed_effects.identification import UNMOVED, free_move, with_references
from lmcli.readers.frame import JOINER, Arrow, Labels
from lmcli.sample.absorbed import slope_values
from lmcli.sample.rows import Rows

_UNSEEN = "which the model has not seen, or dropped as a singleton."
_REMEDY = "To go on without such rows, use --unseen missing."


def _texts(labels: Labels) -> Arrow:
    return labels.texts().cast(pa.string())


def _joined(levels: Sequence[Arrow], separator: str) -> Arrow:
    return pc.binary_join_element_wise(*levels, pa.scalar(separator, pa.string()))


def _order(levels: Sequence[Arrow]) -> Integers:
    """Numbers by their values, and text by its letters."""
    keys = []
    for names in levels:
        numbers = pc.all(pc.match_substring_regex(names, r"^-?\d+(\.\d+)?(e[-+]\d+)?$")).as_py()
        keys += [names.cast(pa.float64()) if numbers else pc.utf8_lower(names), names]
    table = pa.table({str(place): key for place, key in enumerate(keys)})
    order: Integers = pc.sort_indices(table, [(name, "ascending") for name in table.column_names]).to_numpy()
    return order.astype(np.intp)


def _aliased_move(fit: Fit, rms: float) -> Floats:
    """A random combination of the columns of [X y] that the effects explain, scaled so that its rounding is no move."""
    sizes = fit.noise[:-1] @ np.abs(fit.null_space) / rms * (100 / UNMOVED)
    shares = np.random.default_rng(0).uniform(1, 2, len(sizes)) / np.where(sizes > 0, sizes, 1.0)
    return np.append(fit.null_space @ shares, 0.0)


@dataclass(frozen=True, eq=False)
class TermEffects:
    """Arrays have a row for the constant and one for each slope, and a column for each cell."""

    term: AbsorbedTerm
    # For each of the term's factors, its level in each cell.
    levels: tuple[Arrow, ...]
    estimates: Floats
    # Changes to the estimates that no fitted value shows: one among the effects alone, one with aliased columns.
    move: Floats
    aliased_move: Floats

    @cached_property
    def _places(self) -> dict[str, int]:
        """Arrow would build its hash table again for each part."""
        keys = _joined(self.levels, JOINER).to_pylist()
        return dict(zip(keys, range(len(keys)), strict=True))

    def codes(self, rows: Rows) -> Integers:
        """Each row's cell, or -1 for one that the model has not seen."""
        used = rows.key(self.term.factors).compacted()
        distinct = used.renamed(used.names)
        names = distinct.names.cast(pa.string()).to_pylist()
        codes: Integers = distinct.lookup(np.fromiter(map(self._places.get, names, repeat(-1)), np.intp), -1)
        return codes

    def at(self, effects: Floats, rows: Rows, codes: Integers) -> Floats:
        (constant, *slopes), values = effects[:, codes], slope_values(self.term.slopes, rows.values)
        return np.asarray(sum(map(np.multiply, slopes, values, strict=True), constant))

    def described(self, rows: Rows, row: int) -> str:
        levels = (_texts(rows.groups[node.label].take(slice(row, row + 1)))[0].as_py() for node in self.term.factors)
        return quoted(":".join(levels))


@dataclass(frozen=True, eq=False)
class LevelEffects:
    terms: tuple[TermEffects, ...]
    # What the terms' `aliased_move` makes up for: a change to the coefficients.
    aliased_move: Floats

    @classmethod
    def deferred(cls, model: Estimate) -> Callable[[], LevelEffects]:
        """Most fits never ask for them. This holds on to none of the rows' values."""
        assert model.blocks.effects
        return cache(partial(cls._of, model.blocks.effects, model.fit, model.block_columns))

    @classmethod
    def _of(cls, effects: Effects, fit: Fit, columns: Integers) -> LevelEffects:
        factors = effects.factors

        def as_written(weights: Floats) -> list[Floats]:
            found = effects.of_combination(np.bincount(columns, weights))
            return [factor.basis.as_written(own) for factor, own in zip(factors, found, strict=True)]

        levels = [tuple(map(_texts, coded.levels)) for coded in effects.terms]
        orders, estimates = list(map(_order, levels)), as_written(fit.transform.high[:, -1])
        with_references(factors, estimates, orders)
        aliased = _aliased_move(fit, factors[0].basis.totals[0].sum() ** 0.5)
        found = zip(effects.terms, levels, orders, estimates, free_move(factors), as_written(-aliased), strict=True)
        terms = (
            TermEffects(coded.term, tuple(own.take(order) for own in names), *(each[:, order] + 0.0 for each in arrays))
            for coded, names, order, *arrays in found
        )
        return cls(tuple(terms), aliased[:-1])

    def table(self) -> Arrow:
        """`term, level, estimate`. A slope's term is written as in firm[year]."""
        tables = []
        for own in self.terms:
            label, level = term_label(own.term.factors), _joined(own.levels, ":")
            labels = [label, *(f"{label}[{node.label}]" for node in own.term.slopes)]
            for name, estimates in zip(labels, own.estimates, strict=True):
                term = pa.repeat(pa.scalar(name, pa.string()), len(level))
                tables.append(pa.table({"term": term, "level": level, "estimate": estimates}))
        return pa.concat_tables(tables)

    def known(self, rows: Rows, skip_unseen: bool) -> tuple[Rows, Counter[str]]:
        """The rows whose levels the data had, and connected. They now carry their codes. Also counts the others."""
        rows, unseen = replace(rows, absorbed=tuple(own.codes(rows) for own in self.terms)), Counter[str]()

        def refuse(new: Mask, message: str) -> RowError:
            return RowError(f"{message} {_REMEDY}", "unseen_level", int(rows.positions[new.argmax()]))

        keep, moved = np.ones(rows.size, dtype=bool), np.zeros(rows.size)
        for own, codes in zip(self.terms, rows.absorbed, strict=True):
            label, new = term_label(own.term.factors), codes < 0
            if new.any() and not skip_unseen:
                level = own.described(rows, int(new.argmax()))
                raise refuse(new, f"{label} has the level {level} in {ROW}, {_UNSEEN}")
            unseen[label] = int(np.count_nonzero(new))
            keep &= ~new
            moved += own.at(own.move, rows, codes)
        apart = keep & (np.abs(moved) > UNMOVED)
        if apart.any() and not skip_unseen:
            levels = listed(f"{own.term.label} {own.described(rows, int(apart.argmax()))}" for own in self.terms)
            cause = "never connected them" if len(self.terms) > 1 else "had too few values there to give a slope"
            raise refuse(apart, f"There is no prediction for {levels} in {ROW}: the fitted rows {cause}.")
        unseen[" with ".join(own.term.label for own in self.terms)] += int(np.count_nonzero(apart))
        return rows.where(keep & ~apart), +unseen

    def predict(self, rows: Rows, block: Block) -> Floats:
        """What the effects add to the predictions of `known` rows. NaN where aliased columns leave no prediction."""
        coded = list(zip(self.terms, rows.absorbed, strict=True))
        added = np.asarray(sum(own.at(own.estimates, rows, codes) for own, codes in coded))
        if self.aliased_move.any():
            moved = block.times(Pair(np.append(self.aliased_move, 0.0)[:, None]))[:, 0]
            moved += sum(own.at(own.aliased_move, rows, codes) for own, codes in coded)
            added[np.abs(moved) > UNMOVED] = np.nan
        return added
