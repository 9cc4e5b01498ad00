"""lmfit means"""

from typing import Unpack

from lmcli.commands.arguments import Arguments, refuse
from lmcli.commands.deliver import deliver, model_record
from lmcli.commands.keywords import Data, ErrorKeywords, LevelKeywords, ModelKeywords, TableKeywords, Texts
from lmcli.commands.results import Result
from lmcli.commands.session import with_estimates
from lmcli.estimators.average_effects import with_average_effects
from lmcli.estimators.estimate import Estimate
from lmcli.inference import summary
from lmcli.inference.covariances import covariance_of
from lmcli.inference.means import marginal_means
from lmcli.options import ADJUSTMENTS, Comparing, StandardErrors
from lmcli.reports import Record, Report


class MeansKeywords(ModelKeywords, ErrorKeywords, TableKeywords, LevelKeywords, total=False):
    of: str
    within: str
    control: str | float
    adjust: str
    slope: str
    at: Texts


def _comparing(arguments: Arguments) -> Comparing:
    refuse("of" not in arguments, "Name the factor to compare, with --of.")
    control, adjust = arguments.texts("control"), arguments.choice("adjust", ADJUSTMENTS)
    refuse(len(control) > 1, "--control takes one level.")
    refuse(control and adjust == "tukey", "Tukey's method is for all pairs. With --control, leave out --adjust.")
    refuse(not control and adjust == "dunnett", "Dunnett's method needs a level to compare with: give --control.")
    of, within, slope = map(arguments.text, ("of", "within", "slope"))
    return Comparing(of or "", within, control[0] if control else None, adjust, slope, arguments.texts("at"))


def _record(model: Estimate, errors: StandardErrors, asked: Comparing, level: float) -> Record:
    averaged = with_average_effects(model)
    covariance, notes = covariance_of(averaged, errors)
    content, more = marginal_means(averaged, covariance, asked, level)
    content["covariance"] = summary.covariance_record(covariance)
    return model_record(model, content, [*more, *averaged.notes, *notes])


def means(data: Data, formula: str, **options: Unpack[MeansKeywords]) -> Result:
    """The marginal means of the factor `of`, and the differences between them."""
    arguments = Arguments(options, MeansKeywords)
    given, specification, output = arguments.input(data), arguments.specification([formula]), arguments.output()
    asked = _comparing(arguments)

    def result(models: list[Estimate]) -> Record:
        (model,) = models
        return _record(model, specification.errors, asked, output.level)

    return deliver(lambda _: Report("means", [with_estimates(given, specification, result, measure=True)]), output)
