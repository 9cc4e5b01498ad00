"""How well a saved model predicts new rows."""

from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from lmcli.arrays import Floats
from lmcli.engine.summaries import merged
from lmcli.estimators.group_predictors import by_of, first_of
from lmcli.estimators.new_rows import NewRows, Predicted
from lmcli.estimators.predictions import Cautions
from lmcli.estimators.response_scale import inverse_of
from lmcli.formula.values import Numeric
from lmcli.linalg.moments import Moments
from lmcli.readers.frame import Frame
from lmcli.reports import Record, record


@dataclass(frozen=True, eq=False)
class Sizes:
    """Of some numbers, such as errors."""

    moments: Moments
    absolute_sum: float

    @classmethod
    def of(cls, values: Floats) -> Sizes | None:
        return cls(Moments.of(values), float(np.abs(values).sum())) if len(values) else None

    def merge(self, later: Sizes) -> Sizes:
        return Sizes(self.moments.merge(later.moments), self.absolute_sum + later.absolute_sum)

    @property
    def root_mean_square(self) -> float:
        return float(np.hypot(self.moments.centred_length / self.moments.count**0.5, self.moments.mean))

    @property
    def mean_absolute(self) -> float:
        return self.absolute_sum / self.moments.count


@dataclass(frozen=True, eq=False)
class Accuracy:
    cautions: Cautions = field(default_factory=Cautions)
    observed: Moments | None = None
    errors: Sizes | None = None
    # On the scale of the column inside a left side such as log(y).
    response_errors: Sizes | None = None
    # Each row's own model's, where they were fitted --by.
    sigmas: Sizes | None = None
    # Rows that have a prediction interval, and those inside it.
    with_interval: int = 0
    covered: int = 0

    @classmethod
    def of(cls, new_rows: NewRows, level: float, frame: Frame) -> Accuracy:
        found, cautions = new_rows.predict(frame)
        return reduce(cls.merge, (cls._of_piece(new_rows, level, piece) for piece in found), cls(cautions))

    @classmethod
    def _of_piece(cls, new_rows: NewRows, level: float, piece: Predicted) -> Accuracy:
        rows, predictions, weights = piece
        response = first_of(new_rows.model).design.formula.response
        value, known, inverse = rows.values[response.label], ~np.isnan(predictions.mean), inverse_of(response)
        assert isinstance(value, Numeric)
        if not known.any():
            return cls()
        observed, predicted, margin = value.values[known], predictions.mean[known], predictions.margin(level, weights)
        errors, sigmas = observed - predicted, np.broadcast_to(predictions.sigma, rows.size)
        return cls(
            observed=Moments.of(observed),
            errors=Sizes.of(errors),
            response_errors=Sizes.of(inverse(observed) - inverse(predicted)) if inverse else None,
            sigmas=Sizes.of(sigmas[known & ~np.isnan(sigmas)]) if by_of(new_rows.model) else None,
            with_interval=int(np.count_nonzero(~np.isnan(margin))),
            covered=int(np.count_nonzero(np.abs(errors) <= margin[known])),
        )

    def merge(self, later: Accuracy) -> Accuracy:
        return Accuracy(
            self.cautions.merge(later.cautions),
            merged(self.observed, later.observed),
            merged(self.errors, later.errors),
            merged(self.response_errors, later.response_errors),
            merged(self.sigmas, later.sigmas),
            self.with_interval + later.with_interval,
            self.covered + later.covered,
        )

    def record(self, sigma: float | None) -> Record:
        """`sigma` is the model's, if all rows have the same one."""
        assert self.observed and self.errors
        rows, rmse, scaled = self.observed.count, self.errors.root_mean_square, self.response_errors
        return record(
            nobs=rows,
            rmse=rmse,
            mae=self.errors.mean_absolute,
            bias=self.errors.moments.mean,
            r_squared=1 - np.square(np.divide(rmse * rows**0.5, self.observed.centred_length)),
            coverage=self.covered / self.with_interval if self.with_interval else None,
            sigma=self.sigmas and self.sigmas.root_mean_square if sigma is None else sigma,
            rmse_response=scaled and scaled.root_mean_square,
            mae_response=scaled and scaled.mean_absolute,
        )
