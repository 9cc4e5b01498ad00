"""lmfit means"""

from typing import Unpack

from lmcli.commands.arguments import Arguments, refuse
from lmcli.commands.deliver import deliver, model_record
from lmcli.commands.keywords import Data, ErrorKeywords, LevelKeywords, ModelKeywords, TableKeywords
from lmcli.commands.results import Result
from lmcli.commands.session import with_estimates
from lmcli.estimators.estimate import Estimate
from lmcli.inference import summary
from lmcli.inference.covariances import covariance_of
from lmcli.inference.means import marginal_means
from lmcli.reports import Record, Report


class MeansKeywords(ModelKeywords, ErrorKeywords, TableKeywords, LevelKeywords, total=False):
    of: str


def means(data: Data, formula: str, **options: Unpack[MeansKeywords]) -> Result:
    """The marginal means of the factor `of`, and the differences between them."""
    arguments = Arguments(options, MeansKeywords)
    given, specification, output = arguments.input(data), arguments.specification([formula]), arguments.output()
    refuse("of" not in arguments, "Name the factor to compare, with --of.")

    def result(models: list[Estimate]) -> Record:
        (model,) = models
        covariance, notes = covariance_of(model, specification.errors)
        content, more = marginal_means(model, covariance, arguments.text("of") or "", output.level)
        content["covariance"] = summary.covariance_record(covariance)
        return model_record(model, content, [*summary.fit_notes(model), *notes, *more])

    return deliver(lambda _: Report("means", [with_estimates(given, specification, result, measure=True)]), output)
