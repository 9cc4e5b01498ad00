"""Which covariance a fit gets. A new one is a module with such a function, and one row in the table.

A robust covariance is a sandwich. In the orthonormal basis of the regressors its bread is the identity, so each
kind only has to sum its meat from `Estimate.scores`. This module loads nothing heavy, since --help lists its names.
"""

from collections.abc import Callable, Sequence

from lmcli.options import StandardErrors
lazy from lmcli.estimators.estimate import Estimate
lazy from lmcli.inference import autocorrelation, bootstrap, clusters, heteroskedastic
lazy from lmcli.linalg.covariance import Covariance
lazy from lmcli.reports import Note

type Method = Callable[[Estimate, Covariance, StandardErrors], tuple[Covariance, list[Note]]]

# By the name that --se takes. A method starts from the classical covariance.
COVARIANCES: dict[str, Callable[[], Method]] = {
    "classical": lambda: lambda _, classical, __: (classical, []),
    **dict.fromkeys(("hc0", "hc1", "hc2", "hc3"), lambda: heteroskedastic.covariance),
    "hac": lambda: autocorrelation.newey_west,
    "dk": lambda: autocorrelation.driscoll_kraay,
}


def covariances_of(models: Sequence[Estimate], errors: StandardErrors) -> list[tuple[Covariance, list[Note]]]:
    """For models of the same blocks, as the stages of a two-stage fit are."""
    classical = [Covariance(errors.type, model.fit.df_residual, model.fit.sigma) for model in models]
    if errors.cluster and not errors.bootstrap:
        return list(clusters.covariances(models, classical, errors))
    method = bootstrap.covariance if errors.cluster else COVARIANCES[errors.type]()
    return [method(model, start, errors) for model, start in zip(models, classical, strict=True)]


def covariance_of(model: Estimate, errors: StandardErrors) -> tuple[Covariance, list[Note]]:
    return covariances_of([model], errors)[0]
