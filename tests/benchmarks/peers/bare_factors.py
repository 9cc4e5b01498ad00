"""bare_factors.py DATA THREADS: y on x1 to x3, 50 states and 200 stores, in one pass."""

from bare import finish, matrix, np, solved
from parse_only import each_table

STATES, STORES = 50, 200


def codes(column):
    """The labels are a letter and a number."""
    column = column.combine_chunks()
    return np.array([int(name[1:]) for name in column.dictionary.to_pylist()]).take(column.indices.to_numpy())


def sums(table):
    state, store, values = codes(table["state"]), codes(table["store"]), matrix(table, ["x1", "x2", "x3", "y"])
    by_level = np.array([[*np.bincount(state, row, STATES), *np.bincount(store, row, STORES)] for row in values])
    return np.bincount(state * STORES + store, minlength=STATES * STORES), by_level, values @ values.T


counts, by_level, gram = map(sum, zip(*each_table(sums), strict=True))
counts = counts.reshape(STATES, STORES)
levels = np.block([[np.diag(counts.sum(axis=1)), counts], [counts.T, np.diag(counts.sum(axis=0))]])[1:, 1:]
finish(estimate=solved(gram - by_level[:, 1:] @ np.linalg.solve(levels, by_level[:, 1:].T)))
