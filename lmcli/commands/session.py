"""What every command starts with: the input opened, and workers ready."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TypeVar

import numpy as np

from lmcli.engine import executors
from lmcli.engine.runner import Runner
from lmcli.errors import LmfitError
from lmcli.estimators.build import Builder, learn_where
from lmcli.estimators.model import Model
from lmcli.options import Input, Specification
from lmcli.readers.decode import FormatMismatch
from lmcli.readers.source import Source
from lmcli.render.destination import refuse_overwriting
from lmcli.render.screen import progress_bar
from lmcli.sample.plan import Plan, plan, wanted_names

T = TypeVar("T")


@contextmanager
def opened(given: Input, wanted: Sequence[str]) -> Iterator[Runner]:
    with ExitStack() as cleanup, np.errstate(all="ignore"):
        source = Source(given.paths, wanted, given.reading, cleanup)
        refuse_overwriting([origin.given for origin in source.origins], given.outputs)
        if given.running.scheduler and any(origin.spool for origin in source.origins):
            raise LmfitError("--scheduler needs files that its workers can open, and cannot read a pipe.")
        progress = cleanup.enter_context(progress_bar(given.progress))
        yield Runner(source, executors.start(given.running, cleanup), progress)


def settled[T](runner: Runner, work: Callable[[], T]) -> T:
    """Start over whenever a late cell shows that a column is spelled otherwise than the first ones suggested."""
    while True:
        try:
            return work()
        except FormatMismatch as mismatch:
            runner.source.respell(mismatch)
            runner.forget()


def with_plan[T](
    given: Input, specification: Specification, work: Callable[[Runner, Plan], T], keep: bool = False
) -> T:
    """`keep` says that the work will make more passes than the fit does."""
    with opened(given, wanted_names(specification)) as runner:
        planned = plan(specification, runner.source)
        if given.running.scheduler and (specification.by or any(formula.absorbed for formula in planned.formulas)):
            raise LmfitError("--by and absorbed effects gather rows on one machine, so they cannot use --scheduler.")

        def attempt() -> T:
            runner.keep = keep
            return work(runner, replace(planned, selector=learn_where(runner, planned.selector)))

        return settled(runner, attempt)


def with_models[T](
    command: str,
    given: Input,
    specification: Specification,
    work: Callable[[list[Model]], T],
    keep: bool = False,
    sum_to_zero: bool = False,
) -> T:
    """For the commands that need the whole design, and so cannot absorb a part of it."""

    def fit_and_work(runner: Runner, planned: Plan) -> T:
        if any(formula.absorbed for formula in planned.formulas):
            raise LmfitError(f"lmfit {command} does not support absorbed effects. Write the factors after | as terms.")
        return work(Builder(planned, sum_to_zero)(runner))

    return with_plan(given, specification, fit_and_work, keep)
