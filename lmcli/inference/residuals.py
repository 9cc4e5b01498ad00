"""Exact quartiles of the weighted residuals."""

from functools import partial

import numpy as np

from lmcli.arrays import Floats
from lmcli.estimators.estimate import Estimate
from lmcli.linalg.block import Block
from lmcli.linalg.compensated import Pair
from lmcli.linalg.fit import Fit
from lmcli.linalg.quantiles import Bracketed, Sketch
from lmcli.reports import RESIDUAL_KEYS, Record
from lmcli.sample.rows import Rows

QUARTILES = np.linspace(0, 1, 5)


def residuals(fit: Fit, block: Block) -> Floats:
    if fit.exact:
        return np.zeros(block.rows)
    high, low = map(np.asarray, fit.transform)
    return block.times(Pair(high[:, -1:], low[:, -1:]), fit.cancels)[:, 0]


def weighted_residuals(fit: Fit, block: Block) -> Floats:
    return block.weighted(residuals(fit, block)[:, None])[:, 0]


def _bracketed(fit: Fit, brackets: Floats, block: Block, _: Rows) -> Bracketed:
    return Bracketed.of(weighted_residuals(fit, block), brackets)


def quartiles(model: Estimate, sketch: Sketch | None) -> Record:
    """One pass. Without a sketch to bracket the quartiles, it holds all the residuals."""
    brackets = sketch.brackets(QUARTILES) if sketch else np.tile([-np.inf, np.inf], (len(QUARTILES), 1))
    found = model.fold(partial(_bracketed, model.block_fit, brackets))
    return dict(zip(RESIDUAL_KEYS, found.quantiles(QUARTILES, brackets, model.fit.rows), strict=True))


def quartiles_if_small(model: Estimate) -> Record:
    return quartiles(model, None) if model.small else dict.fromkeys(RESIDUAL_KEYS)
