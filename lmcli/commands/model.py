"""A fitted model without its rows, as the library offers it."""

import os
from dataclasses import dataclass
from typing import Any, Unpack

from lmcli.commands.keywords import Data, Path
from lmcli.commands.predict import PredictKeywords, predict
from lmcli.commands.results import Result
from lmcli.commands.score import ScoreKeywords, score
from lmcli.estimators import saved as model_file
from lmcli.estimators.group_predictors import Saved, first_of
from lmcli.render.destination import Destination


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    saved: Saved

    def predict(self, data: Data | None = None, **options: Unpack[PredictKeywords]) -> Any:
        """The rows of `data`, or those of `at`, with their predictions, as a pyarrow Table."""
        return predict(self, data, **options)

    def score(self, data: Data, **options: Unpack[ScoreKeywords]) -> Result:
        """How well the model predicts the rows of `data`."""
        return score(self, data, **options)

    def save(self, path: Path) -> None:
        with Destination(os.fspath(path)) as destination:
            destination.write(model_file.dumps(self.saved))

    def __repr__(self) -> str:
        return f"Model({first_of(self.saved).design.formula.text!r})"


def load(path: Path) -> Model:
    """Open a model that `save` or --save wrote."""
    return Model(model_file.load(os.fspath(path)))
