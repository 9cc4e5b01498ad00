"""Advice can be followed: what each message suggests is taken from its text, and run.

A case is a command line, the error's code or None for a note, and a pattern whose group is the advice. The advice
is added to the command line, or takes the place of `old` there.
"""

import json
import re
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

import lmcli
from lmcli.cli.app import COMMANDS, command_named
from tests.conftest import FIXTURES
from tests.tables import ANSCOMBE_4, write

X = [2, 5, 0, 3, 9, 4, 7, 1, 8, 6, 12, 10]
Y = [1.5, 3.1, 4.2, 2.6, 7.3, 5.1, 6.4, 0.9, 8.8, 4.7, 9.9, 7.2]


def beside_y(x):
    return {"y": Y, "x": x}


FILES = {
    "d.csv": beside_y(X) | {"w": [1, 2, -1, *[3] * 9], "g": [*"abc"] * 4, "block": [1, 2, 3, 4] * 3},
    "names.csv": {"y": Y, "Mkt-RF": X, "body mass": X[::-1], "2014": Y[::-1], "1960": [x + 1 for x in X]},
    "infinite.csv": beside_y([*X[1:], "Inf"]),
    "dash.csv": beside_y([*X[1:], "n.d."]),
    "sentinel.csv": {"y": Y * 3, "x": [*X[2:], -9999, -9999] * 3},
    "unknown.csv": beside_y(["a", "b", "NULL"] * 4),
    "cased.csv": beside_y(["north", "North", "south"] * 4),
    "dotted.csv": beside_y(["Ltd", "Ltd.", "plc"] * 4),
    "zips.csv": beside_y(["02134", "10001", "02139"] * 4),
    "namibia.csv": beside_y(["NA", "NO", "NZ"] * 4),
    "compact.csv": beside_y([20240101 + 100 * month for month in range(12)]),
    "two-digit.csv": beside_y([f"{13 + x}/03/{55 + 2 * x}" for x in X]),
    "either-way.csv": beside_y([f"{x % 9 + 1:02}/{x % 7 + 1:02}/2024" for x in X]),
    "fiscal.csv": {"y": Y, "id": [*"ab"] * 6, "end": [f"{2010 + i // 2}-0{3 + i % 2}-28" for i in range(12)]},
    "latin.csv": "y,x\n1,caf\xe9\n2,bar\n4,caf\xe9\n3,bar\n".encode("cp1252"),
    "wide.csv": "y,x\n1,2\n2,3\n4,7\n3,3\n".encode("utf-16-le"),
    "escaped.csv": 'y,x,note\n1,2,"a \\"b, c\\" d"\n2,3,e\n4,7,f\n3,3,g\n',
    "bare.csv": "1,2\n2,3\n4,7\n3,3\n",
    "total.csv": {"y": [*Y, round(sum(Y), 1)], "x": [*X, sum(X)]},
    "labelled.csv": {"shop": [*"abcdefghijkl", "Total"], "y": [*Y, round(sum(Y), 1)], "x": [*X, sum(X)]},
    "fitted.csv": beside_y(X) | {"fitted": X},
    "anscombe.csv": ANSCOMBE_4,
    "parts/1.csv": beside_y(X),
    "parts/2.csv": beside_y([*X[:-1], 90]),
    "new.csv": {"x": [1, 2], "g": ["a", "z"]},
}


class Case(NamedTuple):
    command: str
    code: str | None
    pattern: str
    old: str | None = None


WHERE, FORMULA = r"(--where '[^']*')", r"""[Ww]rite ['"](.*?)['"]\."""
ROWS = [
    Case("d.csv 'y ~ log(x)'", "not_finite", WHERE),
    Case("d.csv 'y ~ I(log(block) / x)'", "not_finite", WHERE),
    Case("d.csv 'y ~ poly(log(x), 2)'", "not_finite", WHERE),
    Case("d.csv 'y ~ g' --weights 1/x^2", "not_finite", WHERE),
    Case("infinite.csv 'y ~ x'", "not_finite", WHERE),
    Case("d.csv 'y ~ x' --weights w", "negative_weight", WHERE),
    Case("diagnose anscombe.csv 'y ~ x'", None, r"(--where\s+'row_number\(\)\s+!=\s+8')"),
    Case("diagnose parts 'y ~ x'", None, r"(--where\s+'row_number\(\)\s+!=\s+24')"),
    Case("total.csv 'y ~ x'", "summary_row", WHERE),
    Case("total.csv 'y ~ x'", "summary_row", r"(--totals keep)"),
    Case("labelled.csv 'y ~ x'", None, r"(--totals keep)"),
]
CELLS = [
    Case("dash.csv 'y ~ x'", "not_numbers", r"(--na '.*?')"),
    Case("dash.csv 'y ~ x'", "not_numbers", r"write (factor\(x\))", "x"),
    Case("sentinel.csv 'y ~ x'", None, r"(--na[ =]\S*\d'?)"),
    Case("unknown.csv 'y ~ x'", None, r"(--na '.*?')"),
    Case("cased.csv 'y ~ x'", None, r"write (tolower\(x\))", "x"),
    Case("dotted.csv 'y ~ x'", None, r"write (ifelse.*)\.", "x"),
    Case("zips.csv 'y ~ x'", None, r"write (factor\(x\))", "x"),
    Case("namibia.csv 'y ~ 1' --by x", "ambiguous", r"(--na '')"),
    Case("namibia.csv 'y ~ 1' --cluster x", "ambiguous", r"(--na NA)"),
    Case("compact.csv 'y ~ x'", None, r"(--date-format '.*?')"),
    Case("compact.csv 'y ~ quarter(x)'", "not_dates", r"(--date-format '.*?')"),
    Case("two-digit.csv 'y ~ x'", "ambiguous", r"(--first-year \d+)"),
    Case("either-way.csv 'y ~ x'", "ambiguous", r"(--date-format '.*?')"),
    Case("latin.csv 'y ~ x'", "encoding", r"(--encoding \w+)"),
    Case("wide.csv 'y ~ x'", "encoding", r"(--encoding [\w-]+)"),
    Case("escaped.csv 'y ~ x'", "ragged_row", r"(--escape '.*?')"),
    Case("bare.csv 'V1 ~ V2'", "unknown_column", r"(--no-header)"),
]
FORMULAS = [
    Case("d.csv 'y ~ blok'", "unknown_column", r"Did you mean (\w+)\?", "blok"),
    Case("d.csv 'y ~ sqr(x)'", "invalid_formula", r"Did you mean (\w+)\?", "sqr"),
    Case("d.csv 'y ~ ln(x + 1)'", "invalid_formula", r"Write (.*)\.", "ln(x + 1)"),
    Case("firms.csv 'y ~ l(x, 2)' --time year --panel firm", "invalid_formula", r"Write (.*)\.", "l(x, 2)"),
    Case("d.csv 'y ~ x^2'", "invalid_formula", r"Write (.*)\.", "x^2"),
    Case("d.csv 'y ~ g - offset(x)'", "invalid_formula", r"as in (.*)\.", "- offset(x)"),
    Case("d.csv 'y ~ i(block, 2)'", "invalid_formula", r"reference: (.*)\.", "i(block, 2)"),
    Case("d.csv 'y ~ i(g, ref = b)'", "invalid_formula", r"quotes: (.*)\.", "ref = b"),
    Case("d.csv 'y ~ relevel(factor(block), ref = 2)'", "invalid_formula", r"quotes: (.*)\.", "ref = 2"),
    Case("names.csv 'y ~ Mkt-RF + I(Mkt-RF^2)'", "invalid_formula", FORMULA, "y ~ Mkt-RF + I(Mkt-RF^2)"),
    Case("names.csv '2014 ~ 1960'", "invalid_formula", r"backticks: '(.*)'", "2014 ~ 1960"),
    Case("names.csv 'y ~ 1960'", "invalid_formula", r"backticks: (`.*?`)", "1960"),
    Case("names.csv 'log(2014) ~ log(1960)'", "invalid_formula", FORMULA, "log(2014) ~ log(1960)"),
    Case("names.csv 'y ~ 1' --where '1960 > 3'", "invalid_formula", FORMULA, "1960 > 3"),
    Case("names.csv 'y ~ 1' --weights Mkt-RF^2", "invalid_formula", FORMULA, "Mkt-RF^2"),
    Case("sales.csv 'y ~ x' --where 'date > 2024-01-15'", "invalid_formula", r'quotes: (".*")', "2024-01-15"),
    *(
        Case(f"schooling.csv '{formula}'", "ambiguous", FORMULA, formula)
        for formula in (
            "wage ~ educ + exper | miles + exper",
            "wage ~ educ + log(size) | fees + log(size)",
            "wage ~ educ | miles",
            "wage ~ educ | log(fees + 9)",
        )
    ),
    Case("schooling.csv 'wage ~ educ | miles'", "ambiguous", r"write (\| factor.*)\.", "| miles"),
    Case("anova d.csv 'y ~ g + block'", None, r"write (factor\(block\))", "block"),
]
TIME = [
    Case("sales.csv 'y ~ lag(x)'", "needs_time", r"(--time 'row.*?')"),
    Case("sales.csv 'y ~ x' --se dk", "needs_time", r"(--time 'row.*?')"),
    Case("sales.csv 'y ~ x' --se hac", "not_in_time_order", r"Give (--time \w+)"),
    Case("sales.csv 'y ~ x' --se hac", "not_in_time_order", r"(--time 'row.*?')"),
    Case("fiscal.csv 'y ~ lag(y)' --panel id --time end", "no_rows", r"--time '(.*?)'", "end"),
]
OPTIONS = [
    Case("d.csv 'y ~ x' --robust", "invalid_option", r"Use (--se \w+)", "--robust"),
    Case("d.csv 'y ~ x' --subset x>1", "invalid_option", r"Use (--where)", "--subset"),
    Case("d.csv 'y ~ x' --cluster=g,block", "invalid_option", r"give (--cluster .*?)\.", "--cluster=g,block"),
    Case("d.csv 'y ~ x' --cluster g", None, r"(--bootstrap \d+)"),
    Case("d.csv 'y ~ x | g + block' --se hc3", "unsupported", r"Use (hc1)", "hc3"),
    Case("d.csv 'y ~ x' --test x=1 --format csv", None, r"add (--table tests)"),
    Case("d.csv 'y ~ x' --estimate 2*x --format csv", None, r"add (--table estimates)"),
    Case("d.csv 'y ~ x' --label=x", "invalid_option", r"Write (--label '.*')", "--label=x"),
    Case("anova d.csv 'y ~ x + g' --se hc1", "invalid_option", r"Use (--type 2)"),
    Case("select d.csv 'y ~ x + g'", None, r"add (--cv \d+)"),
    Case("select d.csv 'y ~ poly(x, 5) + g + factor(block) + w'", "no_rows", r"use (--method lasso)"),
    Case("plot d.csv 'y ~ x + w + block' --which fit", "invalid_option", r"as in (--of '.*?')"),
    Case("augment fitted.csv 'y ~ x'", "duplicate_column", r"as in (--prefix \w+)"),
    Case("predict m.json new.csv", "unseen_level", r"use (--unseen missing)"),
    Case("predict m.json new.csv --unseen missing --interval prediction", "needs_weights", r"as in (--weights 1)"),
]


def followed(arguments, case, advice):
    if case.old is None:
        return [*arguments, *shlex.split(advice)]
    place = max(index for index, argument in enumerate(arguments) if case.old in argument)
    mended = shlex.split(advice) if case.old.startswith("--") else [arguments[place].replace(case.old, advice)]
    return [*arguments[:place], *mended, *arguments[place + 1 :]]


@pytest.mark.parametrize("case", [*ROWS, *CELLS, *FORMULAS, *TIME, *OPTIONS], ids=lambda case: case.command)
def test_the_advice_works(lmfit, case):
    arguments = shlex.split(case.command)
    for name, content in FILES.items():
        write(name, content)
    for name in {"firms.csv", "sales.csv", "schooling.csv"}.intersection(arguments):
        shutil.copy(FIXTURES / name, name)
    if "m.json" in arguments:
        lmfit.out("d.csv", "y ~ x + g", "--weights", "block", "--save", "m.json")
    run = lmfit(*arguments)
    assert run.status == (2 if case.code else 0), run.err
    assert not case.code or run.err.splitlines()[0].endswith(f"[{case.code}]"), run.err
    advice = re.search(case.pattern, run.out + run.err)
    assert advice, run.out + run.err
    again = lmfit(*followed(arguments, case, " ".join(advice[1].split())))
    assert again.status == 0, again.err
    assert again.out
    assert advice[0] not in again.err + again.out * (advice[0] in run.out)


def test_backticks_name_the_column_that_was_meant(lmfit):
    write("names.csv", FILES["names.csv"])
    formula = re.search(FORMULA, lmfit.error("names.csv", "y ~ Mkt-RF"))[1]
    found = json.loads(lmfit.out("names.csv", formula, "--json").replace("`Mkt-RF`", "x"))
    assert found["coefficients"] == lmfit.json(write("d.csv", beside_y(X)), "y ~ x")["coefficients"]


def test_messages_name_only_options_that_exist():
    real = {"--help", "--version", *[*option.opts for name in COMMANDS for option in command_named(name).params]}
    sources = (path for path in Path(lmcli.__file__).parent.rglob("*.py") if path.name != "status.py")
    named = {*re.findall(r"(?<=[ \"'])--[a-z][a-z-]+", path.read_text(encoding="utf-8")) for path in sources}
    assert named - real == set()
