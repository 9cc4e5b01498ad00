"""Files in other formats than CSV and Parquet, and the listing of a file's columns."""

from dataclasses import replace

from tests.benchmarks.commands import Data, lmfit, statsmodels
from tests.benchmarks.targets import Memory, Within
from tests.benchmarks.workloads import NUMBERS, PLAIN, TEN, M, Workload, beats, fit

JSON_LINES = Data("numbers10", 2 * M, "lines.jsonl")
WORKBOOK = Data("numbers10", 200_000, "sheet.xlsx")
READ_EXCEL = replace(statsmodels(WORKBOOK, TEN), needs=("pandas", "statsmodels", "openpyxl"))

WORKLOADS = [
    Workload("jsonl", "JSON Lines, 2M × 10", fit(JSON_LINES), [*beats(statsmodels(JSON_LINES, TEN), 3), Memory(300)]),
    Workload("workbook", "A workbook, 200,000 × 10", fit(WORKBOOK), beats(READ_EXCEL, 3)),
    Workload("columns", "The columns of 5M × 10", lmfit(NUMBERS), [Within(PLAIN, 2)]),
]
