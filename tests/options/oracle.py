"""What the manual says that a case should give, in plain NumPy."""

from itertools import combinations_with_replacement

import numpy as np
from options.cases import BINOMIAL, BY_CLASS, CLASSES, FOR_ESTIMATORS, LOG_LINK, TWO_CLASSES
from options.running import CLASS_WEIGHT, POWER, features, numbers, offsets_of
from scipy import stats
from scipy.optimize import linprog
from scipy.special import expit, log_expit, log_ndtr, log_softmax, ndtr, softmax, xlogy

# Pearson's dispersion of counts or trials is clearly above 1 from some point between these.
PLAIN, OVERDISPERSED = 1.0, 1.6


def effects_of(case, degree):
    """Each effect is a tuple of the columns that it multiplies."""
    products = [("x0", "x1"), ("x1", "x1")] if case.terms == "formula" else []
    for power in range(2, degree + 1):
        products += combinations_with_replacement(numbers(case), power)
    return [(name,) for name in features(case)] + [("x0[missing]",)] * (case.missing == "fill") + products


def name_of(effect):
    return "*".join(name + f"^{effect.count(name)}" * (effect.count(name) > 1) for name in dict.fromkeys(effect))


def power_of(matrices, power):
    """Of symmetric matrices, within the span of each."""
    values, vectors = np.linalg.eigh(matrices)
    powers = np.where(values > 1e-9, np.maximum(values, 1e-9) ** power, 0)
    return vectors * powers[..., None, :] @ vectors.swapaxes(-1, -2)


class Likelihood:
    """One family's loss for each row, which is half its deviance, and the derivatives in its (rows, outputs) scores.

    An ordinal model's scores are the log-odds of being above each cut. `size` is the negative binomial's theta.
    """

    def __init__(self, family, y, trials, size):
        self.family, self.trials, self.size = family, trials[:, None], size
        self.seen = np.eye(y.max() + 1)[y] if family in (*BY_CLASS, "ordinal") else y[:, None]

    def means(self, scores):
        if self.family in LOG_LINK:
            return np.exp(scores)
        match self.family:
            case "linear":
                return scores
            case "probit":
                return ndtr(scores)
            case "multinomial":
                return softmax(scores, 1)
            case "ordinal":
                return -np.diff(expit(scores), prepend=1, append=0)
        return expit(scores)

    def variances(self, mean):
        if self.family in BINOMIAL:
            return mean * (1 - mean) / self.trials
        if self.family == "negbin":
            return mean + mean**2 / self.size
        return mean ** {"linear": 0, "poisson": 1, "tweedie": POWER, "gamma": 2}[self.family]

    def losses(self, scores):
        y, mean, size, p = self.seen, self.means(scores), self.size, POWER
        match self.family:
            case "linear":
                each = (y - mean) ** 2 / 2
            case "poisson":
                each = stats.poisson.logpmf(y, y) - stats.poisson.logpmf(y, mean)
            case "negbin":
                each = xlogy(y, y / mean) - (y + size) * np.log1p((y - mean) / (mean + size))
            case "gamma":
                each = y / mean - 1 - np.log(y / mean)
            case "tweedie":
                each = y ** (2 - p) / (1 - p) / (2 - p) - y * mean ** (1 - p) / (1 - p) + mean ** (2 - p) / (2 - p)
            case "probit":
                each = -log_ndtr((2 * y - 1) * scores)
            case "multinomial":
                each = -y * log_softmax(scores, 1)
            case "ordinal":
                each = -xlogy(y, mean)
            case _:
                each = xlogy(y, y) + xlogy(1 - y, 1 - y) - y * log_expit(scores) - (1 - y) * log_expit(-scores)
        return (self.trials * each).sum(axis=1)

    def slopes(self, scores):
        y, mean = self.seen, self.means(scores)
        if self.family == "probit":
            sign = 2 * y - 1
            return -sign * np.exp(stats.norm.logpdf(scores) - log_ndtr(sign * scores))
        if self.family == "ordinal":
            return -np.diff(y) * stats.logistic.pdf(scores) / (y * mean).sum(axis=1, keepdims=True)
        return (mean - y) * (mean / self.variances(mean) if self.family in LOG_LINK else self.trials)

    def observed(self, scores):
        """(rows, outputs, outputs) second derivatives. Unless the link is canonical they are by differences."""
        if self.family not in ("negbin", "gamma", "tweedie", "probit", "ordinal"):
            return self.information(scores)
        steps = 1e-5 * np.eye(scores.shape[1])
        return np.stack([(self.slopes(scores + step) - self.slopes(scores - step)) / 2e-5 for step in steps], axis=2)

    def information(self, scores):
        """What standard errors are made from: the mean of `observed` as in R's glm, but that itself as in polr."""
        mean, identity = self.means(scores), np.eye(scores.shape[1])
        if self.family in LOG_LINK:
            return (mean**2 / self.variances(mean))[:, :, None]
        match self.family:
            case "linear":
                return np.ones((len(mean), 1, 1))
            case "probit":
                return np.exp(2 * stats.norm.logpdf(scores) - log_ndtr(scores) - log_ndtr(-scores))[:, :, None]
            case "multinomial":
                return mean[:, :, None] * (identity - mean[:, None, :])
            case "ordinal":
                return self.observed(scores)
        return (self.trials * mean * (1 - mean))[:, :, None] * identity


class Problem:
    """The rows, terms, weights and penalties of one fit. Coefficients are (terms, outputs), in the columns' units."""

    def __init__(self, case, data, effects, l2=0.0, l1=0.0, size=None):
        self.case, self.family = case, case.family
        weights = data.w.to_numpy(float) if case.weights else np.ones(len(data))
        if case.weights == "class_weight":
            weights = weights * data.y.map(CLASS_WEIGHT).to_numpy()
        self.used = (weights > 0) & (data.notna().all(axis=1).to_numpy() | (case.missing != "drop"))
        self.rows, self.weights = data[self.used], weights[self.used]
        self.y, self.trials = self.rows.y.to_numpy(), np.ones(len(self.rows))
        self.fractional = case.family == "shares" and case.weights != "counts"
        if case.family == "trials":
            self.trials = self.rows.n.to_numpy(float)
            self.y = self.y / self.trials
        elif case.family == "shares" and not self.fractional:
            self.trials, self.weights = self.weights, np.ones(len(self.y))
        self.size, self.likelihood = size, Likelihood(case.family, self.y, self.trials, size)
        # An estimator's objective takes weights as they are, but its inference takes fractional ones as relative.
        self.relative = relative = case.weights in ("weights", "class_weight")
        if relative and case.storage not in FOR_ESTIMATORS:
            self.weights = self.weights / self.weights.mean()
        self.copies = np.ones(len(self.y)) if relative else self.weights
        self.unit = self.weights.sum() / self.copies.sum()

        amounts = l2 if isinstance(l2, dict) else dict.fromkeys(map(name_of, effects), l2)
        self.every_class = case.family == "multinomial" and bool(l1 or (l2 and not isinstance(l2, dict)))
        cuts = [f"cut[{k}|{k + 1}]" for k in range(self.y.max())] if case.family == "ordinal" else []
        terms = [(name, np.ones(len(self.y)), 0.0, 0.0) for name in cuts or ["intercept"] * case.intercept]
        for effect in effects:
            amount = amounts.get(name_of(effect), 0.0)
            for name, values in self._columns(effect, every_level=amount or l1 or not case.intercept):
                spread = 1.0 if "[" in name else self._spread(values)
                terms.append((name, values, amount * spread**2, l1 * spread))
        self.names = [term[0] for term in terms]
        self.X = np.reshape([term[1] for term in terms], (-1, len(self.y))).T
        self.ridge, self.lasso = (np.array([term[place] for term in terms]) for place in (2, 3))

        self.cuts, self.shape = len(cuts), (len(terms), 3 if case.family in BY_CLASS else 1)
        # (rows, outputs, coefficients): how each score depends on the coefficients, taken class by class.
        self.design = np.stack([np.kron(output, self.X) for output in np.eye(self.shape[1])], axis=1)
        if cuts:
            self.design = self.design.repeat(self.cuts, axis=1)
            self.design[:, :, : self.cuts] = -np.eye(self.cuts)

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
        return np.where(seen, values, np.average(values[seen], weights=(self.weights * self.trials)[seen]))

    def _spread(self, values):
        weights = self.weights * self.trials
        sd = np.sqrt(np.cov(values, aweights=weights, ddof=0))
        auto = abs(values).max() if np.average(values != 0, weights=weights) < 0.5 else sd
        return {"auto": auto, "std": sd, "range": np.ptp(values), "none": 1.0}[self.case.scale]

    def scores(self, theta):
        return self.design @ theta.T.ravel() + offsets_of(self.case, self.rows)[:, None]

    def predictions(self, theta):
        means = self.likelihood.means(self.scores(theta))
        if self.family in TWO_CLASSES:
            return np.hstack([1 - means, means])
        return means / means.sum(axis=1, keepdims=True) if self.family == "ovr" else means

    def loss(self, theta):
        return self.weights @ self.likelihood.losses(self.scores(theta))

    def penalty(self, theta):
        return self.ridge @ (theta**2).sum(axis=1) / 2 + self.lasso @ abs(theta).sum(axis=1)

    def cost(self, theta):
        return (self.loss(theta) + self.penalty(theta)) / (self.weights @ self.trials)

    def _gradient(self, theta, weights, slopes):
        total = np.einsum("i,ia,iaj->j", weights, slopes, self.design)
        return total.reshape(self.shape[::-1]).T + self.ridge[:, None] * theta

    def _inverse_hessian(self, weights, curvatures):
        hessian = np.tensordot(weights[:, None, None] * self.design, curvatures @ self.design, ((0, 1), (0, 1)))
        hessian += np.diag(np.tile(self.ridge, self.shape[1]))
        # High powers differ so much in size that the small ones would be cut off as rounding error.
        sizes = np.tile(np.linalg.norm(self.X, axis=0), self.shape[1])
        return np.linalg.pinv(hessian / np.outer(sizes, sizes), 1e-12, hermitian=True) / np.outer(sizes, sizes)

    def _hats(self, curvatures):
        """(rows, outputs, outputs) variances of the scores."""
        return self.design @ self._inverse_hessian(self.weights, curvatures) @ self.design.transpose(0, 2, 1)

    def optimum(self, weights=None, theta=None):
        """By Newton's method from `theta`, without l1 or Firth's penalty."""
        weights = self.weights if weights is None else weights
        if theta is None:
            theta = np.zeros(self.shape)
            theta[: self.cuts, 0] = np.arange(self.cuts)

        def cost(theta):
            with np.errstate(all="ignore"):
                return weights @ self.likelihood.losses(self.scores(theta)) + self.penalty(theta)

        for _ in range(200):
            scores, present = self.scores(theta), cost(theta)
            gradient = self._gradient(theta, weights, self.likelihood.slopes(scores))
            step = self._inverse_hessian(weights, self.likelihood.observed(scores)) @ gradient.T.ravel()
            step = step.reshape(self.shape[::-1]).T
            if np.vdot(step, gradient) < 1e-13:
                return theta - step
            while not cost(theta - step) <= present + 1e-9:
                step /= 2
            theta = theta - step
        raise AssertionError("The reference fit did not converge.")

    def violation(self, theta):
        """The most that a coefficient breaks the conditions for an optimum, in standard deviations of its gradient."""
        scores = self.scores(theta)
        slopes = self.likelihood.slopes(scores)
        if self.case.firth:
            information = self.likelihood.information(scores)
            slopes = slopes - self.unit * (self._hats(information) * information)[:, 0] * (0.5 - expit(scores))
        gradient, lasso = self._gradient(theta, self.weights, slopes), self.lasso[:, None]
        excess = np.where(theta != 0, abs(gradient + lasso * np.sign(theta)), np.maximum(abs(gradient) - lasso, 0))
        return np.max(excess / np.sqrt(self.weights * self.trials @ self.X**2)[:, None], initial=0)

    def violation_of_size(self, theta):
        """How many standard errors the negative binomial's log theta is from its best value at these means."""
        mean, step = np.exp(self.scores(theta)[:, 0]), 1e-3
        sizes = self.size * np.exp([-step, 0, step])
        below, at, above = (self.weights @ stats.nbinom.logpmf(self.y, size, size / (size + mean)) for size in sizes)
        return abs(above - below) / 2 / np.sqrt(2 * at - above - below)

    def is_separated(self):
        """Whether some coefficients put every row on the side of its own class."""
        own, classes = self.y[:, None], np.unique(self.y)
        if self.family in BY_CLASS:
            actual = self.design[np.arange(len(own)), self.y]
            margins = (actual[:, None] - self.design[:, classes])[own != classes]
        else:
            margins = np.where(own > np.arange(self.design.shape[1]), 1, -1)[:, :, None] * self.design
        margins = margins.reshape(-1, self.design.shape[2])
        return linprog(0 * margins[0], -margins, -np.ones(len(margins)), bounds=(None, None)).success

    def _effective(self, curvatures):
        """For each output, the trace of the hat matrix."""
        return np.einsum("i,iab,iba->a", self.weights, curvatures, self._hats(curvatures))

    def dispersion(self, theta):
        """Pearson's."""
        mean = self.likelihood.means(self.scores(theta))
        squares = (self.likelihood.seen - mean) ** 2 / self.likelihood.variances(mean)
        effective = self._effective(self.likelihood.observed(self.scores(theta))).sum()
        return self.weights @ squares[:, 0] / (self.copies.sum() - effective)

    @property
    def may_be_overdispersed(self):
        return self.family in ("poisson", *BINOMIAL) and not self.fractional

    def divisors(self):
        """What selection may divide the deviance by, at this fit."""
        if not (self.family == "tweedie" or self.fractional or self.may_be_overdispersed):
            return [self.unit]
        dispersion = self.dispersion(self.optimum())
        if not self.may_be_overdispersed:
            return [dispersion]
        ratio = dispersion / self.unit
        return [self.unit] * int(ratio < OVERDISPERSED) + [dispersion] * int(ratio > PLAIN)

    def aic(self, divisor):
        theta, rows = self.optimum(), self.copies.sum()
        misfit = 2 * self.loss(theta) / divisor
        if self.family == "linear":
            misfit = rows * np.log(misfit)
        elif self.family == "gamma":
            shape, mean = rows / misfit, self.predictions(theta)[:, 0]
            misfit = -2 * self.weights @ stats.gamma.logpdf(self.y, shape, scale=mean / shape) / self.unit
        return misfit + 2 * len(theta) * (theta.shape[1] - (self.family == "multinomial"))

    def _slopes_left_out(self, theta, curvatures):
        """Each slope enlarged by the leverage of one copy of its row."""
        each = (self.weights / self.copies)[:, None, None]
        shrunk = np.eye(curvatures.shape[1]) - each * curvatures @ self._hats(curvatures)
        return np.linalg.solve(shrunk, self.likelihood.slopes(self.scores(theta))[:, :, None])[:, :, 0]

    def scores_left_out(self, theta):
        """One Newton step from the full fit, which for least squares is exact."""
        curvatures = self.likelihood.observed(self.scores(theta))
        steps = self._hats(curvatures) @ self._slopes_left_out(theta, curvatures)[:, :, None]
        return self.scores(theta) + (self.weights / self.copies)[:, None] * steps[:, :, 0]

    def mean_loss(self, scores):
        """That of the predictions, which for one-vs-all are scaled to add up to 1."""
        if self.family == "ovr":
            losses = -(self.likelihood.seen * log_softmax(log_expit(scores), 1)).sum(axis=1)
        else:
            losses = self.likelihood.losses(scores)
        return np.average(losses, weights=self.weights)

    def searched_loss(self):
        """What `auto` minimises. For one-vs-all it is that of the separate models together."""
        return self.weights @ self.likelihood.losses(self.scores_left_out(self.optimum()))

    def loss_left_out(self, theta, refitted=()):
        scores, without = self.scores_left_out(theta), self.weights - np.diag(self.weights / self.copies)
        for row in refitted:
            scores[row] = self.scores(self.optimum(without[row], theta))[row]
        return self.mean_loss(scores)

    def swaying_rows(self, theta):
        """Those that move their own score far, or hold much of a penalised column's spread."""
        weights, X = self.weights * self.trials, self.X[:, self.ridge > 0]
        squares = (X - np.average(X, axis=0, weights=weights)) ** 2
        shares = (weights / self.copies)[:, None] * squares / (weights @ squares)
        moves = abs(self.scores_left_out(theta) - self.scores(theta)) * (self.family != "linear")
        return np.flatnonzero((moves > 0.5).any(axis=1) | (shares > 0.09).any(axis=1))

    def errors(self, theta):
        """The kind that was asked for, or the default. No table here has so few rows that they decide it."""
        if self.case.errors:
            return {"cluster": "cr2", "cluster hc1": "clustered"}.get(self.case.errors, self.case.errors)
        penalised = self.ridge.any()
        if self.relative and not (penalised and self.family == "linear"):
            return "hc2"
        if self.family in CLASSES or self.case.firth:
            return "classical"
        if not penalised:
            return "hc2"
        if self.family in ("linear", "gamma", "tweedie"):
            return "classical"
        return "quasi" if self.fractional or self.dispersion(theta) > 1 else "classical"

    def _unbiased_gradients(self, theta, bread, groups, weights):
        """Each group's Zᵀ·(I − H)^(−1/2)·e, where Z and e are weighted by the roots of the working weights."""
        scores = self.scores(theta)
        information, root = self.likelihood.information(scores), np.sqrt(weights)[:, None, None]
        design = root * power_of(information, 0.5) @ self.design
        residuals = root * power_of(information, -0.5) @ self.likelihood.slopes(scores)[:, :, None]
        gradients = []
        for group in np.unique(groups):
            Z, e = np.vstack(design[groups == group]), residuals[groups == group].ravel()
            gradients.append(Z.T @ power_of(np.eye(len(e)) - Z @ bread @ Z.T, -0.5) @ e)
        return np.array(gradients)

    def _gradients(self, kind, theta, bread):
        """Those whose squares add up to the meat of a sandwich. A row that is counted is so many copies of itself."""
        scores, copies = self.scores(theta), self.copies[:, None]
        if kind == "hc2":
            return np.sqrt(copies) * self._unbiased_gradients(
                theta, bread, np.arange(len(copies)), self.weights / self.copies
            )
        if kind == "cr2":
            return self._unbiased_gradients(theta, bread, self.rows.site.to_numpy(), self.weights)
        if kind == "hc3":
            slopes = self._slopes_left_out(theta, self.likelihood.information(scores))
            return np.einsum("i,ia,iaj->ij", self.weights, slopes, self.design) / np.sqrt(copies)
        gradients = np.einsum("i,ia,iaj->ij", self.weights, self.likelihood.slopes(scores), self.design)
        rows, by_output = copies.sum(), self._effective(self.likelihood.information(scores))
        effective = np.repeat(by_output, len(theta)) if self.family == "ovr" else by_output.sum()
        members = self.rows.site.to_numpy() == np.unique(self.rows.site)[:, None]
        return members @ gradients * np.sqrt(len(members) / (len(members) - 1) * (rows - 1) / (rows - effective))

    def std_errors(self, theta):
        bread = self._inverse_hessian(self.weights, self.likelihood.information(self.scores(theta)))
        kind, outputs = self.errors(theta), theta.shape[1]
        if kind in ("classical", "quasi"):
            scaled = kind == "quasi" or self.family in ("linear", "gamma", "tweedie")
            covariance = bread * (self.dispersion(theta) if scaled else self.unit)
        else:
            gradients = self._gradients(kind, theta, bread)
            covariance = bread @ gradients.T @ gradients @ bread
        if self.family == "multinomial":
            # Only differences between classes mean anything: from their mean, or from the first.
            contrasts = np.eye(3) - 1 / 3 if self.every_class else np.array([[-1, 1, 0], [-1, 0, 1]])
            change, outputs = np.kron(contrasts, np.eye(len(theta))), len(contrasts)
            covariance = change @ covariance @ change.T
        return np.sqrt(np.diag(covariance)).reshape(outputs, len(theta)).T


def stepwise(case, data, effects, size):
    """The effects that R's `step` keeps: a list of them for each way to judge a slight overdispersion.

    A missing value's indicator needs its column, as a product does.
    """

    def needs(effect, other):
        if effect == ("x0[missing]",):
            return other == ("x0",)
        return effect != other and all(other.count(name) <= effect.count(name) for name in other)

    def endings(kept):
        if case.select == "backward":
            moves = [gone for gone in kept if not any(needs(other, gone) for other in kept)]
        else:
            absent = [effect for effect in effects if effect not in kept]
            moves = [new for new in absent if not any(needs(new, other) for other in absent)]
        rivals = [kept, *([each for each in effects if (each in kept) != (each == move)] for move in moves)]
        problems = [Problem(case, data, rival, size=size) for rival in rivals]
        for best in {np.argmin([each.aic(divisor) for each in problems]) for divisor in problems[0].divisors()}:
            yield from endings(rivals[best]) if best else [kept]

    return list(endings(effects if case.select == "backward" else []))
