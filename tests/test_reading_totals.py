"""Rows that summarize others are left out, in every format, and rows of data never are."""

import json
import random
import statistics

import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

from tests.tables import assert_close, column, note_codes, write
from tests.text_files import FORMULA, ROWS, text
from tests.workbooks import write_workbook

NAMES = ["shop", "area", "staff", "sales"]
MODEL = "sales ~ staff"


def shops(count, seed=1):
    """Simulated, and sorted into three areas."""
    draw = random.Random(seed)
    areas = ["North", "South", "East"]
    return [
        [f"s{i}", areas[3 * i // count], draw.randint(2, 30), round(draw.uniform(100, 900), 2)] for i in range(count)
    ]


def summary(rows, label="Total", area="", statistic=sum):
    return [label, area, *(round(statistic([row[at] for row in rows]), 2) for at in (2, 3))]


SHOPS = shops(24)
AREAS = [SHOPS[:8], SHOPS[8:16], SHOPS[16:]]
DESCRIBED = {"N": len, "Mean": statistics.mean, "S.D.": statistics.stdev, "Median": statistics.median, "Max": max}
LAYOUTS = {
    "last": [*SHOPS, summary(SHOPS)],
    "first": [summary(SHOPS, "All shops"), *SHOPS],
    "among the rows": [*SHOPS[:15], summary(SHOPS, "TOTAL:"), *SHOPS[15:]],
    "pivot": [
        *[*[*rows, summary(rows, "", f"{rows[0][1]} Total")] for rows in AREAS],
        summary(SHOPS, "", "Grand Total"),
    ],
    "above each group": [*[summary(rows, "Subtotal", rows[0][1]), *rows] for rows in AREAS],
    "groups at the end": [*SHOPS, *(summary(rows, "Total", rows[0][1]) for rows in AREAS), summary(SHOPS)],
    "means and SDs of groups": [
        *[*rows, summary(rows, "Mean", "", statistics.mean), summary(rows, "SD", "", statistics.stdev)]
        for rows in AREAS
    ],
    "described": [*SHOPS, *(summary(SHOPS, label, "", statistic) for label, statistic in DESCRIBED.items())],
}


def as_csv(rows):
    return write("d.csv", text(rows, NAMES))


def saved(rows, ending):
    path, table = f"d.{ending}", pa.table(dict(zip(NAMES, map(list, zip(*rows, strict=True)), strict=True)))
    match ending:
        case "csv":
            as_csv(rows)
        case "jsonl":
            write(path, "".join(json.dumps(row) + "\n" for row in table.to_pylist()))
        case "xlsx":
            write_workbook(path, {"Shops": [NAMES, *rows]})
        case "parquet":
            pq.write_table(table, path, row_group_size=7)
        case "arrow":
            pa.feather.write_feather(table, path)
    return path


def assert_fits(lmfit, path, rows, *options):
    found = lmfit.json(path, MODEL, *options)
    expected = statistics.linear_regression([row[2] for row in rows], [row[3] for row in rows])
    assert_close(column(found["coefficients"], "estimate"), [expected.intercept, expected.slope], rel=1e-9)
    assert found["rows"]["used"] == len(rows)
    return found


@pytest.mark.parametrize("ending", ["csv", "parquet", "jsonl"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_summaries_are_left_out(lmfit, sizes, layout, ending):
    assert set(note_codes(assert_fits(lmfit, saved(LAYOUTS[layout], ending), SHOPS))) == {"total_row"}


@pytest.mark.parametrize("ending", ["csv", "parquet", "jsonl", "arrow", "xlsx"])
def test_summaries_are_not_written_out_again(lmfit, ending):
    lines = lmfit.out("augment", saved(LAYOUTS["pivot"], ending), MODEL, "--format", "csv").splitlines()
    assert [line.split(",")[0] for line in lines[1:]] == [row[0] for row in SHOPS]


def test_totals_keep(lmfit):
    assert_fits(lmfit, as_csv(LAYOUTS["last"]), LAYOUTS["last"], "--totals", "keep")


@pytest.mark.parametrize("count", [20, 4400])
@pytest.mark.parametrize("first", [False, True])
def test_totals_in_a_block_of_their_own(lmfit, count, first):
    rows = shops(count)
    totals = [summary(pair, pair[0][0], "Total") for pair in zip(rows[: count // 2], rows[count // 2 :], strict=True)]
    assert_fits(lmfit, as_csv(totals + rows if first else rows + totals), rows)


@pytest.mark.parametrize("label", ["SD", "Average", "All", "Total", "Total knee", "Mean Girls"])
def test_a_label_that_is_a_level_is_data(lmfit, label):
    for seed in range(12):
        draw = random.Random(seed)
        rows = [
            [label if i % 3 == 0 else "other", b, draw.randint(0, 1), d]
            for i, (_, b, _, d) in enumerate(shops(30, seed))
        ]
        rows = sorted(rows, key=lambda row: row[0] == label) if seed % 2 else rows
        assert "total_row" not in note_codes(assert_fits(lmfit, as_csv(rows), rows))


def test_one_chance_match_proves_nothing(lmfit):
    rows = [[a, b, int(i == 3), d] for i, (a, b, _, d) in enumerate(SHOPS)] + [["all", "East", 1, 412.5]]
    assert_fits(lmfit, as_csv(rows), rows)


def test_quarters_beside_their_totals_are_data(lmfit, sizes):
    rows = [[f"Q{i % 4 + 1}", *row[1:]] for i, row in enumerate(SHOPS)]
    years = [*[summary(rows[i : i + 4]), *rows[i : i + 4]] for i in range(0, 24, 4)]
    assert_fits(lmfit, as_csv([*years, summary(rows)]), rows)


def test_a_last_row_named_total_that_is_no_sum_stays(lmfit, sizes):
    found = lmfit.json(write("d.csv", text([*ROWS, ["1000", "2", "Total"]])), FORMULA)
    assert (found["rows"]["used"], note_codes(found)) == (61, ["total_kept"])


@pytest.mark.parametrize("deleted", [1, 12])
def test_a_total_that_is_out_of_date_stops(lmfit, sizes, deleted):
    path = as_csv(LAYOUTS["last"][deleted:])
    assert all(word in lmfit.error(path, MODEL) for word in ('"Total"', "--totals drop", "[summary_row]"))
    assert_fits(lmfit, path, SHOPS[deleted:], "--totals", "drop")


@pytest.mark.parametrize("ending", ["csv", "parquet"])
@pytest.mark.parametrize("place", [0, 24])
def test_a_total_with_no_label_stops(lmfit, sizes, ending, place):
    path, cure = saved([*SHOPS[:place], summary(SHOPS, ""), *SHOPS[place:]], ending), f"row_number() != {place + 1}"
    assert f"--where '{cure}'" in lmfit.error(path, MODEL)
    assert_fits(lmfit, path, SHOPS, "--where", cure)


def test_a_closing_total_takes_no_second_reading(lmfit, small_parts, monkeypatch):
    expected = lmfit.json(as_csv(LAYOUTS["last"]), MODEL)["notes"]
    small_parts(64)
    monkeypatch.setattr("lmcli.readers.scan.Scan._audited", lambda _: pytest.fail("The file was read again."))
    assert assert_fits(lmfit, "d.csv", SHOPS)["notes"] == expected


def test_a_closing_row_that_is_no_total_is_put_back(lmfit, small_parts):
    small_parts(64)
    rows = [*SHOPS, ["Total", "East", 12, 433.1]]
    assert note_codes(assert_fits(lmfit, as_csv(rows), rows)) == ["total_kept"]
    assert len(lmfit.out("augment", "d.csv", MODEL).splitlines()) == 26


def test_a_rare_phrase_in_a_large_file(lmfit, small_parts, monkeypatch):
    small_parts(40_000)
    rows = shops(6000)
    assert_fits(lmfit, as_csv([*rows[:2500], summary(rows[:2500], "Total north"), *rows[2500:]]), rows)
    rows[2500][0] = "Total Recall"
    monkeypatch.setattr("lmcli.readers.scan.Scan._audited", lambda _: pytest.fail("The file was read again."))
    assert_fits(lmfit, as_csv(rows), rows)


UNLABELLED = {
    "rollup": [*[*[*rows, summary(rows, "NULL", rows[0][1])] for rows in AREAS], summary(SHOPS, "NULL", "NULL")],
    "regions on top": [*[summary(rows, rows[0][1]), *rows] for rows in AREAS],
    "mean and SD": [*SHOPS, summary(SHOPS, "", "", statistics.mean), summary(SHOPS, "", "", statistics.stdev)],
    "sum and mean": [*SHOPS, summary(SHOPS, ""), summary(SHOPS, "", "", statistics.mean)],
}


@pytest.mark.parametrize("layout", UNLABELLED)
def test_summaries_with_no_label_stop_with_a_cure(lmfit, sizes, layout):
    path = as_csv(UNLABELLED[layout])
    assert_fits(lmfit, path, SHOPS, "--where", lmfit.error(path, MODEL).split("'")[1])


@pytest.mark.parametrize("doses", [[1, 1, 2, 4, 8, 16, 32, 64], [0.1, 0.2, 0.3, 0.6], [5.37, -2.11, 3.02, 6.28]])
def test_sums_in_a_design_are_data(lmfit, doses):
    rows = [[*row[:2], dose, row[3]] for row, dose in zip(SHOPS, doses * 6, strict=False)]
    assert_fits(lmfit, as_csv(rows), rows)


TRIAL_FOOTER = [[label, "", 1.2, 33.1] for label in ("LSD (5%)", "CV (%)", "SE(m)±", "C.D. at 5%", "P-value", "95% CI")]


def test_a_trials_statistics_go_with_its_mean(lmfit):
    assert_fits(lmfit, as_csv([*SHOPS, summary(SHOPS, "Mean", "", statistics.mean), *TRIAL_FOOTER]), SHOPS)


@pytest.mark.parametrize("footer", [TRIAL_FOOTER, [["Weighted average", "", 15.5, 512.3]]])
def test_statistics_that_cannot_be_checked_stop(lmfit, footer):
    path = as_csv([*SHOPS, *footer])
    assert "--totals drop" in lmfit.error(path, MODEL)
    assert_fits(lmfit, path, SHOPS, "--totals", "drop")


@pytest.mark.parametrize("statistic", [sum, statistics.mean])
def test_elements_beside_a_summary_are_data(lmfit, statistic):
    label, elements = "Total" if statistic is sum else "Mean", ["N", "P", "K", "Ca", "Mg", "Se", "Cd", "S"]
    groups = [[[element, *row[1:]] for element, row in zip(elements, rows, strict=True)] for rows in AREAS]
    assert_fits(lmfit, as_csv([*[*rows, summary(rows, label, "", statistic)] for rows in groups]), SHOPS)


def test_rows_under_a_total_are_noted(lmfit):
    notes = lmfit.json(as_csv([*SHOPS, summary(SHOPS), ["Last year", "", 400, 12000.5]]), MODEL)["notes"]
    assert [note["code"] for note in notes] == ["total_row", "total_kept"]
