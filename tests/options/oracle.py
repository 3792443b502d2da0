"""What the manual says that a case should give, in plain NumPy."""

from itertools import combinations_with_replacement

import numpy as np
from inference.reference import losses, solve
from options.cases import FOR_ESTIMATORS
from options.running import CLASS_WEIGHT, features, numbers
from scipy.special import expit, softmax


def effects_of(case, degree):
    """Each effect is a tuple of the columns that it multiplies."""
    products = [("x0", "x1"), ("x1", "x1")] if case.terms == "formula" else []
    for power in range(2, degree + 1):
        products += combinations_with_replacement(numbers(case), power)
    return [(name,) for name in features(case)] + [("x0[missing]",)] * (case.missing == "fill") + products


def name_of(effect):
    return "*".join(name + f"^{effect.count(name)}" * (effect.count(name) > 1) for name in dict.fromkeys(effect))


class Problem:
    """The rows, terms, weights and penalties of one fit. Coefficients are (terms, outputs), in the columns' units."""

    def __init__(self, case, data, effects, l2=0.0, l1=0.0):
        self.case, self.family = case, case.family
        weights = data.w.to_numpy(float) if case.weights else np.ones(len(data))
        if case.weights == "class_weight":
            weights = weights * data.y.map(CLASS_WEIGHT).to_numpy()
        self.used = (weights > 0) & (data.notna().all(axis=1).to_numpy() | (case.missing != "drop"))
        self.rows, self.weights = data[self.used], weights[self.used]
        self.y = self.rows.y.to_numpy()
        # An estimator's objective takes weights as they are, but its inference takes fractional ones as relative.
        relative = case.weights in ("weights", "class_weight")
        if relative and case.storage not in FOR_ESTIMATORS:
            self.weights = self.weights / self.weights.mean()
        self.copies = np.ones(len(self.y)) if relative else self.weights
        self.unit = self.weights.sum() / self.copies.sum()

        amounts = l2 if isinstance(l2, dict) else dict.fromkeys(map(name_of, effects), l2)
        self.every_class = case.family == "multinomial" and bool(l1 or (l2 and not isinstance(l2, dict)))
        terms = [("intercept", np.ones(len(self.y)), 0.0, 0.0)] * case.intercept
        for effect in effects:
            amount = amounts.get(name_of(effect), 0.0)
            for name, values in self._columns(effect, every_level=amount or l1 or not case.intercept):
                spread = 1.0 if "[" in name else self._spread(values)
                terms.append((name, values, amount * spread**2, l1 * spread))
        self.names = [term[0] for term in terms]
        self.X = np.reshape([term[1] for term in terms], (-1, len(self.y))).T
        self.ridge, self.lasso = (np.array([term[place] for term in terms]) for place in (2, 3))

    def _columns(self, effect, every_level):
        if effect == ("g",):
            levels = ["p", "q", "r"] + ["missing"] * (self.case.missing == "fill")
            return [(f"g[{level}]", 1.0 * (self.rows.g.fillna("missing") == level)) for level in levels][
                not every_level :
            ]
        if effect == ("x0[missing]",):
            return [(effect[0], 1.0 * self.rows.x0.isna())]
        return [(name_of(effect), np.prod([self._filled(name) for name in effect], axis=0))]

    def _filled(self, name):
        values = self.rows[name].to_numpy()
        seen = ~np.isnan(values)
        return np.where(seen, values, np.average(values[seen], weights=self.weights[seen]))

    def _spread(self, values):
        sd = np.sqrt(np.cov(values, aweights=self.weights, ddof=0))
        auto = abs(values).max() if np.average(values != 0, weights=self.weights) < 0.5 else sd
        return {"auto": auto, "std": sd, "range": np.ptp(values), "none": 1.0}[self.case.scale]

    def optimum(self):
        """Without l1 or Firth's penalty."""
        return solve(self.family, self.X, self.y, self.ridge, self.weights)

    def means(self, scores):
        return (
            scores if self.family == "linear" else softmax(scores, 1) if self.family == "multinomial" else expit(scores)
        )

    def predictions(self, theta):
        means = self.means(self.X @ theta)
        if self.family == "binary":
            return np.hstack([1 - means, means])
        return means / means.sum(axis=1, keepdims=True) if self.family == "ovr" else means

    def residuals(self, theta):
        seen = self.y[:, None] if theta.shape[1] == 1 else np.eye(3)[self.y]
        return self.means(self.X @ theta) - seen

    def loss(self, theta):
        scores = self.X @ theta
        if self.family == "ovr":
            return sum(self.weights @ losses("binary", scores[:, [k]], self.y == k) for k in range(3))
        return self.weights @ losses(self.family, scores, self.y) / (2 if self.family == "linear" else 1)

    def cost(self, theta):
        penalty = self.ridge @ (theta**2).sum(axis=1) / 2 + self.lasso @ abs(theta).sum(axis=1)
        return (self.loss(theta) + penalty) / self.weights.sum()

    def aic(self):
        theta, rows = self.optimum(), self.copies.sum()
        misfit = rows * np.log(self.loss(theta)) if self.family == "linear" else 2 * self.loss(theta) / self.unit
        return misfit + 2 * len(theta) * (theta.shape[1] - (self.family == "multinomial"))

    def curvatures(self, theta):
        p, identity = self.means(self.X @ theta), np.eye(theta.shape[1])
        if self.family == "linear":
            return np.ones((len(p), 1, 1))
        return p[:, :, None] * (identity - p[:, None, :] * (1 if self.family == "multinomial" else identity))

    def _expanded(self, theta):
        """(rows, outputs, coefficients): how each score depends on the coefficients, taken class by class."""
        return np.einsum("ab,ij->iabj", np.eye(theta.shape[1]), self.X).reshape(len(self.y), theta.shape[1], theta.size)

    def inverse_hessian(self, theta):
        rows = self._expanded(theta)
        hessian = np.einsum("i,iaj,iak->jk", self.weights, rows, self.curvatures(theta) @ rows, optimize=True)
        hessian += np.diag(np.tile(self.ridge, theta.shape[1]))
        # High powers differ so much in size that the small ones would be cut off as rounding error.
        sizes = np.tile(np.linalg.norm(self.X, axis=0), theta.shape[1])
        return np.linalg.pinv(hessian / np.outer(sizes, sizes), 1e-12, hermitian=True) / np.outer(sizes, sizes)

    def hats(self, theta):
        """(rows, outputs, outputs) variances of the scores."""
        rows = self._expanded(theta)
        return rows @ self.inverse_hessian(theta) @ rows.transpose(0, 2, 1)

    def violation(self, theta):
        """The most that a coefficient breaks the conditions for an optimum, in standard deviations of its gradient."""
        residuals = self.residuals(theta)
        if self.case.firth:
            leverages = self.hats(theta)[:, 0] * self.curvatures(theta)[:, 0]
            residuals = residuals - self.unit * leverages * (0.5 - expit(self.X @ theta))
        gradient = self.X.T @ (self.weights[:, None] * residuals) + self.ridge[:, None] * theta
        lasso = self.lasso[:, None]
        excess = np.where(theta != 0, abs(gradient + lasso * np.sign(theta)), np.maximum(abs(gradient) - lasso, 0))
        return np.max(excess / np.sqrt(self.weights @ self.X**2)[:, None], initial=0)

    def _residuals_left_out(self, theta):
        """Each residual enlarged by the leverage of one copy of its row."""
        each = (self.weights / self.copies)[:, None, None]
        shrunk = np.eye(theta.shape[1]) - each * self.curvatures(theta) @ self.hats(theta)
        return np.linalg.solve(shrunk, self.residuals(theta)[:, :, None])[:, :, 0]

    def scores_left_out(self, theta):
        """One Newton step from the full fit, which for least squares is exact."""
        steps = self.hats(theta) @ self._residuals_left_out(theta)[:, :, None]
        return self.X @ theta + (self.weights / self.copies)[:, None] * steps[:, :, 0]

    def loss_left_out(self, theta):
        return np.average(losses(self.family, self.scores_left_out(theta), self.y), weights=self.weights)

    def loss_of_refits(self, theta):
        without = self.weights - np.diag(self.weights / self.copies)
        scores = [
            x @ solve(self.family, self.X, self.y, self.ridge, weights, theta)
            for x, weights in zip(self.X, without, strict=True)
        ]
        return np.average(losses(self.family, np.array(scores), self.y), weights=self.weights)

    def std_errors(self, theta):
        bread, rows = self.inverse_hessian(theta), self.copies.sum()
        outputs = theta.shape[1]
        by_output = np.einsum("i,iab,iba->a", self.weights, self.curvatures(theta), self.hats(theta))
        effective = np.repeat(by_output, len(theta)) if self.family == "ovr" else by_output.sum()
        sampled = self.case.weights in ("weights", "class_weight") and self.family != "linear"
        errors = self.case.errors or ("hc3" if sampled else "classical")
        if errors == "classical":
            covariance = bread * (2 * self.loss(theta) / (rows - effective) if self.family == "linear" else self.unit)
        else:
            residuals = self._residuals_left_out(theta) if errors == "hc3" else self.residuals(theta)
            gradients = np.einsum("i,ia,iaj->ij", self.weights, residuals, self._expanded(theta))
            if errors == "hc3":
                gradients /= np.sqrt(self.copies)[:, None]
            else:
                members = self.rows.site.to_numpy() == np.unique(self.rows.site)[:, None]
                correction = len(members) / (len(members) - 1) * (rows - 1) / (rows - effective)
                gradients = members @ gradients * np.sqrt(correction)
            covariance = bread @ gradients.T @ gradients @ bread
        if self.family == "multinomial":
            # Only differences between classes mean anything: from their mean, or from the first.
            contrasts = np.eye(3) - 1 / 3 if self.every_class else np.array([[-1, 1, 0], [-1, 0, 1]])
            change, outputs = np.kron(contrasts, np.eye(len(theta))), len(contrasts)
            covariance = change @ covariance @ change.T
        return np.sqrt(np.diag(covariance)).reshape(outputs, len(theta)).T


def stepwise(case, data, effects):
    """The effects that R's `step` keeps. A missing value's indicator needs its column, as a product does."""

    def needs(effect, other):
        if effect == ("x0[missing]",):
            return other == ("x0",)
        return effect != other and all(other.count(name) <= effect.count(name) for name in other)

    def aic(kept):
        return Problem(case, data, kept).aic()

    kept = effects if case.select == "backward" else []
    while True:
        if case.select == "backward":
            moves = [gone for gone in kept if not any(needs(other, gone) for other in kept)]
        else:
            absent = [effect for effect in effects if effect not in kept]
            moves = [new for new in absent if not any(needs(new, other) for other in absent)]
        best = min([kept, *([each for each in effects if (each in kept) != (each == move)] for move in moves)], key=aic)
        if best == kept:
            return kept
        kept = best
