"""lmfit score"""

from dataclasses import replace
from functools import partial

from lmcli.commands.applying import with_new_rows
from lmcli.commands.deliver import deliver
from lmcli.diagnostics.accuracy import Accuracy
from lmcli.engine.runner import Runner
from lmcli.errors import LmfitError
from lmcli.estimators.new_rows import NewRows
from lmcli.estimators.predictor import Cautions
from lmcli.options import Applying, Checking, Input, Output
from lmcli.report import SCORE_KEYS, Report, note_records
from lmcli.sample.sample import no_rows


def run(given: Input, applying: Applying, output: Output, checking: Checking) -> int:
    def work(runner: Runner, new_rows: NewRows) -> Report:
        predictor = new_rows.predictor
        accuracy = runner.fold(partial(Accuracy.of, new_rows, output.level))
        cautions = accuracy.cautions if accuracy else Cautions()
        notes = [*runner.source.notes, *runner.notes, *cautions.counts.notes(), *cautions.notes()]
        if not accuracy or not accuracy.observed:
            raise LmfitError(" ".join([no_rows(cautions.counts).message, *(note.message for note in cautions.notes())]))
        result = {
            "formula": predictor.design.formula.text,
            "score": accuracy.record(predictor.sigma),
            "rows": replace(cautions.counts, used=accuracy.observed.count).record(),
            "notes": note_records(notes + predictor.weight_notes()),
        }
        return Report("score", [result])

    return deliver(lambda _: with_new_rows(given, applying, True, work), output, checking, SCORE_KEYS)
