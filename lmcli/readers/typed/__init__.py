"""Formats whose columns have types: Parquet, Arrow, tables in memory, Stata, SPSS and SAS."""
