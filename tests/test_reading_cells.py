"""Numbers, amounts, missing values and levels, as they are written in cells."""

import statistics

import pytest

from tests.tables import assert_close, column, note_codes, write
from tests.text_files import FORMULA, ROWS, assert_same, changed, text, whole_thousands


@pytest.mark.parametrize(
    "spelling", ["NA", "NaN", "nan", "n/a", "#N/A", "#DIV/0!", "#VALUE!", "NULL", "None", ".", " ", "  NA", '""']
)
def test_missing_numbers(lmfit, sizes, spelling):
    gaps = {2, 30, 31, 58}
    found = assert_same(lmfit, text(changed(1, lambda _: spelling, gaps)), clean=text(changed(1, lambda _: "", gaps)))
    assert found["rows"]["dropped"] == 4
    assert "size (4)" in found["notes"][0]["message"]


@pytest.mark.parametrize(("cell", "declared"), [("?", "?"), ("-999", "-999"), (" -999.0", "-999"), ("<0.5", "<0.5")])
def test_declared_missing_numbers(lmfit, sizes, cell, declared):
    clean = text(changed(1, lambda _: "", {57}))
    assert_same(lmfit, text(changed(1, lambda _: cell, {57})), "--na", declared, clean=clean)


def test_missing_text(lmfit, sizes):
    rows = [[a, b, {0: "", 1: "NA", 2: "None", 3: "N/A"}.get(i % 10, c)] for i, (a, b, c) in enumerate(ROWS)]
    found = lmfit.json(write("d.csv", text(rows)), FORMULA)
    assert found["rows"]["dropped"] == 12
    assert column(found["coefficients"], "term")[2:] == ["cityMalmö", "cityN/A", "cityNone", "cityOslo"]


def test_another_code_for_missing_leaves_na_missing(lmfit, sizes):
    path = write("d.csv", text(changed(2, lambda _: "NA", {5, 50})))
    assert lmfit.json(path, FORMULA, "--na", "-999")["rows"]["dropped"] == 2


def test_null_in_text_is_a_level_with_a_note(lmfit):
    path = write("d.csv", text(changed(2, lambda _: "NULL", {5, 50})))
    assert "--na 'NULL'" in lmfit.json(path, FORMULA)["notes"][0]["message"]
    assert lmfit.json(path, FORMULA, "--na", "NULL")["rows"]["dropped"] == 2


@pytest.mark.parametrize("code", ["-99.99", "-200", "9999", "999.9"])
def test_a_repeated_value_far_from_the_others_gets_a_note(lmfit, sizes, code):
    path = write("d.csv", text(changed(1, lambda _: code, {3, 31, 57})))
    (note,) = lmfit.json(path, FORMULA)["notes"]
    assert f"{code} in 3 rows" in note["message"]
    assert note["message"].endswith(f"--na {code}.")
    assert note_codes(lmfit.json(path, FORMULA, "--na", code)) == note_codes(
        lmfit.json(write("e.csv", text(changed(1, lambda _: "", {3}))), FORMULA)
    )


@pytest.mark.parametrize(
    "values", [[1, 10, 100], [0, 1], [1, 3, 5, 9], [-10, 0, 10], [0, 0, 0, 1000], [1999, 2000, 2024]]
)
def test_the_end_of_a_scale_is_no_code(lmfit, sizes, values):
    rows = [[a, str(values[i % len(values)]), c] for i, (a, _, c) in enumerate(ROWS)]
    assert note_codes(lmfit.json(write("d.csv", text(rows)), FORMULA)) == []


def amounts(positive, negative, decimal="."):
    """The file with both its number columns as amounts."""
    marks = {44: ".", 46: ","} if decimal == "," else {}

    def written(cell):
        return (negative if cell[0] == "-" else positive).format(f"{abs(float(cell)):,.2f}".translate(marks))

    return text([[written(a), written(b), c] for a, b, c in ROWS], separator="\t")


@pytest.mark.parametrize(
    "style",
    [
        ("${}", "-${}"), ("${}", "$-{}"), ("${}", "(${})"), (" $ {} ", " $ ({})"), ("£{}", "−£{}"), ("{}%", "-{}%"),
        ("{}", "({})"), ("{}", "{}-"), ("USD {}", "USD -{}"), ("{} €", "-{} €", ","), ("{}\xa0%", "−{}\xa0%", ","),
    ],
    ids=lambda style: style[1],
)  # fmt: skip
def test_amounts(lmfit, sizes, style):
    assert set(note_codes(assert_same(lmfit, amounts(*style)))) == {"unit"}


@pytest.mark.parametrize(("usual", "odd"), [("${}", "€5.10"), ("{}%", "0.25"), ("{}%", "$4")])
def test_mixed_units_stop(lmfit, sizes, usual, odd):
    rows = [[a, odd if i == 56 else usual.format(b), c] for i, (a, b, c) in enumerate(ROWS)]
    message = lmfit.error(write("d.csv", text(rows)), FORMULA)
    assert all(word in message for word in (usual.format(ROWS[0][1]), odd, "row 57", "[mixed_units]")), message


def test_scaled_amounts_do_not_become_dummies(lmfit):
    path = write("d.csv", text(changed(2, {"Oslo": "$1.2m", "Malmö": "$900k", "Lyon": "$3m"}.get)))
    assert "factor(city)" in lmfit.error(path, FORMULA)


def test_amounts_as_categories_are_their_text(lmfit, sizes):
    path = write("d.csv", text(changed(2, {"Oslo": "5%", "Malmö": "10%", "Lyon": "20%"}.get)))
    terms = column(lmfit.json(path, "price ~ factor(city)", "--save", "m.json")["coefficients"], "term")
    assert terms[1:] == ["factor(city)20%", "factor(city)5%"]
    in_oslo = [float(row[0]) for row in ROWS if row[2] == "Oslo"]
    assert lmfit.json(path, "price ~ city", "--where", 'city != "5%"')["rows"]["filtered"] == len(in_oslo)
    predicted = lmfit.out("predict", "m.json", write("new.csv", "city\n5%\n")).split(",")[-1]
    assert float(predicted) == pytest.approx(statistics.mean(in_oslo))


def test_a_saved_model_refuses_another_unit(lmfit):
    lmfit.out(write("d.csv", amounts("${}", "-${}")), FORMULA, "--save", "m.json")
    assert "[mixed_units]" in lmfit.error("predict", "m.json", write("new.csv", "size,city\n€5.25,Oslo\n"))


def test_namibia(lmfit, sizes):
    path = write("d.csv", text(changed(2, {"Oslo": "NO", "Malmö": "NA", "Lyon": "FR"}.get)))
    assert "Namibia" in lmfit.error(path, FORMULA)
    assert lmfit.json(path, FORMULA, "--na", "")["coefficients"][2]["term"] == "cityNA"
    assert lmfit.json(path, FORMULA, "--na", "NA")["rows"]["dropped"] == sum(row[2] == "Malmö" for row in ROWS)
    for use in (["--cluster", "city"], ["--by", "city"], ["--where", 'city != "FR"']):
        assert "Namibia" in lmfit.error(path, "price ~ size", *use)
    assert "Namibia" in lmfit.error(path, "price ~ size | city")
    assert lmfit.json(path, "price ~ size", "--cluster", "city", "--na", "")["covariance"]["df"] == 2


@pytest.mark.parametrize("spellings", ["TRUE FALSE", "True False", "true false", "T F"])
def test_logicals(lmfit, sizes, spellings):
    def spelled(words):
        return text(changed(2, lambda cell: words.split()[cell == "Oslo"]))

    assert assert_same(lmfit, spelled(spellings), clean=spelled("TRUE FALSE"))["coefficients"][2]["term"] == "cityTRUE"


def test_late_text_after_what_looked_logical_or_empty(lmfit, sizes):
    for early in ("F", "None"):
        rows = [[a, b, early if i < 50 else "A"] for i, (a, b, _) in enumerate(ROWS)]
        assert lmfit.json(write("d.csv", text(rows)), FORMULA)["coefficients"][2]["term"] == f"city{early}"


def test_flags_settle_ambiguous_numbers(lmfit, sizes):
    content = text(whole_thousands(","), separator="\t")
    assert_same(lmfit, content, "--thousands", ",", clean=text(whole_thousands("")))


def test_a_late_cell_settles_ambiguous_numbers(lmfit, sizes):
    last = ["1,234,567", "1.5", "Oslo"]
    clean = text([*whole_thousands(""), ["1234567", *last[1:]]])
    assert_same(lmfit, text([*whole_thousands(","), last], separator="\t"), clean=clean)


def test_similar_levels_stay_apart_with_a_note(lmfit, sizes):
    found = lmfit.json(write("d.csv", text([*ROWS, ["1", "2", "oslo"], ["3", "4", "Lyon."]])), FORMULA)
    assert found["fit"]["rank"] == 6
    assert all(word in found["notes"][0]["message"] for word in ('"oslo" and "Oslo"', '"Lyon" and "Lyon."'))


@pytest.mark.parametrize("spelling", ["MALMÖ", "Malmo"])
def test_the_note_on_similar_levels_names_a_cure(lmfit, spelling):
    path = write("d.csv", text(changed(2, lambda cell: cell.replace("Malmö", spelling), range(30))))
    cure = lmfit.json(path, FORMULA)["notes"][0]["message"].partition("write ")[2].rstrip(".")
    assert_close(lmfit.json(path, f"price ~ size + {cure}")["fit"]["sigma"], assert_same(lmfit, text())["fit"]["sigma"])


def test_codes_keep_their_identity(lmfit, sizes):
    codes = {"Oslo": "02134", "Malmö": "2134", "Lyon": "900"}
    path = write("d.csv", text(changed(2, codes.get)))
    terms = column(lmfit.json(path, "price ~ factor(city)")["coefficients"], "term")
    assert terms[1:] == ["factor(city)02134", "factor(city)2134"]
    ids = {city: str(9007199254740993000 + i) for i, city in enumerate(codes)}
    path = write("ids.csv", text(changed(2, ids.get)))
    assert lmfit.json(path, "price ~ size", "--cluster", "city")["covariance"]["df"] == 2


def test_equal_numbers_are_one_level(lmfit, sizes):
    rows = [[a, b, ["1", "1.0", "2.50", "2.5", " 10"][i % 5]] for i, (a, b, _) in enumerate(ROWS)]
    terms = column(lmfit.json(write("d.csv", text(rows)), "price ~ factor(city)")["coefficients"], "term")
    assert terms[1:] == ["factor(city)2.5", "factor(city)10"]


def test_leading_zeros_in_a_number_get_a_note(lmfit):
    found = lmfit.json(write("d.csv", "y,x\n1,031501\n2,031507\n4,131502\n"), "y ~ x")
    assert note_codes(found) == ["leading_zeros"]


def test_too_many_levels_are_refused(lmfit):
    path = write("d.csv", {"y": range(10_500), "id": range(10_500)})
    assert "10,000 levels" in lmfit.error(path, "y ~ factor(id)")
