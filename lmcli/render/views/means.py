"""The tables of `lmfit means`."""

import re
from collections.abc import Iterator
from itertools import groupby

from lmcli.errors import listed
from lmcli.options import Output
from lmcli.render import captions, terms
from lmcli.render.columns import columns_of, interval
from lmcli.render.table import Table, TableColumn, estimate, number
from lmcli.reports import Record

_METHODS = frozendict(
    tukey="p-values and intervals are Tukey-adjusted",
    dunnett="p-values and intervals are Dunnett-adjusted",
    holm="p-values are Holm-adjusted and intervals Bonferroni-adjusted",
    bonferroni="p-values and intervals are Bonferroni-adjusted",
    none="p-values and intervals are not adjusted",
)


def _name(text: str, output: Output) -> str:
    """Of a factor or several. Beside its levels, `factor(dose)` reads better as `dose`."""
    labelled = terms.label(text, output)
    return labelled if labelled != text else terms.label(re.sub(r"\bfactor\(([^(),]+)\)", r"\1", text), output)


def _table(
    title: str, result: Record, rows: list[Record], columns: list[TableColumn], output: Output, lines: list[str]
) -> Table:
    """With --within, each level's rows are a block, and the first of them names it."""
    rules: list[int] = []
    if result["within"]:
        names: list[str] = []
        for level, run in groupby(row["within"] for row in rows):
            rules.append(len(names))
            names += [terms.label(level, output), *[""] * (len(list(run)) - 1)]
        columns = [TableColumn(_name(result["within"], output), names, "text"), *columns]
        # Blocks of one row need nothing between them.
        rules = rules[1:] if len(rules) < len(rows) else []
    aside = captions.rows(result) if title == result["formula"] else ""
    return Table(title, columns, aside, lines, tuple(rules))


def _undone(heading: str, key: str, rows: list[Record], output: Output) -> list[TableColumn]:
    """Estimates and intervals on the response's scale."""
    values, lows, highs = ([row[key + end] for row in rows] for end in ("", "_low", "_high"))
    cells = [estimate(value, output.digits) for value in values]
    return [TableColumn(heading, cells, values=values), *interval(lows, highs, output)]


def _method(result: Record, output: Output) -> list[str]:
    parts = [f"Slopes on {terms.label(result['slope'], output)}" if result["slope"] else "Marginal means"]
    if result["averaged"]:
        parts.append(f"averaged equally over {listed(_name(name, output) for name in result['averaged'])}")
    for name, run in groupby(result["at"], lambda row: row["column"]):
        values = [row["value"] for row in run]
        parts.append(f"{'at' if len(values) == 1 else 'averaged over'} {terms.label(name, output)} = {listed(values)}")
    held = [
        f"{terms.label(name, output)} = {mean if isinstance(mean, str) else number(mean, output.digits)}"
        for name, mean in result["held"].items()
    ]
    return [", ".join(parts), *([f"Held at the mean: {listed(held)}"] if held else [])]


def _means(result: Record, rows: list[Record], output: Output) -> Table:
    names = [terms.label(row["level"], output) for row in rows]
    keys = ["estimate", "std_error", *([] if result["response"] else ["interval"])]
    columns = columns_of(_name(result["of"], output), names, rows, keys, output)
    lines = _method(result, output)
    if result["response"]:
        response = terms.label(result["response"], output)
        columns += _undone(response, "response", rows, output)
        lines.append(f"{response} and its interval are the estimates transformed back: medians, not means")
    if any(row["letters"] for row in rows):
        columns.append(TableColumn("Group", [row["letters"] or "" for row in rows], "text"))
        scope = f"Within each {_name(result['within'], output)}, levels" if result["within"] else "Levels"
        lines.append(f"{scope} that share no letter differ at p < {1 - output.level:.6g}")
    lines += [*captions.errors(result), *captions.absorbed(result, output)]
    return _table(result["formula"], result, rows, columns, output, lines)


def _pairs(result: Record, rows: list[Record], output: Output) -> Iterator[Table]:
    def named(joint: str) -> list[str]:
        return [f"{terms.label(row['first'], output)} {joint} {terms.label(row['second'], output)}" for row in rows]

    scope = f" within each {_name(result['within'], output)}" if result["within"] else ""
    method = f"{_METHODS[result['adjust']]}{scope}, on {result['covariance']['df']:,} df"
    columns = columns_of("", named("-"), rows, ["estimate", "std_error", "t", "p_value", "interval", "stars"], output)
    yield _table("Differences", result, rows, columns, output, [method, *captions.unusual_stars(output)])
    if any(row["ratio"] is not None for row in rows):
        names, *tests = columns_of("", named("/"), rows, ["p_value", "stars"], output)
        columns = [names, *_undone("Ratio", "ratio", rows, output), *tests]
        yield _table(f"Ratios of {terms.label(result['response'], output)}", result, rows, columns, output, [])


def tables(results: list[Record], output: Output) -> list[Table]:
    (result,) = results
    terms.check_kept((row["level"] for row in result["means"]), output)
    means = [row for row in result["means"] if terms.kept(row["level"], output)]
    shown = {row["level"] for row in means} | {result["control"]}
    pairs = [row for row in result["pairs"] if row["first"] in shown and row["second"] in shown]
    return [_means(result, means, output), *(_pairs(result, pairs, output) if pairs else ())]
