"""lmfit diagnose"""

from typing import Unpack

from lmcli.commands.arguments import Arguments
from lmcli.commands.deliver import deliver, model_record
from lmcli.commands.keywords import CheckKeywords, Data, ModelKeywords, TableKeywords
from lmcli.commands.results import Result
from lmcli.commands.session import with_estimates
from lmcli.diagnostics import assumptions
from lmcli.estimators.estimate import Estimate
from lmcli.inference import summary
from lmcli.inference.covariances import covariance_of
from lmcli.linalg.covariance import Covariance
from lmcli.reports import DIAGNOSTIC_KEYS, FIT_KEYS, Record, Report


class DiagnoseKeywords(ModelKeywords, TableKeywords, CheckKeywords, total=False):
    pass


def diagnosis_record(model: Estimate, covariance: Covariance, level: float) -> Record:
    content, notes = assumptions.diagnose(model)
    content["fit"] = summary.fit_statistics(model, covariance)
    content["coefficients"] = summary.coefficient_table(model, covariance, level)
    return model_record(model, content, [*summary.fit_notes(model), *notes])


def diagnose(data: Data, formula: str, **options: Unpack[DiagnoseKeywords]) -> Result:
    """Tests of a model's assumptions, its collinear terms and its influential rows."""
    arguments = Arguments(options, DiagnoseKeywords)
    given, specification, output = arguments.input(data), arguments.specification([formula]), arguments.output()

    def result(models: list[Estimate]) -> Record:
        (model,) = models
        return diagnosis_record(model, covariance_of(model, specification.errors)[0], output.level)

    def work(_: object) -> Report:
        return Report("diagnose", [with_estimates(given, specification, result, keep=True)])

    return deliver(work, output, arguments.checking(), FIT_KEYS + DIAGNOSTIC_KEYS)
