"""How well a saved model predicts new rows."""

from dataclasses import dataclass, replace

import numpy as np

from lmcli.arrays import Floats
from lmcli.engine.summaries import merged
from lmcli.estimators.new_rows import NewRows
from lmcli.estimators.predictor import Cautions
from lmcli.formula.values import Numeric
from lmcli.linalg.moments import Moments
from lmcli.readers.frame import Frame
from lmcli.reports import Record, record


@dataclass(frozen=True, eq=False)
class Accuracy:
    cautions: Cautions
    # Sums of the absolute error, of rows inside their prediction interval, and of rows that have one.
    sums: Floats
    observed: Moments | None = None
    errors: Moments | None = None

    @classmethod
    def of(cls, new_rows: NewRows, level: float, frame: Frame) -> Accuracy:
        predictor = new_rows.predictor
        found, cautions = new_rows.predict(frame, errors=True)
        total = cls(Cautions(), np.zeros(3))
        for rows, predicted, std_error in found:
            response = rows.values[predictor.design.formula.response.label]
            assert isinstance(response, Numeric) and std_error is not None
            if (known := ~np.isnan(predicted)).any():
                errors = (response.values - predicted)[known]
                sizes, margin = np.abs(errors), predictor.margin(std_error[known], level, of_new_rows=True)
                sums = np.array([sizes.sum(), np.count_nonzero(sizes <= margin), np.count_nonzero(~np.isnan(margin))])
                total = total.merge(cls(Cautions(), sums, Moments.of(response.values[known]), Moments.of(errors)))
        return replace(total, cautions=cautions)

    def merge(self, later: Accuracy) -> Accuracy:
        observed, errors = merged(self.observed, later.observed), merged(self.errors, later.errors)
        return Accuracy(self.cautions.merge(later.cautions), self.sums + later.sums, observed, errors)

    def record(self, sigma: float) -> Record:
        assert self.observed and self.errors
        rows = self.errors.count
        length = np.hypot(self.errors.centred_length, self.errors.mean * rows**0.5)
        return record(
            nobs=rows,
            rmse=length / rows**0.5,
            mae=self.sums[0] / rows,
            bias=self.errors.mean,
            r_squared=1 - np.square(length / self.observed.centred_length),
            coverage=self.sums[1] / self.sums[2],
            sigma=sigma,
        )
