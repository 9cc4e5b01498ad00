"""lmfit score"""

from dataclasses import replace
from functools import partial

from lmcli.commands.applying import with_new_rows
from lmcli.commands.deliver import deliver
from lmcli.diagnostics.accuracy import Accuracy
from lmcli.errors import LmfitError
from lmcli.model.new_rows import NewRows
from lmcli.model.predictor import Cautions
from lmcli.model.runner import Runner
from lmcli.model.sample import no_rows
from lmcli.options import Applying, Checking, Input, Output
from lmcli.report import SCORE_KEYS, Report, note_records


def run(given: Input, applying: Applying, output: Output, checking: Checking) -> int:
    def work(runner: Runner, new_rows: NewRows) -> Report:
        predictor = new_rows.predictor
        accuracy = runner.fold(partial(Accuracy.of, new_rows, output.level))
        cautions = accuracy.cautions if accuracy else Cautions()
        notes = [*runner.source.notes, *runner.notes, *cautions.counts.notes(), *cautions.notes()]
        if not accuracy or not accuracy.observed:
            raise LmfitError(" ".join([str(no_rows(cautions.counts)), *(note.message for note in cautions.notes())]))
        result = {
            "formula": predictor.design.formula.text,
            "score": accuracy.record(predictor.sigma),
            "rows": replace(cautions.counts, used=accuracy.observed.count).record(),
            "notes": note_records(notes + predictor.weight_notes()),
        }
        return Report("score", [result])

    return deliver(lambda _: with_new_rows(given, applying, True, work), output, checking, SCORE_KEYS)
