"""The JSON of `lmfit fit`, for one model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from lmcli.commands.deliver import model_record
from lmcli.errors import LmfitError, Unfittable
from lmcli.estimators.estimate import Estimate
from lmcli.formula.terms import Formula
from lmcli.inference import summary
from lmcli.inference.covariances import covariances_of
from lmcli.inference.residuals import quartiles_if_small
from lmcli.linalg.covariance import Covariance
from lmcli.linalg.fit import Fit
from lmcli.options import StandardErrors
from lmcli.reports import FIT_KEYS, INSTRUMENT_KEYS, RESIDUAL_KEYS, Note, Record, note_records
from lmcli.sample.plan import Plan
from lmcli.sample.rows import Counts
lazy from lmcli.estimators import predictor as predictors
lazy from lmcli.inference import delta, hypotheses, instruments

if TYPE_CHECKING:
    from lmcli.estimators.predictor import Predictor

type Untested = list[tuple[str, LmfitError]]


class Fitted(NamedTuple):
    record: Record
    predictor: Predictor | None = None
    # Among several models, a hypothesis is tested in those that have its coefficients. These were not.
    untested: Sequence[tuple[str, LmfitError]] = ()


def fit_keys(absorbing: bool) -> tuple[str, ...]:
    return (*FIT_KEYS, "within_r_squared") if absorbing else FIT_KEYS


def _each(texts: Sequence[str], work: Callable[[str], Record]) -> tuple[list[Record], Untested]:
    """The results of --test or --estimate, and the texts that this model has no answer to."""
    found, untested = [], list[tuple[str, LmfitError]]()
    for text in texts:
        try:
            found.append(work(text))
        except (hypotheses.UnknownCoefficient, Unfittable) as error:
            untested.append((text, error))
    return found, untested


@dataclass(frozen=True, eq=False)
class Request:
    """What is wanted of each model."""

    errors: StandardErrors
    level: float
    tests: Sequence[str] = ()
    predictor: bool = False
    estimates: Sequence[str] = ()

    def fitted(self, model: Estimate) -> Fitted:
        return self.with_covariance(model)[0]

    def tested(
        self, names: Sequence[str], fit: Fit, covariance: Covariance
    ) -> tuple[list[Record], list[Record], Untested]:
        tests, untested = _each(self.tests, lambda text: hypotheses.wald_test(text, names, fit, covariance))
        estimates, left = _each(self.estimates, lambda text: delta.estimate(text, names, fit, covariance, self.level))
        return tests, estimates, untested + left

    def with_covariance(self, model: Estimate) -> tuple[Fitted, Covariance]:
        models = [model, *(model.stages.regressions if model.stages else ())]
        (covariance, notes), *of_stages = covariances_of(models, self.errors)
        statistics = summary.fit_statistics(model, covariance)
        tests, estimates, untested = self.tested(model.design.names, model.fit, covariance)
        for text, _ in untested:
            message = f'"{text}" is not tested in {model.design.formula.text}, which cannot estimate it.'
            notes.append(Note("not_tested", message))
        diagnostics, weak = (
            instruments.instrument_tests(model, model.stages, [own for own, _ in of_stages])
            if model.stages
            else (None, [])
        )
        coefficients = summary.coefficient_table(model, covariance, self.level)
        walds = [row["statistic"] for row in [*tests, *coefficients] if row.get("estimate", 0) is not None]
        if statistics["f_df1"]:
            walds.append(statistics["f_statistic"])
        content = {
            "coefficients": coefficients,
            "fit": statistics,
            "residuals": quartiles_if_small(model),
            "covariance": summary.covariance_record(covariance),
            "baselines": model.design.baselines,
            "instruments": diagnostics,
            "tests": tests,
            "estimates": estimates,
        }
        notes = [*summary.fit_notes(model), *notes, *weak, *summary.singular_note(covariance, walds)]
        predictor = predictors.Predictor.of(model, covariance) if self.predictor else None
        return Fitted(model_record(model, content, notes), predictor, untested), covariance

    def unfitted(self, plan: Plan, counts: Counts, error: Unfittable) -> list[Fitted]:
        """For a group whose rows are too few or too alike. One that --where left out whole gets nothing."""
        formulas = plan.formulas if counts.read > counts.filtered else ()
        unused = Counts(counts.read, counts.filtered)
        return [self._unfitted(formula, plan.shared.weights_text, unused, error) for formula in formulas]

    def _unfitted(self, formula: Formula, weights: str | None, counts: Counts, error: Unfittable) -> Fitted:
        return Fitted(
            {
                "formula": formula.text,
                "coefficients": [],
                "fit": dict.fromkeys(fit_keys(bool(formula.absorbed))) | {"nobs": 0},
                "residuals": dict.fromkeys(RESIDUAL_KEYS),
                "covariance": {"type": self.errors.type, "df": None, "clusters": [], "lags": None, "draws": None},
                "baselines": {},
                "absorbed": [],
                "instruments": {"first_stage": []} | dict.fromkeys(INSTRUMENT_KEYS) if formula.instrumented else None,
                "tests": [],
                "estimates": [],
                "rows": counts.record(),
                "intercept": formula.intercept and not formula.absorbed,
                "weights": weights,
                "notes": note_records([Note("not_fitted", f"Not fitted: {error.message.splitlines()[0]}")]),
            }
        )
