"""lmfit score"""

from dataclasses import replace
from functools import partial
from typing import Unpack

from lmcli.commands.applying import with_new_rows
from lmcli.commands.arguments import Arguments
from lmcli.commands.deliver import deliver
from lmcli.commands.keywords import ApplyingKeywords, CheckKeywords, Data, LevelKeywords, Path, TableKeywords
from lmcli.commands.results import Result
from lmcli.diagnostics.accuracy import Accuracy
from lmcli.engine.runner import Runner
from lmcli.errors import LmfitError
from lmcli.estimators.new_rows import NewRows
from lmcli.estimators.predictor import Cautions, Predictor
from lmcli.reports import SCORE_KEYS, Report, note_records
from lmcli.sample.sample import no_rows


class ScoreKeywords(ApplyingKeywords, TableKeywords, LevelKeywords, CheckKeywords, total=False):
    pass


def score(model: Path | Predictor, data: Data, **options: Unpack[ScoreKeywords]) -> Result:
    """How well a saved model predicts new rows."""
    arguments = Arguments(options, ScoreKeywords)
    output = arguments.output()

    def work(runner: Runner, new_rows: NewRows) -> Report:
        predictor = new_rows.predictor
        accuracy = runner.fold(partial(Accuracy.of, new_rows, output.level))
        cautions = accuracy.cautions if accuracy else Cautions()
        notes = [*runner.overview.notes, *cautions.counts.notes(), *cautions.notes()]
        if not accuracy or not accuracy.observed:
            raise LmfitError(
                " ".join([no_rows(cautions.counts).message, *(note.message for note in cautions.notes())]), "no_rows"
            )
        result = {
            "formula": predictor.design.formula.text,
            "score": accuracy.record(predictor.sigma),
            "rows": replace(cautions.counts, used=accuracy.observed.count).record(),
            "notes": note_records(notes + predictor.weight_notes()),
        }
        return Report("score", [result])

    return deliver(
        lambda _: with_new_rows(model, data, arguments, True, work), output, arguments.checking(), SCORE_KEYS
    )
