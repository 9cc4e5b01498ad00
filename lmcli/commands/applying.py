"""What predict and score share: a saved model, and an input made ready for it."""

import os
from collections.abc import Callable
from dataclasses import replace

from lmcli.commands.arguments import Arguments
from lmcli.commands.keywords import Data, Path
from lmcli.commands.session import opened
from lmcli.engine.runner import Runner
from lmcli.estimators import new_rows, saved
from lmcli.estimators.new_rows import NewRows
from lmcli.estimators.predictor import Predictor
from lmcli.render.destination import refuse_overwriting
from lmcli.sample.plan import started


def with_new_rows[T](
    model: Path | Predictor, data: Data, arguments: Arguments, with_response: bool, work: Callable[[Runner, NewRows], T]
) -> T:
    given, applying = arguments.input(data), arguments.applying()
    if not isinstance(model, Predictor):
        refuse_overwriting([os.fspath(model)], given.outputs)
    predictor = model if isinstance(model, Predictor) else saved.load(os.fspath(model))
    selector = new_rows.selector_for(predictor, applying.where, with_response)
    given = replace(given, reading=replace(given.reading, na=given.reading.na or predictor.na))

    def attempt(runner: Runner) -> T:
        new_rows.refuse_other_kinds(runner)
        runner, ready = started(runner, selector)
        return work(runner, NewRows(predictor, ready, applying.unseen == "missing"))

    with opened(given, new_rows.wanted_names(predictor, selector)) as session:
        return session.run(new_rows.scan_of(session.source, predictor, selector), attempt)
