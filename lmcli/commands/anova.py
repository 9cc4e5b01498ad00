"""lmfit anova"""

from collections.abc import Sequence
from typing import Unpack

from lmcli.commands.arguments import Arguments, refuse
from lmcli.commands.deliver import deliver, model_record
from lmcli.commands.keywords import Data, ErrorKeywords, ModelKeywords, TableKeywords
from lmcli.commands.results import Result
from lmcli.commands.session import with_estimates
from lmcli.errors import LmfitError
from lmcli.estimators.estimate import Estimate
from lmcli.inference import summary
from lmcli.inference.anova import anova_table, comparison_table
from lmcli.inference.covariances import covariance_of
from lmcli.linalg.covariance import Covariance
from lmcli.reports import Note, Record, Report


class AnovaKeywords(ModelKeywords, ErrorKeywords, TableKeywords, total=False):
    type: int


def _refuse_instruments(models: Sequence[Estimate]) -> None:
    if any(model.stages for model in models):
        message = "With instruments, sums of squares do not add up. To test terms, use lmfit fit with --test."
        raise LmfitError(message, "unsupported")


def anova_record(model: Estimate, covariance: Covariance, notes: Sequence[Note], kind: int) -> Record:
    """`notes` are those of the covariance. For type 3, the model must have sum-to-zero coding."""
    _refuse_instruments([model])
    table, more = anova_table(model, covariance, kind)
    singular = summary.singular_note(covariance, [row["statistic"] for row in table[:-1]])
    content = {"type": kind, "anova": table, "covariance": summary.covariance_record(covariance)}
    return model_record(model, content, [*more, *notes, *singular])


def anova(data: Data, *formulas: str, **options: Unpack[AnovaKeywords]) -> Result:
    """The analysis of variance of one formula, or F tests between several nested ones."""
    arguments = Arguments(options, AnovaKeywords)
    specification, kind = arguments.specification(formulas, several=True), arguments.whole("type", 1, 3)
    comparing, errors = len(formulas) > 1, specification.errors
    refuse(
        comparing and (kind or errors.robust),
        "--type, --se and --cluster do not apply to nested F tests. For a robust one, use fit --test.",
    )
    refuse(
        errors.robust and kind in (None, 1),
        "Type 1 sums of squares have no robust form. Use --type 2 or --type 3 with --se or --cluster.",
    )

    def result(models: list[Estimate]) -> Record:
        model = models[-1]
        _refuse_instruments(models)
        covariance, notes = covariance_of(model, errors)
        if not comparing:
            return anova_record(model, covariance, notes, kind or 1)
        content = {"comparison": comparison_table(models), "covariance": summary.covariance_record(covariance)}
        return model_record(model, content, [*summary.fit_notes(each) for each in models])

    given = arguments.input(data)
    return deliver(
        lambda _: Report("anova", [with_estimates(given, specification, result, sum_to_zero=kind == 3)]),
        arguments.output(),
    )
