"""Which kind of standard errors the design of the rows calls for, unless the user chose one."""

from math import ceil

from surefit.fitting.estimation.fit import Fit
from surefit.glm.dispersion import Pearson
from surefit.notes import Note
from surefit.records import record
from surefit.stats.series import Persistence

# In a table of counts or trials with fewer residual degrees of freedom, HC2 would have next to none, while the
# family's own variance needs none.
_FEW_TO_SPARE = 20


@record
class Errors:
    method: str  # classical, quasi, hc1, hc2, hc3, cr2, clustered (which is CR1) or hac
    lags: int = 0  # in periods
    forward: bool = False  # whether the model is to be validated on later rows
    notes: tuple[Note, ...] = ()

    @property
    def is_grouped(self) -> bool:
        """Whether the rows of a cluster, or of nearby dates, may go together."""
        return self.method in ("cr2", "clustered", "hac")


def choose_errors(fitted: Fit, pearson: Pearson | None) -> Errors:
    """`pearson` is the dispersion of a numeric target, if the fit can have standard errors."""
    task, options, family = fitted.task, fitted.task.options, fitted.task.family
    if pearson and pearson.exact and not (options.errors or options.cluster or options.lags is not None):
        return Errors("classical")
    if task.provenance.cluster:
        return Errors("clustered" if options.errors == "hc1" else "cr2")
    if task.series and options.errors in (None, "hac") and (serial := _for_a_series(fitted)):
        return serial
    if options.errors or options.l1:
        return Errors(options.errors or "classical")
    if not task.counted and not (options.penalised and family.quadratic):
        return Errors("hc2", notes=() if family.quadratic else (_on_weights(fitted),))
    if pearson is None or options.firth:
        return Errors("classical")
    # A sandwich leaves out the bias of a penalty, which the penalised Hessian allows for.
    tabulated = family.dispersion in ("fixed", "checked")
    if options.penalised or (tabulated and pearson.df < _FEW_TO_SPARE):
        return Errors(
            "quasi" if family.dispersion == "unknown" or (tabulated and pearson.dispersion > 1) else "classical"
        )
    return Errors("hc2")


def _for_a_series(fitted: Fit) -> Errors | None:
    """Return Newey and West's errors, unless the series is in doubt and its residuals are independent."""
    task, series, options = fitted.task, fitted.task.series, fitted.task.options
    assert series
    if options.lags is not None:
        return Errors("hac", min(ceil(options.lags / series.dates_a_period), task.features.groups - 1), forward=True)
    if not all(part.solution.converged and part.problem.has_hessian for part in fitted.glm.parts):
        return None
    persistence = Persistence.of([part.determined for part in fitted.glm.parts], task.features.groups)
    if options.errors or not persistence.is_clear(not series.doubtful and not series.panel):
        asked = bool(options.errors or options.time)
        return Errors("hac", persistence.lags, forward=asked) if asked or not series.doubtful else None
    finding = f"each residual follows the one before (correlation {persistence.correlation:.2f})"
    if series.panel:
        finding = "the residuals of one date go together, or follow those of the date before"
    message = (
        f"In order of {series.time}, {finding}. So {'the model is validated on later rows, and ' * series.timed}"
        "any errors are Newey and West's. --errors hc2 takes the rows as independent."
    )
    if series.panel:
        message += " To test what differs only between units, such as shops, give their column as --cluster."
    return Errors("hac", persistence.lags, series.timed, (Note("autocorrelation", (series.time,), message),))


def _on_weights(fitted: Fit) -> Note:
    """Outside least squares the mean sets the variance, so the weights are taken to be those of a survey."""
    name, unit = fitted.task.provenance.weights, fitted.task.weight_unit
    whole = fitted.task.features.responses.reduce(
        lambda each: each.weights is not None and bool((abs((each.frequencies * unit + 0.5) % 1 - 0.5) < 1e-9).all()),
        min,
    )
    message = f"The weights{f' in {name}' if name else ''} were taken as sampling weights, so the errors are robust."
    if whole and name:
        message += f" They are all whole numbers: if each row stands for so many, give --counts {name} instead."
    return Note("weights", (name,) if name else (), message)
