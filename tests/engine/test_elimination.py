"""A category with more levels than a Hessian has room for is solved through the Schur complement."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import surefit
from surefit.core import block

pytestmark = pytest.mark.filterwarnings("ignore::surefit.FitWarning")


@pytest.mark.parametrize(
    "options", [{"model": "linear", "l2": 0}, {"model": "gamma", "l2": 0}, {"model": "poisson", "l2": 0.1}], ids=str
)
def test_it_gives_the_fit_of_the_whole_hessian_in_few_iterations(options, monkeypatch):
    """x varies mostly between the firms, which a diagonal preconditioner takes dozens of iterations over."""
    random = np.random.default_rng(0)
    firm = random.integers(150, size=3000)
    level = random.normal(size=150)[firm]
    X = pd.DataFrame({"x": level + random.normal(0, 0.1, 3000), "firm": pd.Categorical(firm), "size": level**2})
    X["year"] = pd.Categorical(random.integers(4, size=3000))
    y = random.gamma(4, np.exp(0.5 * X.x) / 4)
    expected = surefit.GeneralizedLinearRegression(**options).fit(X, y)
    monkeypatch.setattr(block, "MOST_HESSIAN_SIDE", 100)
    found = surefit.GeneralizedLinearRegression(**options).fit(X, y)
    assert found.converged_ and found.n_iter_ <= 12
    assert_allclose(found.predict(X), expected.predict(X), rtol=1e-4, atol=1e-6)
