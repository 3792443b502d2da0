"""Stepwise selection against a search that refits every candidate."""

import numpy as np
import pytest
from inference.reference import KINDS, codes, column, fit, kinds_of_notes, losses, sample, solve, summary, with_noise
from numpy.testing import assert_allclose


def columns_of(data, effect):
    product = np.ones((len(data), 1))
    for name in effect.split("*"):
        values = data[name].to_numpy()[:, None]
        own = values if values.dtype.kind == "f" else values == np.unique(values)
        product = (product[:, :, None] * own[:, None, :]).reshape(len(data), -1)
    return product


def aic(kind, data, effects):
    left, sizes, _ = np.linalg.svd(
        np.hstack([np.ones((len(data), 1)), *(columns_of(data, each) for each in effects)]), full_matrices=False
    )
    X, y = left[:, sizes > 1e-9 * sizes[0]], codes(data)
    if kind == "linear":
        return len(y) * np.log(losses(kind, X @ solve(kind, X, y), y).sum()) + 2 * X.shape[1]
    parts = [("binary", (y == k) * 1) for k in range(3)] if kind == "ovr" else [(kind, y)]
    return sum(2 * losses(own, X @ solve(own, X, z), z).sum() + 2 * X.shape[1] * z.max() for own, z in parts)


def stepwise(kind, data, effects, direction):
    def within(small, large):
        return set(small.split("*")) < set(large.split("*"))

    chosen = set(effects if direction == "backward" else ())
    while True:
        if direction == "backward":
            moves = [each for each in effects if each in chosen and not any(within(each, other) for other in chosen)]
        else:
            spare = [each for each in effects if each not in chosen]
            moves = [each for each in spare if not any(within(other, each) for other in spare)]
        scores = {each: aic(kind, data, chosen ^ {each}) for each in moves}
        slack = 1e-6 if direction == "backward" else -1e-6
        if not moves or min(scores.values()) >= aic(kind, data, chosen) + slack:
            return chosen
        chosen ^= {min(scores, key=scores.get)}


def kept(result):
    terms = (row["term"].split("*") for row in result["coefficients"] if row["term"] != "intercept")
    return {"*".join(factor.partition("[")[0] for factor in factors) for factors in terms}


@pytest.mark.parametrize("direction", ["backward", "forward"])
@pytest.mark.parametrize("kind", KINDS)
def test_selection_with_categories_and_interactions(kind, direction):
    effects = ["a", "b", "g", "h", "z0", "z1", "a*g", "a*z0", "g*h"]
    for seed in range(3 if kind == "linear" else 1):
        data = with_noise(sample(kind, 300, seed), 2, seed).assign(h=np.tile(["u", "v"], 150))
        formula = "y ~ " + " + ".join(effects).replace("*", ":")
        result = summary(data, kind=kind, formula=formula, select=direction, folds=2)
        assert kept(result) == stepwise(kind, data, effects, direction), seed


@pytest.mark.parametrize("direction", ["backward", "forward"])
@pytest.mark.parametrize("kind", ["linear", "binary"])
def test_selection_with_aliased_levels_and_columns(kind, direction):
    effects = ["a", "b", "g", "fine", "z0", "z1", "total"]
    for seed in range(2):
        data = with_noise(sample(kind, 300, seed), 2, seed)
        data = data.assign(fine=data.g + np.tile(["1", "2"], 150), total=data.z0 + data.z1)
        chosen = kept(summary(data, select=direction, folds=2))
        if direction == "forward":
            assert aic(kind, data, chosen) == pytest.approx(aic(kind, data, stepwise(kind, data, effects, direction)))
        else:
            # Dropping any one of several aliased effects ties, so only the end of the path is fixed.
            assert all(aic(kind, data, chosen - {each}) > aic(kind, data, chosen) for each in chosen)
            assert aic(kind, data, chosen) < aic(kind, data, effects)


def test_the_selected_model_is_the_plain_fit_of_its_features():
    data = with_noise(sample("linear"), 6)
    model = fit(data, select="backward")
    result, features = model.to_dict(), [name for name in data if name in kept(model.to_dict())]
    assert len(features) < 9
    assert_allclose(column(result, "std_error"), column(summary(data, features=features), "std_error"))
    assert "optimistic" in result["notes"][kinds_of_notes(result).index("selection")]["message"]
    assert len(model.predict(data[features])) == 200
