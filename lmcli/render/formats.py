"""A report as text, in the format that was asked for."""

from lmcli.options import Output
from lmcli.render.screen import Screen
from lmcli.reports import Report
lazy from lmcli.render import data, latex, markdown, terminal, views, webpage


def rendered(report: Report, output: Output, screen: Screen) -> str:
    """Only the format `table` depends on the screen. The others are meant to be written as UTF-8."""
    match output.format:
        case "json":
            return data.as_json(report)
        case "csv":
            return data.as_csv(report, output.table)
        case "table":
            return terminal.render(views.tables(report, output), screen)
    writer = {"markdown": markdown, "latex": latex, "html": webpage}[output.format]
    text: str = writer.render(views.tables(report, output))
    return text


def html_fragment(report: Report, output: Output) -> str:
    """The tables with their style and no page around them, as a notebook shows them."""
    return f"<style>\n{webpage.STYLE}\n</style>\n{webpage.fragment(views.tables(report, output))}"
