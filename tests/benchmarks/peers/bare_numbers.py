"""bare_numbers.py DATA THREADS: y on every other column, in one pass."""

from bare import finish, matrix, solved
from parse_only import each_table


def gram(table):
    values = matrix(table, ["y", *table.column_names[1:], "y"])
    values[0] = 1
    return values @ values.T


finish(estimate=solved(sum(each_table(gram)))[1:])
