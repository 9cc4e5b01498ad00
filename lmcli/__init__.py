"""Linear models on CSV and Parquet files, from the shell."""

__version__ = "0.1.0"
