"""lmfit fit"""

from contextlib import ExitStack
from functools import cached_property
from typing import Any, Unpack

from lmcli.commands.arguments import Arguments, refuse
from lmcli.commands.deliver import deliver
from lmcli.commands.fit_records import Fitted, Request, fit_keys
from lmcli.commands.fitting import fitted_models, saved_model
from lmcli.commands.keywords import (
    CheckKeywords,
    Data,
    ErrorKeywords,
    FoldKeywords,
    LevelKeywords,
    ModelKeywords,
    Path,
    TableKeywords,
    Texts,
)
from lmcli.commands.results import Result
from lmcli.commands.session import with_plan
from lmcli.engine.runner import Runner
from lmcli.options import Output
from lmcli.render.destination import Destination
from lmcli.reports import INSTRUMENT_KEYS, Report, note_records
from lmcli.sample.plan import Plan
lazy from lmcli.commands.effects_file import effects_file, effects_table
lazy from lmcli.commands.model import Model
lazy from lmcli.commands.predict import PredictKeywords
lazy from lmcli.commands.score import ScoreKeywords
lazy from lmcli.estimators.group_predictors import Saved
lazy from lmcli.estimators.saved import dumps
lazy from lmcli.render.notes import left_out_of_csv


class FitKeywords(ModelKeywords, ErrorKeywords, FoldKeywords, TableKeywords, LevelKeywords, CheckKeywords, total=False):
    by: Texts
    own_rows: bool
    bootstrap: int
    test: Texts
    estimate: Texts
    save: Path
    effects: Path
    standardized: bool
    vif: bool
    keep_model: bool


class FitResult(Result):
    """A result that also holds its model, to predict with or to save."""

    def __init__(self, report: Report, output: Output, fitted: list[Fitted]) -> None:
        super().__init__(report, output)
        self._fitted = fitted

    def __getitem__(self, index: int) -> FitResult:
        return FitResult(super().__getitem__(index).report, self._output, [self._fitted[index]])

    @cached_property
    def saved(self) -> Saved:
        return saved_model(self._fitted, self.report.several)

    @property
    def model(self) -> Model:
        return Model(self.saved)

    @property
    def effects(self) -> Any:
        """The absorbed effects, as a pyarrow Table of `term, level, estimate`."""
        return effects_table(self.saved)

    def predict(self, data: Data | None = None, **options: Unpack[PredictKeywords]) -> Any:
        """The rows of `data`, or those of `at`, with their predictions, as a pyarrow Table."""
        return self.model.predict(data, **options)

    def score(self, data: Data, **options: Unpack[ScoreKeywords]) -> Result:
        """How well the model predicts the rows of `data`."""
        return self.model.score(data, **options)

    def save(self, path: Path) -> None:
        """Write the file that `lmcli.load`, `predict` and `score` read."""
        self.model.save(path)


def _refuse_untested(fitted: list[Fitted]) -> None:
    """A hypothesis that no model could test is a mistake."""
    tested = {test["hypothesis"] for model in fitted for test in model.record["tests"]}
    tested |= {row["expression"] for model in fitted for row in model.record["estimates"]}
    for text, error in (*model.untested for model in fitted):
        if text not in tested:
            raise error


def fit(data: Data, *formulas: str, **options: Unpack[FitKeywords]) -> FitResult:
    """Fit one or more formulas: the coefficient table and the statistics of R's summary(lm()).

    `keep_model=False` saves a little time when the result will not predict or be saved.
    """
    arguments = Arguments(options, FitKeywords)
    given, output, save = arguments.input(data), arguments.output(), arguments.file("save")
    specification = arguments.specification(formulas, several=True)
    several = bool(specification.by) or len(formulas) > 1
    refuse(save and len(formulas) > 1, "--save keeps one formula's model, so it cannot go with several formulas.")
    keep_model = bool(save) or options.get("keep_model") is not False
    effects = arguments.file("effects")
    refuse(effects and len(formulas) > 1, "--effects lists one formula's effects, so it cannot go with several.")
    tests, functions = arguments.texts("test"), arguments.texts("estimate")
    request = Request(specification.errors, output.level, tests, keep_model or bool(effects), functions)
    fitted: list[Fitted] = []

    def models(runner: Runner, plan: Plan) -> list[Fitted]:
        refuse(effects and not plan.formulas[0].absorbed, '--effects needs absorbed factors, as in "y ~ x | firm".')
        return fitted_models(request, runner, plan)

    def work(files: ExitStack) -> Report:
        saving = save and files.enter_context(Destination(save))
        listing = effects and files.enter_context(Destination(effects))
        fitted.extend(with_plan(given, specification, models))
        _refuse_untested(fitted)
        if output.format == "csv" and not output.table:
            for model in fitted if tests or functions else ():
                model.record["notes"] += note_records(left_out_of_csv(model.record, output.digits))
        if saving:
            saving.write(dumps(saved_model(fitted, several)))
        if listing:
            listing.write(effects_file(effects_table(saved_model(fitted, several)), listing.name))
        return Report("fit", [model.record for model in fitted], several)

    keys = (*fit_keys(any("|" in formula for formula in formulas)), *INSTRUMENT_KEYS)
    result = deliver(work, output, arguments.checking(), keys)
    return FitResult(result.report, output, fitted)
