"""What fit and predict share: a plan's models fitted, and made into the one that predicts."""

from lmcli.commands.arguments import refuse
from lmcli.commands.fit_records import Fitted, Request
from lmcli.engine.runner import Runner
from lmcli.errors import LmfitError
from lmcli.estimators.choice import estimates
from lmcli.sample.plan import Plan
lazy from lmcli.commands.fit_groups import fitted_by_group
lazy from lmcli.estimators.group_predictors import GroupPredictors, Saved


def fitted_models(request: Request, runner: Runner, plan: Plan) -> list[Fitted]:
    if plan.by:
        return fitted_by_group(request, runner, plan)
    return list(map(request.fitted, estimates(runner, plan, request.predictor)))


def saved_model(fitted: list[Fitted], several: bool) -> Saved:
    """`several` models must be the groups of one formula. Those that could not be fitted are left out."""
    keys = [tuple(model.record.get("group", {}).values()) for model in fitted]
    refuse(len(set(keys)) < len(keys), "This result has several formulas. Take one model, as in result[0].")
    predictors = {key: model.predictor for key, model in zip(keys, fitted, strict=True) if model.predictor}
    if not predictors and not any(model.record["coefficients"] for model in fitted):
        raise LmfitError(f"No group could be fitted. {fitted[0].record['notes'][0]['message']}", "no_rows")
    if not predictors:
        raise LmfitError("This model was not kept, so it cannot be saved or predict.", "unsupported")
    return GroupPredictors(tuple(fitted[0].record["group"]), predictors) if several else predictors[keys[0]]
