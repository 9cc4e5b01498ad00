"""The formula language: R's names and estimates, patsy's spellings, refusals and limits."""

import random

import pytest

from tests.reference import MADE_UP, answers
from tests.tables import assert_close, column, write


def coefficients(lmfit, formula, key):
    return column(lmfit.json(MADE_UP, formula)["coefficients"], key)


@pytest.mark.parametrize("case", answers("formulas"), ids=lambda case: case["formula"])
def test_names_and_estimates_are_rs(lmfit, case):
    found = lmfit.json(MADE_UP, case["formula"])["coefficients"]
    assert column(found, "term") == case["terms"]
    assert_close(column(found, "estimate"), case["estimates"], rel=1e-9, abs=1e-12)


@pytest.mark.parametrize(
    ("spelling", "meaning"),
    [
        ("C(k)", "factor(k)"),
        ('C(a, Treatment(reference="cherry"))', 'relevel(a, "cherry")'),
        ("C(a, Treatment(1))", 'relevel(a, "Banana")'),
        ("C(b, Sum)", 'ifelse(b == "u", 1, -1)'),
        ("C(k, Poly)", "ordered(k)"),
        ("C(a, levels=['cherry', 'apple'])", 'factor(a, levels = c("cherry", "apple"))'),
        ("np.log(z) + np.power(x, 2)", "log(z) + I(x^2)"),
        ("center(x)", "scale(x, scale = FALSE)"),
        ("standardize(x)", "I(scale(x) * sqrt(60 / 59))"),
        ('Q("my v")', "`my v`"),
        ("my.v + X", "`my v` + x"),
        ("(x + a)**2", "x * a"),
        ("x + m - m", "x"),
    ],
)
def test_other_spellings(lmfit, spelling, meaning):
    found, expected = (coefficients(lmfit, f"y ~ {terms}", "estimate") for terms in (spelling, meaning))
    assert_close(found, expected)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("x + x^2", "I(x^2)"),
        ("x / 100", "inside I()"),
        ("twise", "Did you mean twice?"),
        ("lg(x)", "Did you mean log?"),
        ("my v", "backticks"),
        ("x +", "missing at the end"),
        ("log(x", "not closed"),
        ("log(k)", "--where"),
        ("y + x", "also a predictor"),
        ("x + (1 | firm)", "Random effects"),
        ("x - offset(z)", "offset(-x)"),
        ("x * offset(z)", "interaction"),
        ("poly(k, 7)", "Lower the degree"),
        ("ns(x, knots = 99)", "all between"),
        ("relevel(factor(k), ref = 2)", 'ref = "2"'),
        ('relevel(a, "chery")', "Did you mean cherry?"),
        ('factor(a, labels = c("p", "q"))', "apple, Banana, cherry"),
        ("I(ordered(k, levels = 4:0) > 2)", "%in%"),
        ("scale(x, centre = 1)", "Did you mean center?"),
        ('__import__("os")', "no function"),
    ],
)
def test_refusals_say_how_to_fix(lmfit, terms, message):
    assert message in lmfit.error(MADE_UP, f"y ~ {terms}")


def test_a_caret_marks_the_fault(lmfit):
    line, caret = lmfit.error(MADE_UP, "y ~ x + lg(z) + k").splitlines()[-2:]
    assert line[caret.index("^") : caret.rindex("^") + 1] == "lg(z)"


@pytest.mark.parametrize(
    "terms",
    [
        ".^20",
        "*".join(f"x{i}" for i in range(40)),
        "(" * 20_000 + "x1" + ")" * 20_000,
        "-" * 20_000 + "x1",
        "poly(x1, 1e6)",
        "bs(x1, df = 1e6)",
        "cut(x1, 1e9)",
        ":".join(f"poly(x{i}, 9)" for i in range(5)),
        "I(x1 %in% 1:1e9)",
        "I(x1 %in% c(" + "1:99999, " * 2000 + "1))",
    ],
    ids=lambda terms: terms[:20],
)
def test_limits(lmfit, terms):
    data = write("wide.csv", {name: range(20) for name in ["y", *(f"x{i}" for i in range(40))]})
    assert "limit" in lmfit.error(data, f"y ~ {terms}")


@pytest.mark.parametrize(
    "wrapper", ['ifelse(x > 5, "high", {})', "ns({}, 1)", "({} %in% 1)", "is.na({})", "({} == 1)", "factor({})"]
)
def test_nesting_does_not_double_the_work_at_each_level(lmfit, wrapper):
    term = "k"
    for _ in range(30):
        term = wrapper.format(term)
    assert lmfit.json(MADE_UP, f"y ~ I({term})")["rows"]["used"] == 60


ATOMS = ["x", "k", "m", "a", "e", "l", "y", ".", "0", "1", "2", "-1", "0.5", "1e308", "Inf", "NA", "TRUE", "pi", '"u"',
         '""', '"007"', "c()", "1:3", "Sum", "Treatment(2)"]  # fmt: skip
OPERATORS = ["+", "+", "-", "*", "/", ":", "^", "%in%", "%%", "%/%", "==", "<", "&", "|"]
MARKS = [*"()[],=~!`'\"\\%$ \né", "**", "1e"]


def random_expression(rng, depth):
    from lmcli.formula.evaluate import FUNCTIONS

    if not depth or rng.random() < 0.2:
        return rng.choice(ATOMS)
    if rng.random() < 0.3:
        return f"({random_expression(rng, depth - 1)} {rng.choice(OPERATORS)} {random_expression(rng, depth - 1)})"
    name = rng.choice([name for name in FUNCTIONS if len(FUNCTIONS[name].parameters) > 1 or rng.random() < 0.2])
    tags = [tag for tag in FUNCTIONS[name].parameters[1:] if tag[0].isalpha() and rng.random() < 0.4]
    arguments = [random_expression(rng, depth - 1), *(f"{tag} = {random_expression(rng, depth // 2)}" for tag in tags)]
    return f"{name}({', '.join(arguments)})"


@pytest.mark.parametrize("seed", range(4))
def test_no_formula_ends_in_a_traceback(lmfit, seed):
    rng = random.Random(seed)
    for _ in range(150):
        terms = random_expression(rng, rng.randint(1, 3))
        if rng.random() < 0.15:
            place = rng.randrange(len(terms))
            terms = terms[:place] + rng.choice(MARKS) + terms[place + rng.randint(0, 1) :]
        assert lmfit(MADE_UP, f"y ~ {terms}", "--json").status in (0, 2), terms
