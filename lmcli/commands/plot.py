"""lmfit plot"""

from collections.abc import Collection, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import Unpack

import numpy as np

from lmcli.commands.arguments import Arguments, refuse
from lmcli.commands.keywords import Data, ErrorKeywords, LevelKeywords, ModelKeywords, OutputKeywords, Path, Texts
from lmcli.commands.session import with_estimates
from lmcli.diagnostics import residual_panels
from lmcli.diagnostics.coefficient_panels import DrawnCoefficients, coefficient_figure
from lmcli.diagnostics.effect_panels import EffectPlots
from lmcli.diagnostics.effects import chosen_effect, chosen_values
from lmcli.errors import LmfitError, listed
from lmcli.estimators.average_effects import with_average_effects
from lmcli.estimators.estimate import Estimate
from lmcli.figure import MOST_SERIES, Figure
from lmcli.inference import summary
from lmcli.inference.covariances import covariance_of
from lmcli.inference.grid import Grid
from lmcli.linalg.covariance import Covariance
from lmcli.options import PANELS, PLOT_FORMATS, Output, StandardErrors
from lmcli.render import captions, terms
from lmcli.render.destination import Destination
from lmcli.render.screen import Screen
from lmcli.reports import Note
lazy from lmcli.plots import image, svg, terminal


class PlotKeywords(ModelKeywords, ErrorKeywords, OutputKeywords, LevelKeywords, total=False):
    which: Texts
    of: str
    within: str
    at: Texts
    own_rows: bool
    keep: Texts
    drop: Texts
    label: Texts


def _plot_output(arguments: Arguments) -> Output:
    output = arguments.output(PLOT_FORMATS)
    if output.format in ("png", "pdf") and not find_spec("matplotlib"):
        message = 'PNG and PDF files need matplotlib. Write SVG, or in the source folder run: pip install ".[plot]"'
        raise LmfitError(message, "missing_extra")
    return output


@np.errstate(all="ignore")
def _drawn(figure: Figure, output: Output) -> bytes:
    if output.format == "svg":
        return svg.draw(figure).encode()
    if output.format != "text":
        return image.draw(figure, output.format)
    screen = Screen.of_output(output.path)
    return screen.encode(terminal.draw(figure, width=screen.width, colour=screen.colour, unicode=screen.unicode) + "\n")


@dataclass(frozen=True, eq=False, repr=False)
class Plot:
    """A figure. It prints as text, and a notebook shows it as SVG."""

    figure: Figure
    notes: tuple[Note, ...]

    def save(self, path: Path, format: str | None = None) -> None:
        """Write a .png, .svg, .pdf or .txt file."""
        output = _plot_output(Arguments({"output": path, "format": format}, OutputKeywords))
        with Destination(output.path or "") as destination:
            destination.write(_drawn(self.figure, output))

    def __repr__(self) -> str:
        return _drawn(self.figure, Output("text")).decode().rstrip("\n")

    def _repr_svg_(self) -> str:
        return _drawn(self.figure, Output("svg")).decode()


def _panels(chosen: tuple[str, ...]) -> tuple[str, ...]:
    numbered = {str(number): name for number, name in enumerate(PANELS, 1)}
    names = [numbered.get(name := word.strip().lower(), name) for text in chosen for word in text.split(",")]
    for name in names:
        refuse(name not in PANELS, f"There is no panel {name}. For --which, choose from {', '.join(PANELS)}.")
    return tuple(dict.fromkeys(names))


def _which(arguments: Arguments, formulas: int) -> tuple[str, ...]:
    """The panels, which other options imply if --which is not given."""
    of_fit = "of" in arguments or "within" in arguments or "at" in arguments
    of_coefficients = "keep" in arguments or "drop" in arguments
    implied = ("coefficients",) * (of_coefficients or formulas > 1) + ("fit",) * of_fit
    which = _panels(arguments.texts("which")) or implied or PANELS[:4]
    refuse(of_fit and "fit" not in which, "--of, --within and --at apply only to --which fit.")
    refuse(of_coefficients and "coefficients" not in which, "--keep and --drop apply only to --which coefficients.")
    refuse(formulas > 1 and which != ("coefficients",), "Only --which coefficients takes several formulas.")
    refuse(formulas > MOST_SERIES, f"More than {MOST_SERIES} models cannot be told apart in one figure.")
    if not {"coefficients", "fit"} & set(which):
        refuse("level" in arguments, "--level applies only with --which coefficients or --which fit.")
        refuse(arguments.errors().robust, "--se and --cluster apply only to --which coefficients and --which fit.")
    return which


def coefficients(
    models: Sequence[Estimate], covariances: Sequence[Covariance], output: Output, only: Collection[str] = ()
) -> Figure:
    """The intercept would squeeze the others, so it is drawn only if it is alone or --keep asks for it."""
    terms.check_kept([*model.design.names for model in models], output)
    intercept = output.keep or all(model.design.width == model.design.intercept for model in models)
    found, factors = [], list[str]()
    for number, (model, covariance) in enumerate(zip(models, covariances, strict=True), 1):
        design = model.design
        table = summary.coefficient_table(model, covariance, output.level)[0 if intercept else design.intercept :]
        table = [row for row in table if not only or row["term"] in only]
        rows = {row["term"]: row for row in table if terms.kept(row["term"], output)}
        found.append(DrawnCoefficients(f"({number}) {design.formula.text}", design, rows))
        factors += terms.levelled_factors({"formula": design.formula.text, "baselines": design.baselines})
    return coefficient_figure(found, output.level, partial(terms.label, output=output, factors=factors))


def grid_of(model: Estimate, covariance: Covariance, errors: StandardErrors) -> tuple[Grid, Covariance]:
    """With absorbed effects, the level of a curve needs a covariance that includes their average."""
    averaged = with_average_effects(model)
    return Grid(averaged), covariance_of(averaged, errors)[0] if model.blocks.effects else covariance


def _errors_caption(covariances: Sequence[Covariance]) -> str:
    kinds = dict.fromkeys(captions.error_kind(summary.covariance_record(each)) for each in covariances)
    return "" if list(kinds) == ["classical"] else f"Standard errors: {', '.join(kinds)}."


def _font_notes(figure: Figure, output: Output) -> list[Note]:
    if output.format not in ("png", "pdf") or not (missing := image.missing_characters(figure)):
        return []
    message = f"The font has no {listed(missing)}, so boxes stand in their place. An .svg file shows any character."
    return [Note("missing_characters", message)]


def plot(data: Data, *formulas: str, **options: Unpack[PlotKeywords]) -> Plot:
    """Draw R's four diagnostic panels, the coefficients of one or more formulas, or the fit along one predictor."""
    arguments = Arguments(options, PlotKeywords)
    specification, output = arguments.specification(formulas, several=True), _plot_output(arguments)
    which = _which(arguments, len(formulas))
    diagnostic = [name for name in which if name in residual_panels.PANELS]
    terms.check_options(output)

    def work(models: list[Estimate]) -> Plot:
        covariances, notes = zip(*(covariance_of(model, specification.errors) for model in models), strict=True)
        parts = []
        # The diagnostic panels come from one pass, and stand together where the first was asked for.
        for name in which:
            if name == "coefficients":
                parts.append(coefficients(models, covariances, output))
            elif name == "fit":
                grid, covariance = grid_of(models[0], covariances[0], specification.errors)
                effect = chosen_effect(grid, arguments.text("of"), arguments.text("within"))
                at, label = chosen_values(grid, effect, arguments.texts("at")), partial(terms.label, output=output)
                parts += EffectPlots(grid, covariance, output.level, label, at).figures([effect])
            elif name == diagnostic[0]:
                parts.append(residual_panels.residual_figure(models[0], diagnostic))
        title = captions.models([model.design.formula.text for model in models])
        sentences = [*(part.caption for part in parts), _errors_caption(covariances)]
        figure = Figure.of([*part.panels for part in parts], *sentences, title=title)
        every = (*map(summary.fit_notes, models), *notes, _font_notes(figure, output))
        return Plot(figure, tuple(dict.fromkeys([*found for found in every])))

    with Destination(output.path) if output.path else nullcontext() as destination:
        of_rows = which != ("coefficients",)
        result = with_estimates(arguments.input(data), specification, work, keep=of_rows, measure="fit" in which)
        if destination:
            destination.write(_drawn(result.figure, output))
    return result
