"""A command's result: unrounded values under their JSON keys, and coded notes."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

type Record = dict[str, Any]

COEFFICIENT_KEYS = (
    "estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high", "std_estimate", "vif",
)  # fmt: skip
FIT_KEYS = (
    "nobs", "rank", "df_residual", "sigma", "mse", "r_squared", "adj_r_squared", "f_statistic", "f_df1",
    "f_df2", "f_p_value", "ss_model", "ss_residual", "ss_total", "log_lik", "aic", "bic", "condition_number",
    "cv_rmse", "cv_r_squared", "cv_folds",
)  # fmt: skip
RESIDUAL_KEYS = ("min", "q1", "median", "q3", "max")
DIAGNOSTIC_KEYS = (
    "breusch_pagan", "breusch_pagan_p", "durbin_watson", "jarque_bera", "jarque_bera_p", "shapiro",
    "shapiro_p", "reset", "reset_p", "outlier_p", "press", "max_leverage", "max_cooks_distance", "max_vif",
    "variance_r_squared", "skewness", "excess_kurtosis", "reset_r_squared", "max_stud_residual",
)  # fmt: skip
INSTRUMENT_KEYS = ("min_first_stage_f", "wu_hausman", "wu_hausman_p", "sargan", "sargan_p")
SCORE_KEYS = ("nobs", "rmse", "mae", "bias", "r_squared", "coverage", "sigma", "rmse_response", "mae_response")


class Note(NamedTuple):
    code: str
    message: str


@dataclass(frozen=True, eq=False)
class Report:
    """One result for each model, as JSON will show it. Undefined numbers are None."""

    command: str
    results: list[Record]
    several: bool = False


def group_name(result: Record) -> str:
    return ", ".join(f"{column} = {label}" for column, label in result.get("group", {}).items())


def result_name(result: Record) -> str:
    return ", ".join(filter(None, [result["formula"], group_name(result)]))


def defined(value: Any) -> float | None:
    return float(value) if math.isfinite(value) else None


def record(**values: Any) -> Record:
    return {key: defined(value) if isinstance(value, float) else value for key, value in values.items()}


def cells_of(column: np.ndarray) -> list[Any]:
    cells: list[Any] = column.tolist()
    for place in np.flatnonzero(~np.isfinite(column)).tolist() if column.dtype == float else ():
        cells[place] = None
    return cells


def records(**columns: Any) -> list[Record]:
    """Turn columns into rows, with None for each number that is not finite."""
    cells = [cells_of(column) if isinstance(column, np.ndarray) else column for column in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]


def note_records(notes: Iterable[Note]) -> list[Record]:
    return [note._asdict() for note in dict.fromkeys(notes)]
