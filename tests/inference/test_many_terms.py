"""The shortcuts of models with many terms give what the long way does."""

import numpy as np
import pytest

import surefit

pytestmark = pytest.mark.filterwarnings("ignore::surefit.FitWarning")


def test_a_few_rows_with_their_own_level_are_passed_over_and_nested_levels_are_collinear():
    random = np.random.default_rng(0)
    shop = np.append(np.repeat(np.arange(1010), 3), np.arange(1010, 1030))
    y = random.normal(size=1030)[shop] + random.normal(size=len(shop))
    result = surefit.fit(
        {"shop": shop, "chain": shop % 2, "y": y}, formula="y ~ C(shop) + C(chain)", absorb="none"
    ).to_dict()
    triples = y[:3030].reshape(-1, 3)
    left_out = (triples - triples.mean(axis=1, keepdims=True)) * 3 / 2
    assert result["validation"]["rmse"] == pytest.approx(np.sqrt(np.mean(left_out**2)), rel=1e-9)
    notes = {note["kind"]: note["message"] for note in result["notes"]}
    assert "leave out 20 rows" in notes["validation"]
    assert "collinear" in notes


def test_outliers_under_a_penalty_are_not_passed_over():
    random = np.random.default_rng(0)
    table = {"shop": np.repeat(np.arange(1010), 3), "y": random.normal(size=3030)}
    table |= {f"x{place}": random.normal(size=3030) + 200 * (np.arange(3030) == place) for place in range(20)}
    result = surefit.fit(table, "y", categorical=["shop"], l2=3000.0).to_dict()
    assert result["validation"]["method"] == "5-fold"


def test_many_separated_levels_are_shrunk_as_by_dense_directions(monkeypatch):
    random = np.random.default_rng(0)
    table = {"shop": np.repeat(np.arange(1010), 3), "y": random.random(3030) < 0.2}
    found = surefit.fit(table, formula="y ~ C(shop)", inference=False).predict(table)
    monkeypatch.setattr("surefit.glm.limit.COSTLY_SIDE", 10**6)
    expected = surefit.fit(table, formula="y ~ C(shop)", inference=False).predict(table)
    np.testing.assert_allclose(found["p_True"], expected["p_True"], atol=1e-9)


def test_complete_separation_by_many_terms_still_gives_a_model_that_predicts():
    random = np.random.default_rng(0)
    X = random.normal(size=(1300, 1010))
    table = {f"x{place}": column for place, column in enumerate(X.T)} | {"y": X[:, :3].sum(axis=1) > 0}
    result = surefit.fit(table, "y").to_dict()
    assert (result["goal"], result["notes"][0]["message"][:36]) == ("predict", "The classes are completely separated")
    assert result["validation"]["accuracy"] > 0.65
