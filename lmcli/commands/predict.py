"""lmfit predict"""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from lmcli.commands.applying import Application, HoldsModel, loaded
from lmcli.commands.arguments import Arguments, refuse
from lmcli.commands.extend import RowKeywords, RowOutput, row_output
from lmcli.commands.keywords import ApplyingKeywords, Data, ErrorKeywords, LevelKeywords, ModelKeywords, Path, Texts
from lmcli.commands.prediction_columns import PredictionColumns, weights_needed
from lmcli.commands.session import Session, with_plan
from lmcli.engine.runner import Runner
from lmcli.errors import listed
from lmcli.estimators.group_predictors import Saved
from lmcli.estimators.new_rows import NewRows, refuse_other_kinds
from lmcli.estimators.predictions import Cautions
from lmcli.options import PREDICTION_FORMATS, ROW_FORMATS
from lmcli.reports import Note, Report
from lmcli.sample.plan import Plan
lazy from lmcli.commands.answers import delivered
lazy from lmcli.commands.fit_records import Request
lazy from lmcli.commands.fitting import fitted_models, saved_model
lazy from lmcli.commands.predict_at import Question
lazy from lmcli.commands.predict_inverse import Calibration
lazy from lmcli.render.notes import merged_notes

_FOR_FITTING = ("se", "lags", "cluster", "by", "time", "panel")


class PredictKeywords(ApplyingKeywords, ModelKeywords, ErrorKeywords, RowKeywords, LevelKeywords, total=False):
    interval: str
    at: Texts
    inverse: float | Sequence[float]
    by: Texts
    digits: int


def _is_formula(value: object) -> bool:
    return isinstance(value, str) and "~" in value and not os.path.exists(value)


def _responses(arguments: Arguments) -> list[float]:
    try:
        responses = list(map(float, arguments.texts("inverse")))
    except ValueError:
        responses = [math.nan]
    refuse(not all(map(math.isfinite, responses)), "--inverse takes a number: a value of the response.")
    return responses


def _fitted(arguments: Arguments, runner: Runner, plan: Plan) -> tuple[Saved, list[Note]]:
    fitted = fitted_models(Request(arguments.errors(), level=0.95, predictor=True), runner, plan)
    return saved_model(fitted, bool(plan.by)), merged_notes(Report("fit", [model.record for model in fitted]))


def _streamed(application: Application, session: Session, rows: RowOutput, level: float) -> list[Note]:
    def work(runner: Runner, new_rows: NewRows) -> list[Note]:
        if application.interval == "prediction" and (weights := new_rows.missing_weights):
            raise weights_needed(weights, "These rows lack its columns. Give their weight, as in --weights 1.")
        columns = PredictionColumns(new_rows, application.interval, level)
        cautions, reading = rows.stream(runner, columns.names, columns, refuse_other_kinds)
        return [*reading, *columns.notes(cautions or Cautions())]

    return application.run(session, work)


def _refuse_with_saved_model(arguments: Arguments, interval: str | None, typed: bool, has_data: bool) -> None:
    for name in _FOR_FITTING:
        refuse(name in arguments, f"--{name} applies when a model is fitted, and a saved model keeps its own.")
    refuse("weights" in arguments and interval != "prediction", "--weights applies only to --interval prediction.")
    refuse(typed and has_data, "--at and --inverse take the place of a saved model's data. To fit, give a formula.")
    refuse(typed and "where" in arguments, "--where chooses among a file's rows, and cannot go with --at or --inverse.")
    refuse(not typed and not has_data, "Give the rows to predict: a file, or values as in --at 'x = 1'.")


def predict(model: Path | HoldsModel | Data, data: Data | None = None, /, **options: Unpack[PredictKeywords]) -> Any:
    """Predictions as a pyarrow Table, unless `output` takes them.

    `predict(model, data)` gives every row of `data` with a saved model's prediction. `predict(data, formula)` fits
    the model first. With `at` or `inverse`, the rows are those values, and a saved model needs no data.
    """
    arguments = Arguments(options, PredictKeywords)
    responses, applying, output = _responses(arguments), arguments.applying(), arguments.output(PREDICTION_FORMATS)
    typed = bool(responses or arguments.texts("at"))
    interval = arguments.choice("interval", ("confidence", "prediction")) or ("prediction" if responses else None)
    refuse("level" in arguments and not interval, "--level applies only with --interval or --inverse.")
    refuse("digits" in arguments and not typed, "--digits applies only with --at or --inverse.")
    refuse(
        output.format not in ROW_FORMATS and not typed,
        f"The format {output.format} is for --at and --inverse. A file's rows are written as {listed(ROW_FORMATS)}.",
    )

    def answered(found: Saved, notes: list[Note]) -> Any:
        question = Question(found, arguments.texts("at"), interval, output.level, applying)
        with np.errstate(all="ignore"):
            answer = Calibration(question).answer(responses) if responses else question.predictions()
        return delivered(question, answer, notes, arguments)

    first: Any = model
    if not _is_formula(data):
        _refuse_with_saved_model(arguments, interval, typed, data is not None)
        if data is None:
            return answered(loaded(first, arguments), [])
        application = Application(loaded(first, arguments), applying, interval)
        with row_output(arguments) as rows, application.opened(data, arguments) as session:
            return rows.result(_streamed(application, session, rows, output.level))

    # These two are for the fit, whose weights the new rows then use as well.
    applying = replace(applying, where=None, weights=None)
    with_fit_plan = partial(with_plan, arguments.input(first), arguments.specification([str(data)]))
    if typed:
        return answered(*with_fit_plan(partial(_fitted, arguments)))

    def fit_first(runner: Runner, plan: Plan) -> list[Note]:
        found, notes = _fitted(arguments, runner, plan)
        session = Session(runner.scan.source, runner.workers, runner.progress)
        return [*notes, *_streamed(Application(found, applying, interval), session, rows, output.level)]

    with row_output(arguments) as rows:
        return rows.result(with_fit_plan(fit_first))
