"""What every command starts with: the input opened, and workers ready."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import numpy as np

from lmcli.engine import executors
from lmcli.engine.executors import Workers
from lmcli.engine.runner import Progress, Runner
from lmcli.errors import LmfitError
from lmcli.estimators.choice import estimates
from lmcli.estimators.estimate import Estimate
from lmcli.linalg import distributions
from lmcli.options import Input, Specification
from lmcli.readers.scan import Reread, Scan
from lmcli.readers.source import Source
from lmcli.render.destination import refuse_overwriting
from lmcli.render.screen import progress_bar
from lmcli.sample.plan import Plan, wanted_names

_LARGE_BYTES = 32 << 20


class Session(NamedTuple):
    source: Source
    workers: Workers
    progress: Progress

    def run[T](self, scan: Scan, work: Callable[[Runner], T]) -> T:
        """Start over whenever late rows show that the input is not written as the first ones suggested."""
        while True:
            try:
                return work(Runner(scan, self.workers, self.progress))
            except Reread as reread:
                scan = reread.scan


@contextmanager
def opened(given: Input, wanted: Sequence[str]) -> Iterator[Session]:
    with ExitStack() as cleanup, np.errstate(all="ignore"):
        source = Source.open(given.sources, wanted, given.reading, cleanup)
        refuse_overwriting([origin.given for origin in source.origins if origin.given], given.outputs)
        if given.scheduler and any(origin.spool for origin in source.origins):
            raise LmfitError("--scheduler needs files that its workers can open, and cannot read a pipe.", "scheduler")
        progress = cleanup.enter_context(progress_bar(given.progress))
        yield Session(source, executors.start(given.threads, given.scheduler, cleanup), progress)


def with_plan[T](
    given: Input, specification: Specification, work: Callable[[Runner, Plan], T], keep: bool = False
) -> T:
    """`keep` says that the work will make more passes than the fit does."""
    with opened(given, wanted_names(specification)) as session:
        plan = Plan.of(specification, session.source.header)
        if given.scheduler and (plan.by or any(formula.absorbed for formula in plan.formulas)):
            message = "--by and absorbed effects gather rows on one machine, so they cannot use --scheduler."
            raise LmfitError(message, "scheduler")
        if not given.scheduler and sum(origin.size or 0 for origin in session.source.origins) > _LARGE_BYTES:
            # Now it shares the cores with the pass. After the pass, all but one would wait for it.
            session.workers.executor.submit(distributions.load)
        keep = (keep or specification.errors.robust) and not plan.by
        return session.run(
            plan.scan(session.source), lambda runner: work(*plan.started(runner.keeping() if keep else runner))
        )


def with_estimates[T](
    given: Input,
    specification: Specification,
    work: Callable[[list[Estimate]], T],
    keep: bool = False,
    measure: bool = False,
    sum_to_zero: bool = False,
) -> T:
    """The work gets an estimate for each formula. With `measure`, their samples know the predictors' extents."""
    return with_plan(
        given, specification, lambda runner, plan: work(estimates(runner, plan, measure, sum_to_zero)), keep
    )
