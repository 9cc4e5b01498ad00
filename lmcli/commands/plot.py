"""lmfit plot"""

from collections.abc import Sequence

from lmcli.commands.deliver import tell_notes
from lmcli.commands.session import with_models
from lmcli.diagnostics.panels import figure_of
from lmcli.errors import LmfitError
from lmcli.estimators.model import Model
from lmcli.figure import Figure
from lmcli.inference.sandwich import covariance_of
from lmcli.inference.summary import fit_notes
from lmcli.options import Input, Output, Specification
from lmcli.render.destination import Destination
from lmcli.render.screen import Screen
from lmcli.report import Note


def _drawn(figure: Figure, output: Output) -> bytes:
    if output.format != "text":
        from lmcli.plots import image

        return image.draw(figure, output.format)
    from lmcli.plots import terminal

    screen = Screen.of_output(output.path)
    return screen.encode(terminal.draw(figure, width=screen.width, colour=screen.colour, unicode=screen.unicode) + "\n")


def run(given: Input, specification: Specification, output: Output, which: Sequence[str]) -> int:
    if specification.errors.robust and not {"coefficients", "fit"} & set(which):
        raise LmfitError("--se and --cluster apply only to --which coefficients and --which fit.")
    if output.format != "text":
        try:
            import matplotlib  # noqa: F401
        except ImportError:
            raise LmfitError('Plot files need matplotlib. In the source folder, run: pip install ".[plot]"') from None

    def work(models: list[Model]) -> tuple[Figure, list[Note]]:
        (model,) = models
        covariance, notes = covariance_of(model, specification.errors)
        return figure_of(model, covariance, which, output.level), [*fit_notes(model), *notes]

    with Destination(output.path) as destination:
        figure, notes = with_models("plot", given, specification, work, keep=True)
        destination.write(_drawn(figure, output))
    tell_notes(notes, output)
    return 0
