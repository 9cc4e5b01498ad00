"""bare_panel.py DATA THREADS: y on x1 to x3 with firms and days absorbed, and errors clustered by firm."""

from functools import partial

from bare import finish, matrix, np, solved
from parse_only import each_table, pa, pool

FIRMS, DAYS = 100_000, 1000
# Firms and days are well connected, so this many rounds give nine digits.
ROUNDS = 5


def by_level(codes, values, size):
    return np.array([np.bincount(codes, row, size) for row in values]).T


def first_pass(table):
    firm, day = (table[name].to_numpy() for name in ("firm", "day"))
    values = matrix(table, ["x1", "x2", "x3", "y"])
    sums = by_level(firm.astype(np.intp), values, FIRMS), by_level(day.astype(np.intp), values, DAYS)
    return (firm, day, values), (*sums, values @ values.T)


parts, totals = [], (0, 0, 0)
for part, found in each_table(first_pass, firm=pa.int32(), day=pa.int32()):
    parts.append(part)
    totals = [a + b for a, b in zip(totals, found, strict=True)]
of_firms, of_days, gram = totals

from scipy import sparse  # noqa: E402


def cross_table(pieces):
    firm, day = (np.concatenate([piece[place] for piece in pieces]) for place in (0, 1))
    return sparse.coo_array((np.ones(len(firm)), (firm, day)), (FIRMS, DAYS))


halves = list(pool.map(cross_table, [parts[::2], parts[1::2]]))
firm_rows = sum(pool.map(lambda half: half @ np.ones((DAYS, 1)), halves))
day_rows = sum(pool.map(lambda half: half.T @ np.ones((FIRMS, 1)), halves))
rows, clusters, periods = firm_rows.sum(), np.count_nonzero(firm_rows), np.count_nonzero(day_rows)
firm_rows, day_rows = firm_rows.clip(min=1), day_rows.clip(min=1)
firms = of_firms / firm_rows
for _ in range(ROUNDS):
    days = (of_days - sum(pool.map(partial(lambda effects, half: half.T @ effects, firms), halves))) / day_rows
    firms = (of_firms - sum(pool.map(partial(lambda effects, half: half @ effects, days), halves))) / firm_rows
gram = gram - firms.T @ of_firms - days.T @ of_days
estimates = solved(gram)


def scores(part):
    firm, day, values = part
    net = values - (firms.take(firm, axis=0) + days.take(day, axis=0)).T
    return by_level(firm.astype(np.intp), net[:-1] * (net[-1] - estimates @ net[:-1]), FIRMS)


spread = sum(pool.map(scores, parts)) @ np.linalg.inv(gram[:-1, :-1])
correction = clusters / (clusters - 1) * (rows - 1) / (rows - len(estimates) - periods)
finish(estimate=estimates, std_error=np.sqrt(correction * np.square(spread).sum(axis=0)))
