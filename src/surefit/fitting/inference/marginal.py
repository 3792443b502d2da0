"""Average marginal effects: how far a feature moves each probability, in points of a hundred."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from surefit.arrays import Array, Floats
from surefit.fitting.estimation.fit import Fit
from surefit.model.assessment import Scored
from surefit.model.records import MarginalEffect, MarginalEffects
from surefit.tables import MISSING, Column
from surefit.terms.dataset import Dataset
from surefit.terms.features import TableFeatures
from surefit.terms.inputs import Category, Number

_MOST_WORK = 500_000  # rows × terms × outputs; past it, the average is over rows spread through the data


def marginal_effects(fitted: Fit) -> MarginalEffects:
    """Return the slope for a number, and the change from 0 to 1 for a flag or from the first level to each other."""
    task, target = fitted.task, fitted.task.target
    count = max(_MOST_WORK // fitted.predictor.coefficients.size, 5000)
    features = task.features.sample(count)
    averager = _Averager(fitted, Scored.join(list(fitted.scores(features))).eta, features.response.weights)
    effects = (
        averager.of_columns(features.data.sample(count)) if isinstance(features, TableFeatures) else averager.of_terms()
    )
    classes = list(enumerate(target.classes)) if target.classes and target.positive is None else [(-1, None)]
    rows = (
        MarginalEffect(term=term, label=k, points=100 * float(change[at]))
        for term, change in effects
        for at, k in classes
    )
    return MarginalEffects(features.rows, tuple(rows))


class _Averager:
    def __init__(self, fitted: Fit, eta: Floats, weights: Floats | None) -> None:
        self.fitted, self.eta, self.weights = fitted, eta, weights

    def _probabilities(self, change: Floats) -> Floats:
        return np.average(self.fitted.task.family.mean(self.eta + change), 1, self.weights)

    def _slope(self, change: Floats) -> Floats:
        """The average derivative of the probabilities along a change of the scores."""
        step = 1e-5 / (np.abs(change).max() or 1.0)
        return (self._probabilities(step * change) - self._probabilities(-step * change)) / (2 * step)

    def of_terms(self) -> Iterator[tuple[str, Floats]]:
        slopes = np.array([self._slope(unit[:, None]) for unit in np.eye(len(self.eta))])
        return zip(
            self.fitted.encoding.layout.names[1:],
            self.fitted.predictor.coefficients.T[1:] @ slopes,
            strict=True,
        )

    def of_columns(self, data: Dataset) -> Iterator[tuple[str, Floats]]:
        for name, known in self.fitted.encoding.inputs.items():
            if isinstance(known, Category):
                yield from self._of_levels(name, known, data)
            else:
                yield name, self._of_number(name, known, data)

    def _share(self, name: str, data: Dataset, values: Array) -> Floats:
        """The part of the scores that depends on this column, were it to have these values."""
        data = replace(data, columns={**data.columns, name: Column(data.columns[name].type, values)})
        return self.fitted.encoding.share_of_column(name, data, self.fitted.predictor.coefficients)

    def _of_number(self, name: str, number: Number, data: Dataset) -> Floats:
        values = number.filled(data.columns[name].values)
        if number.flag:
            present, off, on = (self._share(name, data, each) for each in (values, 0 * values, 0 * values + 1))
            return self._probabilities(on - present) - self._probabilities(off - present)
        # A small step, which never crosses 0, where a log or a root would end.
        width = (number.high or 0.0) - (number.low or 0.0)
        step = 1e-5 * np.where(values == 0, width, np.minimum(width, np.abs(values)))
        above, below = values + step, np.where(values == 0, values, values - step)
        change = self._share(name, data, above) - self._share(name, data, below)
        return self._slope(change / np.where(above > below, above - below, 1.0))

    def _of_levels(self, name: str, category: Category, data: Dataset) -> Iterator[tuple[str, Floats]]:
        codes = {level: code for code, level in enumerate(category.type.levels)}
        present = self._share(name, data, data.columns[name].values)
        averages = {
            f"{name}[{level}]": self._probabilities(
                self._share(name, data, np.full(data.rows, codes.get(level, MISSING))) - present
            )
            for level in category.levels
        }
        references = self.fitted.encoding.layout.named(self.fitted.parts[0].terms.reference)
        first = next(term for term in (*references, *averages) if term in averages)
        return ((term, average - averages[first]) for term, average in averages.items() if term != first)
