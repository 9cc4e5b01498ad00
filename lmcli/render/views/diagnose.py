"""The tables of `lmfit diagnose`."""

from lmcli.options import Output
from lmcli.render import captions, findings, terms
from lmcli.render.columns import listing
from lmcli.render.table import Table, TableColumn, number, p_value
from lmcli.reports import Record


def tables(results: list[Record], output: Output) -> list[Table]:
    (result,) = results
    found = findings.of(result, output.digits)
    columns = [
        TableColumn("", [finding.name for finding in found], "text"),
        TableColumn("Value", [number(finding.value, output.digits) for finding in found]),
        TableColumn(
            "p", [p_value(finding.p, output.digits) if finding.p is not None else "" for finding in found], "p"
        ),
        TableColumn("Size", [finding.size for finding in found], "text"),
    ]
    readings = [f"{'!' if finding.concern else ' '} {finding.reading}" for finding in found if finding.reading]
    shown = [
        Table(result["formula"], columns, captions.rows(result), captions.fit_statistics(result, output.digits)),
        Table("Reading", [], lines=readings),
        Table("Collinearity", listing("", "term", terms.shown(result["collinearity"], output), ["gvif", "df"], output)),
        Table(
            "Most influential rows",
            listing("Row", "row", result["influential"], ["cooks_distance", "leverage", "stud_residual"], output),
        ),
    ]
    return [table for table in shown if table.lines or any(column.cells for column in table.columns)]
