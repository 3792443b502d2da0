"""Each family's estimates, errors and likelihood against statsmodels, and against R where statsmodels differs."""

import numpy as np
import pytest
import statsmodels.api as sm
from families.samples import FORMULA, OPTIONS, PEERS, design, sample
from inference.reference import by_term, column, cr2, fit, summary
from numpy.testing import assert_allclose
from scipy.special import expit
from statsmodels.miscmodels.ordinal_model import OrderedModel


def peer(name, data, offset=None, columns=slice(None), **how):
    target = np.column_stack([data.y, data.n - data.y]) if "trials" in name else data.y.to_numpy(float)
    return sm.GLM(target, design(data)[:, columns], PEERS[name], offset=offset).fit(tol=1e-14, maxiter=300, **how)


@pytest.mark.parametrize("role", [None, "offset", "exposure"])
@pytest.mark.parametrize("name", PEERS)
def test_a_fit_is_that_of_glm(name, role):
    data = sample(name, offset=bool(role))
    offset, extra = (data.o.to_numpy(), {role: role[0]}) if role else (None, {})
    model, expected = fit(data, formula=FORMULA, errors="classical", **OPTIONS[name], **extra), peer(name, data, offset)
    result = model.to_dict()
    assert_allclose(column(result, "estimate"), expected.params, rtol=1e-6)
    assert_allclose(column(result, "std_error"), expected.bse, rtol=1e-6)
    assert_allclose(model.predict(data)["p_1" if name == "probit" else "prediction"], expected.mu, rtol=1e-7)
    assert result["training"]["residual_deviance"] == pytest.approx(expected.deviance, rel=1e-9)
    assert result["training"]["null_deviance"] == pytest.approx(peer(name, data, offset, slice(1)).deviance, rel=1e-9)
    if name not in ("gamma", "tweedie", "shares"):
        assert result["training"]["aic"] == pytest.approx(expected.aic, rel=1e-9)
    if name != "probit":
        measured = model.evaluate(data)
        assert measured["deviance"] == pytest.approx(expected.deviance / len(data), rel=1e-9)
        assert measured["deviance_explained"] == pytest.approx(
            1 - expected.deviance / result["training"]["null_deviance"]
        )


@pytest.mark.parametrize("name", PEERS)
def test_robust_and_clustered_errors_are_those_of_the_sandwich(name):
    data = sample(name)
    expected, X = peer(name, data), design(data)
    weights = expected.family.weights(expected.mu) * (data.n.to_numpy() if "trials" in name else 1)
    bread = np.linalg.inv(X.T * weights @ X)
    shares = data.y / data.n if "trials" in name else data.y
    scores = X * (weights * (shares.to_numpy() - expected.mu) * expected.family.link.deriv(expected.mu))[:, None]
    by_row = scores / (1 - weights * np.einsum("ij,jk,ik->i", X, bread, X))[:, None]
    sites = np.unique(data.site)
    by_site = (data.site.to_numpy() == sites[:, None]) @ scores * np.sqrt(len(sites) / (len(sites) - 1) * 299 / 295)
    for how, gradients in (({"errors": "hc3"}, by_row), ({"cluster": "site", "errors": "hc1"}, by_site)):
        found = column(summary(data, formula=FORMULA, **OPTIONS[name], **how), "std_error")
        assert_allclose(found, np.linalg.norm(gradients @ bread, axis=0), rtol=1e-6)


@pytest.mark.parametrize("name", PEERS)
def test_the_default_errors_are_hc2_and_cr2_of_the_working_regression(name):
    data = sample(name)
    expected = peer(name, data)
    root = np.sqrt(expected.family.weights(expected.mu) * (data.n.to_numpy() if "trials" in name else 1))
    shares = (data.y / data.n if "trials" in name else data.y).to_numpy()
    X, residuals = root[:, None] * design(data), root * (shares - expected.mu) * expected.family.link.deriv(expected.mu)
    by_row = {"errors": "hc2"} if name == "probit" else {}  # For two classes the default is classical.
    for how, groups in ((by_row, np.arange(300)), ({"cluster": "site"}, data.site.to_numpy())):
        found = column(summary(data, formula=FORMULA, **OPTIONS[name], **how), "std_error")
        assert_allclose(found, np.sqrt(np.diag(cr2(X, residuals, groups))), rtol=1e-6)


@pytest.mark.parametrize("name", ["poisson", "trials", "shares"])
def test_quasi_errors_are_scaled_by_pearsons_dispersion(name):
    data = sample(name)
    expected = peer(name, data)
    found = column(summary(data, formula=FORMULA, errors="quasi", **OPTIONS[name]), "std_error")
    assert_allclose(found, expected.bse * np.sqrt(expected.pearson_chi2 / 295), rtol=1e-6)


def test_the_negative_binomial_maximises_the_likelihood_in_theta_too():
    data = sample("negbin", offset=True)
    result = summary(data, formula=FORMULA, model="negbin", exposure="e")
    expected = sm.NegativeBinomial(data.y, design(data), exposure=data.e).fit(
        method="newton", tol=1e-12, disp=0, start_params=[0.7, 0.4, 0, 0.3, -0.3, 0.5]
    )
    assert_allclose([*column(result, "estimate"), 1 / result["training"]["theta"]], expected.params, rtol=1e-5)
    assert result["training"]["aic"] == pytest.approx(expected.aic, rel=1e-10)


def test_counts_with_no_overdispersion_give_the_poisson_model():
    data = sample("poisson").assign(y=lambda data: np.round(np.exp(1 + data.a / 2)))
    negbin, poisson = (summary(data, formula=FORMULA, model=model) for model in ("negbin", "poisson"))
    assert_allclose(column(negbin, "std_error"), column(poisson, "std_error"), rtol=1e-6)
    assert "no more variation than Poisson's" in negbin["notes"][0]["message"]


@pytest.mark.filterwarnings("ignore")
def test_an_ordinal_fit_is_the_proportional_odds_model():
    data = sample("ordinal")
    model, X = fit(data, formula=FORMULA, model="ordinal"), design(data)[:, 1:]
    result, ordered = model.to_dict(), OrderedModel(data.y.to_numpy(), X, distr="logit")
    expected = ordered.fit(method="newton", tol=1e-12, disp=0)
    assert list(by_term(result))[4:] == ["cut[0|1]", "cut[1|2]", "cut[2|3]"]
    estimates = column(result, "estimate")
    assert_allclose(estimates, [*expected.params[:4], *ordered.transform_threshold_params(expected.params)[1:-1]], 1e-5)
    assert_allclose(column(result, "std_error")[:5], expected.bse[:5], rtol=1e-3)
    assert_allclose(model.predict(data).filter(like="p_"), expected.predict(X), rtol=1e-5)
    assert result["training"]["aic"] == pytest.approx(expected.aic, rel=1e-9)

    def losses(theta):
        below = expit(np.array([-np.inf, *theta[4:], np.inf])[:, None] - X @ theta[:4])
        return -np.log(np.diff(below, axis=0)[data.y, np.arange(len(X))])

    def slopes(function, theta):
        return np.array([function(theta + step) - function(theta - step) for step in 1e-5 * np.eye(7)]).T / 2e-5

    bread = np.linalg.inv(slopes(lambda theta: slopes(losses, theta).sum(axis=0), estimates))
    by_site = (
        (data.site.to_numpy() == np.arange(40)[:, None]) @ slopes(losses, estimates) * np.sqrt(40 / 39 * 299 / 293)
    )
    clustered = summary(data, formula=FORMULA, model="ordinal", cluster="site", errors="hc1")
    assert_allclose(column(clustered, "std_error"), np.linalg.norm(by_site @ bread, axis=0), rtol=1e-4)


def test_the_gamma_aic_is_that_of_r():
    """R 4.2: AIC(glm(y ~ x, Gamma("log")))."""
    result = summary({"x": [1, 2, 3, 4, 5, 6], "y": [1.2, 2.9, 2.1, 6.5, 5.2, 11.8]}, model="gamma")
    assert result["training"]["aic"] == pytest.approx(24.059401099, rel=1e-7)


@pytest.mark.parametrize("name", ["poisson", "gamma", "trials", "probit", "ordinal"])
def test_leave_one_out_is_close_to_refitting(name):
    data, options = sample(name, 70), OPTIONS[name] | {"formula": "y ~ a"}
    key = "log_loss" if name in ("probit", "ordinal") else "deviance"
    refits = [fit(data.drop(row), inference=False, **options).evaluate(data[row : row + 1])[key] for row in range(70)]
    assert summary(data, **options)["validation"][key] == pytest.approx(np.mean(refits), rel=3e-3)


def test_an_offset_in_least_squares_is_taken_off_the_target():
    data = sample("gamma")
    with_offset = summary(data, formula=FORMULA, offset="o")
    expected = summary(data.assign(y=data.y - data.o), formula=FORMULA)
    assert_allclose(column(with_offset, "p_value"), column(expected, "p_value"), rtol=1e-8)
    for key in ("r2", "rmse", "aic", "adjusted_r2"):
        assert with_offset["training"][key] == pytest.approx(expected["training"][key], rel=1e-9)
