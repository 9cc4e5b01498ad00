"""Least squares with cross-validation: the pass that makes the fit's triangle keeps one for each fold."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lmcli.arrays import Integers
from lmcli.errors import Unfittable, counted, listed
from lmcli.estimators import least_squares
from lmcli.estimators.estimate import Blocks, Estimate
from lmcli.formula.design import Design
from lmcli.linalg.block import Block
from lmcli.linalg.indicators import CellLayout
from lmcli.linalg.selection.cross_validation import CrossValidation, cross_validate
from lmcli.linalg.selection.folds import FoldTriangles, refuse_many_folds
from lmcli.linalg.triangle import Triangle
from lmcli.readers.frame import Arrow, Labels
from lmcli.reports import Note
from lmcli.sample.folds import Folds
from lmcli.sample.group_index import GroupIndex
from lmcli.sample.prepare import Prepared
from lmcli.sample.rows import Rows
from lmcli.sample.sample import Sample
lazy from lmcli.estimators.sparse_triangles import Passes, sparse_triangles

# With sparse factors, each fold adds about the work of this many pairs of dense columns.
_COLUMN_PAIRS_PER_FOLD = 128


class NamedFolds(NamedTuple):
    triangles: FoldTriangles
    names: Arrow

    def merge(self, later: NamedFolds) -> NamedFolds:
        if self.names.equals(later.names):
            return NamedFolds(self.triangles.merge(later.triangles), self.names)
        index = GroupIndex.of([Labels.of_ids(self.names), Labels.of_ids(later.names)])
        own, others = np.split(index.codes, [len(self.names)])
        both = self.triangles.renumbered(own, index.size).merge(later.triangles.renumbered(others, index.size))
        return NamedFolds(both, index.names)


def _in_block(blocks: Blocks, folds: Folds, rows: Rows) -> NamedFolds:
    index = GroupIndex.of([folds.labels(rows)])
    return NamedFolds(FoldTriangles.of(blocks(rows), index.codes, index.size), index.names)


def _names_and_weights(folds: Folds, rows: Rows) -> tuple[Labels, Any]:
    index = GroupIndex.of([folds.labels(rows)])
    return Labels.of_ids(index.names), np.bincount(index.codes, rows.weights)


def _each_and_all(folds: Folds, names: Arrow, block: Block, rows: Rows) -> Iterator[tuple[int, Block]]:
    """A copy of each fold's rows, by its place among `names`, and last the whole block, which may be overwritten."""
    own = GroupIndex.of([folds.labels(rows)])
    places = GroupIndex.of([Labels.of_ids(names), Labels.of_ids(own.names)]).codes[len(names) :]
    order = np.argsort(own.codes.astype(np.uint16), kind="stable")
    members = np.split(order, np.bincount(own.codes).cumsum()[:-1])
    yield from zip(places.tolist(), map(block.take, members), strict=True)
    yield len(names), block


def _sparse(sample: Sample, blocks: Blocks, folds: Folds) -> tuple[Triangle, CellLayout | None, NamedFolds] | None:
    """None if there are too many folds for that to pay."""
    width, labels, weights = blocks.encoder.design.width + 1, [], []
    for names, sums in sample.map(partial(_names_and_weights, folds), width=1):
        refuse_many_folds(len(sums), width)
        labels.append(names)
        weights.append(sums)
    index = GroupIndex.of(labels)
    count, subsets, dense = index.size, partial(_each_and_all, folds, index.names), blocks.dense()
    if count * _COLUMN_PAIRS_PER_FOLD > width**2:
        return None
    refuse_many_folds(count, width)
    found = sparse_triangles(Passes(sample, blocks, blocks.width, subsets=subsets), count + 1)
    others = dict.fromkeys([key for key in range(count + 1) if key not in found], Triangle.of)
    triangles = Passes(sample, dense, dense.width, subsets=subsets).fold(others)
    triangles |= {key: own.triangle for key, own in found.items()}
    *each, whole = (triangles[key] for key in range(count + 1))
    by_fold = FoldTriangles.stacked(each, np.bincount(index.codes, np.concatenate(weights)))
    return whole, found[count].layout if count in found else None, NamedFolds(by_fold, index.names)


def with_folds(sample: Sample, blocks: Blocks, folds: Folds) -> tuple[Triangle, CellLayout | None, NamedFolds]:
    """What `triangle_of` gives, and each fold's triangle."""
    if blocks.encoder.codings and (sparse := _sparse(sample, blocks, folds)):
        return sparse
    blocks = blocks.dense()
    found = sample.fold(partial(_in_block, blocks, folds), blocks.width)
    return found.triangles.whole, None, found


def too_few_folds(found: NamedFolds, sample: Sample) -> Note | None:
    """Under --by, a group that cannot be cross-validated is still fitted."""
    if len(found.names) > 1:
        return None
    if sample.runner.subset:
        return Note("not_cross_validated", "Not cross-validated: all the rows are in one fold.")
    raise Unfittable("Cross-validation needs two folds or more, but all the rows are in one.", "one_fold")


def not_estimable(result: CrossValidation, names: Arrow, design: Design) -> Iterator[Note]:
    if result.not_estimable:
        needed = np.zeros(design.width, dtype=bool)
        needed[np.concatenate(list(result.not_estimable.values()))] = True
        terms = (term.label for term, span in zip(design.terms, design.spans, strict=True) if needed[span].any())
        folds = sorted(names.take(list(result.not_estimable)).to_pylist())
        yield Note(
            "cv_not_estimable",
            f"In {counted(len(folds), 'fold')} ({listed(map(str, folds))}), rows need a coefficient of {listed(terms)} "
            "that the training rows cannot estimate, as when only one fold has a level. "
            "It counts as zero, and those rows are in the cross-validated error.",
        )


def validated(
    model: Estimate,
    found: NamedFolds,
    folds: Folds,
    design: Design,
    columns_for: Callable[[Triangle], Integers] | None = None,
) -> Estimate:
    """`design` is that of the folds' triangles. `columns_for` chooses among its columns, from the training rows."""
    if note := too_few_folds(found, model.sample):
        return replace(model, notes=(*model.notes, note))
    result = cross_validate(found.triangles, folds.forward, columns_for, model.sample.runner.workers.map)
    notes = (*model.notes, *folds.notes, *not_estimable(result, found.names, design))
    return replace(model, validation=result, notes=notes)


def estimate(prepared: Prepared, design: Design) -> Estimate:
    sample, folds, blocks = prepared.sample, prepared.folds, least_squares.blocks_of(prepared, design)
    assert folds
    triangle, layout, found = with_folds(sample, blocks, folds)
    return validated(least_squares.solved(sample, blocks, triangle, layout), found, folds, design)
