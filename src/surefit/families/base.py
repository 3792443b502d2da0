"""What every family has, with the defaults that suit one with a single linear predictor.

The linear predictor η has the shape (outputs, rows). The solver may work in other, free outputs: η is `basis` times
those. In them a row's Hessian is Σ u·c·cᵀ, over the family's `contrasts` c and the weights u that `curvature` yields.

A fit needs neither exports nor measures, so the methods that make those import `graph` and `measures` themselves.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np

from surefit.arrays import Array, Floats, Mask
from surefit.families.links import IDENTITY, Link
from surefit.records import cached_property
from surefit.response import Response

if TYPE_CHECKING:
    from surefit.graph.nodes import Node
    from surefit.measures.records import Tally, Yardstick

SQUARED, LOGISTIC, SOFTMAX, POWER = range(4)  # the losses that `core.kernels.gradient` fuses with the gradient
INFINITE = 1e30  # an offset that no coefficient can undo, and that unlike infinity can be subtracted from itself
LARGEST_EXPONENT = 500.0  # Its exponential is beyond any mean, and still leaves room to be weighted and summed.
_ONE = np.ones((1, 1))
# How the dispersion φ, in Var(y) = φ·V(μ), is known: it is 1; it is estimated; it is 1 unless the rows clearly show
# more; or the variance has no known form, so that errors must be robust.
Dispersion = Literal["fixed", "estimated", "checked", "unknown"]
# Sums a function of (η, the response) over the blocks of a fit.
Total = Callable[[Callable[[Floats, Response], Any]], Any]


@dataclass(frozen=True)
class Wording:
    title: str  # as in "Linear regression"
    method: str = ""  # how it treats three classes or more
    valid: str = "any number"  # what a target must be
    separable: str = "the classes are"  # what separation sets apart
    certain: str = "a class is certain or never occurs"  # what holds in the separated rows
    events: str = "The rarest class has {}"  # with {} for the count of `event`
    event: str = "row"
    ratio: str = "Odds ratio"
    reading: str = ""  # how to read the coefficients, if that is not plain
    distribution: str = "binomial count"  # whose variance the target's is compared with
    overdispersed: str = ""  # advice, if it is clearly greater


@dataclass(frozen=True)
class Deviances:
    """The summary of a fit that its likelihood figures are made from."""

    residual: float
    null: float
    rows: float
    residual_df: float
    intercept: bool
    dispersion: float  # of a row that has the user's weight 1


@dataclass(frozen=True)
class Family(ABC):
    model: ClassVar[str]  # its key in MODELS
    kind: ClassVar[str]  # its name in a model file
    link: ClassVar[Link]
    words: ClassVar[Wording]
    measures: ClassVar[tuple[str, ...]]  # the fields of `Figures` that it has
    criterion: ClassVar[str]  # the one of those that is shown for its loss
    skill: ClassVar[tuple[str, float]]  # one that has no unit, and the value past which a column may be leaking
    shown_statistics: ClassVar[tuple[str, ...]] = ("residual_deviance",)  # the training figures beside the AIC
    quadratic: ClassVar[bool] = False  # whether the Hessian is the same at every θ
    canonical: ClassVar[bool] = True  # whether the Hessian is free of the target, and so is the Fisher information
    by_information: ClassVar[bool] = True  # whether standard errors are from that, as in R's glm, or from the Hessian
    has_own_parameter: ClassVar[bool] = False  # whether one is to be `reestimated` along with the coefficients
    from_zero: ClassVar[bool] = False  # whether gradient descent starts at θ = 0, as the course has it
    of_probability: ClassVar[bool] = False  # whether the mean is a probability
    absorbs: ClassVar[bool] = False  # whether it takes absorbed effects
    by_class: ClassVar[bool] = False  # whether each class has coefficients of its own
    relative: ClassVar[bool] = False  # whether only the differences between the outputs matter
    options: ClassVar[frozenset[str]] = frozenset({"offset", "exposure"})  # those it takes, of the ones not all do
    nuisance: ClassVar[int] = 0  # the parameters beside the coefficients that the AIC counts

    @classmethod
    def takes(cls, classes: int, one_vs_all: bool) -> bool:
        """Say whether it fits a target of so many classes, where numbers count as 0."""
        return not classes

    @property
    def settings(self) -> dict[str, float]:
        """The values of its own options."""
        return {}

    # The shape of θ.

    @cached_property
    def class_count(self) -> int:
        """The number of classes, or 0 for a numeric target."""
        return 0

    @cached_property
    def basis(self) -> Floats:
        """(outputs, free outputs)."""
        return _ONE

    @cached_property
    def contrasts(self) -> Floats:
        """(contrasts, free outputs)."""
        return _ONE

    @cached_property
    def thresholds(self) -> int:
        """The number of free outputs, at the end, that have an intercept but no slopes."""
        return 0

    @cached_property
    def slopes(self) -> int:
        """The number of coefficients that each term has."""
        return self.basis.shape[1] - self.thresholds

    def parts(self) -> Sequence[tuple[Family, int | None]]:
        """Return the models that are fitted apart, each with the class that it tells from the rest, if it has one."""
        return [(self, None)]

    def under_lasso(self) -> Self:
        return self

    # The loss, which is half the deviance of a row.

    @property
    def kernel(self) -> tuple[int, float] | None:
        """The compiled loss and its parameter, if there is one. Without it `losses` serves."""
        return None

    @abstractmethod
    def losses(self, eta: Floats, target: Array) -> tuple[Floats, Floats]:
        """Return each row's loss, and its (outputs, rows) derivative in η."""

    @abstractmethod
    def information(self, eta: Floats) -> Iterator[Floats]:
        """Yield the expected curvature of the rows along each contrast: the working weights."""

    def curvature(self, eta: Floats, target: Array) -> Iterator[Floats]:
        """Yield the second derivative of the rows' losses along each contrast."""
        return self.information(eta)

    def curvature_by_output(self, eta: Floats, target: Array) -> tuple[Floats, Floats]:
        """Return the (free outputs, rows) d and u for which a row's Hessian is about diag(d) − u·uᵀ. u may be empty."""
        diagonal = self.contrasts.T**2 @ np.array(list(self.curvature(eta, target)))
        return diagonal, diagonal[:0]

    def typical_information(self, eta: Floats) -> Floats:
        """Return the (free outputs, free outputs) information of one row, whose η is (outputs, 1)."""
        return self.combined(np.concatenate(list(self.information(eta))))

    def slope_information(self, eta: Floats) -> float:
        """Return the mean of its diagonal over a term's slopes."""
        return float(np.concatenate(list(self.information(eta))) @ (self.contrasts[:, : self.slopes] ** 2).mean(axis=1))

    def squares(self, derivatives: Floats) -> Iterator[Floats]:
        """Yield the weights u with Σ u·c·cᵀ = d·dᵀ, for the rows' (free outputs, rows) derivatives d."""
        yield derivatives[0] ** 2

    def combined(self, by_contrast: Floats) -> Floats:
        """Return Σ u·c·cᵀ, as (…, free outputs, free outputs), from the (contrasts, …) weights u."""
        count, free = self.contrasts.shape
        return (by_contrast.reshape(count, -1).T @ self._outer_products).reshape(*by_contrast.shape[1:], free, free)

    @cached_property
    def _outer_products(self) -> Floats:
        return (self.contrasts[:, :, None] * self.contrasts[:, None, :]).reshape(len(self.contrasts), -1)

    def movement(self, changes: Floats) -> Floats:
        """Return how far (outputs, rows) changes of η move each row."""
        return np.ptp(changes, axis=0) if self.relative else np.abs(changes).max(axis=0)

    def reestimated(self, total: Total) -> Self:
        """Return the family with any parameter of its own estimated at a fit's means, or itself if that is settled."""
        return self

    # The model with no features.

    def totals(self, response: Response) -> Floats:
        """Return sums that add up over blocks, from which `baseline` follows."""
        return np.array([response.total(), response.total(response.target)])

    def baseline(self, totals: Floats) -> Floats:
        """Return the target's mean, or the share of each class."""
        return totals[1:] / totals[0]

    def null_eta(self, baseline: Floats) -> Floats:
        """Return the (outputs,) linear predictor that has this baseline as its mean."""
        return self.link(baseline[:1])

    @property
    def offset_scale(self) -> Link:
        """The link through which offsets are averaged, to find a start."""
        return IDENTITY

    # Separation. A row's margin along a contrast is what its loss falls with, without end.

    @property
    def recessions(self) -> Floats:
        """(recessions, outputs): directions of recession, along which only a row with `events` loses more."""
        return np.empty((0, 1))

    @cached_property
    def separable(self) -> bool:
        """Whether some data have no finite estimate."""
        return len(self.recessions) > 0

    def events(self, target: Array) -> Floats:
        """Return (recessions, rows): the successes, failures or counts with which each row blocks each direction."""
        return np.empty((0, len(target)))

    def margins(self, eta: Floats, target: Array) -> Iterator[Floats]:
        """Yield each contrast's margins: −|η| for a row that blocks both ways, and NaN for one with no part in it."""
        sign = self.recessions[:, 0] @ (self.events(target) == 0)
        yield np.where(sign == 0, -np.abs(eta[0]), sign * eta[0])

    def ruled_out(self, moves: Floats, target: Array, zero: float) -> Floats:
        """Return the (outputs, rows) infinite offsets at which a separating direction's `moves` of η end."""
        return np.where(next(self.margins(moves, target)) > zero, np.sign(moves) * INFINITE, 0.0)

    def in_doubt(self, possible: Mask) -> Mask:
        """Return which rows still bear on each class, or on the one slope, from the outputs that are not ruled out."""
        return np.atleast_2d(possible.any(axis=0))

    # Inference.

    @property
    def dispersion(self) -> Dispersion:
        return "fixed"

    def kurtosis(self, eta: Floats, response: Response) -> Floats | float:
        """Return each row's excess kurtosis for φ = 1, which says how much its squared residual varies by chance."""
        return 0.0

    def minus_two_log_likelihood(self, deviance: float, rows: float) -> float:
        """Return it but for `likelihood_constant`, or NaN if the family has no likelihood."""
        return deviance

    def likelihood_constant(self, response: Response, counted: bool) -> float:
        """Return these rows' part of −2·log-likelihood that no coefficient changes."""
        return 0.0

    def statistics(self, deviances: Deviances) -> dict[str, float]:
        """Return the fields of the training figures that only this family has."""
        return {}

    @property
    def finding(self) -> str:
        """What users should know of its own parameters, if anything."""
        return ""

    def reported(self, coefficients: Floats) -> Floats:
        """Return (outputs, terms, …) coefficients with the signs that users read."""
        return coefficients

    def intercept_names(self, labels: Sequence[str]) -> Sequence[str]:
        """Return a name for each output's intercept, if the outputs share their slopes."""
        return ()

    # Prediction.

    def outside(self, target: Floats) -> Mask:
        """Say which values are not `words.valid`. A missing one is not marked."""
        return np.zeros(len(target), bool)

    def mean(self, eta: Floats) -> Floats:
        """Return the (1, rows) means, or the (classes, rows) probabilities."""
        return self.link.inverse(eta)

    def mean_and_slopes(self, eta: Floats) -> tuple[Floats, Floats]:
        """Return `mean`, but of two classes only the second's, and its (means, outputs, rows) derivatives in η."""
        return self.link.inverse(eta), self.link.slope(eta)[None]

    def mean_nodes(self, eta: list[Node]) -> list[Node]:
        """Return `mean` for an export."""
        return [self.link.inverse_node(eta[0])]

    def limits(self, eta: Floats, covariance: Floats, critical: Floats, dispersion: float) -> tuple[Floats, Floats]:
        """Return lower and upper limits shaped as `mean`, from the (outputs, outputs, rows) covariance of η.

        They are for a new row's value, if the family can tell its spread from a `dispersion` above 0.
        """
        half = critical * np.sqrt(covariance[0])
        return self.link.inverse(eta - half), self.link.inverse(eta + half)

    def prediction_losses(self, eta: Floats, target: Array) -> Floats:
        """Return each row's loss under the whole model's prediction."""
        return self.losses(eta, target)[0]

    def as_criterion(self, loss: Any) -> Any:
        """Return the `criterion` that a mean loss amounts to."""
        return 2 * loss

    @abstractmethod
    def tally(self, eta: Floats, response: Response, yardstick: Yardstick) -> Tally:
        """Return the sums of a block from which the `measures` follow."""


def null_predictor(response: Response, yardstick: Yardstick) -> Floats:
    """Return η of the model with no features: (outputs, rows), or (outputs, 1) if all rows have the same."""
    return np.array(yardstick.null)[:, None] + (0.0 if response.offset is None else response.offset)
