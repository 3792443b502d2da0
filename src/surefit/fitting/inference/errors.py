"""Which kind of standard errors the rows need, unless the user chose one."""

from dataclasses import dataclass
from math import ceil

from surefit.fitting.estimation.fit import Fit
from surefit.notes import Note, counted
from surefit.stats.dependence import Persistence

FEW_CLUSTERS = 20  # with fewer, even Student's t leaves the errors somewhat small
_BARTLETT = 1.5  # the degrees of freedom of Newey and West's variance, for each time that its lags fit into the series
_EXACT = 1e-20  # with a smaller share of the target's variance left, the residuals are rounding error


@dataclass(frozen=True)
class Errors:
    method: str  # classical, hc3, clustered or hac
    freedom: float | None = None  # of Student's t, if the method sets them
    lags: int = 0  # in periods
    notes: tuple[Note, ...] = ()

    @property
    def chose_lags(self) -> bool:
        """Whether these are Newey and West's errors over lags that the user did not give."""
        return self.method == "hac" and self.freedom is not None


def choose_errors(found: Fit) -> Errors:
    task, options = found.task, found.task.options
    if options.cluster:
        return _clustered(task.clusters, task.facts["cluster"])
    if task.series and options.lags is not None:
        return Errors("hac", lags=min(ceil(options.lags / task.series.dates_a_period), task.features.groups - 1))
    if task.series and options.errors in (None, "hac") and (serial := _serial(found)):
        return serial
    if options.errors or task.counted or task.kind == "linear" or options.l1 or not options.inference:
        return Errors(options.errors or "classical")
    return _for_sampling_weights(found)


def _clustered(clusters: int, name: str) -> Errors:
    message = (
        f"There are only {clusters} clusters of {name}. The tests allow for that by Student's t on "
        f"{counted(clusters - 1, 'degree')} of freedom, but take the clusters to be of similar size and spread."
    )
    return Errors(
        "clustered", clusters - 1, notes=(Note("few_clusters", (name,), message),) * (clusters < FEW_CLUSTERS)
    )


def _serial(found: Fit) -> Errors | None:
    """Newey and West's errors, if they were asked for or the residuals plainly follow one another."""
    task, first = found.task, found.parts[0]
    assert task.series
    normal = first.problem.survey.normal
    if not all(part.solution.converged and part.problem.has_hessian for part in found.parts):
        return None
    persistence = Persistence.of([part.determined for part in found.parts], task.features.groups)
    asked = task.options.errors == "hac"
    if not asked and (
        not persistence.is_clear(not task.series.panel) or (normal and first.loss <= _EXACT * normal.square)
    ):
        return None
    time, lags = task.series.time, persistence.lags
    finding = f"each residual follows the one before (correlation {persistence.correlation:.2f})"
    if task.series.panel:
        finding = "the residuals of one date go together, or follow those of the date before"
    message = (
        f"In order of {time}, {finding}. So the model is validated on later rows, and any errors are Newey and West's. "
        "--errors classical takes the rows as independent."
    )
    if task.series.panel:
        message += " To test what differs only between units, such as shops, give their column as --cluster."
    freedom = _BARTLETT * persistence.periods / (lags + 1)
    return Errors("hac", freedom, lags, (Note("autocorrelation", (time,), message),) * (not asked))


def _for_sampling_weights(found: Fit) -> Errors:
    """A class has no variance of its own for a weight to describe, so the weights can only be those of a survey."""
    name, unit = found.task.facts.get("weights"), found.task.weight_unit
    whole = found.task.features.outcomes.reduce(
        lambda each: each.weights is not None and bool((abs((each.weights * unit + 0.5) % 1 - 0.5) < 1e-9).all()), min
    )
    message = f"The weights{f' in {name}' if name else ''} were taken as sampling weights, so the errors are robust."
    if whole and name:
        message += f" They are all whole numbers: if each row stands for so many, give --counts {name} instead."
    return Errors("hc3", notes=(Note("weights", (name,) if name else (), message),))
