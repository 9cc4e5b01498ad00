"""The JSON of `lmfit select`: that of `fit` for the chosen model, and the path to it."""

from collections.abc import Iterator, Sequence

import numpy as np

from lmcli.commands.fit_records import Fitted, Request
from lmcli.formula.terms import Formula, term_label
from lmcli.linalg.selection.candidates import Criterion
from lmcli.linalg.selection.stepwise import stepwise
from lmcli.linalg.selection.subsets import best_subsets
from lmcli.reports import COEFFICIENT_KEYS, FIT_KEYS, Note, Record, note_records, record, records
from lmcli.sample.prepare import Prepared
from lmcli.sample.rows import Counts
lazy from lmcli.estimators.chosen import chosen
lazy from lmcli.estimators.lasso import LassoFit, lasso_fit
lazy from lmcli.estimators.search import searched


def _labels(largest: Formula, terms: Sequence[int]) -> list[str]:
    return [term_label(largest.terms[term]) for term in terms]


def _selection(largest: Formula, method: str, selected: Sequence[int]) -> Record:
    """Each method fills in its own keys."""
    return {
        "largest": largest.text,
        "method": method,
        "criterion": None,
        "selected": _labels(largest, selected),
        "start": None,
        "steps": [],
        "best": [],
        "lambda": None,
        "path": [],
    }


def _row_notes(counts: Counts, largest: Formula, selected: Sequence[int]) -> Iterator[Note]:
    if counts.missing and len(selected) < len(largest.terms):
        message = "Every candidate used the rows that the largest model can. Alone, the chosen one may use more."
        yield Note("shared_rows", message)


def by_search(prepared: Prepared, largest: Formula, method: str, criterion: Criterion, request: Request) -> Fitted:
    if method == "stepwise":
        model, walk = searched(prepared, largest, stepwise, criterion)
        steps = [step._asdict() | {"term": term_label(largest.terms[step.term])} for step in walk.steps]
        selected, path = walk.selected, {"start": walk.start, "steps": steps}
    else:
        model, (selected, subsets) = searched(prepared, largest, best_subsets, criterion)
        best = [{"size": len(terms), "terms": _labels(largest, terms), "criterion": value} for terms, value in subsets]
        path = {"best": best}
    fitted = request.fitted(model)
    advice = "" if model.validation else " To see how well the choice predicts, add --cv 10."
    message = f"The same rows chose and fitted this model, so its errors and p-values overstate the evidence.{advice}"
    notes = [*_row_notes(prepared.sample.counts, largest, selected), Note("after_selection", message)]
    fitted.record["notes"] += note_records(notes)
    content = _selection(largest, method, selected) | {"criterion": criterion} | path
    return fitted._replace(record={"formula": None} | content | fitted.record)


def _lasso_statistics(found: LassoFit) -> Record:
    """Those that need no covariance or likelihood. The rank counts the coefficients that are not zero."""
    place, errors, total = found.place, found.errors, np.float64(found.lasso.total_norm)
    statistics = record(
        nobs=found.lasso.triangle.rows,
        rank=int(np.count_nonzero(found.path.coefficients[place, 1:])) + found.design.intercept,
        r_squared=found.path.r_squared[place] if total else np.nan,
        ss_residual=np.square(found.path.residual_norms[place]),
        ss_total=np.square(total),
    )
    if errors:
        at_lambda = errors.validations[place]
        statistics |= record(
            cv_rmse=at_lambda.rmse, cv_r_squared=at_lambda.r_squared(float(total)), cv_folds=len(at_lambda.rows)
        )
    return dict.fromkeys(FIT_KEYS) | statistics


def by_lasso(prepared: Prepared, largest: Formula, penalty: float | None, keep_model: bool) -> Fitted:
    found = lasso_fit(prepared, largest, penalty)
    sample, design, path, selected = prepared.sample, found.design, found.path, found.selected
    unknown = np.full(len(path.lambdas), np.nan)
    steps = records(
        **{"lambda": path.lambdas},
        nonzero=np.count_nonzero(path.coefficients[:, 1:], axis=1),
        r_squared=path.r_squared,
        cv_rmse=found.errors.rmse if found.errors else unknown,
        cv_rmse_high=found.errors.rmse_high if found.errors else unknown,
    )
    estimates = records(term=design.names, estimate=found.coefficients + 0.0)
    message = (
        "The lasso's estimates are shrunk, and have no errors or p-values. "
        "Those from fitting the chosen formula on the same rows would overstate the evidence."
    )
    notes = [*found.notes, *_row_notes(sample.counts, largest, selected), Note("after_selection", message)]
    result = {
        "formula": chosen(prepared, design, selected).design.formula.text,
        **_selection(largest, "lasso", selected),
        "lambda": float(path.lambdas[found.place]),
        "path": steps,
        "coefficients": [dict.fromkeys(("term", *COEFFICIENT_KEYS)) | row for row in estimates],
        "fit": _lasso_statistics(found),
        "baselines": design.baselines,
        "rows": sample.counts.record(),
        "intercept": design.intercept,
        "weights": sample.selector.weights_text,
        "notes": note_records(notes),
    }
    return Fitted(result, found.predictor() if keep_model else None)
