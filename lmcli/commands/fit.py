"""lmfit fit"""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from lmcli.commands.deliver import deliver, model_record
from lmcli.commands.session import with_plan
from lmcli.engine.runner import Runner
from lmcli.errors import LmfitError, Unfittable, counted
from lmcli.estimators.build import Builder
from lmcli.estimators.model import Model
from lmcli.inference import summary
from lmcli.inference.hypotheses import UnknownCoefficient, wald_test
from lmcli.inference.residuals import quartiles_if_small
from lmcli.inference.sandwich import covariance_of
from lmcli.linalg.covariance import Covariance
from lmcli.options import Checking, Input, Output, Specification
from lmcli.render.destination import Destination
from lmcli.report import FIT_KEYS, RESIDUAL_KEYS, Note, Record, Report, note_records
from lmcli.sample.groups import Groups
from lmcli.sample.plan import Plan, selector_references
from lmcli.sample.rows import Counts
from lmcli.sample.sample import count_rows


@dataclass(frozen=True, eq=False)
class _Job:
    level: float
    hypotheses: Sequence[str]
    save: Destination | None
    # Among several models, a hypothesis is tested in those that have its coefficients.
    refusals: dict[str, LmfitError]
    # CSV shows only the coefficients, and the fit's statistics are a seventh of the work on each group.
    with_statistics: bool

    def tests(self, model: Model, covariance: Covariance, notes: list[Note]) -> list[Record]:
        tests = []
        for text in self.hypotheses:
            try:
                tests.append(wald_test(text, model.design.names, model.fit, covariance))
            except (UnknownCoefficient, Unfittable) as error:
                self.refusals.setdefault(text, error)
                message = f'"{text}" is not tested in {model.design.formula.text}, which cannot estimate it.'
                notes.append(Note("not_tested", message))
        return tests

    def result(self, model: Model, plan: Plan) -> Record:
        covariance, notes = covariance_of(model, plan.specification.errors)
        statistics = summary.fit_statistics(model, covariance) if self.with_statistics else {}
        effects = model.blocks.effects
        tests = self.tests(model, covariance, notes)
        coefficients = summary.coefficient_table(model, covariance, self.level)
        walds = [row["statistic"] for row in [*tests, *coefficients] if row.get("estimate", 0) is not None]
        if statistics.get("f_df1"):
            walds.append(statistics["f_statistic"])
        content = {
            "coefficients": coefficients,
            "fit": statistics,
            "residuals": quartiles_if_small(model),
            "covariance": summary.covariance_record(covariance),
            "baselines": model.design.baselines,
            "absorbed": [{"term": term, "levels": count} for term, count in effects.levels.items()] if effects else [],
            "tests": tests,
        }
        if self.save:
            from lmcli.estimators import saved
            from lmcli.estimators.predictor import Predictor

            self.save.write(saved.dumps(Predictor.of(model, covariance)))
        return model_record(
            model, content, [*summary.fit_notes(model), *notes, *summary.singular_note(covariance, walds)]
        )

    def results(self, runner: Runner, plan: Plan) -> list[Record]:
        if self.save and plan.formulas[0].absorbed:
            raise LmfitError("--save does not support absorbed effects. Write the factors after | as terms.")
        return [self.result(model, plan) for model in Builder(plan)(runner)]

    def grouped_results(self, runner: Runner, plan: Plan) -> list[Record]:
        by = plan.specification.by
        used = {node.text for node, _ in selector_references(plan.selector)}
        groups = Groups(runner, by, [name for name in runner.source.decoder.needs if name in used])
        found = groups.map(partial(self._group_results, plan, Builder(plan)))
        results: list[Record] = [
            {"group": dict(zip(by, labels, strict=True))} | result for labels in found for result in found[labels]
        ]
        if not results:
            raise LmfitError("There are no usable rows in any group.")
        if groups.unlabelled:
            note = Note("no_group", f"Left out {counted(groups.unlabelled, 'row')} with no value for --by.")
            for result in results:
                result["notes"] += note_records([note])
        return results

    def _group_results(self, plan: Plan, build: Builder, rows: Runner) -> list[Record]:
        try:
            return [self.result(model, plan) for model in build(rows)]
        except Unfittable as error:
            counts = count_rows(rows, plan.selector)
            return _unfitted(plan, counts, error) if counts.read > counts.filtered else []


def _fit_keys(absorbing: bool) -> tuple[str, ...]:
    return (*FIT_KEYS, "within_r_squared") if absorbing else FIT_KEYS


def _unfitted(plan: Plan, counts: Counts, error: Unfittable) -> list[Record]:
    errors = plan.specification.errors
    return [
        {
            "formula": formula.text,
            "coefficients": [],
            "fit": dict.fromkeys(_fit_keys(bool(formula.absorbed))) | {"nobs": 0},
            "residuals": dict.fromkeys(RESIDUAL_KEYS),
            "covariance": {"type": errors.type, "df": None, "clusters": [], "lags": None},
            "baselines": {},
            "absorbed": [],
            "tests": [],
            "rows": counts.record(),
            "intercept": formula.intercept and not formula.absorbed,
            "weights": plan.specification.weights,
            "notes": note_records([Note("not_fitted", f"Not fitted: {error.message.splitlines()[0]}")]),
        }
        for formula in plan.formulas
    ]


def run(
    given: Input,
    specification: Specification,
    output: Output,
    checking: Checking,
    tests: Sequence[str],
    save: str | None,
) -> int:
    several = bool(specification.by) or len(specification.formulas) > 1
    if save and several:
        raise LmfitError("--save keeps one model, so it cannot go with --by or several formulas.")

    def work(files: ExitStack) -> Report:
        saving = files.enter_context(Destination(save)) if save else None
        job = _Job(output.level, tests, saving, {}, output.format != "csv" or bool(checking.checks))
        results = with_plan(given, specification, job.grouped_results if specification.by else job.results, bool(save))
        tested = {test["hypothesis"] for result in results for test in result["tests"]}
        for text, refusal in job.refusals.items():
            if text not in tested:
                raise refusal
        return Report("fit", results, several)

    absorbing = any("|" in formula for formula in specification.formulas)
    return deliver(work, output, checking, _fit_keys(absorbing))
