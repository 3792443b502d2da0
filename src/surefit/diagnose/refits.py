"""A result beside the task that made it. Each fit is made when it is first asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from surefit.arrays import Floats, Integers
from surefit.core.matrix import Matrix
from surefit.diagnose import curves
from surefit.diagnose.validation import LEAVE_ONE_OUT, validate
from surefit.errors import SurefitError
from surefit.fitting.estimation.fit import Fit, fit
from surefit.fitting.setup.task import Task
from surefit.fitting.summary import summarise as summarise_fit
from surefit.glm.dispersion import Pearson
from surefit.glm.influence import PINNED
from surefit.model.assessment import Scores
from surefit.model.result import Result
from surefit.notes import counted
from surefit.terms.features import TableFeatures

MOST_COEFFICIENTS = 1000  # for the curves, which take dozens of fits
MOST_VALIDATED = 100_000  # past so many rows, validation is repeated only if it is cheap
_MOST_SCORES = 2_000_000  # rows × outputs that a chart may sort
_CHEAP = 3e9  # rows × coefficients² that take about a second
_TRIAL_WORK, _TRIAL_ROWS = 4e8, (1500, 10_000)  # the same for each fit of a curve, and the rows that suit one
_SURFACE_ROWS, _SURFACE_SIDE = 2000, 45  # enough for smooth contours


class RowInfluence(NamedTuple):
    """As R's `hatvalues`, `cooks.distance` and `rstandard`. A row whose leverage is 1 has NaN for the last two."""

    places: Integers  # in the user's table, if the task was read with them
    leverage: Floats
    cook: Floats
    standardised: Floats  # only for least squares


@dataclass(frozen=True)
class CostSurface:
    """The cost above its least, over a grid of the intercept (`across`) and the one slope (`up`)."""

    across: Floats
    up: Floats
    excess: Floats
    best: Floats
    rows: int


def most_scored(result: Result) -> int:
    """Return the rows past which charts of the predictions are drawn from a sample."""
    return max(_MOST_SCORES // len(result.predictor.coefficients), MOST_VALIDATED)


@dataclass(frozen=True)
class Refits:
    result: Result
    task: Task

    @cached_property
    def settled(self) -> Task:
        """The task, with whatever was searched for or estimated beside the coefficients fixed at what was found."""
        task, facts = replace(self.task, family=self.result.family), self.result.facts
        # Penalties that are estimated together are quick to estimate again.
        if facts.curves or (task.options.l2 == "each" and isinstance(facts.l2, dict)):
            effects = [effect.whole if effect.penalised else effect for effect in self.result.encoding.unexpanded]
            features = task.features.as_table().with_effects(effects) if facts.formula else task.features
            return replace(task.with_options(terms=None), features=features)
        chosen = {name: getattr(facts, name) for name in facts.chosen if name != "terms"}
        if task.options.select and isinstance(task.features, TableFeatures):
            task = replace(task, features=task.features.only(self.result.encoding.effects))
            chosen["degree"] = 1
        return task.with_options(select=None, terms=None, **chosen)

    @property
    def _size(self) -> int:
        return int(self.result.predictor.coefficients.size)

    @property
    def is_cheap(self) -> bool:
        """Whether one more fit to all rows, with their leverages, takes about a second."""
        rows = self.task.rows
        return rows <= MOST_VALIDATED or (rows * self._size**2 <= _CHEAP and rows <= most_scored(self.result))

    @cached_property
    def whole(self) -> Fit:
        return fit(self.settled, final=False)

    @cached_property
    def trial(self) -> Task:
        """The settled task, on few enough rows to fit it dozens of times."""
        return self.settled.sampled(int(np.clip(_TRIAL_WORK / self._size**2, *_TRIAL_ROWS)))

    @cached_property
    def penalty_path(self) -> curves.PenaltyPath:
        return curves.penalty_path(self.trial)

    def learning_curve(self) -> tuple[Floats, Floats]:
        return curves.learning_curve(self.trial, self._size)

    @cached_property
    def held_out(self) -> tuple[Scores, str] | None:
        """The rows' scores out of sample, if they can be had, and the words for how they were made."""
        task, facts = replace(self.task, family=self.result.family), self.result.facts
        method = facts.validation and facts.validation.method
        if not facts.solver.converged or (task.options.inference and not method):
            return None
        try:
            if task.rows > MOST_VALIDATED and not (self.is_cheap and method == LEAVE_ONE_OUT):
                folds = min(max(task.rows // MOST_VALIDATED, 5), task.cross_validation.units)
                training, held = next(self.settled.split(folds))
                scores = fit(training, final=False).scores(held)
                return [scores], f"on {counted(held.rows, 'row')} held out of one more fit"
            # Found terms are validated with their search, which the settled fit leaves out.
            validation = validate(task, fit(task, final=False) if facts.formula else self.whole)
        except SurefitError:
            return None
        return (validation.scores, validation.method) if validation.scores else None

    def influence(self) -> RowInfluence | None:
        """Return each fitted row's leverage and Cook's distance, unless the fit has too many terms or parts."""
        if len((glm := self.whole.glm).parts) > 1 or not glm.problem.has_leverages:
            return None
        influence, dispersion = glm.determined, 1.0
        if glm.family.dispersion == "estimated" or "quasi" in (self.result.facts.intervals or ""):
            dispersion = Pearson.of(glm, max(influence.rows - influence.df, 1e-9)).dispersion

        def summarise(matrix: Matrix) -> list[tuple[Any, ...]]:
            step, response = influence.without_each(matrix), matrix.response
            weights = np.where(step.leverage > 1 - PINNED, np.nan, response.one_copy(influence.counted) / dispersion)
            moves = np.linalg.lstsq(glm.family.basis, step.moved - step.eta, rcond=None)[0]
            cook = weights * (step.derivatives * moves).sum(axis=0) / influence.df
            standardised = -step.derivatives[0] * np.sqrt(weights * (1 - step.leverage))
            places = np.zeros(0, int) if response.places is None else response.places
            return [(places, step.leverage, cook, standardised)]

        return RowInfluence(*map(np.concatenate, zip(*influence.objective.design.reduce(summarise), strict=True)))

    @cached_property
    def _for_contours(self) -> Task:
        task = self.settled.sampled(_SURFACE_ROWS)
        # J divides the penalty by the rows, so a sample takes its share of it.
        l2, share = task.options.l2, task.rows / self.task.rows
        if isinstance(l2, Mapping):
            return task.with_options(l2={term: share * each for term, each in l2.items()})
        return task.with_options(l2=share * l2) if isinstance(l2, int | float) else task

    def descent(self, rate: float, steps: int) -> Floats:
        """Return the intercept and the one slope at the start of gradient descent, and after each of a few steps."""
        task = self._for_contours.with_options(learning_rate=rate, max_iter=steps)
        return np.array(summarise_fit(fit(task), task.options).facts.solver.path)

    def cost_surface(self, path: Floats) -> CostSurface | None:
        """Return the cost around the solver's (steps, 2) `path`, or None if a sample does not vary in the feature."""
        fitted = fit(task := self._for_contours, final=False)
        part, shift = fitted.glm, fitted.predictor.shift[:1].sum()
        objective, theta, least = part.objective, part.solution.theta, part.solution.costs[-1]
        if list(objective.terms) != [0, 1]:
            return None
        factors = objective.design.factors[:2]
        best = theta * factors - [theta[1] * factors[1] * shift, 0]
        # Wide enough for the path, and for the ring on which it starts, were the cost quadratic.
        root = np.array([[1, -shift], [0, 1]]) @ (part.influence.root * factors[:, None])
        start_cost = objective.evaluate((path[0] + [path[0, 1] * shift, 0]) / factors).cost
        ring = np.sqrt(2 * max(start_cost - least, 0) * np.square(root).sum(axis=1))
        reach = np.maximum(1.25 * np.abs(path - best).max(axis=0), ring) + 1e-9 * (1 + np.abs(best))
        across, up = np.meshgrid(*np.linspace(best - reach, best + reach, _SURFACE_SIDE).T)
        grid = np.array([across + up * shift, up]).reshape(2, -1).T / factors
        costs = np.array([objective.evaluate(each).cost for each in grid]).reshape(across.shape)
        return CostSurface(across, up, np.maximum(costs - least, 0), best, task.rows)

    def polynomials(
        self, features: TableFeatures, rows: int, degrees: Sequence[int], penalties: Sequence[float]
    ) -> tuple[list[Sequence[tuple[Fit, Floats] | None]], int]:
        """Return a fit of these features for each degree and rising l2, on about so many `rows`, and their number."""
        task = replace(self.settled, features=features).sampled(rows)

        def of_degree(degree: int) -> Sequence[tuple[Fit, Floats] | None]:
            try:
                return curves.along_penalty(task.with_options(degree=degree, l1=0.0), "l2", penalties)
            except SurefitError:
                return [None] * len(penalties)

        return list(map(of_degree, degrees)), task.rows
