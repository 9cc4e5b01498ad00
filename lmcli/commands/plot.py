"""lmfit plot"""

from typing import Unpack

from lmcli.commands.arguments import Arguments, refuse
from lmcli.commands.keywords import Data, ErrorKeywords, LevelKeywords, ModelKeywords, OutputKeywords, Texts
from lmcli.commands.results import Written
from lmcli.commands.session import with_estimates
from lmcli.diagnostics.panels import figure_of
from lmcli.errors import LmfitError
from lmcli.estimators.estimate import Estimate
from lmcli.figure import Figure
from lmcli.inference.covariances import covariance_of
from lmcli.inference.summary import fit_notes
from lmcli.options import PANELS, PLOT_FORMATS, Output
from lmcli.render.destination import Destination
from lmcli.render.screen import Screen
from lmcli.reports import Note
lazy from lmcli.plots import image, terminal


class PlotKeywords(ModelKeywords, ErrorKeywords, OutputKeywords, LevelKeywords, total=False):
    which: Texts


def _panels(chosen: tuple[str, ...]) -> tuple[str, ...]:
    numbered = {str(number): name for number, name in enumerate(PANELS, 1)}
    names = [numbered.get(name := word.strip().lower(), name) for text in chosen for word in text.split(",")]
    for name in names:
        refuse(name not in PANELS, f"There is no panel {name}. For --which, choose from {', '.join(PANELS)}.")
    return tuple(dict.fromkeys(names)) or PANELS[:4]


def _drawn(figure: Figure, output: Output) -> bytes:
    if output.format != "text":
        return image.draw(figure, output.format)
    screen = Screen.of_output(output.path)
    return screen.encode(terminal.draw(figure, width=screen.width, colour=screen.colour, unicode=screen.unicode) + "\n")


def plot(data: Data, formula: str, **options: Unpack[PlotKeywords]) -> Written:
    """Draw R's four diagnostic panels, the coefficients, or the fitted curve."""
    arguments = Arguments(options, PlotKeywords)
    specification, output = arguments.specification([formula]), arguments.output(PLOT_FORMATS)
    which = _panels(arguments.texts("which"))
    if not {"coefficients", "fit"} & set(which):
        refuse("level" in arguments, "--level applies only with --which coefficients or --which fit.")
        refuse(specification.errors.robust, "--se and --cluster apply only to --which coefficients and --which fit.")
    if output.format != "text":
        try:
            import matplotlib  # noqa: F401
        except ImportError:
            message = 'Plot files need matplotlib. In the source folder, run: pip install ".[plot]"'
            raise LmfitError(message, "missing_extra") from None

    def work(models: list[Estimate]) -> tuple[Figure, list[Note]]:
        (model,) = models
        covariance, notes = covariance_of(model, specification.errors)
        return figure_of(model, covariance, which, output.level), [*fit_notes(model), *notes]

    with Destination(output.path or "-") as destination:
        figure, notes = with_estimates(arguments.input(data), specification, work, keep=True, measure=True)
        destination.write(_drawn(figure, output))
    return Written(tuple(notes))
