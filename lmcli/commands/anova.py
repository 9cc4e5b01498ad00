"""lmfit anova"""

from lmcli.commands.deliver import deliver, model_record
from lmcli.commands.session import with_models
from lmcli.errors import LmfitError
from lmcli.estimators.model import Model
from lmcli.inference import summary
from lmcli.inference.anova import anova_table, comparison_table
from lmcli.inference.sandwich import covariance_of
from lmcli.options import Input, Output, Specification
from lmcli.report import Record, Report


def run(given: Input, specification: Specification, output: Output, kind: int | None) -> int:
    comparing, errors = len(specification.formulas) > 1, specification.errors
    if comparing and (kind or errors.robust):
        raise LmfitError("--type, --se and --cluster do not apply to nested F tests. For a robust one, use fit --test.")
    if errors.robust and kind in (None, 1):
        raise LmfitError("Type 1 sums of squares have no robust form. Use --type 2 or --type 3 with --se or --cluster.")

    def result(models: list[Model]) -> Record:
        model = models[-1]
        covariance, notes = covariance_of(model, errors)
        if comparing:
            content: Record = {"comparison": comparison_table(models)}
        else:
            table, confounded = anova_table(model, covariance, kind or 1)
            content = {"type": kind or 1, "anova": table}
            notes += confounded + summary.singular_note(covariance, [row["statistic"] for row in table[:-1]])
        notes = [note for each in models for note in summary.fit_notes(each)] + notes
        return model_record(model, content | {"covariance": summary.covariance_record(covariance)}, notes)

    return deliver(
        lambda _: Report("anova", [with_models("anova", given, specification, result, sum_to_zero=kind == 3)]), output
    )
