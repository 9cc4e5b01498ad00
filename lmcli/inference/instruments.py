"""Tests of a two-stage fit: are the instruments strong, were they needed, and do they agree with each other?"""

from collections.abc import Sequence

import numpy as np

from lmcli.errors import listed
from lmcli.estimators.estimate import Estimate, Stages
from lmcli.linalg.covariance import Covariance
from lmcli.linalg.distributions import chi_squared_p_value, f_p_value
from lmcli.reports import Note, Record, record

# Staiger and Stock's rule of thumb.
WEAK = 10


def _test_of_last(model: Estimate, count: int, covariance: Covariance) -> Record:
    """The Wald test that a regression's last columns add nothing."""
    fit = model.fit
    last = slice(fit.rank - count, None)
    whitened = covariance.whitened(last, fit.effects[last])
    statistic = float(whitened @ whitened) / count if count else np.nan
    return record(
        f_statistic=statistic, df1=count, df2=covariance.df, p_value=f_p_value(statistic, count, covariance.df)
    )


def instrument_tests(model: Estimate, stages: Stages, covariances: Sequence[Covariance]) -> tuple[Record, list[Note]]:
    """`covariances` are those of the stages' `regressions`."""
    first: list[Record] = [
        {"term": name} | _test_of_last(stage, stages.instruments, covariance)
        for (name, stage), covariance in zip(stages.first.items(), covariances[:-1], strict=True)
    ]
    strengths = {row["term"]: row["f_statistic"] for row in first if row["f_statistic"] is not None}
    hausman = _test_of_last(stages.control, max(0, stages.control.fit.rank - model.fit.rank), covariances[-1])
    surplus = stages.instruments - len(first)
    share = np.float64(stages.projected_residual_norm) / model.fit.residual_norm if surplus > 0 else np.nan
    sargan = float(model.fit.rows * share**2)
    notes = []
    if weak := [f"{name} (F = {value:.3g})" for name, value in strengths.items() if value < WEAK]:
        message = (
            f"The instruments are weak for {listed(weak)}. With a first-stage F under {WEAK}, "
            "the estimates lean towards those of least squares, and their errors are unreliable."
        )
        notes.append(Note("weak_instruments", message))
    return {"first_stage": first} | record(
        min_first_stage_f=min(strengths.values()) if strengths and len(strengths) == len(first) else None,
        wu_hausman=hausman["f_statistic"],
        wu_hausman_p=hausman["p_value"],
        sargan=sargan,
        sargan_p=chi_squared_p_value(sargan, surplus),
    ), notes
