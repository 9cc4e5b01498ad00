"""lmfit select"""

import math
from contextlib import ExitStack
from dataclasses import replace
from numbers import Real
from typing import Unpack

from lmcli.commands.arguments import Arguments, refuse
from lmcli.commands.deliver import deliver
from lmcli.commands.fit import FitResult
from lmcli.commands.fit_records import Fitted, Request
from lmcli.commands.keywords import (
    CheckKeywords,
    Data,
    ErrorKeywords,
    FoldKeywords,
    LevelKeywords,
    ModelKeywords,
    Path,
    TableKeywords,
)
from lmcli.commands.select_records import by_lasso, by_search
from lmcli.commands.session import with_plan
from lmcli.engine.runner import Runner
from lmcli.errors import LmfitError, printable
from lmcli.formula.terms import Formula
from lmcli.linalg.selection.subsets import refuse_many_terms
from lmcli.options import CRITERIA, METHODS, Output
from lmcli.render.destination import Destination
from lmcli.render.formats import rendered
from lmcli.render.screen import Screen
from lmcli.reports import FIT_KEYS, Report
from lmcli.sample.plan import Plan
from lmcli.sample.prepare import prepare
lazy from lmcli.estimators import saved
lazy from lmcli.plots import selection, terminal

_LASSO_FOLDS = 10


class SelectKeywords(
    ModelKeywords, ErrorKeywords, FoldKeywords, TableKeywords, LevelKeywords, CheckKeywords, total=False
):
    method: str
    criterion: str
    lambda_: float
    save: Path
    keep_model: bool


def _rendered(report: Report, output: Output, screen: Screen) -> str:
    """A terminal also gets the plot, and the formula on a line that is never wrapped."""
    text, result = rendered(report, output, screen), report.results[0]
    if output.format != "table":
        return text
    if figure := selection.figure(result):
        text = f"{terminal.draw(figure, width=screen.width, colour=screen.colour, unicode=screen.unicode)}\n\n{text}"
    return f"{text}\nChosen formula:\n{printable(result['formula'])}\n"


class SelectResult(FitResult):
    """The chosen model, and the path to it."""

    @property
    def lambda_(self) -> float | None:
        """`lambda` is a word of Python's own."""
        penalty: float | None = self.report.results[0]["lambda"]
        return penalty

    def __repr__(self) -> str:
        return _rendered(self.report, self._output, Screen()).rstrip("\n")


def _refuse_unsuited(formula: Formula, method: str) -> None:
    if formula.absorbed or formula.instruments:
        message = "select is for least squares with no | in the formula. Write absorbed factors as terms."
        raise LmfitError(message, "unsupported")
    if method != "lasso" and not formula.intercept and any(node.is_call("i") for node in formula.predictors):
        raise LmfitError("select needs the intercept beside i(). Keep it, or write factor().", "unsupported")
    if method == "subsets":
        refuse_many_terms(len(formula.terms))


def select(data: Data, formula: str, **options: Unpack[SelectKeywords]) -> SelectResult:
    """Choose among the formula's terms: stepwise, by best subsets, or with the lasso. `lambda_` is --lambda."""
    arguments = Arguments(options, SelectKeywords)
    given, output, save = arguments.input(data), arguments.output(), arguments.file("save")
    specification, penalty = arguments.specification([formula]), options.get("lambda_")
    method, criterion = arguments.choice("method", METHODS) or METHODS[0], arguments.choice("criterion", CRITERIA)
    if method == "lasso":
        refuse(criterion, "--criterion does not apply to the lasso, which goes by --lambda or cross-validation.")
        refuse("se" in arguments or "level" in arguments, "The lasso has no errors, so --se and --level do not apply.")
        if penalty is None and specification.cv_by is None:
            specification = replace(specification, cv=specification.cv or _LASSO_FOLDS)
    if penalty is not None:
        refuse(method != "lasso", "--lambda applies only to --method lasso.")
        refuse(not (isinstance(penalty, Real) and 0 <= penalty < math.inf), "--lambda takes a number, 0 or more.")
    keep_model = bool(save) or options.get("keep_model") is not False
    fitted: list[Fitted] = []

    def choose(runner: Runner, plan: Plan) -> Fitted:
        (largest,) = plan.formulas
        _refuse_unsuited(largest, method)
        prepared = prepare(runner, plan, keep_model)
        if method == "lasso":
            return by_lasso(prepared, largest, None if penalty is None else float(penalty), keep_model)
        request = Request(specification.errors, output.level, predictor=keep_model)
        return by_search(prepared, largest, method, "bic" if criterion == "bic" else "aic", request)

    def work(files: ExitStack) -> Report:
        saving = save and files.enter_context(Destination(save))
        fitted.append(model := with_plan(given, specification, choose))
        if saving and model.predictor:
            saving.write(saved.dumps(model.predictor))
        return Report("select", [model.record])

    result = deliver(work, output, arguments.checking(), FIT_KEYS, render=_rendered)
    return SelectResult(result.report, output, fitted)
