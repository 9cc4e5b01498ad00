"""Diagnostics in plain words. With many rows every test rejects, so a concern also needs a size that matters."""

from typing import NamedTuple

from lmcli.render.table import number
from lmcli.reports import Record

_SIGNIFICANT = 0.05
_SHARE_THAT_MATTERS = 0.005
_ALLOWED_FOR = ", which the standard errors allow for."
_SUBJECTS = {
    "Breusch-Pagan": "Constant variance",
    "RESET": "Linearity",
    "Durbin-Watson": "Independence",
    "Jarque-Bera": "Normality",
    "Shapiro-Wilk": "Normality",
    "Outlier (Bonferroni)": "Outliers",
    "Largest Cook's distance": "Influential rows",
    "Largest VIF": "Collinearity",
}


class Finding(NamedTuple):
    name: str
    value: float | None
    p: float | None = None
    size: str = ""
    reading: str = ""
    concern: bool = False

    @property
    def subject(self) -> str:
        """What the reading is about, for those who do not know the test by its name."""
        return _SUBJECTS[self.name]


def _share(value: float | None, of: str) -> str:
    if value is None:
        return ""
    return f"{'under 0.01%' if value < 1e-4 else f'{100 * value:.2g}%' if value < 0.995 else 'all'} of {of}"


def _tested(
    name: str, value: float | None, p: float | None, size: str, matters: bool, readings: tuple[str, str, str]
) -> Finding:
    """The readings are for no evidence, for evidence of something slight, and for a concern."""
    if p is None:
        return Finding(name, value)
    grade = 0 if p >= _SIGNIFICANT else 2 if matters else 1
    return Finding(name, value, p, size, readings[grade], grade == 2)


def _variance(found: Record, errors: str) -> Finding:
    share = found["variance_r_squared"]
    readings = (
        "No sign that the variance changes with the predictors.",
        "The variance changes with the predictors, but only slightly.",
        "The variance is not constant" + (": try --se hc3." if errors == "classical" else _ALLOWED_FOR),
    )
    size, matters = _share(share, "squared residuals"), (share or 0) > _SHARE_THAT_MATTERS
    finding = _tested("Breusch-Pagan", found["breusch_pagan"], found["breusch_pagan_p"], size, matters, readings)
    return finding._replace(concern=finding.concern and errors == "classical")


def _curvature(found: Record) -> Finding:
    share = found["reset_r_squared"]
    readings = (
        "No sign of a missed curve.",
        "There is a missed curve, but a slight one.",
        "The relation is not linear: try log(), poly() or ns(), or an interaction.",
    )
    size, matters = _share(share, "residual variance"), (share or 0) > _SHARE_THAT_MATTERS
    return _tested("RESET", found["reset"], found["reset_p"], size, matters, readings)


def _order(found: Record, rows: int, errors: str) -> Finding:
    if (value := found["durbin_watson"]) is None:
        return Finding("Durbin-Watson", None)
    correlation = 1 - value / 2
    concern = abs(correlation) > max(0.05, 2 / rows**0.5)
    reading = "No sign that neighbouring rows are correlated."
    if concern and errors in ("hac", "dk", "cluster"):
        within = " within clusters" if errors == "cluster" else ""
        reading, concern = f"Neighbouring rows are correlated, which the standard errors allow for{within}.", False
    elif concern:
        reading = "Neighbouring rows are correlated: if their order has meaning, try --se hac or --cluster."
    return Finding("Durbin-Watson", value, None, f"lag-1 correlation {correlation:z.2f}", reading, concern)


def _normality(found: Record) -> list[Finding]:
    skewness, kurtosis = found["skewness"] or 0, found["excess_kurtosis"] or 0
    readings = (
        "The residuals look normal.",
        "The residuals are not exactly normal, but close.",
        "The residuals are not normal, so prediction intervals may mislead: see lmfit plot, or transform the response.",
    )
    matters, size = (
        abs(skewness) > 0.5 or abs(kurtosis) > 1,
        f"skewness {skewness:z.2f}, excess kurtosis {kurtosis:z.2f}",
    )
    moments = _tested("Jarque-Bera", found["jarque_bera"], found["jarque_bera_p"], size, matters, readings)
    shapiro = _tested("Shapiro-Wilk", found["shapiro"], found["shapiro_p"], "", matters, readings)
    # One reading for the two: the stronger evidence.
    if shapiro.p is not None and moments.p is not None and shapiro.p < moments.p:
        return [moments._replace(reading=""), shapiro]
    return [moments, shapiro._replace(reading="", size="" if shapiro.p is not None else "for 3 to 5,000 rows")]


def _limited(name: str, value: float | None, limit: float, fine: str, concern: str) -> Finding:
    if value is None:
        return Finding(name, None)
    return Finding(name, value, reading=concern if value > limit else fine, concern=value > limit)


def _influence(largest: float | None, influential: list[Record]) -> Finding:
    name = "Largest Cook's distance"
    if not influential:
        return Finding(name, None)
    row = influential[0]["row"]
    advice = f"check it, or refit with --where 'row_number() != {row}'."
    if influential[0]["leverage"] == 1:
        reading = f"Row {row} alone decides a coefficient, so the fit passes through it whatever its value: {advice}"
        return Finding(name, None, size="undefined at leverage 1", reading=reading, concern=True)
    return _limited(name, largest, 0.5, "No single row steers the fit.", f"Row {row} steers the fit: {advice}")


def of(result: Record, digits: int, errors: str = "classical") -> list[Finding]:
    """`errors` is the kind of standard errors in use, which may already answer a finding."""
    found, fit = result["diagnostics"], result["fit"]
    outliers = ("No row is an outlier.", "", "At least one row is an outlier: find it with lmfit augment.")
    predictive = ""
    if found["press"] is not None and fit["ss_total"]:
        predictive = f"leave-one-out R² {number(1 - found['press'] / fit['ss_total'], digits)}"
    return [
        _variance(found, errors),
        _curvature(found),
        _order(found, fit["nobs"], errors),
        *_normality(found),
        _tested(
            "Outlier (Bonferroni)",
            found["max_stud_residual"],
            found["outlier_p"],
            "largest studentized residual",
            True,
            outliers,
        ),
        _influence(found["max_cooks_distance"], result["influential"]),
        Finding("Largest leverage", found["max_leverage"], size=f"mean {number(fit['rank'] / fit['nobs'], 2)}"),
        _limited(
            "Largest VIF",
            found["max_vif"],
            10,
            "The predictors overlap little.",
            "Some predictors overlap, which widens their intervals: centre, combine or drop them.",
        ),
        Finding("Condition number", fit["condition_number"]),
        Finding("PRESS", found["press"], size=predictive),
    ]
