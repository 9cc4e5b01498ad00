"""What predict and score share: a saved model, and an input made ready for it."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from lmcli.commands.session import opened, settled
from lmcli.engine.runner import Runner
from lmcli.estimators import new_rows, saved
from lmcli.estimators.build import learn_where
from lmcli.estimators.new_rows import NewRows
from lmcli.options import Applying, Input
from lmcli.render.destination import refuse_overwriting

T = TypeVar("T")


def with_new_rows[T](given: Input, applying: Applying, with_response: bool, work: Callable[[Runner, NewRows], T]) -> T:
    refuse_overwriting([applying.model], given.outputs)
    predictor = saved.load(applying.model)
    selector = new_rows.selector_for(predictor, applying.where, with_response)
    given = replace(given, reading=replace(given.reading, na=given.reading.na or predictor.na))
    with opened(given, new_rows.wanted_names(predictor, selector)) as runner:
        new_rows.select_columns(runner, predictor, selector)

        def attempt() -> T:
            new_rows.refuse_other_kinds(runner)
            return work(runner, NewRows(predictor, learn_where(runner, selector), applying.unseen == "missing"))

        return settled(runner, attempt)
