"""lmfit predict"""

import math
import os
from collections.abc import Sequence
from typing import Any, Unpack

from lmcli.commands.applying import Application, loaded
from lmcli.commands.arguments import Arguments, refuse
from lmcli.commands.extend import RowKeywords, RowOutput, row_output
from lmcli.commands.keywords import ApplyingKeywords, Data, ErrorKeywords, LevelKeywords, ModelKeywords, Path, Texts
from lmcli.commands.prediction_columns import PredictionColumns, weights_needed
from lmcli.commands.session import Session, with_plan
from lmcli.engine.runner import Runner
from lmcli.estimators.group_predictors import Saved, first_of
from lmcli.estimators.new_rows import NewRows, refuse_other_kinds
from lmcli.estimators.predictions import Cautions
from lmcli.options import ROW_FORMATS
from lmcli.reports import Note
from lmcli.sample.plan import Plan
lazy from lmcli.commands.fit_records import Request
lazy from lmcli.commands.fitting import fitted_models, saved_model
lazy from lmcli.commands.predict_at import answer_output, answered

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
    records = [{"formula": "", "notes": [], **model.record} for model in fitted]
    return saved_model(fitted, plan.by), merged_notes(Report("fit", records))


def _streamed(application: Application, session: Session, rows: RowOutput, interval: str | None, level: float) -> Any:
    def work(runner: Runner, new_rows: NewRows) -> list[Note]:
        predictor = first_of(new_rows.model)
        if application.weighted and predictor.inputs.weights and not new_rows.weights and not predictor.lacks_errors:
            raise weights_needed(predictor, "These rows lack its columns. Give their weight, as in --weights 1.")
        columns = PredictionColumns(new_rows, interval, level)
        cautions, reading = rows.stream(runner, columns.names, columns, refuse_other_kinds)
        return [*reading, *columns.notes(cautions or Cautions())]

    return application.run(session, work)


def predict(model: Path | Saved | Data, data: Data | None = None, /, **options: Unpack[PredictKeywords]) -> Any:
    """Predictions as a pyarrow Table, unless `output` takes them.

    `predict(model, data)` gives every row of `data` with a saved model's prediction. `predict(data, formula)` fits
    the model first. With `at` or `inverse`, the rows are those values, and a saved model needs no data.
    """
    arguments = Arguments(options, PredictKeywords)
    responses, fitting = _responses(arguments), _is_formula(data)
    typed = bool(responses or arguments.texts("at"))
    interval = arguments.choice("interval", ("confidence", "prediction")) or ("prediction" if responses else None)
    skip_unseen = arguments.applying().unseen == "missing"
    refuse("level" in arguments and not interval, "--level applies only with --interval or --inverse.")
    refuse("digits" in arguments and not typed, "--digits applies only with --at or --inverse.")
    # With a formula these two are for the fit, whose weights the new rows then use as well.
    where, weights = (None if fitting else arguments.text(name) for name in ("where", "weights"))
    if not fitting:
        for name in _FOR_FITTING:
            refuse(name in arguments, f"--{name} applies when a model is fitted, and a saved model keeps its own.")
        refuse(weights and interval != "prediction", "--weights applies only to --interval prediction.")
        refuse(typed and data is not None, "--at and --inverse take the place of a saved model's data. Give one.")
        refuse(typed and where, "--where chooses among the rows of a file, and cannot go with --at or --inverse.")
        refuse(not typed and data is None, "Give the rows to predict: a file, or values as in --at 'x = 1'.")
    source: Any = model
    specification = arguments.specification([str(data)]) if fitting else None

    def application(found: Saved) -> Application:
        return Application(found, skip_unseen, where, False, bool(interval), interval == "prediction", weights)

    if typed:
        output = answer_output(arguments)
        if specification:
            found, notes = with_plan(arguments.input(source), specification, partial(_fitted, arguments))
        else:
            found, notes = loaded(source, arguments), []
        question = Question(found, arguments.texts("at"), interval, output.level, skip_unseen, weights)
        return answered(question, responses, notes, arguments, output)

    level = arguments.output(ROW_FORMATS).level

    def fit_first(runner: Runner, plan: Plan) -> list[Note]:
        found, notes = _fitted(arguments, runner, plan)
        session = Session(runner.scan.source, runner.workers, runner.progress)
        return [*notes, *_streamed(application(found), session, rows, interval, level)]

    with row_output(arguments) as rows:
        if specification:
            return rows.result(with_plan(arguments.input(source), specification, fit_first))
        assert data is not None
        applied = application(loaded(source, arguments))
        with applied.opened(data, arguments) as session:
            return rows.result(_streamed(applied, session, rows, interval, level))
