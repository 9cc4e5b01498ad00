"""The estimates of a model file, and their covariance."""

import math

import numpy as np

from lmcli.estimators.predictor import Coefficients
from lmcli.estimators.saved.values import Damage, matrix, matrix_record, number, typed
from lmcli.linalg.compensated import Pair
from lmcli.reports import Record, defined


def coefficients_record(found: Coefficients, names: list[str]) -> Record:
    high, low = found.matrix
    covariance = {
        "type": found.se,
        "df": found.df,
        "root": matrix_record(high[:, :-1]),
        "undefined": matrix_record(found.undefined.T),
    }
    return {
        "nobs": found.nobs,
        "sigma": defined(found.sigma),
        "coefficients": [{"term": t, "estimate": b} for t, b in zip(names, high[:, -1].tolist(), strict=True)],
        "covariance": covariance if found.se else None,
        "null_space": matrix_record(found.null_space.T),
        "remainders": matrix_record(np.asarray(low)) if found.precise else None,
    }


def read_coefficients(content: Record, names: list[str]) -> Coefficients:
    if [entry["term"] for entry in content["coefficients"]] != names:
        raise Damage("its coefficients do not match its formula")
    width, covariance = len(names), content["covariance"]
    null_space = matrix(content["null_space"], width).T
    high = np.empty((width, 1 if covariance is None else width - null_space.shape[1] + 1))
    high[:, -1] = [number(entry["estimate"]) for entry in content["coefficients"]]
    if covariance is not None:
        high[:, :-1] = matrix(covariance["root"], high.shape[1] - 1, width)
    return Coefficients(
        matrix=Pair(high, 0.0 if content["remainders"] is None else matrix(content["remainders"], *high.shape[::-1])),
        null_space=null_space,
        undefined=matrix([] if covariance is None else covariance["undefined"], width).T,
        sigma=math.nan if content["sigma"] is None else number(content["sigma"], 0),
        df=0 if covariance is None else int(number(covariance["df"], 0, 2**53)),
        se=None if covariance is None else typed(covariance["type"], str),
        nobs=int(number(content["nobs"], 1)),
    )
