"""lmfit means"""

from lmcli.commands.deliver import deliver, model_record
from lmcli.commands.session import with_models
from lmcli.estimators.model import Model
from lmcli.inference import summary
from lmcli.inference.means import marginal_means
from lmcli.inference.sandwich import covariance_of
from lmcli.options import Input, Output, Specification
from lmcli.report import Record, Report


def run(given: Input, specification: Specification, output: Output, factor: str) -> int:
    def result(models: list[Model]) -> Record:
        (model,) = models
        covariance, notes = covariance_of(model, specification.errors)
        content, more = marginal_means(model, covariance, factor, output.level)
        content["covariance"] = summary.covariance_record(covariance)
        return model_record(model, content, [*summary.fit_notes(model), *notes, *more])

    return deliver(lambda _: Report("means", [with_models("means", given, specification, result, keep=True)]), output)
