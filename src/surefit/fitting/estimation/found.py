"""Finding terms: the curves and the pairs of columns that the rows support, by forward selection on the evidence.

A model with a penalty for each term is fitted, and each candidate is scored against its residuals. The score gives the
log Bayes factor of adding the candidate at its best penalty, as if nothing else in the model would move. The best go
in, those that the next fit shrinks to nothing come out, and the rest are scored again.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import log

import numpy as np

from surefit import progress
from surefit.arrays import Floats
from surefit.fitting.estimation.penalties import TO_SEARCH, blocks_of
from surefit.fitting.setup.task import Task
from surefit.glm.marginal import MOST_SIZE, Penalties, estimate_penalties
from surefit.glm.problem import Problem
from surefit.records import record
from surefit.terms.dataset import Dataset
from surefit.terms.effects import Effect, Variable
from surefit.terms.encoding import Encoding
from surefit.terms.expressions import Expression
from surefit.terms.features import TableFeatures
from surefit.terms.inputs import Number
from surefit.terms.smooths import Smooth

SEARCHED_ROWS = 20_000  # A term that so many do not show holds under a thousandth of the loss.
_ROUNDS = 6  # the first for curves alone, since a missing curve looks like a pair with any column that goes with it
_CURVES_A_ROUND, _PAIRS_A_ROUND, _MOST_PAIRS = 24, 6, 30
_PAIRS_A_COLUMN = 2  # in one round, since columns that go together all show the same fault
_MOST_ADDED = 900  # coefficients, which keeps the search to about as long as boosting takes
# A column that does little alone seldom does much in a pair. So only the strongest are paired: so many, or one for so
# many rows, which can then show even a pair of which neither column does anything alone.
_PAIRED_COLUMNS, _ROWS_A_PAIRED_COLUMN = 24, 400
_PAIRED_LEVELS, _SCORED_LEVELS = 50, 12  # A category of more is in no pair, and only its commonest levels are scored.
_SPENT = 0.1  # effective degrees of freedom, under which a term is taken out again
# The log Bayes factor that a curve needs, and that of a pair as a share of the log of the number of pairs. Held-out
# loss on public tables is level for half to twice these. A term that gets in by chance is shrunk, and does little harm.
_CURVE, _PAIR = 1.5, 0.6
_VARIANCES = 10 ** np.arange(-1, 4.1, 0.5)  # that are tried for a candidate, over that of its own estimate
_YEAR = 365.25  # days


@progress.step("finding terms")
def found_terms(task: Task) -> list[Effect]:
    """Return the effects to add to the task's own."""
    sample = task.sampled(SEARCHED_ROWS)
    features = sample.features.as_table()
    data = features.data.sample(features.rows)
    added = list(_date_parts(features, data))
    plain = [each.factors[0][0] for each in (*features.effects, *added) if each.degree == 1 and not each.penalised]
    variables = [each for each in plain if not each.basis and _varies(features, each)]
    curves = list(_curves(features, variables))
    tried, fitted, room = set(features.effects), None, _MOST_ADDED // task.family.slopes // len(task.family.parts())
    for number in range(_ROUNDS):
        fitted = _Trial.of(sample, features.with_added(added), fitted)
        if not number and (not room or fitted.encoding.layout.dense * task.family.slopes > MOST_SIZE):
            break
        spent = [each for each in added if each.penalised and fitted.dfs[each] < _SPENT]
        added, residuals = [each for each in added if each not in spent], fitted.residuals(data)
        scored = ((_curve_evidence(fitted, data, each, residuals), each) for each in curves if each not in tried)
        new = _best([pair for pair in scored if pair[0] > _CURVE], _CURVES_A_ROUND)
        if number or not new:
            pairs = [pair for pair in _pair_evidence(fitted, data, variables, residuals) if pair[1] not in tried]
            new += _best(pairs, min(_PAIRS_A_ROUND, _MOST_PAIRS - sum(each.degree > 1 for each in added)))
        tried.update(new)
        used = sum(fitted.size(each) for each in added if each.penalised) + np.cumsum(list(map(fitted.size, new)))
        if not (new := [each for each, total in zip(new, used, strict=True) if total <= room]):
            break
        added += new
    return added


def _best(scored: list[tuple[float, Effect]], most: int) -> list[Effect]:
    uses, chosen = Counter[str](), list[Effect]()
    for _, effect in sorted(scored, key=lambda pair: -pair[0]):
        if len(chosen) < most and all(uses[column] < _PAIRS_A_COLUMN for column in effect.columns):
            uses.update(effect.columns)
            chosen.append(effect)
    return chosen


def _varies(features: TableFeatures, variable: Variable) -> bool:
    known = features.inputs[variable.column]
    return known.low != known.high if isinstance(known, Number) else len(known.levels) > 1


def _days(features: TableFeatures, variable: Variable) -> float:
    """Return how long a date's column spans, or 0 for any other variable."""
    known = features.inputs[variable.column]
    is_date = isinstance(known, Number) and known.type.kind == "date" and variable == Variable(variable.column)
    return (known.high or 0.0) - (known.low or 0.0) if is_date and isinstance(known, Number) else 0.0


def _date_parts(features: TableFeatures, data: Dataset) -> Iterator[Effect]:
    """Yield the hour, the weekday and the month of each date whose span repeats them, and in which they vary."""
    for variable in (effect.factors[0][0] for effect in features.effects if effect.degree == 1):
        for part, days in (("hour", 1), ("weekday", 7), ("month", _YEAR)):
            expression = Expression(part, (Expression.column(variable.column),))
            effect, repeats = Effect.of(Variable.of(expression, "category")), _days(features, variable) > 1.5 * days
            if repeats and effect not in features.effects and np.nanstd(expression.of(data.columns)):
                yield effect


def _curves(features: TableFeatures, variables: Sequence[Variable]) -> Iterator[Effect]:
    for variable in variables:
        if variable.role == "number" and not variable.is_flag:
            yield Effect.smooth(replace(variable, basis=Smooth("curve")))
        if _days(features, variable) > 1.5 * _YEAR:
            yield Effect.smooth(replace(variable, basis=Smooth("cycle", period=_YEAR)))


@record
class _Residuals:
    """For each output and row: the derivative of the log likelihood in η, and its variance."""

    scores: Floats
    variances: Floats


@record
class _Trial:
    """A rough fit with a penalty for each term."""

    features: TableFeatures
    encoding: Encoding
    parts: list[tuple[Problem, Penalties]]
    dfs: dict[Effect, float]  # of a curve, beyond its line

    @staticmethod
    def of(task: Task, features: TableFeatures, earlier: "_Trial | None") -> "_Trial":
        encoding, rows = features.encode(centred=False)
        layout, parts = encoding.layout, []
        blocks = blocks_of(layout, "each")
        own, theirs = earlier.shared_terms(encoding) if earlier else ([], [])
        for at, problem in enumerate(task.problems(layout, rows, direct=layout.terms <= MOST_SIZE)):
            l2, start = np.zeros(layout.terms), None
            if earlier:
                before, found = earlier.parts[at]
                given = np.zeros((len(found.start), layout.terms))
                l2[own], given[:, own] = found.l2[theirs], before.as_given(found.start)[:, theirs]
                start = problem.in_working_units(given)
                # A line that has become a curve starts from 0, and the intercept makes up for its mean.
                start[:, 0] += found.start @ before.moments.mean - start @ problem.moments.mean
            parts.append((problem, estimate_penalties(problem, blocks, l2, TO_SEARCH, start)))
        dfs = sum(found.dfs for _, found in parts)
        smooths = (each for each in layout.wholes if each.effect.penalised)
        return _Trial(features, encoding, parts, {s.effect: dfs[s.terms[s.effect.has_line :]].sum() for s in smooths})  # type: ignore[index]

    def shared_terms(self, other: Encoding) -> tuple[list[int], list[int]]:
        """Return the places of the terms that both have: in the other encoding, and in this one."""
        mine = {slots.effect: slots.terms for slots in self.encoding.layout.wholes}
        shared = [(slots.terms, mine[slots.effect]) for slots in other.layout.wholes if slots.effect in mine]
        first, second = ([0, *(term for pair in shared for term in pair[side].ravel().tolist())] for side in (0, 1))
        return first, second

    def size(self, effect: Effect) -> int:
        """Return how many terms an s() has."""
        bases = [self.features.learnt(variable).basis for variable, _ in effect.numbers]
        levels = [len(self.encoding.category(variable).levels) for variable in effect.categories]
        return int(np.prod([*(len(basis.centres) for basis in bases if isinstance(basis, Smooth)), *levels]))

    def columns(self, variable: Variable, data: Dataset) -> Floats:
        """Return a smooth's (columns, rows), or the indicators of a category's commonest levels."""
        if isinstance(basis := self.features.learnt(variable).basis, Smooth):
            return basis.columns(self.encoding.values(replace(variable, basis=None), data))
        commonest = np.argsort(-np.array(self.encoding.category(variable).counts), kind="stable")[:_SCORED_LEVELS]
        return (self.encoding.places(variable, data.columns) == commonest[:, None]).astype(np.float64)

    def residuals(self, data: Dataset) -> _Residuals:
        """The variance is halfway between the model's and the squared score, so that outliers are no evidence."""
        scores, variances = [], []
        for problem, found in self.parts:
            family, coefficients = problem.family, problem.family.basis @ found.start
            eta = np.hstack(problem.design.reduce(lambda matrix: [matrix.linear_predictor(coefficients)]))  # noqa: B023
            response = data.response
            target = np.concatenate([each.target for each in problem.design.rows.responses])
            own = -(family.basis.T @ family.losses(eta, target)[1])[: family.slopes] / found.dispersion
            expected = (family.contrasts.T**2 @ np.array(list(family.information(eta))))[: family.slopes]
            scores.append(response.weighted(own))
            variances.append(
                response.weighted(expected / found.dispersion + response.one_copy(problem.counted) * own**2) / 2
            )
        return _Residuals(np.vstack(scores), np.vstack(variances))

    def strength(self, variable: Variable) -> float:
        """Return about how much variance the terms of its column add to the linear predictor."""
        terms = self.encoding.layout.mask(self.encoding.by_column[variable.column])
        return sum(
            float(np.square(found.start[:, terms]).sum(axis=0) @ each.moments.variance[terms])
            for each, found in self.parts
        )


def _principal(columns: Floats, weights: Floats, without_first: bool = False) -> Floats:
    """Return centred, uncorrelated columns with the same prior, if need be of what the first leaves of the others."""
    shares = weights / weights.sum()
    columns = columns - (columns @ shares)[:, None]
    products = (columns * shares) @ columns.T
    leaving = np.eye(len(columns))
    if without_first:
        leaving = np.column_stack([-products[1:, 0] / max(products[0, 0], 1e-300), leaving[1:, 1:]])
    values, vectors = np.linalg.eigh(leaving @ products @ leaving.T)
    kept = values > 1e-6 * products.trace() * 1e-3
    return (vectors[:, kept].T @ leaving / np.sqrt(values[kept].sum() or 1)) @ columns


def _evidence(squares: Floats, variances: Floats, total: Floats | float) -> Floats:
    """Return each score's part in the log Bayes factor, with a first axis for the variances that are tried."""
    priors = np.multiply.outer(_VARIANCES, np.ones_like(variances) / np.maximum(total, 1e-300))
    return (priors * squares / (1 + priors * variances) - np.log1p(priors * variances)).sum(axis=1) / 2


def _curve_evidence(fitted: _Trial, data: Dataset, effect: Effect, residuals: _Residuals) -> float:
    columns = _principal(fitted.columns(effect.factors[0][0], data), data.response.prior_weights, bool(effect.has_line))
    variances = residuals.variances @ np.square(columns).T
    return float(_evidence(np.square(residuals.scores @ columns.T), variances, variances.sum()).sum(axis=1).max())


def _pair_evidence(
    fitted: _Trial, data: Dataset, variables: Sequence[Variable], residuals: _Residuals
) -> list[tuple[float, Effect]]:
    """Return the pairs whose evidence outweighs their number. One product of all margins gives the scores of all."""
    few = [v for v in variables if v.role == "number" or len(fitted.encoding.category(v).levels) <= _PAIRED_LEVELS]
    most = max(_PAIRED_COLUMNS, data.rows // _ROWS_A_PAIRED_COLUMN)
    strongest = sorted(few, key=fitted.strength, reverse=True)[:most]
    margins = {
        margin: columns
        for margin in (replace(each, basis=Smooth("margin")) if each.role == "number" else each for each in strongest)
        if len(columns := _principal(fitted.columns(margin, data), data.response.prior_weights))
    }
    if len(margins) < 2:
        return []
    sizes, columns = list(map(len, margins.values())), np.vstack(list(margins.values()))
    owners, squared = np.eye(len(sizes)).repeat(sizes, axis=1), np.square(columns)
    scores = np.array([(columns * each) @ columns.T for each in residuals.scores])
    variances = np.array([(rooted := squared * np.sqrt(each)) @ rooted.T for each in residuals.variances])
    totals = owners.T @ (owners @ variances.sum(axis=0) @ owners.T) @ owners
    evidence = (owners @ _evidence(np.square(scores), variances, totals) @ owners.T).max(axis=0)
    least, listed = _PAIR * log(len(sizes) * (len(sizes) - 1) / 2 + 1), list(margins)
    found = zip(*np.nonzero(np.triu(evidence > least, 1)), strict=True)
    return [(float(evidence[a, b]), Effect.smooth(listed[a], listed[b])) for a, b in found]
