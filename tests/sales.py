"""A seeded table with a little of everything, and a comparison of whole results."""

import numpy as np
import polars as pl
import pytest


def sales(rows=1200, seed=0):
    random = np.random.default_rng(seed)
    size, age = random.normal(100, 20, rows), random.uniform(0, 50, rows)
    city = random.choice(["Paris", "Lyon", "Nice", "paris "], rows, p=[0.4, 0.3, 0.25, 0.05]).astype(object)
    city[-40:] = "Amiens"  # first in order, and seen only at the end
    score = 0.04 * (size - 100) - 0.03 * (age - 25) + 0.5 * (city == "Lyon")
    city[random.random(rows) < 0.03] = None
    return pl.DataFrame(
        {
            "order_id": np.arange(rows) + 5000,
            "size": size,
            "age": pl.Series(np.where(random.random(rows) < 0.05, np.nan, age), nan_to_null=True),
            "city": pl.Series(city.tolist()),
            "day": np.datetime64("2024-01-01") + np.sort(random.integers(0, 60, rows)),
            "shop": random.integers(0, 30, rows),
            "w": random.integers(0, 4, rows),
            "price": pl.Series(
                np.where(random.random(rows) < 0.02, np.nan, np.exp(score / 3 + random.normal(3, 0.2, rows))),
                nan_to_null=True,
            ),
            "sold": np.where(score + random.logistic(size=rows) > 0, "yes", "no"),
            "grade": np.array(list("abc"))[np.digitize(score + random.logistic(size=rows), [-1, 1])],
        }
    )


FEATURES = ["size", "age", "city", "day"]


def assert_same(found, expected, tolerance=1e-9, path=""):
    """The course of the solver may differ by rounding; nothing else may."""
    if isinstance(expected, dict):
        assert found.keys() == expected.keys(), path
        for key in expected.keys() - {"passes", "iterations", "path", "trials", "marginal_effects"}:
            # A p-value magnifies rounding. So does a curve's test, which takes a strong penalty off its precision.
            magnified = key == "p_value" or (key == "test" and path.startswith(".curves"))
            assert_same(found[key], expected[key], 1e-6 if magnified else tolerance, f"{path}.{key}")
    elif isinstance(expected, list | tuple):
        assert len(found) == len(expected), (path, found, expected)
        for index, pair in enumerate(zip(found, expected, strict=True)):
            assert_same(*pair, tolerance, f"{path}[{index}]")
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=tolerance, abs=tolerance * 1e-3), path
    else:
        assert found == expected, path


# Every kind of model, and every step that reads the rows in a way of its own. Two folds show as much as
# the default ten, which only "clusters" and a few others keep.
FITS = {
    "absorbed pairs": {"formula": "price ~ size | shop:w + city"},
    "clusters across absorbed levels": {"formula": "price ~ size + age | city", "cluster": "shop", "folds": 2},
    "linear": {"target": "price", "features": FEATURES},
    "all columns": {"target": "price", "exclude": ["grade"]},
    "formula": {"formula": "log(price) ~ size + size^2 + log1p(age) + city*size + C(shop)"},
    "no intercept": {"target": "price", "features": ["size", "age"], "intercept": False, "scale": "range"},
    "polynomial": {"target": "price", "features": ["size", "age"], "degree": 3, "missing": "drop"},
    "degree auto": {"target": "price", "features": ["size"], "degree": "auto", "cluster": "shop"},
    "weights": {"target": "price", "features": FEATURES, "weights": "w", "errors": "hc3"},
    "counts in folds": {"target": "sold", "features": FEATURES, "counts": "w", "folds": 4, "threshold": "f1"},
    "clusters": {"target": "sold", "features": FEATURES, "cluster": "shop"},
    "binary": {"target": "sold", "features": FEATURES},
    "numeric classes": {"target": "w", "features": FEATURES, "model": "logistic"},
    "multinomial": {"target": "grade", "features": FEATURES, "l2": 2.0},
    "one-vs-all": {"target": "grade", "features": FEATURES, "multiclass": "ovr"},
    "separation": {"target": "sold", "features": ["size", "sold_again"]},
    "filled": {"target": "sold", "features": FEATURES, "goal": "predict"},
    "number and category": {"formula": "price ~ C(w) + city:w + size"},
    "series": {"target": "price", "features": ["size", "age"], "time": "day", "errors": "hac"},
    "effects of clusters": {"formula": "price ~ size + C(shop)", "cluster": "shop"},
    "pooled": {"target": "price", "exclude": ["grade", "sold", "shop", "w", "day"]},
    "refits": {"target": "price", "features": ["size", "first"]},
    "l2 auto": {"target": "price", "features": FEATURES, "l2": "auto"},
    "lasso": {"target": "sold", "features": FEATURES, "l1": 3.0, "folds": 2},
    "firth": {"target": "sold", "features": ["size"], "firth": True, "folds": 2},
    "selection": {"target": "price", "features": [*FEATURES, "w"], "select": "backward", "folds": 2},
    "counts with exposure": {
        "target": "w",
        "features": FEATURES[:1] + FEATURES[2:],
        "exposure": "size",
        "cluster": "shop",
        "folds": 2,
    },
    "negative binomial": {"target": "shop", "features": FEATURES, "model": "negbin"},
    "gamma spline": {"formula": "price ~ ns(size, 3) + city", "model": "gamma"},
    "trials": {"target": "w", "features": FEATURES, "trials": "order_id", "model": "probit"},
    "ordinal": {"target": "grade", "features": FEATURES, "order": "a,b,c"},
    "absorbed": {"formula": "log(price) ~ size + city | shop + weekday(day)", "cluster": ["shop", "w"]},
    "absorbed counts": {"formula": "w ~ poly(size, 2) | shop + day", "model": "poisson"},
    "arithmetic": {"formula": "I(price > size / 5) ~ I(age / size) + month(day) * C(w, ref=2)", "errors": "hc1"},
    "curves": {"formula": "log(price) ~ s(size) + s(age, by=city) + s(C(shop))", "weights": "w", "folds": 2},
    "curve for classes": {"formula": "sold ~ s(size) + age + s(size, age)", "folds": 2},
    "descent": {"target": "price", "features": ["size", "age"], "solver": "gd", "learning_rate": 0.3, "max_iter": 5},
}


def table_for(name):
    table = sales()
    added = {
        "separation": {"sold_again": (pl.col("sold") == "yes") & (pl.col("shop") < 3)},
        "pooled": {"agent": pl.format("agent {}", pl.when(pl.col("shop") < 20).then("shop").otherwise("order_id"))},
        "refits": {"first": pl.col("order_id") == 5700},
    }
    return table.with_columns(**added.get(name, {}))
