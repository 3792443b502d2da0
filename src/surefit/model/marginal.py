"""Average marginal effects: how far a change to every row moves the target's mean, with delta-method errors.

An effect is the average of μ(η₁) − μ(η₀) over the rows, or of dμ/dx for a number. Its gradient in the coefficients is
that of μ′(η₁)·x₁ − μ′(η₀)·x₀, in which only the terms of the changed column differ from the rows' own. A
gradient is whitened by multiplying it by the root of the covariance, so that its length is the standard error.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from surefit.arrays import Array, Floats
from surefit.core.block import Block, Shape
from surefit.core.matrix import Matrix
from surefit.core.sources.parts import Parts
from surefit.families.links import LOGIT
from surefit.model.changes import Change, certain_rows
from surefit.model.covariance import Covariance
from surefit.model.records import MarginalEffect
from surefit.model.result import Result
from surefit.model.scoring import eta_of, explicit_matrix, scoring_terms
from surefit.records import cached_property, record
from surefit.stats.hypotheses import critical_value, standard_errors
from surefit.tables import Column
from surefit.terms.dataset import Dataset
from surefit.terms.effects import Effect, Variable
from surefit.terms.encoding import Chunk
from surefit.terms.inputs import Number

_STEP = 1e-5  # of a central difference, relative to the size of what is moved. That leaves ten digits.
MOST_CLASSES = 10  # The errors take the square of their number, and with more would take longer than the fit.
_CELLS = 1_000_000  # at a time, of the derivatives of each mean in each output

# For each effect of a change, its rows' places among the widened coefficients, and their values.
_Entries = list[tuple[Array, Any]]
# By mean: the weighted sum of the rows' effects, that of their squares, and the first one's whitened gradient.
_Sums = tuple[Floats, Floats, Floats]


def marginal_effects(
    result: Result,
    data: Parts[Any],
    changes: Sequence[Change],
    *,
    errors: bool = True,
    share: float = 1.0,
) -> list[MarginalEffect]:
    """Return the effects over these rows, which are a dataset or a matrix's blocks, and this `share` of all rows.

    If that is not all, the errors allow for the luck of the sample.
    """
    covariance, classes, explicit = Covariance(result), result.target.classes, result.encoding.explicit
    root = covariance.root if errors and covariance.is_joint else covariance.root[:, :, :0]
    coefficients, widened = _widened(result, root)
    pieces = data.cut(max(data.rows * len(coefficients) ** 2 // _CELLS, Shape(data.rows, len(explicit.inputs)).blocks))
    weight, *sums = pieces.source.reduce(partial(_sums, result, coefficients, widened, changes))
    labels, effects = classes if len(classes) > 2 else (None,), []
    named = ((change, at, term) for change in changes for at, term in enumerate(change.terms))
    for (change, at, term), own in zip(named, sums, strict=True):
        involved = change.involved(at, explicit.layout.terms) & bool(root.size)
        for label, mean, square, gradient in zip(labels, *(each / weight for each in own), strict=True):
            of_sampling = max(square - mean**2, 0) * (1 - share) / data.rows
            found = covariance.estimate(float(mean), gradient, involved, of_sampling)
            effects.append(MarginalEffect(term=term, column=change.column, label=label, **vars(found)))
    return effects


def average_predictions(result: Result, rows: Dataset, change: Change, values: Array) -> Floats:
    """Return the average mean of these rows if each had each of these values, as (means, 3, values) with its limits.

    They are also called predictive margins. The difference between two is an average marginal effect. The limits are
    made on the scale of the log-odds or the logarithm where there is one, so that they stay within bounds.
    """
    covariance, family, total = Covariance(result), result.family, rows.response.total()
    errors = covariance.is_joint and len(result.target.classes) <= MOST_CLASSES
    root = covariance.of_bands if errors else covariance.root[:, :, :0]
    found = _Rows(result, *_widened(result, root), rows).totals(change, values)
    means, gradients = (np.stack(each, axis=1) / total for each in zip(*found, strict=True))
    places = [change.values.index(each) - 1 if change.levels and each in change.values else 0 for each in values]
    dfs = (covariance.df(change.involved(at, root.shape[1])) for at in places)
    halves = [critical_value(result.facts.level, df) for df in dfs] * standard_errors(gradients, covariance.negative)
    link = LOGIT if family.of_probability else family.link
    centres, slopes = link(means), link.slope(link(means))
    limits = (link.inverse(centres + sign * halves / slopes) if root.size else means * np.nan for sign in (-1, 1))
    return np.stack([means, *limits], axis=1)


def _widened(result: Result, root: Floats) -> tuple[Floats, Floats]:
    """Return the coefficients and their root, with a term for each category's unseen levels."""
    explicit = result.encoding.explicit
    coefficients = explicit.widen(result.predictor.coefficients[:, : explicit.layout.terms])
    return coefficients, explicit.widen(root.transpose(0, 2, 1)).transpose(0, 2, 1) if root.size else root


def _sums(
    result: Result, coefficients: Floats, root: Floats, changes: Sequence[Change], part: Dataset | Block
) -> tuple[Any, ...]:
    """Return the weight of one part of the rows, and then the sums of each effect."""
    certain = certain_rows(result, part) if isinstance(part, Dataset) else {}

    @cache
    def without(deciding: tuple[tuple[str, ...], ...]) -> _Rows:
        if not deciding:
            return _Rows(result, coefficients, root, part)
        weights = part.response.prior_weights * ~np.any([certain[columns] for columns in deciding], axis=0)
        return _Rows(result, coefficients, root, replace(part, response=replace(part.response, weights=weights)))

    by_change = (without(tuple(c for c in certain if change.column not in c)).effects(change) for change in changes)
    return part.response.total(), *(sums for each in by_change for sums in each)


@record
class _Rows:
    """Some rows under a model, from which the sums of any change's effects are made."""

    result: Result
    coefficients: Floats  # (outputs, terms), with the terms widened for unseen levels
    root: Floats  # (outputs, those terms, rank)
    part: Any  # a dataset, or a matrix's block, whose every change is of a linear term

    @cached_property
    def _matrix(self) -> Matrix:
        return explicit_matrix(self.result, self.part)

    @cached_property
    def _eta(self) -> Floats:
        if self.result.encoding.absorbed:
            return eta_of(self.result, self.part)[0]
        return self.result.predictor.scorer(self._matrix.block.dense.width, self.result.encoding.widen)(self._matrix)

    @cached_property
    def _slopes(self) -> Floats:
        return self.result.family.mean_and_slopes(self._eta)[1]

    def effects(self, change: Change) -> Iterator[_Sums]:
        if (term := change.linear_term) is not None:
            means, products, gradients = self._by_output
            own = self.coefficients[:, term]
            direct = means @ self.root[:, term] if self.root.size else 0
            yield means @ own, products @ own @ own, own @ gradients + direct
        elif not change.values:
            yield self._slope(change)
        else:
            outcomes = self._counterfactuals(change, change.values)
            base, base_gradient = next(outcomes)
            for means, gradient in outcomes:
                yield *self._moments(means - base), gradient - base_gradient

    def totals(self, change: Change, values: Array) -> Iterator[tuple[Floats, Floats]]:
        """Yield the sum of the rows' means at each value, and its gradient. A date moves without its month or hour."""
        known = self.result.encoding.inputs[change.column]
        alone = isinstance(known, Number) and not change.values and bool(known.category or known.type.kind == "date")
        for means, gradient in self._counterfactuals(change, values, alone):
            yield self._moments(means)[0], gradient

    @cached_property
    def _by_output(self) -> tuple[Floats, Floats, Floats]:
        """What linear terms share: the sums of dμ/dη and of its products, and the gradient of the first sum."""
        heavy = self._matrix.weighted(self._slopes)
        gradients = [self._gradient(self._curvature(unit[:, None]), []) for unit in np.eye(len(self._eta))]
        return heavy.sum(axis=2), heavy @ self._slopes.transpose(0, 2, 1), np.stack(gradients, axis=1)

    def _slope(self, change: Change) -> _Sums:
        encoding, number = self.result.encoding, self.result.encoding.inputs[change.column]
        values = encoding.values(change.variable or Variable(change.column), self.part)
        assert isinstance(number, Number)
        # A small step, which never crosses 0, where a log or a root would end.
        width = 1.0 if change.variable else (number.high or 0.0) - (number.low or 0.0) or 1.0
        step = _STEP * np.where(values == 0, width, np.minimum(width, np.abs(values)))
        above, below = values + step, np.where(values == 0, values, values - step)
        pairs = zip(self._entries(change, above, sloping=True), self._entries(change, below, sloping=True), strict=True)
        # At the very end of a function's domain there is no slope, and the row counts as having none.
        entries = [(places, np.nan_to_num((high - low) / (above - below))) for (places, high), (_, low) in pairs]
        moves = self._share(entries)
        if (values == 0).any() and any(v.expression for each in change.slots for v, _ in each.effect.factors):
            # A root has no finite slope at 0, which shows as one that a shorter step makes steeper.
            nearer = self._share(self._entries(change, values + step / 100, True)) - self._share(self._entries(change))
            moves[:, ((np.abs(nearer) > np.abs(moves) * step / 50 + 1e-12) & (values == 0)).any(axis=0)] = np.nan
        gradient = self._gradient(self._curvature(moves), entries, self._slopes)
        return *self._moments((self._slopes * moves).sum(axis=1)), gradient

    def _counterfactuals(
        self, change: Change, values: Iterable[float], sloping: bool = False
    ) -> Iterator[tuple[Floats, Floats]]:
        """Yield the rows' means, and their total's whitened gradient, if every row had each of these values in turn."""
        removed = [(places, -own) for places, own in self._entries(change)]
        others = self._eta + self._share(removed)
        for value in values:
            entries = self._entries(change, np.full(self.part.rows, value), sloping)
            means, slopes = self.result.family.mean_and_slopes(others + self._share(entries))
            yield means, self._gradient(slopes, [*entries, *removed], slopes)

    def _moments(self, effects: Floats) -> tuple[Floats, Floats]:
        heavy = self._matrix.weighted(effects)
        return heavy.sum(axis=1), (heavy * effects).sum(axis=1)

    def _entries(self, change: Change, values: Array | None = None, sloping: bool = False) -> _Entries:
        """Return the changed effects' entries, as they are or with these values. In a slope, no step is crossed."""
        data, forced = self.part, {}
        if values is not None and change.variable:
            forced[change.variable] = values
        elif values is not None:
            data = replace(
                data, columns={**data.columns, change.column: Column(data.columns[change.column].type, values)}
            )
        unmoved = self.part.columns if sloping else None
        chunk = Chunk(self.result.encoding.explicit, data, scoring=True, unmoved=unmoved, forced=forced)
        places = (self._terms[slots.effect].start + chunk.places(slots) for slots in change.slots)
        products = (chunk.product(slots.effect) if slots.effect.numbers else 1.0 for slots in change.slots)
        return list(zip(places, products, strict=True))

    @cached_property
    def _terms(self) -> dict[Effect, range]:
        return scoring_terms(self.result.encoding.explicit.layout)

    def _share(self, entries: _Entries) -> Floats:
        return sum((self.coefficients.take(at, axis=1) * values for at, values in entries), np.zeros(self._eta.shape))

    def _curvature(self, moves: Floats) -> Floats:
        """Return the derivative of dμ/dη along these (outputs, rows) moves of η."""
        if not self.root.size:
            return self._slopes
        step = _STEP / np.maximum(np.abs(moves).max(axis=0), 1e-100)
        above, below = (self.result.family.mean_and_slopes(self._eta + sign * step * moves)[1] for sign in (1, -1))
        return (above - below) / (2 * step)

    def _gradient(self, of_rows: Floats, entries: _Entries, of_entries: Floats | None = None) -> Floats:
        """Return a whitened gradient, as (means, rank).

        It is the weighted sum of the rows' own terms times `of_rows`, and of the entries times `of_entries`.
        """
        if not self.root.size:
            return np.zeros((len(of_rows), 0))
        matrix, shift = self._matrix, self.result.predictor.shift
        gradient = matrix.transposed(matrix.weighted(of_rows).reshape(-1, matrix.block.rows))
        gradient[:, matrix.split : 1 + len(shift)] -= gradient[:, :1] * shift[matrix.split - 1 :]
        for places, values in entries:
            by_row = matrix.weighted(of_entries * values).reshape(len(gradient), -1)
            gradient += [np.bincount(np.broadcast_to(places, each.shape), each, matrix.terms) for each in by_row]
        return gradient.reshape(len(of_rows), -1) @ self.root.reshape(-1, self.root.shape[2])
