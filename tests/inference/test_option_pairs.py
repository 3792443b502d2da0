"""Options in random combinations, on ordinary and on awkward data, give an answer or a SurefitError."""

import json

import numpy as np
import pytest
from inference.reference import fit, sample

import surefit

OPTIONS = [
    *({"l2": value} for value in (0, 1e-9, 2.0, 1e12, "auto", {"a": 5}, {"g": 5})),
    *({"l1": value} for value in (1e-3, 1.0, 1e9, "auto")),
    *({"degree": value} for value in (2, "auto")),
    *({"scale": value} for value in ("none", "range")),
    *({"solver": value} for value in ("normal", "newton", "cg", "bfgs", "lbfgs")),
    *({"select": value} for value in ("backward", "forward")),
    *({"threshold": value} for value in (0, 1, "f1", "youden", "cost:1,9")),
    *({"formula": value} for value in ("y ~ 1", "y ~ a*g", "y ~ g:site - 1", "y ~ a^2 + a:b")),
    *({"features": value} for value in (["a"], ["g"], [])),
    {"solver": "gd", "max_iter": 50},
    {"max_iter": 1},
    {"tol": 1e-3},
    {"multiclass": "ovr"},
    {"intercept": False},
    {"weights": "w"},
    {"counts": "n"},
    {"counts": "w"},
    {"missing": "drop"},
    {"errors": "hc3"},
    {"cluster": "site"},
    {"firth": True},
    {"folds": 3},
    {"inference": False},
]
SHAPES = ("ordinary", "tiny", "gaps", "aliased", "exact", "rare")


def awkward(kind, shape, seed):
    random, rows = np.random.default_rng(seed), 3 + seed % 5 if shape == "tiny" else 40
    data = sample(kind, rows, seed).assign(
        w=random.uniform(0, 1, rows), n=random.integers(4, size=rows), site=random.choice(list("stuv"), rows)
    )
    if shape == "gaps":
        data = data.mask((random.random(data.shape) < 0.15) & data.columns.isin(["a", "b", "g"]))
    if shape == "aliased":
        data = data.assign(b=2 * data.a, g="p" if seed % 2 else data.site)
    if shape == "exact":
        data["a"] = data.y if kind == "linear" else data.y.rank()
    if shape == "rare":
        data.loc[0, "g"] = "alone"
        data.loc[1 + seed % 2 :, "y"] = data.y.where(data.y != data.y[0], data.y[data.y != data.y[0]].iloc[0])
    return data


def answers(data, options):
    """Whether the options were taken. Any other exception than a refusal is left to fail the test."""
    try:
        model = fit(data, **options)
    except surefit.SurefitError:
        return False
    result = json.loads(json.dumps(model.to_dict(), allow_nan=False))
    assert all(row["estimate"] is not None for row in result["coefficients"])
    assert all(row["p_value"] is None or 0 <= row["p_value"] <= 1 for row in result["coefficients"])
    assert str(model)
    assert model.predict(data).prediction.notna().all()
    try:
        bounds = model.predict(data, interval=0.9)
    except surefit.SurefitError:
        return True
    assert (bounds.filter(like="low").to_numpy() <= bounds.filter(like="high").to_numpy()).all()
    return True


def test_a_lasso_with_nothing_left_still_answers():
    assert answers(sample("binary"), {"l1": 1e6, "intercept": False})


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("kind", ["linear", "binary", "multinomial"])
def test_pairs_of_options(kind, shape):
    random, taken = np.random.default_rng([len(kind), SHAPES.index(shape)]), 0
    for seed in range(8):
        first, second = random.choice(OPTIONS, 2, replace=False)
        print(seed, first | second)
        # Two folds keep the searches that validation repeats short.
        searched = {"folds": 2} if any(v == "auto" or k == "select" for k, v in (first | second).items()) else {}
        taken += answers(awkward(kind, shape, seed), searched | first | second)
    assert taken >= 2
