"""Several models as the columns of one table, the way journals print them."""

import math
import re
from collections import Counter
from collections.abc import Iterator

from lmcli.errors import listed
from lmcli.options import Output
from lmcli.render import captions, terms
from lmcli.render.columns import HEADINGS, bootstrap_cells, extra_keys
from lmcli.render.table import Table, TableColumn, estimate, number, p_value, stars
from lmcli.reports import Record, result_name

_Row = tuple[str, list[str]]
_STATISTICS = frozendict(
    nobs="n",
    r_squared="R²",
    adj_r_squared="Adjusted R²",
    within_r_squared="Within R²",
    sigma="Residual SE",
    aic="AIC",
    cv_rmse="Cross-validated RMSE",
    cv_r_squared="Cross-validated R²",
)
_INSTRUMENT_TESTS = (
    ("min_first_stage_f", "First-stage F", number),
    ("wu_hausman_p", "Wu-Hausman p", p_value),
    ("sargan_p", "Sargan p", p_value),
)


def _response(result: Record) -> str:
    return re.split(r"~(?=(?:[^`]*`[^`]*`)*[^`]*$)", result["formula"], maxsplit=1)[0].strip()


def _centred(result: Record) -> bool:
    return bool(result["intercept"] or result["absorbed"])


def _same_rows(results: list[Record]) -> bool:
    """Models of one response can drop as many rows, but other ones. Their total sums of squares then differ."""
    if len({result["fit"]["nobs"] for result in results}) > 1:
        return False
    plain = (r for r in results if r["rows"]["dropped"] and _centred(r) and "offset(" not in r["formula"])
    totals = [result["fit"]["ss_total"] or 0.0 for result in plain]
    return not totals or math.isclose(min(totals), max(totals), rel_tol=1e-7)


def _by_term(result: Record) -> dict[tuple[str, int], Record]:
    """A name can repeat within a model, so its occurrences are numbered."""
    seen: Counter[str] = Counter()
    found = {}
    for row in result["coefficients"]:
        seen[row["term"]] += 1
        found[row["term"], seen[row["term"]]] = row
    return found


def _coefficient_cells(row: Record, output: Output, draws: int | None) -> list[str]:
    digits = output.digits
    p, marks = bootstrap_cells(row, draws, output) if draws else ("", stars(row["p_value"], output.stars))
    cells = [
        estimate(row["estimate"], digits) + marks,
        f"({number(row['std_error'], digits)})",
        *([f"[{p}]"] if draws else []),
        *(number(row[key], digits) for key in extra_keys(output)),
    ]
    return cells if row["estimate"] is not None else [cells[0]] + [""] * (len(cells) - 1)


def _coefficient_rows(results: list[Record], output: Output, bootstrap: bool) -> Iterator[_Row]:
    found = list(map(_by_term, results))
    factors = [factor for result in results for factor in terms.levelled_factors(result)]
    beneath = [""] * (1 + bootstrap) + [f"  {HEADINGS[key][0]}" for key in extra_keys(output)]
    blank = [""] * (1 + len(beneath))
    for key in dict.fromkeys(key for by_term in found for key in by_term if terms.kept(key[0], output)):
        cells = [
            _coefficient_cells(by_term[key], output, result["covariance"]["draws"]) if key in by_term else blank
            for by_term, result in zip(found, results, strict=True)
        ]
        names = [terms.label(key[0], output, factors), *beneath]
        yield from zip(names, map(list, zip(*cells, strict=True)), strict=True)


def _statistic_rows(results: list[Record], output: Output, keys: list[str]) -> list[_Row]:
    absorbed = [[entry["term"] for entry in result["absorbed"]] for result in results]
    rows = [
        (f"Absorbed: {terms.label(term, output)}", ["yes" if term in own else "no" for own in absorbed])
        for term in dict.fromkeys(term for own in absorbed for term in own)
    ]
    statistics = [(key, _STATISTICS[key], number) for key in keys] + [*_INSTRUMENT_TESTS]
    holders = [{**result["fit"], **(result.get("instruments") or {})} for result in results]
    for key, name, written in statistics:
        cells = ["" if holder.get(key) is None else written(holder[key], output.digits) for holder in holders]
        rows += [(name, cells)] if any(cells) else []
    return rows


def _by_model(prefix: str, texts: list[str]) -> list[str]:
    """One line if the text is the same for every model, and else one for each."""
    if len(set(texts)) == 1:
        return [f"{prefix}: {texts[0]}"]
    return [f"{prefix}:", *(f"  ({index}) {text}" for index, text in enumerate(texts, 1))]


def _method_lines(results: list[Record], output: Output, bootstrap: bool) -> list[str]:
    errors = [
        captions.error_kind(covariance) + (f", {covariance['df']:,} df" if covariance["clusters"] else "")
        for covariance in (result["covariance"] for result in results)
    ]
    uncentred = [f"({index})" for index, result in enumerate(results, 1) if not _centred(result)]
    return [
        *([f"R² is against zero in {listed(uncentred)}: no intercept"] if uncentred else []),
        *captions.weights(results[0]),
        *captions.baselines(results, output),
        *_by_model("Standard errors in brackets", errors),
        *(["Wild cluster bootstrap p-values in square brackets, and as stars"] if bootstrap else []),
        *captions.star_legend(output),
    ]


def table(results: list[Record], output: Output) -> Table:
    responses = list(map(_response, results))
    labels = [terms.label(response, output) for response in responses]
    one_response = len({"".join(response.split()) for response in responses}) == 1
    lines = [f"({index}) {result['formula']}" for index, result in enumerate(results, 1)]
    keys = list(_STATISTICS)
    # A row of a table invites comparison along it, so it holds only what can be compared.
    if not (one_response and _same_rows(results)):
        keys = ["nobs"]
        for index, result in enumerate(results):
            found = (key for key in ("r_squared", "within_r_squared", "cv_rmse") if result["fit"].get(key) is not None)
            lines[index] += "".join(f"   {_STATISTICS[k]} {number(result['fit'][k], output.digits)}" for k in found)
        differing = "rows" if one_response else "responses"
        lines.append(f"The {differing} differ, so R² and AIC are not comparable between the models.")
    bootstrap = any(result["covariance"]["draws"] for result in results)
    sections = [
        [] if one_response else [("Response", labels)],
        list(_coefficient_rows(results, output, bootstrap)),
        _statistic_rows(results, output, keys),
    ]
    rows = [row for section in sections for row in section]
    columns = [TableColumn("", [name for name, _ in rows], "text")]
    columns += [TableColumn(f"({i + 1})", [cells[i] for _, cells in rows], "model") for i in range(len(results))]
    title = result_name(results[0] | {"formula": f"Models of {listed(dict.fromkeys(labels))}"})
    used = {captions.rows(result) for result in results}
    rules = {len(sections[0]), len(sections[0]) + len(sections[1])} - {0}
    lines += _method_lines(results, output, bootstrap)
    return Table(title, columns, used.pop() if len(used) == 1 else "", lines, tuple(sorted(rules)))
