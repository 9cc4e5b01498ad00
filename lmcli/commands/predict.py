"""lmfit predict"""

from functools import partial
from typing import Any, Unpack

from lmcli.arrays import Floats
from lmcli.commands.applying import with_new_rows
from lmcli.commands.arguments import Arguments, refuse
from lmcli.commands.extend import Piece, RowKeywords, row_output
from lmcli.commands.keywords import ApplyingKeywords, Data, LevelKeywords, Path
from lmcli.engine.runner import Runner
from lmcli.errors import counted, listed
from lmcli.estimators.new_rows import NewRows, refuse_other_kinds
from lmcli.estimators.predictor import Cautions, Predictor
from lmcli.options import ROW_FORMATS
from lmcli.readers.frame import Frame
from lmcli.reports import Note


class PredictKeywords(ApplyingKeywords, RowKeywords, LevelKeywords, total=False):
    interval: str


def _predictions(new_rows: NewRows, interval: str | None, level: float, frame: Frame) -> tuple[list[Piece], Cautions]:
    found, cautions = new_rows.predict(frame, errors=interval is not None)
    pieces: list[Piece] = []
    for rows, predicted, std_error in found:
        columns: list[Floats] = [predicted]
        if std_error is not None:
            margin = new_rows.predictor.margin(std_error, level, interval == "prediction")
            columns += [std_error, predicted - margin, predicted + margin]
        pieces.append((rows.positions, columns))
    return pieces, cautions


def predict(model: Path | Predictor, data: Data, **options: Unpack[PredictKeywords]) -> Any:
    """Every input row with a saved model's prediction: a pyarrow Table, unless `output` takes them."""
    arguments = Arguments(options, PredictKeywords)
    interval, level = arguments.choice("interval", ("confidence", "prediction")), arguments.output(ROW_FORMATS).level
    refuse("level" in arguments and not interval, "--level applies only with --interval.")
    names = ["predicted", *(["std_error", "lower", "upper"] if interval else [])]

    def work(runner: Runner, new_rows: NewRows) -> list[Note]:
        found, reading = rows.stream(
            runner, names, partial(_predictions, new_rows, interval, level), refuse_other_kinds
        )
        cautions = found or Cautions()
        notes = [*reading, *cautions.notes()]
        if missing := cautions.counts.dropped:
            message = (
                f"No prediction for {counted(missing, 'row')} with missing values in {listed(cautions.counts.missing)}."
            )
            notes.append(Note("rows_dropped", message))
        return notes + (new_rows.predictor.weight_notes() if interval == "prediction" else [])

    with row_output(arguments) as rows:
        return rows.result(with_new_rows(model, data, arguments, False, work))
