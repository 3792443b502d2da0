"""The response: all that travels with the rows of the design matrix."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from surefit.arrays import Array, Floats, Integers, frozen
from surefit.records import record


def class_type(classes: int) -> type[np.unsignedinteger]:
    """Return the type that holds the numbers of so many classes."""
    return np.uint8 if classes <= 256 else np.uint16


def _taken(values: Array, rows: Integers | slice) -> Array:
    """Each column of a table stays in one run of memory."""
    return values[rows] if values.ndim == 1 or isinstance(rows, slice) else values.T.take(rows, axis=1).T


@record
class Response:
    """Each field has one entry a row."""

    target: Array  # float64, or each row's class number
    weights: Floats | None = None  # the prior weights in the loss, which are the frequencies times any trials
    offset: Floats | None = None  # added to the linear predictor
    groups: Integers | None = None  # each row's cluster, or its period in a series, numbered from 0
    trials: Floats | None = None  # of which the target is the share that succeeded
    crossed: Integers | None = None  # (rows, 2): its cluster of a second kind, and its pair of clusters
    levels: Integers | None = None  # (rows, absorbed effects): its level in each
    places: Integers | None = None  # its place in the user's table, if results are wanted row by row

    @staticmethod
    def unknown(rows: int, offset: Floats | None = None) -> "Response":
        """Return a stand-in for rows that are only to be predicted."""
        return Response(frozen(np.zeros(rows, np.uint8)), offset=offset)

    @property
    def rows(self) -> int:
        return len(self.target)

    @property
    def prior_weights(self) -> Floats:
        return np.ones(self.rows) if self.weights is None else self.weights

    @property
    def frequencies(self) -> Floats:
        """The user's counts or relative weights. A row's trials together are one observation."""
        return self.prior_weights if self.trials is None else self.prior_weights / self.trials

    def group_count(self) -> int:
        """Return one past the highest number in `groups`, or 0 if the rows come in none."""
        return 0 if self.groups is None else int(self.groups.max()) + 1

    def grouping(self, way: int) -> Integers:
        """Return each row's group by one way of grouping them.

        The way 0 is the `groups`, 1 and 2 are those that are `crossed` with them, and from −1 down are the `levels`.
        """
        if way < 0 and self.levels is not None:
            return self.levels[:, -1 - way]
        found = self.groups if not way or self.crossed is None else self.crossed[:, way - 1]
        assert found is not None
        return found

    def one_copy(self, counted: bool) -> Floats:
        """Return the weight that goes when a row is left out. Of one that is `counted`, only one copy is."""
        most = 1.0 if self.trials is None else self.trials
        return np.minimum(self.prior_weights, most) if counted else self.prior_weights

    def weighted(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights

    def total(self, values: Array | None = None) -> float:
        """Return the weighted sum of a value for each row, or without `values` the sum of the weights."""
        if values is None:
            return float(self.rows if self.weights is None else self.weights.sum())
        return float(values.sum() if self.weights is None else values @ self.weights)

    def moments(self, centre: float = 0.0) -> Floats:
        """Return the sums of the weights, and of the target's weighted deviations and their squares."""
        deviations = self.target - centre
        return np.array([self.total(), self.total(deviations), self.total(deviations**2)])

    def of_trials(self, trials: Floats | None) -> "Response":
        """Return the response with its target taken as a share of so many trials, if there are any."""
        return self if trials is None else replace(self, weights=frozen(self.weighted(trials)), trials=trials)

    def with_frequencies(self, frequencies: Floats) -> "Response":
        return replace(self, weights=frozen(frequencies if self.trials is None else frequencies * self.trials))

    def take(self, rows: Integers | slice) -> "Response":
        return Response(*(None if each is None else frozen(_taken(each, rows)) for each in vars(self).values()))  # type: ignore[arg-type]

    @staticmethod
    def join(parts: Sequence["Response"]) -> "Response":
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return Response(*(None if each[0] is None else frozen(np.concatenate(each)) for each in fields))  # type: ignore[arg-type]
