"""Which kind of standard errors the rows need, unless the user chose one."""

from dataclasses import dataclass
from math import ceil, sqrt

import numpy as np
from scipy.special import chdtri

from surefit.arrays import Floats
from surefit.fitting.estimation.fit import Fit
from surefit.glm.dispersion import Pearson, understates_a_term
from surefit.notes import Note, counted, listed, number
from surefit.stats.by_group import GroupGradients
from surefit.stats.dependence import Persistence
from surefit.stats.sandwich import at_least

FEW_CLUSTERS = 20  # with fewer, even Student's t leaves the errors somewhat small
_BARTLETT = 1.5  # the degrees of freedom of Newey and West's variance, for each time that its lags fit into the series
_FEW_ROWS, _FEW_ROWS_A_TERM = 20, 8  # Below their sum, the negative binomial's tests at 5% pass in over 7% of trials.
_FEWEST_LEVELS = 5  # Fewer cannot show how far their own sums vary.
_UNDERSTATED = 1.3  # A variance that is less short leaves a test at 5% under 8.6%.
_ROBUST = (
    "The rows that bear most on the estimates vary more than the others allow for, so the intervals and p-values are "
    "from robust errors. --errors classical gives the plain ones."
)


@dataclass(frozen=True)
class Errors:
    method: str  # classical, quasi, hc1, hc3, clustered or hac
    df: float | None = None  # of Student's t, if the method sets them
    lags: int = 0  # in periods
    notes: tuple[Note, ...] = ()
    robust_tests: bool = False  # whether intervals and tests are from HC3 where that exceeds the standard errors
    by_levels: Floats | None = None  # or from this root, in the units in which H is the identity, in place of HC3

    @property
    def chose_lags(self) -> bool:
        """Whether these are Newey and West's errors over lags that the user did not give."""
        return self.method == "hac" and self.df is not None


def choose_errors(fitted: Fit, pearson: Pearson | None) -> Errors:
    """`pearson` is the dispersion of a numeric target, if the fit can have standard errors."""
    task, options = fitted.task, fitted.task.options
    if options.cluster:
        return _clustered(*min(zip(fitted.clusters, task.provenance.cluster_columns, strict=False)))
    if task.series and options.lags is not None:
        return Errors("hac", lags=min(ceil(options.lags / task.series.dates_a_period), task.features.groups - 1))
    if pearson and pearson.exact and not options.errors:
        return Errors("classical")
    if task.series and options.errors in (None, "hac") and (serial := _serial(fitted)):
        return serial
    if options.errors or options.l1:
        return Errors(options.errors or "classical")
    if fitted.absorbed and (within := _within_levels(fitted, pearson)):
        return within
    if task.family.quadratic:
        return _for_least_squares(fitted, pearson)
    if not task.counted:
        return _for_sampling_weights(fitted)
    if task.family.dispersion == "unknown":
        return Errors("hc3")
    return _for_dispersion(fitted, pearson) if pearson else Errors("classical")


def _within_levels(fitted: Fit, pearson: Pearson | None) -> Errors | None:
    """Make the tests robust if the rows of an absorbed level go together, as a firm's successive years do."""
    assert fitted.absorbed
    part, found = fitted.parts[0], []
    if not (part.solution.converged and part.objective.has_hessian and fitted.task.options.goal == "explain"):
        return None
    influence, survey = part.determined, part.problem.survey
    dispersion = pearson.dispersion if pearson else survey.moments.weight / survey.trials / influence.rows
    if len(slopes := influence.root[1:]) == 0:
        return None
    for at, (slots, weights) in enumerate(zip(fitted.absorbed.slots, fitted.absorbed.absorption.weights, strict=True)):
        if (count := int(np.count_nonzero(weights))) >= _FEWEST_LEVELS:
            root = GroupGradients.of(influence, len(weights), False, -1 - at).whitened.T * sqrt(count / (count - 1))
            ratio = (np.square(slopes @ root).sum(axis=1) / np.square(slopes).sum(axis=1)).max() / dispersion
            if ratio > max(_UNDERSTATED, chdtri(count - 1, 0.01 / len(slopes)) / (count - 1)):
                found.append((ratio, count, slots.effect, root))
    if not found:
        return None
    ratios, counts, effects, roots = zip(*found, strict=True)
    # As with two kinds of cluster, each effect adds what its levels' variance has above that of independent rows.
    floored = np.hstack([at_least(root, dispersion) for root in roots])
    squares = floored @ floored.T
    combined = np.linalg.cholesky(squares - (len(roots) - 1) * dispersion * np.eye(len(squares))).astype(np.float64)
    columns = tuple(effect.columns[0] for effect in effects)
    message = (
        f"The rows of each {listed(effect.name() for effect in effects)} go together, so a slope varies "
        f"{number(max(ratios), 2)} times as much as independent rows would let it. The intervals and p-values allow "
        f"for that. --cluster {','.join(columns[:2])} gives such errors throughout, and --errors classical the plain "
        "ones."
    )
    return Errors("classical", min(counts) - 1, 0, (Note("dependence", columns, message),), True, combined)


def _for_least_squares(fitted: Fit, pearson: Pearson | None) -> Errors:
    """Make the tests robust if a slope is significant only because its rows vary far more than the rest."""
    part, explaining = fitted.parts[0], fitted.task.options.goal == "explain"
    if not pearson or not explaining or not understates_a_term(part, pearson.dispersion):
        return Errors("classical")
    return Errors(
        "classical", notes=(Note("unequal_variance", (fitted.task.target.type.name,), _ROBUST),), robust_tests=True
    )


def _for_dispersion(fitted: Fit, pearson: Pearson) -> Errors:
    """Scale the errors by a dispersion that is clearly above 1. If even that is too little, make the tests robust."""
    family, name, dispersion = fitted.task.family, fitted.task.target.type.name, pearson.dispersion
    part, scaled = fitted.parts[0], family.dispersion == "checked" and pearson.overdispersed and dispersion > 1
    used = dispersion if scaled or family.dispersion == "estimated" else 1.0
    misshapen = pearson.understates(used) and (pearson.overdispersed or family.dispersion == "estimated")
    robust = misshapen or (pearson.overdispersed and family.dispersion == "fixed") or understates_a_term(part, used)
    # The variance then rests on an estimate that few rows make far too small.
    few = family.has_own_parameter and part.influence.rows < _FEW_ROWS_A_TERM * part.influence.df + _FEW_ROWS
    said = []
    if scaled:
        said.append(
            f"{name} varies {number(dispersion, 3)} times as much as a {family.words.distribution} would, so the "
            f"standard errors are {number(dispersion**0.5, 3)} times the plain ones."
        )
    if robust:
        said.append(_ROBUST)
    notes = (Note("overdispersion", (name,), " ".join([*said, family.words.overdispersed]).strip()),) if said else ()
    return Errors("quasi" if scaled else "classical", notes=notes, robust_tests=bool(robust or few))


def _clustered(clusters: int, name: str) -> Errors:
    message = (
        f"There are only {clusters} clusters of {name}. The tests allow for that by Student's t on "
        f"{counted(clusters - 1, 'degree')} of freedom, but take the clusters to be of similar size and spread."
    )
    return Errors(
        "clustered", clusters - 1, notes=(Note("few_clusters", (name,), message),) * (clusters < FEW_CLUSTERS)
    )


def _serial(fitted: Fit) -> Errors | None:
    """Newey and West's errors, if they were asked for or the residuals plainly follow one another."""
    task = fitted.task
    assert task.series
    if not all(part.solution.converged and part.problem.has_hessian for part in fitted.parts):
        return None
    persistence = Persistence.of([part.determined for part in fitted.parts], task.features.groups)
    asked = task.options.errors == "hac"
    if not asked and not persistence.is_clear(not task.series.panel):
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
    df = _BARTLETT * persistence.periods / (lags + 1)
    return Errors("hac", df, lags, (Note("autocorrelation", (time,), message),) * (not asked))


def _for_sampling_weights(fitted: Fit) -> Errors:
    """Outside least squares the mean sets the variance, so the weights are taken to be those of a survey."""
    name, unit = fitted.task.provenance.weights, fitted.task.weight_unit
    whole = fitted.task.features.responses.reduce(
        lambda each: each.weights is not None and bool((abs((each.frequencies * unit + 0.5) % 1 - 0.5) < 1e-9).all()),
        min,
    )
    message = f"The weights{f' in {name}' if name else ''} were taken as sampling weights, so the errors are robust."
    if whole and name:
        message += f" They are all whole numbers: if each row stands for so many, give --counts {name} instead."
    return Errors("hc3", notes=(Note("weights", (name,) if name else (), message),))
