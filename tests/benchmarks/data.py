"""Seeded rows for the benchmarks, a chunk at a time."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from tests import nist

CHUNK = 10_000
PERIODS = 50  # rows for each absorbed firm or worker


def chunks(shape: str, rows: int, seed: int = 1) -> Iterator[pa.Table]:
    """The same shape, size and seed give the same rows, whatever they are then saved as."""
    return SHAPES[shape](np.random.default_rng(seed), rows)


def _spans(rows):
    return (np.arange(start, min(start + CHUNK, rows)) for start in range(0, rows, CHUNK))


def _table(rng, size, predictors, effect=0.0, **labels):
    """Numbers of about six digits. `effect` moves x as well as y, so a fit that ignores it is wrong."""
    x = (rng.standard_normal((predictors, size)) + effect / 2).round(5)
    noise = rng.standard_normal(size) * (1 + np.abs(x[0])) / 2  # uneven, so that robust errors differ
    y = 1000 * (5 + np.linspace(0.1, 0.5, predictors) @ x + effect + noise)
    return pa.table({**labels, "y": y.round(2), **{f"x{i}": column for i, column in enumerate(x, 1)}})


def _labels(prefix, codes):
    return pa.array([f"{prefix}{code:03}" for code in range(codes.max() + 1)]).take(codes)


def _numbers(rng, rows, predictors):
    for span in _spans(rows):
        yield _table(rng, len(span), min(predictors, rows // 10))


def _candidates(rng, rows, predictors):
    """Correlated predictors, of which one in three matters, from plainly to barely."""
    slopes = np.geomspace(0.5, 0.005, predictors) * (np.arange(predictors) % 3 == 0)
    for span in _spans(rows):
        x = (rng.standard_normal((predictors, len(span))) + rng.standard_normal(len(span)) / 2).round(5)
        y = (5 + slopes @ x + rng.standard_normal(len(span))).round(5)
        yield pa.table({"y": y, **{f"x{i}": column for i, column in enumerate(x, 1)}})


def _years(rng, rows):
    """Raw years beside a factor of 340 levels, a response near 2e9, and two factors to cross."""
    effects = rng.standard_normal(340)
    for span in _spans(rows):
        g, year = rng.integers(340, size=len(span)), rng.integers(1995, 2026, len(span))
        y = (effects[g] + (year - 2010) / 50 + rng.standard_normal(len(span))).round(4)
        h, k = rng.integers(5, size=len(span)), rng.integers(300, size=len(span))
        yield pa.table({"y": y, "large": 2e9 + y, "year": year, "g": g, "h": h, "k": k})


def _varied(rng, rows):
    """A panel with columns of every kind. The seed settles the stores' number, sizes and order, and the gaps."""
    stores, skew, gaps = rng.choice([40, 150, 340, 700]), rng.choice([1, 3]), rng.choice([0, 0.05])
    in_order, effects = rng.random() < 0.5, rng.standard_normal(stores)
    for span in _spans(rows):
        size = len(span)
        store = (stores * (span / rows if in_order else rng.random(size)) ** skew).astype(int)
        x1, x2, x3, z, noise = rng.standard_normal((5, size)).round(4)
        day, flag = rng.integers(9131, 20454, size).astype("datetime64[D]"), rng.integers(2, size=size)
        year = day.astype("datetime64[Y]").astype(int) + 1970
        y = (x1 + x2 / 2 + flag + effects[store] + (year - 2010) / 50 + noise).round(4)
        columns = {"y": y, "large": 2e9 + y, "x1": x1, "x2": pa.array(x2, mask=rng.random(size) < gaps), "x3": x3}
        columns |= {"z": z, "treated": (z + noise > 0).astype(int), "flag": flag, "w": rng.integers(1, 50, size)}
        columns |= {"day": day, "year": year, "stamp": 1.7e9 + rng.integers(10**6, size=size)}
        columns |= {"store": _labels("s", store), "region": _labels("r", store // 8)}
        columns |= {"kind": _labels("k", rng.integers(5, size=size)), "group": rng.integers(8, size=size)}
        yield pa.table(columns | {"firm": span // PERIODS, "period": span % PERIODS})


def _grouped(rng, rows):
    for span in _spans(rows):
        group = rng.integers(min(1000, rows // 50), size=len(span))
        yield _table(rng, len(span), 10, g=_labels("g", group))


def _factors(rng, rows):
    states, stores = rng.standard_normal(50), rng.standard_normal(200)
    for span in _spans(rows):
        state, store = rng.integers(50, size=len(span)), rng.integers(200, size=len(span))
        labels = {"state": _labels("s", state), "store": _labels("t", store)}
        yield _table(rng, len(span), 3, states[state] + stores[store], **labels)


def _few_clusters(rng, rows):
    for span in _spans(rows):
        yield _table(rng, len(span), 10, g=_labels("g", rng.integers(40, size=len(span))))


def _trial(rng, rows):
    cells = rng.standard_normal((6, 4))
    for span in _spans(rows):
        variety, site = rng.integers(6, size=len(span)), rng.integers(4, size=len(span))
        yield _table(rng, len(span), 3, cells[variety, site], variety=_labels("v", variety), site=_labels("s", site))


def _panel(rng, rows):
    firms, days = rng.standard_normal(rows // PERIODS), rng.standard_normal(min(1000, rows // PERIODS))
    for span in _spans(rows):
        firm, day = rng.integers(len(firms), size=len(span)), rng.integers(len(days), size=len(span))
        yield _table(rng, len(span), 3, firms[firm] + days[day], firm=firm, day=day)


def _careers(rng, rows):
    """Ten workers to a firm. Four in five never move, so few rows tie one firm to another."""
    workers, firms = rng.standard_normal(rows // PERIODS + 1), rng.standard_normal(rows // PERIODS // 10)
    for span in _spans(rows):
        worker = span // PERIODS
        new_job = (span % PERIODS == 0) | (rng.random(len(span)) < 0.005)
        firm = rng.integers(len(firms), size=len(span))[new_job.cumsum() - 1]
        yield _table(rng, len(span), 3, workers[worker] + firms[firm], worker=worker, firm=firm)


def _study(rng, rows, shuffled=False):
    """Each firm has 20 years. Two in five are treated from the eleventh."""
    firms, years = rng.standard_normal(rows // 20 + 1), rng.standard_normal(20)
    treated, places = (rng.random(len(firms)) < 0.4).astype(int), rng.permutation(rows) if shuffled else None
    for span in _spans(rows):
        firm, year = np.divmod(places[span] if shuffled else span, 20)
        effect = firms[firm] + years[year] + 0.3 * treated[firm] * (year >= 10)
        yield _table(rng, len(span), 1, effect, firm=firm, year=2000 + year, treated=treated[firm])


def _instrumented_panel(rng, rows):
    """x is moved by two instruments, and by a shock that moves y too."""
    firms, years = rng.standard_normal(rows // PERIODS), rng.standard_normal(20)
    for span in _spans(rows):
        firm, year = rng.integers(len(firms), size=len(span)), rng.integers(20, size=len(span))
        z1, z2, shock = rng.standard_normal((3, len(span))).round(5)
        x = (z1 / 2 + z2 / 3 + shock + firms[firm]).round(5)
        table = _table(rng, len(span), 8, firms[firm] + years[year], firm=firm, year=2000 + year, x=x, z1=z1, z2=z2)
        y = table["y"].to_numpy() + 500 * (x + shock)
        yield table.drop_columns("y").append_column("y", [y.round(2)])


def _chain(rng, rows):
    """After the first thousand, each row shares a level with the one before and the one after. All these must go."""
    for span in _spans(rows):
        chained = span >= 1000
        a, b = np.where(chained, span // 2, span % 10), np.where(chained, (span + 1) // 2, span % 7)
        yield _table(rng, len(span), 1, a=a, b=b)


def _filip(_, rows):
    """Whole copies only: they leave the certified estimates as they are."""
    problem = nist.load("Filip")
    copies = -(-rows // len(problem.rows))
    table = pa.table(list(zip(*problem.rows * 100, strict=True)), names=problem.columns)
    for done in range(0, copies, 100):
        yield table.slice(0, (copies - done) * len(problem.rows))


SHAPES = {
    "numbers10": partial(_numbers, predictors=10),
    "numbers200": partial(_numbers, predictors=200),
    "numbers2000": partial(_numbers, predictors=2000),
    **{f"candidates{count}": partial(_candidates, predictors=count) for count in (25, 30, 100)},
    "years": _years,
    "varied": _varied,
    "grouped": _grouped,
    "few-clusters": _few_clusters,
    "factors": _factors,
    "trial": _trial,
    "panel": _panel,
    "careers": _careers,
    "study": _study,
    "shuffled": partial(_study, shuffled=True),
    "instrumented-panel": _instrumented_panel,
    "chain": _chain,
    "filip": _filip,
}
