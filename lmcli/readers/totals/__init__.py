"""Rows that summarize other rows: totals, subtotals, means and SDs."""
