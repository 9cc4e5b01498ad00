"""Linear models on files and tables. Each command of `lmfit` is a function here, and its options are keywords."""

from lmcli.version import __version__
lazy from lmcli.commands.anova import anova
lazy from lmcli.commands.augment import augment
lazy from lmcli.commands.columns import columns
lazy from lmcli.commands.diagnose import diagnose
lazy from lmcli.commands.fit import FitResult, fit
lazy from lmcli.commands.means import means
lazy from lmcli.commands.model import Model, load
lazy from lmcli.commands.plot import Plot, plot
lazy from lmcli.commands.predict import predict
lazy from lmcli.commands.report import Page, report
lazy from lmcli.commands.results import Result
lazy from lmcli.commands.score import score
lazy from lmcli.commands.select import SelectResult, select
lazy from lmcli.errors import InvalidOption, LmfitError, Unfittable

__all__ = [
    "FitResult",
    "InvalidOption",
    "LmfitError",
    "Model",
    "Page",
    "Plot",
    "Result",
    "SelectResult",
    "Unfittable",
    "__version__",
    "anova",
    "augment",
    "columns",
    "diagnose",
    "fit",
    "load",
    "means",
    "plot",
    "predict",
    "report",
    "score",
    "select",
]
