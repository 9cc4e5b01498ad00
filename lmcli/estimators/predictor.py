"""A model without its rows: all that is needed to encode new ones and predict from them."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from lmcli.arrays import Floats
from lmcli.errors import ROW, RowError, counted, listed, quoted
from lmcli.estimators.estimate import Estimate
from lmcli.formula.design import Design
from lmcli.formula.encode import Encoder
from lmcli.formula.evaluate import references
from lmcli.formula.scope import State
from lmcli.formula.values import Factor
from lmcli.linalg.compensated import Pair, matmul
from lmcli.linalg.covariance import Covariance
from lmcli.linalg.distributions import t_critical
from lmcli.linalg.fit import orthogonal, without_rounding
from lmcli.linalg.triangle import norms
from lmcli.readers.frame import Kind
from lmcli.reports import Note
from lmcli.sample.rows import Counts, Rows


@dataclass(frozen=True, eq=False)
class Cautions:
    """Counts of new rows that a prediction should not be trusted for."""

    unseen: Counter[str] = field(default_factory=Counter)
    outside: Counter[str] = field(default_factory=Counter)
    inestimable: int = 0
    counts: Counts = field(default_factory=Counts)

    def merge(self, later: Cautions) -> Cautions:
        return Cautions(
            self.unseen + later.unseen,
            self.outside + later.outside,
            self.inestimable + later.inestimable,
            self.counts.merge(later.counts),
        )

    def notes(self) -> list[Note]:
        def by_name(counts: Counter[str]) -> str:
            return listed(f"{name} ({counted(count, 'row')})" for name, count in counts.items())

        notes = [
            Note("unseen_levels", f"No prediction for levels that the model has not seen: {by_name(self.unseen)}."),
            Note("extrapolation", f"Values lie outside the range that was fitted: {by_name(self.outside)}."),
            Note("not_estimable", f"No prediction for {counted(self.inestimable, 'row')} that aliased terms affect."),
        ]
        return [note for note, found in zip(notes, (self.unseen, self.outside, self.inestimable), strict=True) if found]


@dataclass(frozen=True, eq=False)
class Predictor:
    design: Design
    state: State
    kinds: dict[str, Kind]
    ranges: dict[str, tuple[float, float]]
    # A row for each coefficient: a root of their covariance, then the estimate.
    matrix: Pair
    precise: bool
    # A row must be orthogonal to the first to have a prediction, and to the second to have an error.
    null_space: Floats
    undefined: Floats
    sigma: float
    df: int
    se: str
    nobs: int
    weights: str | None
    na: tuple[str, ...]

    @classmethod
    def of(cls, model: Estimate, covariance: Covariance) -> Predictor:
        fit, sample, formula = model.fit, model.sample, model.design.formula
        scan = sample.runner.scan
        step = np.zeros((fit.rank + 1, fit.rank + 1))
        step[:-1, :-1] = np.nan_to_num(fit.sigma) * (
            np.eye(fit.rank) if covariance.meat is None else _root(covariance.meat)
        )
        step[-1, -1] = -1.0
        high, low = matmul(fit.transform, Pair(step)) if fit.cancels else (fit.transform.high @ step, 0.0)
        undefined = np.zeros((fit.rank, 0)) if covariance.undefined is None else _root(covariance.undefined)
        names = {name.text for node in formula.variables for name, _ in references(node)}
        labels = {inner.label for node in formula.variables for inner in node.walk()}
        predictors = {name.text for node in formula.variables[1:] for name, _ in references(node)}
        return cls(
            design=model.design,
            state={label: learned for label, learned in sample.selector.state.items() if label in labels},
            kinds={name: kind for name, kind in scan.kinds.items() if name in names},
            ranges={name: found[:2] for name, found in sample.extents.items() if name in predictors},
            matrix=Pair(high[:-1] + 0.0, np.asarray(low)[:-1] + 0.0 if fit.cancels else 0.0),
            precise=fit.cancels,
            null_space=fit.null_space,
            undefined=without_rounding(fit.inverse @ undefined[:, norms(undefined) > 0.5], fit.lengths[:-1]),
            sigma=fit.sigma,
            df=covariance.df,
            se=covariance.type,
            nobs=fit.rows,
            weights=sample.selector.weights_text,
            na=scan.source.reading.na,
        )

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self.design)

    def known(self, rows: Rows, skip_unseen: bool) -> tuple[Rows, Cautions]:
        """The rows whose levels the model has seen."""
        unseen: Counter[str] = Counter()
        keep = np.ones(rows.size, dtype=bool)
        for label, coding in self.design.factors.items():
            value = rows.values[label]
            if isinstance(value, Factor) and (new := coding.codes(value) < 0).any():
                if not skip_unseen:
                    row = int(new.argmax())
                    level = quoted(value.labels.names[value.labels.codes[row]].as_py())
                    raise RowError(
                        f"{label} has the level {level} in {ROW}, which the model has not seen. It knows "
                        f"{listed(coding.levels or ())}. To go on without such rows, use --unseen missing.",
                        "unseen_level",
                        int(rows.positions[row]),
                    )
                unseen[label] = int(new.sum())
                keep &= ~new
        rows = rows.where(keep)
        outside: Counter[str] = Counter()
        for name, (low, high) in self.ranges.items():
            values = rows.column(name)
            outside[name] = int(np.count_nonzero((values < low) | (values > high)))
        return rows, Cautions(unseen, +outside)

    def predict(self, rows: Rows, errors: bool) -> tuple[Floats, Floats | None]:
        """Predictions, and the standard errors of their means. NaN where the model cannot say."""
        block = self._encoder.block(rows.values, rows.size, None, self.precise)
        columns = slice(None) if errors else slice(-1, None)
        high, low = (
            np.pad(np.broadcast_to(part, self.matrix.high.shape), ((0, 1), (0, 0)))[:, columns] for part in self.matrix
        )
        product, x = block.times(Pair(high, low), self.precise), block.values[:, :-1]
        predicted = product[:, -1] + self._encoder.offset(rows.values)
        if self.null_space.size:
            predicted[~orthogonal(x, self.null_space)] = np.nan
        if not errors:
            return predicted, None
        scale = self.sigma or 1.0
        spread = product[:, :-1] / scale
        std_error = scale * np.sqrt(np.einsum("ij,ij->i", spread, spread))
        std_error[np.isnan(predicted) | ~orthogonal(x, self.undefined)] = np.nan
        return predicted, std_error

    def weight_notes(self) -> list[Note]:
        message = f"The model was weighted by {self.weights}. Prediction intervals are for rows of weight 1."
        return [Note("unit_weights", message)] if self.weights else []

    def margin(self, std_error: Floats, level: float, of_new_rows: bool) -> Floats:
        """Half the width of a confidence interval for the mean, or of a prediction interval."""
        return t_critical(level, self.df) * (np.hypot(std_error, self.sigma) if of_new_rows else std_error)


def _root(gram: Floats) -> Floats:
    values, vectors = np.linalg.eigh(gram)
    root: Floats = vectors * np.sqrt(values.clip(min=0))
    return root
