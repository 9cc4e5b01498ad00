"""What predict and score share: a model, and an input made ready for it."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Protocol

from lmcli.commands.arguments import Arguments, refuse
from lmcli.commands.keywords import Data, Path
from lmcli.commands.session import Session, opened
from lmcli.engine.runner import Runner
from lmcli.estimators import new_rows, saved
from lmcli.estimators.group_predictors import Saved, first_of
from lmcli.estimators.new_rows import NewRows, Weights
from lmcli.formula.lags import first_lag
from lmcli.formula.parser import parse
from lmcli.options import Applying
from lmcli.readers.header import Header
from lmcli.render.destination import refuse_overwriting
from lmcli.sample.learn import learn
from lmcli.sample.plan import column_or_expression, started
from lmcli.sample.rows import Selector
from lmcli.sample.text_columns import explaining_text


class HoldsModel(Protocol):
    """What `lmcli.fit` and `lmcli.load` return."""

    @property
    def saved(self) -> Saved: ...


def loaded(model: Path | HoldsModel, arguments: Arguments) -> Saved:
    if not isinstance(model, str | os.PathLike):
        refuse(not hasattr(model, "saved"), "The model must be a path, or what lmcli.fit or lmcli.load returns.")
        return model.saved
    refuse_overwriting([os.fspath(model)], [arguments.file("output"), arguments.file("junit")])
    return saved.load(os.fspath(model))


@dataclass(frozen=True, eq=False)
class Application:
    """How a model is to be used on the rows of an input."""

    model: Saved
    options: Applying
    interval: str | None
    with_response: bool = False

    @property
    def _selector(self) -> Selector:
        where = None if self.options.where is None else parse(self.options.where)
        return new_rows.selector_for(first_of(self.model), self.with_response, where)

    @contextmanager
    def opened(self, data: Data, arguments: Arguments) -> Iterator[Session]:
        given = arguments.input(data)
        reading = replace(given.reading, na=given.reading.na or first_of(self.model).inputs.na)
        wanted = new_rows.names_in(new_rows.references_of(self.model, self._selector))
        with opened(replace(given, reading=reading), wanted) as session:
            yield session

    def _weights(self, header: Header) -> Weights | None:
        """None also if the input lacks a column of the model's own weights."""
        predictor = first_of(self.model)
        own = predictor.inputs.weights
        if self.options.weights is not None:
            node = column_or_expression(self.options.weights, header)
            return Weights(node, None if own and node.label == own.label else {})
        return Weights(own) if own and all(map(header.matches, new_rows.weight_columns(predictor))) else None

    def run[T](self, session: Session, work: Callable[[Runner, NewRows], T]) -> T:
        weights = self._weights(session.source.header) if self.interval == "prediction" else None
        selector = replace(self._selector, weights=weights and weights.node)
        if lag := first_lag(selector.expressions):
            if not (order := first_of(self.model).inputs.order):
                message = (
                    f"{lag.text}() needs the order of the rows, which only a model that was fitted with lags keeps."
                )
                raise lag.error(message, "needs_time")
            selector = replace(selector, order=order)

        def attempt(runner: Runner) -> T:
            new_rows.refuse_other_kinds(runner)
            runner, ready = started(runner, selector)
            found = weights
            with explaining_text(runner):
                if found and found.state is not None:
                    found = Weights(found.node, learn(runner, Selector(()), [found.node]))
                if found:
                    found.of(runner.scan.empty_frame(), selector.state)
            # A row with no weight still gets its prediction, so the selector must not drop it.
            ready = replace(ready, weights=None)
            return work(runner, NewRows(self.model, ready, self.options.skip_unseen, bool(self.interval), found))

        references = new_rows.references_of(self.model, selector)
        return session.run(new_rows.scan_of(session.source, references), attempt)
