"""l2="auto" and degree="auto" against brute force."""

import numpy as np
import pytest
from inference.reference import KINDS, fit, losses, refitted_scores, summary, table
from scipy.special import expit

import surefit


def ridge_losses(X, y, penalties):
    """The exact leave-one-out error of a ridge at each penalty."""
    basis = np.linalg.qr(np.ones((len(y), 1)), mode="complete").Q[:, 1:]
    left, sizes, _ = np.linalg.svd(basis.T @ X)
    left, squares = basis @ left, np.pad(sizes**2, (0, len(left) - len(sizes)))
    shrunk = (penalty / (squares + penalty) for penalty in penalties)
    return np.array([np.mean((left @ (each * (y @ left)) / (left**2 @ each)) ** 2) for each in shrunk])


def linear_case(name, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(40, 120) if "wide" in name else (80, 8))
    if name == "wide with few factors":
        X = X[:, :3] @ random.normal(size=(3, 120)) + 0.3 * X
    if name == "nearly collinear":
        X = np.vander(random.uniform(1, 2, 80), 7)[:, :-1]
    noise = {"tiny penalty": 1e-4, "huge penalty": 100, "nearly collinear": 0.01, "wide": 0.1}.get(name, 2)
    y = X @ random.normal(size=X.shape[1]) + noise * random.normal(size=len(X))
    return X * (10.0 ** np.linspace(-5, 5, 8) if name == "mixed units" else 1), y


def restricted_likelihood(X, y, weights, intercept, l2):
    """Of y ~ N(intercept, φ·(W⁻¹ + X·Xᵀ/λ)) at its best φ, from the rows' whole covariance."""
    contrasts = np.linalg.qr(np.ones((len(y), 1)), mode="complete").Q[:, int(intercept) :]
    covariance, z = contrasts.T @ (np.diag(1 / weights) + X @ X.T / l2) @ contrasts, y @ contrasts
    return -(np.linalg.slogdet(covariance)[1] + len(z) * np.log(z @ np.linalg.solve(covariance, z))) / 2


@pytest.mark.parametrize(("weighted", "intercept"), [(False, True), (True, True), (False, False)])
@pytest.mark.parametrize(
    "name", ["plain", "tiny penalty", "huge penalty", "mixed units", "wide", "wide with few factors"]
)
def test_the_automatic_ridge_has_the_greatest_marginal_likelihood(name, weighted, intercept):
    for seed in range(3):
        X, y = linear_case(name, seed)
        weights = np.random.default_rng(seed).uniform(1, 3, len(y)) ** weighted
        weights /= weights.mean()
        estimator = surefit.LinearRegression(l2="auto", fit_intercept=intercept, weight_kind="relative")
        spread = np.sqrt(np.cov(X.T, aweights=weights, ddof=0).diagonal())
        chosen, *others = (
            restricted_likelihood(X / spread, y, weights, intercept, l2)
            for l2 in (estimator.fit(X, y, weights).l2_, *np.logspace(-10, 8, 55))
        )
        assert chosen >= max(others) - 0.1, (seed, estimator.l2_)


@pytest.mark.parametrize("separable", [False, True])
@pytest.mark.parametrize("columns", [5, 40])
def test_the_automatic_logistic_ridge_has_the_greatest_laplace_likelihood(columns, separable):
    random = np.random.default_rng(2)
    X = random.normal(size=(100, columns))
    y = X[:, 0] + X[:, 1] - X[:, 2] > (not separable) * random.logistic(size=100)
    Z, slopes = np.column_stack([np.ones(100), X / X.std(axis=0)]), np.arange(columns + 1) > 0

    def posterior(l2):
        theta = np.zeros(columns + 1)
        for _ in range(30):
            chances = expit(Z @ theta)
            hessian = Z.T * (chances * (1 - chances)) @ Z + np.diag(l2 * slopes)
            theta += np.linalg.solve(hessian, Z.T @ (y - chances) - l2 * slopes * theta)
        loss = np.logaddexp(0, (1 - 2 * y) * (Z @ theta)).sum() + l2 * theta[1:] @ theta[1:] / 2
        return -loss + (columns * np.log(l2) - np.linalg.slogdet(hessian)[1] - 1 / (l2 * 4**2)) / 2

    chosen = surefit.LogisticRegression(l2="auto").fit(X, y).l2_
    assert posterior(chosen) >= max(map(posterior, np.logspace(-2, 3, 31))) - (0.25 if separable else 0.03)


@pytest.mark.parametrize("name", ["plain", "tiny penalty", "huge penalty", "mixed units", "nearly collinear"])
def test_in_their_own_units_terms_get_about_the_least_leave_one_out_error(name):
    for seed in range(3):
        X, y = linear_case(name, seed)
        l2 = summary(table(X, y), l2="auto", scale="none")["l2"]
        chosen, *others = ridge_losses(X, y, [l2, *np.logspace(-16, 16, 129)])
        assert chosen <= 1.06 * min(others), (seed, l2)


@pytest.mark.parametrize("kind", KINDS[1:])
def test_the_automatic_logistic_penalty_is_near_the_best_by_real_refits(kind):
    random = np.random.default_rng(2)
    X = random.normal(size=(100, 5))
    X[:, 1:3] += X[:, :1]
    X /= X.std(axis=0)
    scores = np.column_stack([X[:, 0] + X[:, 1], -X[:, 2], X[:, 3]])[:, : 2 if kind == "binary" else 3]
    y = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    chosen = summary(table(X, y), kind=kind, model="logistic", l2="auto")["l2"]
    ones = np.column_stack([np.ones(100), X])

    def loss(l2):
        return losses(kind, refitted_scores(kind, ones, y, l2 * (np.arange(ones.shape[1]) > 0)), y).mean()

    assert loss(chosen) <= min(loss(chosen * factor) for factor in (0.03, 0.3, 3, 30)) + 0.01


@pytest.mark.parametrize(
    ("noise", "units", "scale"), [(1e-3, 0, "std"), (100, 0, "std"), (5, 4, "std"), (5, 4, "none")]
)
def test_the_automatic_ridge_of_many_rows(noise, units, scale):
    random = np.random.default_rng(0)
    X = random.normal(size=(13_000, 40)) + random.normal(size=(13_000, 1))
    y = X @ random.normal(size=40) + noise * random.normal(size=len(X))
    X *= 10.0 ** np.linspace(-units, units, 40)
    penalties = np.append(surefit.LinearRegression(l2="auto", scale=scale).fit(X, y).l2_, np.logspace(-10, 14, 97))
    left, sizes, _ = np.linalg.svd((X - X.mean(axis=0)) / X.std(axis=0) ** (scale == "std"), full_matrices=False)
    shrunk = sizes**2 / (sizes**2 + penalties[:, None])
    errors = (y - y.mean() - (shrunk * (y @ left)) @ left.T) / (1 - 1 / len(y) - shrunk @ left.T**2)
    chosen, *others = np.mean(errors**2, axis=1)
    assert chosen <= 1.001 * min(others)


@pytest.mark.parametrize("weight", [0.5, 0.01])
def test_fractional_weights_scale_the_automatic_ridge(weight):
    X, y = linear_case("plain", 0)
    plain, weighted = (surefit.LinearRegression(l2="auto").fit(X, y, np.full(80, each)) for each in (1, weight))
    assert weighted.l2_ == pytest.approx(weight * plain.l2_, rel=0.2)


@pytest.mark.parametrize("curve", [np.sin, np.cos, np.square, np.positive, lambda x: x**5 - 9 * x**3], ids=range(5))
def test_the_automatic_degree_has_the_least_leave_one_out_error(curve):
    random = np.random.default_rng(0)
    x = random.uniform(-3, 3, 100)
    y = curve(x) + 0.2 * random.normal(size=100)
    errors = [ridge_losses(np.polynomial.legendre.legvander(x / 3, k)[:, 1:], y, [1e-12])[0] for k in range(1, 11)]
    assert summary(table(x[:, None] + 2000, y), degree="auto")["degree"] == 1 + np.argmin(errors)


def test_the_automatic_degree_finds_a_circular_boundary():
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 2))
    y = random.random(400) < expit(2 * (X**2).sum(axis=1) - 3)
    assert summary(table(X, y), degree="auto")["degree"] == 2


def clustered(clusters, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(clusters, 25)).repeat(10, axis=0) + 0.05 * random.normal(size=(10 * clusters, 25))
    y = 0.5 * X[:, 0] + random.normal(size=clusters).repeat(10) + 0.1 * random.normal(size=len(X))
    return table(X, y).assign(site=np.arange(clusters).repeat(10))


@pytest.mark.parametrize("options", [{"l2": "auto"}, {"degree": "auto", "features": ["x0"]}], ids=str)
@pytest.mark.filterwarnings("ignore:These rows are unlike:surefit.FitWarning")
def test_a_choice_among_clustered_rows_serves_new_clusters(options):
    new = clustered(200, 99)
    for seed in range(3):
        measures = fit(clustered(30, seed), cluster="site", folds=2, **options).evaluate(new)
        assert measures["rmse"] < 1.25 * measures["baseline"]["rmse"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.filterwarnings("ignore::surefit.FitWarning")
def test_rows_with_a_level_of_their_own_do_not_draw_the_penalty_to_zero(seed):
    random = np.random.default_rng(seed)
    x, levels = random.normal(size=1000), random.integers(0, 100, 1000)
    levels[:8] = 100 + np.arange(8)
    y = x + random.normal(size=108)[levels] + random.normal(size=1000) + 5 * (levels >= 100) * (-1) ** levels
    # The twins keep the search going down to where those rows' leverages round to 1.
    names = [f"g{level}" for level in levels]
    data = {"x": x, "twin": x + 1e-4 * random.normal(size=1000), "g": names, "h": names, "y": y}
    chosen = surefit.fit(data, "y", l2="auto").to_dict()
    ladder = [surefit.fit(data, "y", l2=l2).to_dict()["validation"]["rmse"] for l2 in (0.01, 0.1, 1, 10)]
    assert chosen["l2"] > 0.01
    assert chosen["validation"]["rmse"] <= min(ladder) * 1.0001
