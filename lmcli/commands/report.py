"""lmfit report"""

import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from html import escape
from typing import Any, Unpack

from lmcli.commands.anova import anova_record
from lmcli.commands.arguments import Arguments, flag
from lmcli.commands.diagnose import diagnosis_record
from lmcli.commands.fit_records import Request
from lmcli.commands.keywords import Data, ErrorKeywords, LevelKeywords, ModelKeywords, Path, Texts
from lmcli.commands.plot import coefficients, grid_of
from lmcli.commands.session import with_estimates
from lmcli.diagnostics import residual_panels
from lmcli.diagnostics.coefficient_panels import MOST_INTERVALS
from lmcli.diagnostics.effect_panels import EffectPlots
from lmcli.diagnostics.effects import all_effects, level_count, name_of, shown_by_coefficients
from lmcli.errors import LmfitError, listed
from lmcli.estimators.estimate import Estimate
from lmcli.figure import Figure
from lmcli.formula.design import Term
from lmcli.inference.grid import Grid
from lmcli.linalg.covariance import Covariance
from lmcli.options import Input, Output, StandardErrors
from lmcli.plots import svg
from lmcli.render import terms
from lmcli.render.destination import Destination
from lmcli.render.report_page import Chapter, Picture, Provenance, page
from lmcli.reports import Note, Record

_MOST_EFFECTS = 24


class ReportKeywords(ModelKeywords, ErrorKeywords, LevelKeywords, total=False):
    output: Path
    own_rows: bool
    digits: int
    keep: Texts
    drop: Texts
    label: Texts
    stars: str | Sequence[float]


@dataclass(frozen=True, eq=False, repr=False)
class Page:
    """A report. A notebook shows it in a frame."""

    html: str
    notes: tuple[Note, ...]

    def save(self, path: Path) -> None:
        with Destination(os.fspath(path)) as destination:
            destination.write(self.html.encode())

    def _repr_html_(self) -> str:
        return f'<iframe sandbox srcdoc="{escape(self.html)}" style="width: 100%; height: 40em; border: 0"></iframe>'


def _or_reason[T](part: Callable[[], T]) -> T | str:
    """A model that one command refuses still gets the rest of its report."""
    try:
        return part()
    except LmfitError as error:
        if error.code != "unsupported":
            raise
        return f"Left out. {error.message.splitlines()[0]}"


def _picture(figure: Figure, narrow: bool = False) -> Picture:
    return Picture(svg.draw(replace(figure, caption=""), narrow), figure.caption)


def _titled(figure: Figure, title: str) -> Figure:
    return replace(figure, panels=tuple(replace(panel, title=title) for panel in figure.panels))


def _curves(grid: Grid, shown: Sequence[Term], covariance: Covariance, output: Output) -> list[Figure | str]:
    """A figure for each predictor in the terms, and a sentence on those that get none."""
    effects = all_effects(grid, shown)
    drawn = [effect for effect in effects if level_count(effect.of) <= MOST_INTERVALS][:_MOST_EFFECTS]
    plots = EffectPlots(grid, covariance, output.level, partial(terms.label, output=output))
    titles = [plots.label(name_of(effect.of)) for effect in drawn]
    found: list[Figure | str] = [*map(_titled, plots.figures(drawn), titles, strict=True)]
    if others := [name_of(effect.of) for effect in effects if effect not in drawn]:
        limits = f"up to {_MOST_EFFECTS} predictors, and factors of up to {MOST_INTERVALS} levels"
        found.append(f"No figure for {listed(others)}: a report draws {limits}.")
    return found


def _effects(model: Estimate, covariance: Covariance, errors: StandardErrors, output: Output) -> list[Figure | str]:
    """Of the terms that --keep and --drop leave in the table."""
    design, (grid, with_level) = model.design, grid_of(model, covariance, errors)
    aliased = {design.names[column] for column in model.fit.aliased}
    as_curves, as_coefficients = [], list[str]()
    for term, span in zip(design.terms, design.spans, strict=True):
        names = [name for name in design.names[span] if terms.kept(name, output) and name not in aliased]
        if shown_by_coefficients(grid, term):
            as_coefficients += names
        elif names:
            as_curves.append(term)
    curves = _or_reason(partial(_curves, grid, as_curves, with_level, output))
    found: list[Figure | str] = (
        [coefficients([model], [covariance], output, as_coefficients)] if as_coefficients else []
    )
    found += [curves] if isinstance(curves, str) else curves
    return found or ["Left out. The table of coefficients has no predictor of this model to vary."]


def _without_long_terms(fit: Record, model: Estimate) -> tuple[Record, list[str]]:
    """A factor of thousands of levels would bury the rest of the page."""
    spans = zip(model.design.terms, model.design.spans, strict=True)
    long = {term.label: model.design.names[span] for term, span in spans if term.width > MOST_INTERVALS}
    hidden = {*names for names in long.values()}
    lines = [
        f"Not shown, unless --keep asks: the {len(names):,} coefficients of {term}." for term, names in long.items()
    ]
    return fit | {"coefficients": [row for row in fit["coefficients"] if row["term"] not in hidden]}, lines


def _chapter(model: Estimate, errors: StandardErrors, output: Output) -> Chapter:
    (fit, *_), covariance = Request(errors, output.level).with_covariance(model)
    fit, hidden = (fit, []) if output.keep else _without_long_terms(fit, model)
    anova = _or_reason(lambda: anova_record(model, covariance, [], 2))
    found = _effects(model, covariance, errors, output)
    narrow = sum(isinstance(each, Figure) for each in found) > 1
    effects = [each if isinstance(each, str) else _picture(each, narrow) for each in found]
    if model.fit.exact or not model.fit.df_residual:
        return Chapter(fit, hidden, anova, effects, "Left out. The fit is exact, so it has no residuals to examine.")
    residuals = _picture(residual_panels.residual_figure(model, list(residual_panels.PANELS)))
    return Chapter(fit, hidden, anova, effects, diagnosis_record(model, covariance, output.level), residuals)


def _command(given: Input, formulas: Sequence[str], options: Mapping[str, Any]) -> list[str]:
    """What makes the report again: a command line, or for a table in memory, a call."""
    shown = {
        name: os.fspath(value) if isinstance(value, os.PathLike) else value
        for name, value in options.items()
        if name != "progress" and value is not None and value is not False
    }
    paths = [source for source in given.sources if isinstance(source, str)]
    if len(paths) < len(given.sources):
        arguments = ["data", *map(repr, formulas), *(f"{name}={value!r}" for name, value in shown.items())]
        return [f"lmcli.report({', '.join(arguments)})"]
    lines = [["lmfit", "report", *paths], *([formula] for formula in formulas)]
    for name, value in shown.items():
        values = value if isinstance(value, list | tuple) else [value]
        for each in [",".join(map(str, values))] if name == "stars" else values:
            lines.append([flag(name)] if each is True else [flag(name), str(each)])
    commands = list(map(shlex.join, lines))
    return [" ".join(commands)] if sum(map(len, commands)) < 80 else commands


def _data_name(given: Input) -> str:
    names = (source if isinstance(source, str) else "a table in memory" for source in given.sources)
    return listed(("standard input" if name == "-" else name for name in names), 3)


def report(data: Data, *formulas: str, **options: Unpack[ReportKeywords]) -> Page:
    """One HTML page with the rows, coefficients, analysis of variance, effects and diagnostics of each formula."""
    arguments = Arguments(options, ReportKeywords)
    given, specification = arguments.input(data), arguments.specification(formulas, several=True)
    output = arguments.output({"html": ".html .htm"})
    terms.check_options(output)

    def work(models: list[Estimate]) -> Page:
        terms.check_kept([*model.design.names for model in models], output)
        chapters = [_chapter(model, specification.errors, output) for model in models]
        html = page(
            chapters, Provenance(_data_name(given), specification.where, _command(given, formulas, options)), output
        )
        return Page(html, tuple(dict.fromkeys([*chapter.notes for chapter in chapters])))

    with Destination(output.path) if output.path else nullcontext() as destination:
        result = with_estimates(given, specification, work, keep=True, measure=True)
        if destination:
            destination.write(result.html.encode())
    return result
