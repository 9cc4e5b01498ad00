"""The tables of `lmfit fit`."""

from lmcli.options import Output
from lmcli.render import captions, side_by_side, terms
from lmcli.render.columns import bootstrap_cells, columns_of, extra_keys, listing
from lmcli.render.table import Table, TableColumn
from lmcli.reports import Record, result_name

_ESTIMATE_KEYS = ["estimate", "std_error", "t", "p_value", "interval", "stars"]
_TEST_KEYS = ["F", "df1", "df2", "p_value", "stars"]


def _requested(results: list[Record], output: Output, key: str, name: str, keys: list[str], title: str) -> list[Table]:
    """What --test or --estimate asked for, numbered by model if there are several."""
    found = [(f"({i}) " * (len(results) > 1), row) for i, r in enumerate(results, 1) for row in r.get(key, ())]
    names, rows = [prefix + terms.label(row[name], output) for prefix, row in found], [row for _, row in found]
    return [Table(title, columns_of(name.capitalize(), names, rows, keys, output))] if rows else []


def _summary(result: Record, output: Output) -> Table:
    rows = terms.shown(result["coefficients"], output, terms.levelled_factors(result) if output.label else ())
    columns = listing("", "term", rows, [*_ESTIMATE_KEYS, *extra_keys(output)], output) if rows else []
    if (draws := result["covariance"]["draws"]) and rows:
        cells, marks = map(list, zip(*(bootstrap_cells(row, draws, output) for row in rows), strict=True))
        place = [column.kind for column in columns].index("stars")
        columns[place : place + 1] = TableColumn("Boot. p", cells, "p"), TableColumn("", marks, "stars")
    hidden = len(result["coefficients"]) - len(rows)
    lines = [
        *captions.fit_statistics(result, output.digits),
        *captions.instruments(result, output),
        *captions.errors(result),
        *([f"Boot. p and the stars are from {draws:,} draws of the wild cluster bootstrap"] if draws else []),
        *captions.absorbed(result, output),
        *captions.baselines([result], output),
        *([f"Not shown: {hidden:,} of {len(result['coefficients']):,} coefficients"] if hidden else []),
        *captions.unusual_stars(output),
    ]
    return Table(result_name(result), columns, captions.rows(result), lines)


def _models(results: list[Record], output: Output) -> list[Table]:
    """The models of one group."""
    fitted = [result for result in results if result["fit"]["rank"] is not None]
    found = [Table(result_name(r), [], captions.rows(r), ["Not fitted."]) for r in results if r["fit"]["rank"] is None]
    if not fitted:
        return found
    return [
        side_by_side.table(fitted, output) if len(fitted) > 1 else _summary(fitted[0], output),
        *_requested(fitted, output, "estimates", "expression", _ESTIMATE_KEYS, "Functions of the coefficients"),
        *_requested(fitted, output, "tests", "hypothesis", _TEST_KEYS, "Wald tests"),
        *found,
    ]


def tables(results: list[Record], output: Output) -> list[Table]:
    terms.check_kept((row["term"] for result in results for row in result["coefficients"]), output)
    by_group: dict[tuple[str, ...], list[Record]] = {}
    for result in results:
        by_group.setdefault(tuple(result.get("group", {}).values()), []).append(result)
    return [table for group in by_group.values() for table in _models(group, output)]
