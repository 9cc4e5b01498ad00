"""The columns that predict adds, for the rows of a file and for those of --at."""

from dataclasses import dataclass

import numpy as np

from lmcli.arrays import Floats
from lmcli.commands.extend import Piece
from lmcli.errors import LmfitError, counted, listed
from lmcli.estimators.group_predictors import first_of
from lmcli.estimators.new_rows import NewRows
from lmcli.estimators.predictions import Cautions
from lmcli.estimators.predictor import Predictor
from lmcli.estimators.response_scale import inverse_of, scale_notes
from lmcli.formula.tree import Node
from lmcli.readers.frame import Frame
from lmcli.reports import Note


def interval_notes(predictor: Predictor) -> list[Note]:
    cause = predictor.lacks_errors
    return [Note("no_intervals", f"Predictions have no standard errors or intervals, since {cause}.")] if cause else []


def weights_needed(weights: Node, remedy: str) -> LmfitError:
    return LmfitError(
        f"The model was weighted by {weights.source or weights.label}, and a prediction interval depends on the new "
        f"row's weight. {remedy}",
        "needs_weights",
    )


@dataclass(frozen=True, eq=False)
class PredictionColumns:
    new_rows: NewRows
    interval: str | None
    level: float

    @property
    def _predictor(self) -> Predictor:
        return first_of(self.new_rows.model)

    @property
    def names(self) -> list[str]:
        names = ["predicted", *(["std_error", "lower", "upper"] if self.interval else [])]
        if inverse_of(self._predictor.design.formula.response):
            names += [f"{name}_response" for name in names if name != "std_error"]
        return names

    def __call__(self, frame: Frame) -> tuple[list[Piece], Cautions]:
        found, cautions = self.new_rows.predict(frame)
        inverse, pieces = inverse_of(self._predictor.design.formula.response), list[Piece]()
        for rows, predictions, weights in found:
            mean, limits = predictions.mean, list[Floats]()
            if self.interval:
                margin = predictions.margin(self.level, weights if self.interval == "prediction" else np.inf)
                limits = [mean - margin, mean + margin]
            columns = [mean, predictions.std_error, *limits] if limits else [mean]
            pieces.append((rows.positions, columns + (list(map(inverse, [mean, *limits])) if inverse else [])))
        return pieces, cautions

    def notes(self, cautions: Cautions) -> list[Note]:
        predictor, counts = self._predictor, cautions.counts
        notes = [*cautions.notes(), *scale_notes(predictor.design.formula.response)]
        if counts.dropped:
            rows, names = counted(counts.dropped, "row"), listed(counts.missing)
            notes.append(Note("rows_dropped", f"No prediction for {rows} with missing values in {names}."))
        return notes + (interval_notes(predictor) if self.interval else [])
