"""Which tables show a report. Each command has a module of its name here, with `tables(results, output)`."""

from importlib import import_module

from lmcli.options import Output
from lmcli.render import terms
from lmcli.render.table import Table
from lmcli.reports import Report


def tables(report: Report, output: Output) -> list[Table]:
    terms.check_options(output)
    view = import_module(f"{__name__}.{report.command}")
    return [table.spelled() for table in view.tables(report.results, output)]
