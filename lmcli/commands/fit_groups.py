"""`lmfit fit --by`: the same formulas in each group."""

from contextlib import nullcontext
from functools import partial
from threading import Lock

from lmcli.commands.fit_batch import fitted_together
from lmcli.commands.fit_records import Fitted, Request
from lmcli.engine.runner import Runner
from lmcli.errors import LmfitError, Unfittable, counted
from lmcli.estimators.choice import estimates
from lmcli.formula.keys import key_name
from lmcli.readers.frame import Frame
from lmcli.reports import Note, note_records
from lmcli.sample.groups import Batch, each_group
from lmcli.sample.plan import Plan, selector_references
from lmcli.sample.rows import Counts, Selector
from lmcli.sample.text_columns import explaining_text

# A fit of fewer rows is nearly all Python, and threads would only slow each other by passing the interpreter around.
_FEW_ROWS = 500


def _counts(selector: Selector, frame: Frame) -> Counts:
    return Counts(frame.size, frame.size - selector.filtered(frame).size)


def _one_group(request: Request, plan: Plan, rows: Runner) -> list[Fitted]:
    try:
        return list(map(request.fitted, estimates(rows, plan, request.predictor)))
    except Unfittable as error:
        return request.unfitted(plan, rows.fold(partial(_counts, plan.shared)) or Counts(), error)


def fitted_by_group(request: Request, runner: Runner, plan: Plan) -> list[Fitted]:
    one_at_a_time = Lock()

    def of_batch(batch: Batch) -> list[list[Fitted]]:
        done = fitted_together(request, plan, runner, batch)
        small = batch.frame.size < _FEW_ROWS * len(batch.keys)
        with one_at_a_time if small and len(done) < len(batch.keys) else nullcontext():
            return [
                done[group] if group in done else _one_group(request, plan, batch.runner(runner, group))
                for group in range(len(batch.keys))
            ]

    used = {node.text for node, _ in selector_references(plan.selector)}
    with explaining_text(runner):
        groups = each_group(runner, plan.by, used.__contains__, of_batch, partial(_one_group, request, plan))
    note = Note("no_group", f"Left out {counted(groups.unlabelled, 'row')} with no value for --by.")
    unlabelled = note_records([note] if groups.unlabelled else [])
    found, names = [], list(map(key_name, plan.by))
    for key, models in groups.results.items():
        for model in models:
            model.record["notes"] += unlabelled
            found.append(Fitted({"group": dict(zip(names, key, strict=True))} | model.record, *model[1:]))
    if not found:
        raise LmfitError("There are no usable rows in any group.", "no_rows")
    return found
