"""Designed experiments: comparisons of means, nested factors, effect sizes and functions of the coefficients."""

import csv
import io
import itertools

import numpy as np
import pyarrow.csv
import pyarrow.parquet
import pytest

from lmcli.inference.comparisons import letters
from tests.conftest import FIXTURES
from tests.reference import each_answer
from tests.tables import assert_close, column, note_codes, write

TRIAL, TANKS = FIXTURES / "trial.csv", FIXTURES / "tanks.csv"
CELLS = "grain ~ factor(block) + variety * factor(nitrogen)"


@each_answer("experiments")
def test_agrees_with_emmeans_and_car(lmfit, arguments, expected):
    result = lmfit.json(*arguments)
    # R's slopes are one-sided differences.
    rel = 1e-5 if "--slope" in arguments else 1e-9
    # R finds Tukey's quantile to 1e-4, and samples Dunnett's distribution. The rest is in closed form.
    integrated = {"tukey": ("conf_", "ratio_", "p_"), "dunnett": ("conf_", "p_")}.get(result.get("adjust"), ())
    for name, rows in expected.items():
        for key in rows[0]:
            loose = name == "pairs" and key.startswith(integrated)
            tolerance = (1e-4, 1e-4 if key != "p_value" else 2e-5) if loose else (rel, 0)
            assert_close(column(result[name], key), column(rows, key), *tolerance, path=f"{name}.{key}")


def test_pairs_are_named_in_order(lmfit):
    def pairs(*options):
        rows = lmfit.json("means", TRIAL, CELLS, "--where", "nitrogen < 100", *options)["pairs"]
        return [(row["first"], row["second"], row["within"]) for row in rows]

    assert pairs("--of", "nitrogen", "--within", "variety")[:2] == [("0", "60", "Aster"), ("0", "60", "Brio")]
    assert pairs("--of", "nitrogen", "--control", "0.0") == [("60", "0", None)]
    assert pairs("--of", "variety:nitrogen", "--control", "Standard:0")[3] == ("Aster:60", "Standard:0", None)


@pytest.mark.parametrize("seed", range(3))
def test_any_parts_threads_or_format_give_the_same_comparisons(lmfit, small_parts, seed):
    """The rows are sorted, so the first parts alone would show sex as nested too."""
    random = np.random.default_rng(seed)
    tank = np.sort(random.integers(9, size=400))
    sex = np.where(np.arange(400) < 150, tank % 2, random.integers(2, size=400))
    year = random.integers(2019, 2024, 400)
    y = (tank // 4 + 0.1 * year + sex + random.normal(size=400)).round(2)
    write("d.csv", {"y": y, "feed": np.array([*"abc"])[tank // 4], "tank": tank, "sex": sex, "year": year})
    pyarrow.parquet.write_table(pyarrow.csv.read_csv("d.csv"), "d.parquet")
    rest = "y ~ feed + factor(tank) + factor(sex) + year", "--of", "feed", "--within", "sex", "--control", "a"
    expected = lmfit.json("means", "d.csv", *rest)
    assert None not in column(expected["pairs"], "p_value")
    assert note_codes(expected) == ["nested", "numbered_levels"]
    assert lmfit.json("means", "d.csv", *rest) == expected
    small_parts(512)
    for path, threads in (("d.csv", 1), ("d.csv", 3), ("d.parquet", 2)):
        assert_close(lmfit.json("means", path, *rest, "--threads", threads), expected, rel=1e-7)


@pytest.mark.parametrize("seed", range(20))
def test_two_means_share_a_letter_just_when_they_do_not_differ(seed):
    random, size = np.random.default_rng(seed), 2 + seed % 8
    means, p_values = random.normal(size=size), random.uniform(0, 0.1, size * (size - 1) // 2)
    found = letters(means, p_values, 0.05)
    assert [bool({*a} & {*b}) for a, b in itertools.combinations(found, 2)] == list(p_values >= 0.05)
    assert all(found)
    assert "a" in found[means.argmax()]


def test_the_printed_means_have_letters_and_ratios(lmfit):
    lines = [line.split() for line in lmfit.out("means", TRIAL, "log(weeds) ~ variety", "--of", "variety").splitlines()]
    assert [line[-1] for line in lines[3:7]] == ["b", "a", "a", "a"]
    assert ["Aster", "/", "Brio"] in [line[:3] for line in lines]


@pytest.mark.parametrize(
    ("arguments", "noted"),
    [
        (["anova", "grain ~ block + variety"], True),
        (["means", "grain ~ block + variety", "--of", "variety"], True),
        (["anova", "grain ~ factor(block) + weeds"], False),
        (["anova", "grain ~ nitrogen + I(nitrogen^2)"], False),
        (["anova", "grain ~ block", "--where", "block < 3"], False),
        (["means", "grain ~ variety * nitrogen", "--of", "variety", "--slope", "nitrogen"], False),
        (["fit", "grain ~ block"], False),
    ],
)
def test_numbered_blocks_get_a_note(lmfit, arguments, noted):
    command, *rest = arguments
    assert ("numbered_levels" in note_codes(lmfit.json(command, TRIAL, *rest))) == noted


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("gain ~ unit + start + tank", "unit is constant within each level of tank"),
        ("gain ~ unit + feed + tank", "unit, feed are constant within each level of tank"),
        ("gain ~ tank + unit", "unit (constant within each level of tank)"),
        ("gain ~ start + I(start > 0 * start) + 0 + I(2 * start)", "(a linear combination of start)"),
        ("gain ~ I(0 * start + 3)", "(the same in every row)"),
        ("gain ~ I(unit + start) + start + tank", "tankT9 (a linear combination of"),
    ],
)
def test_the_aliasing_note_names_the_cause(lmfit, formula, cause):
    assert cause in lmfit(TANKS, formula).err


def test_nesting_hides_no_other_aliasing(lmfit):
    assert "aliased" not in note_codes(lmfit.json("anova", TANKS, "gain ~ feed / tank"))
    assert "aliased" in note_codes(lmfit.json("anova", TANKS, "gain ~ feed / tank + start + I(2 * start)"))


def test_one_cluster_is_refused_even_if_the_fit_is_exact(lmfit):
    path = write("d.csv", {"x": [1, 2, 3], "y": [2, 4, 6], "g": "aaa"})
    assert "[one_cluster]" in lmfit.error(path, "y ~ x", "--cluster", "g")


@pytest.mark.parametrize(("option", "name"), [("--test", "tests"), ("--estimate", "estimates")])
def test_what_a_csv_leaves_out_is_told_and_has_its_own_table(lmfit, option, name):
    arguments = TRIAL, "grain ~ nitrogen", option, "nitrogen"
    assert f"--table {name}" in lmfit(*arguments, "--format", "csv").err
    (row,) = csv.DictReader(io.StringIO(lmfit.out(*arguments, "--table", name)))
    assert float(row["p_value"]) == lmfit.json(*arguments)[name][0]["p_value"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--of", "variety", "--control", "standart"], "Did you mean Standard?"),
        (["--of", "variety", "--control", "Standard", "--adjust", "tukey"], "all pairs"),
        (["--of", "variety", "--adjust", "dunnett"], "give --control"),
        (["--of", "variety", "--within", "variety"], "twice"),
        (["--of", "variety", "--within", "weeds"], "--at 'weeds = c("),
        (["--of", "variety", "--slope", "variety"], "number column"),
        (["--of", "variety", "--at", "nitrogen = 50"], "no level of factor(nitrogen)"),
        (["--of", "variety", "--table", "pears"], "means, pairs"),
    ],
)
def test_refusals_of_means(lmfit, options, message):
    assert message in lmfit.error("means", TRIAL, "grain ~ variety * factor(nitrogen) + weeds", *options)


@pytest.mark.parametrize(
    ("expression", "code"),
    [
        ("nitrogen / weed", "unknown_coefficient"),
        ("__import__('os')", "unknown_coefficient"),
        ("nitrogen = 0", "invalid_hypothesis"),
        ("2 + 2", "invalid_hypothesis"),
        ("log(-nitrogen)", "not_finite"),
        ("I(2 * nitrogen)", "aliased"),
    ],
)
def test_refusals_of_estimate(lmfit, expression, code):
    assert f"[{code}]" in lmfit.error(TRIAL, "grain ~ nitrogen + I(2 * nitrogen)", "--estimate", expression)
