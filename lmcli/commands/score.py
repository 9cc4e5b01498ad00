"""lmfit score"""

from dataclasses import replace
from functools import partial
from typing import Unpack

from lmcli.commands.applying import Application, HoldsModel, loaded
from lmcli.commands.arguments import Arguments
from lmcli.commands.deliver import deliver
from lmcli.commands.keywords import ApplyingKeywords, CheckKeywords, Data, LevelKeywords, Path, TableKeywords
from lmcli.commands.prediction_columns import interval_notes
from lmcli.commands.results import Result
from lmcli.diagnostics.accuracy import Accuracy
from lmcli.engine.runner import Runner
from lmcli.errors import LmfitError
from lmcli.estimators.group_predictors import first_of
from lmcli.estimators.new_rows import NewRows
from lmcli.estimators.predictor import Predictor
from lmcli.estimators.response_scale import scale_notes
from lmcli.reports import SCORE_KEYS, Note, Report, note_records
from lmcli.sample.sample import no_rows


class ScoreKeywords(ApplyingKeywords, TableKeywords, LevelKeywords, CheckKeywords, total=False):
    pass


def _report(level: float, runner: Runner, new_rows: NewRows) -> Report:
    model, predictor = new_rows.model, first_of(new_rows.model)
    notes = [*interval_notes(predictor), *scale_notes(predictor.design.formula.response)]
    if weights := new_rows.missing_weights:
        message = f"Coverage is blank: it needs each row's weight, {weights.label}. Add its columns, or give --weights."
        notes, new_rows = [*notes, Note("no_weight", message)], replace(new_rows, errors=False)
    accuracy = runner.fold(partial(Accuracy.of, new_rows, level)) or Accuracy()
    cautions = accuracy.cautions
    if not accuracy.observed:
        causes = [no_rows(cautions.counts).message, *(note.message for note in cautions.notes())]
        raise LmfitError(" ".join(causes), "no_rows")
    result = {
        "formula": predictor.design.formula.text,
        "score": accuracy.record(model.coefficients.sigma if isinstance(model, Predictor) else None),
        "rows": replace(cautions.counts, used=accuracy.observed.count).record(),
        "notes": note_records([*runner.overview.notes, *cautions.counts.notes(), *cautions.notes(), *notes]),
    }
    return Report("score", [result])


def score(model: Path | HoldsModel, data: Data, **options: Unpack[ScoreKeywords]) -> Result:
    """How well a saved model predicts new rows."""
    arguments = Arguments(options, ScoreKeywords)
    output = arguments.output()

    def work(_: object) -> Report:
        application = Application(loaded(model, arguments), arguments.applying(), "prediction", with_response=True)
        with application.opened(data, arguments) as session:
            return application.run(session, partial(_report, output.level))

    return deliver(work, output, arguments.checking(), SCORE_KEYS)
