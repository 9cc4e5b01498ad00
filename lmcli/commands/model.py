"""A fitted model without its rows, as the library offers it."""

import os
from dataclasses import dataclass
from typing import Any, Unpack

from lmcli.commands.keywords import Data, Path
from lmcli.commands.predict import PredictKeywords, predict
from lmcli.commands.results import Result
from lmcli.commands.score import ScoreKeywords, score
from lmcli.estimators import saved
from lmcli.estimators.predictor import Predictor
from lmcli.render.destination import Destination


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    predictor: Predictor

    def predict(self, data: Data, **options: Unpack[PredictKeywords]) -> Any:
        """The rows of `data` with their predictions, as a pyarrow Table."""
        return predict(self.predictor, data, **options)

    def score(self, data: Data, **options: Unpack[ScoreKeywords]) -> Result:
        """How well the model predicts the rows of `data`."""
        return score(self.predictor, data, **options)

    def save(self, path: Path) -> None:
        with Destination(os.fspath(path)) as destination:
            destination.write(saved.dumps(self.predictor))

    def __repr__(self) -> str:
        return f"Model({self.predictor.design.formula.text!r})"


def load(path: Path) -> Model:
    """Open a model that `save` or --save wrote."""
    return Model(saved.load(os.fspath(path)))
