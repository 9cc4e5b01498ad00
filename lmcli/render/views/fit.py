"""The tables of `lmfit fit`."""

from lmcli.options import Output
from lmcli.render import captions, side_by_side
from lmcli.render.columns import columns_of, extra_keys, listing
from lmcli.render.table import Table
from lmcli.report import Record, result_name


def _tests(results: list[Record], output: Output) -> list[Table]:
    numbered = [(f"({i}) " if len(results) > 1 else "", t) for i, r in enumerate(results, 1) for t in r["tests"]]
    names, tests = [prefix + test["hypothesis"] for prefix, test in numbered], [test for _, test in numbered]
    keys = ["F", "df1", "df2", "p_value", "stars"]
    return [Table("Wald tests", columns_of("Hypothesis", names, tests, keys, output))] if tests else []


def _summary(result: Record, output: Output) -> Table:
    keys = ["estimate", "std_error", "t", "p_value", "interval", "stars", *extra_keys(output)]
    columns = listing("", "term", result["coefficients"], keys, output) if result["coefficients"] else []
    lines = [
        *captions.fit_statistics(result, output.digits),
        *captions.errors(result),
        *captions.absorbed(result),
        *captions.baselines(result["baselines"].items()),
    ]
    return Table(result_name(result), columns, captions.rows(result), lines)


def _models(results: list[Record], output: Output) -> list[Table]:
    """The models of one group, which are fitted all or none."""
    if results[0]["fit"]["rank"] is None:
        return [Table(result_name(result), [], captions.rows(result), ["Not fitted."]) for result in results]
    main = side_by_side.table(results, output) if len(results) > 1 else _summary(results[0], output)
    return [main, *_tests(results, output)]


def tables(results: list[Record], output: Output) -> list[Table]:
    by_group: dict[tuple[str, ...], list[Record]] = {}
    for result in results:
        by_group.setdefault(tuple(result.get("group", {}).values()), []).append(result)
    return [table for group in by_group.values() for table in _models(group, output)]
