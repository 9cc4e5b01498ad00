"""Where the answers of `predict --at` and `--inverse` go: a table for people in a terminal, and CSV elsewhere."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from lmcli.commands.arguments import Arguments
from lmcli.commands.deliver import deliver
from lmcli.commands.extend import refuse_clashes, row_output, row_prefix, with_notes
from lmcli.commands.predict_at import Answer, Question
from lmcli.commands.results import Written
from lmcli.commands.session import opened
from lmcli.estimators.group_predictors import first_of
from lmcli.options import PREDICTION_FORMATS, REPORT_FORMATS, Input, Output
from lmcli.readers.scan import Scan
from lmcli.reports import Note, Report, note_records


def answer_output(arguments: Arguments) -> Output:
    output = arguments.output(PREDICTION_FORMATS)
    to_person = output.path == "-" and "format" not in arguments and sys.stdout.isatty()
    return replace(output, format="table") if to_person else output


def _write_rows(table: Any, arguments: Arguments) -> None:
    with row_output(arguments) as rows, opened(Input((table,)), []) as session:
        session.run(Scan.of(session.source, {}), lambda runner: rows.stream(runner, [], lambda _: ([], None)))


def delivered(question: Question, answer: Answer, fit_notes: Sequence[Note], arguments: Arguments) -> Any:
    output, prefix, notes = answer_output(arguments), row_prefix(arguments), (*fit_notes, *answer.notes)
    found = {prefix + name: values for name, values in answer.found.items()}
    refuse_clashes(found, answer.given)
    table = pa.table(answer.given | found)
    if output.path is None:
        return with_notes(table, notes)
    if output.format not in REPORT_FORMATS:
        _write_rows(table, arguments)
        return Written(notes)
    result = {
        "formula": first_of(question.model).design.formula.text,
        "response": answer.response,
        "given": list(answer.given),
        "solved_for": answer.solved_for,
        "interval": question.interval,
        "level": question.level if question.interval else None,
        "predictions": table.to_pylist(),
        "notes": note_records(notes),
    }
    return deliver(lambda _: Report("predict", [result]), output)
