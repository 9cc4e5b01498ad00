"""lmfit diagnose"""

from lmcli.commands.deliver import deliver, model_record
from lmcli.commands.session import with_models
from lmcli.diagnostics.assumptions import diagnose
from lmcli.estimators.model import Model
from lmcli.inference import summary
from lmcli.inference.sandwich import covariance_of
from lmcli.options import Checking, Input, Output, Specification
from lmcli.report import DIAGNOSTIC_KEYS, FIT_KEYS, Record, Report


def run(given: Input, specification: Specification, output: Output, checking: Checking) -> int:
    def result(models: list[Model]) -> Record:
        (model,) = models
        covariance, _ = covariance_of(model, specification.errors)
        content, notes = diagnose(model)
        content["fit"] = summary.fit_statistics(model, covariance)
        content["coefficients"] = summary.coefficient_table(model, covariance, output.level)
        return model_record(model, content, [*summary.fit_notes(model), *notes])

    def work(_: object) -> Report:
        return Report("diagnose", [with_models("diagnose", given, specification, result, keep=True)])

    return deliver(work, output, checking, FIT_KEYS + DIAGNOSTIC_KEYS)
