"""lmfit predict"""

from functools import partial

from lmcli.arrays import Floats
from lmcli.commands.applying import with_new_rows
from lmcli.commands.deliver import tell_notes
from lmcli.commands.extend import Piece, row_format, stream
from lmcli.engine.runner import Runner
from lmcli.errors import counted, listed
from lmcli.estimators.new_rows import NewRows, refuse_other_kinds
from lmcli.estimators.predictor import Cautions
from lmcli.options import Applying, Input, Output
from lmcli.readers.frame import Frame
from lmcli.render.destination import Destination
from lmcli.report import Note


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


def run(given: Input, applying: Applying, output: Output, interval: str | None, prefix: str) -> int:
    names = ["predicted", *(["std_error", "lower", "upper"] if interval else [])]

    def work(runner: Runner, new_rows: NewRows) -> list[Note]:
        format = row_format(runner, output.format, names, prefix)
        compute = partial(_predictions, new_rows, interval, output.level)
        cautions = stream(runner, format, destination, compute, partial(refuse_other_kinds, runner)) or Cautions()
        notes = [*runner.source.notes, *runner.notes, *cautions.notes()]
        if missing := cautions.counts.dropped:
            message = (
                f"No prediction for {counted(missing, 'row')} with missing values in {listed(cautions.counts.missing)}."
            )
            notes.append(Note("rows_dropped", message))
        return notes + (new_rows.predictor.weight_notes() if interval == "prediction" else [])

    with Destination(output.path) as destination:
        notes = with_new_rows(given, applying, False, work)
    tell_notes(notes, output)
    return 0
