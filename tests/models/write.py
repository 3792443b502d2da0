"""Write an example of every kind of model in the format of the surefit that is imported.

Run it before a release that has a new format version. The examples of a released version are never written again.
"""

import json
import pickle
import warnings
from pathlib import Path

import numpy as np
import polars as pl

import surefit
from surefit import linear_model
from surefit.model.file import VERSION

HERE = Path(__file__).parent
NUMBERS = ["area", "age"]
MODELS = {
    "calibrated": {"formula": "visits ~ area", "time": "sold"},
    "linear": {"formula": "price ~ ns(area, 2) + age + town"},
    "uneven": {"formula": "uneven ~ area + age"},
    "weighted": {"formula": "quick ~ area + town", "weights": "visits"},
    "clustered": {"formula": "price ~ area + town", "cluster": "town"},
    "two-way": {"formula": "price ~ area + age + town", "cluster": "agent,street"},
    "dated": {"formula": "price ~ area + sold", "errors": "hac"},
    "absorbed": {"formula": "price ~ area | town + age"},
    "pairs": {"formula": "visits ~ area | town:age", "model": "poisson"},
    "matched": {"formula": "quick ~ area | age"},
    "binary": {"formula": "quick ~ area + town"},
    "firth": {"formula": "quick ~ area + town", "firth": True},
    "probit": {"formula": "quick ~ area", "model": "probit"},
    "trials": {"formula": "offers ~ area", "trials": "visits"},
    "multinomial": {"formula": "grade ~ area + age"},
    "ovr": {"formula": "grade ~ area", "multiclass": "ovr"},
    "ordinal": {"formula": "grade ~ area", "order": ["a", "b", "c"]},
    "poisson": {"formula": "visits ~ age + town", "exposure": "area"},
    "negbin": {"formula": "visits ~ area", "model": "negbin"},
    "gamma": {"formula": "price ~ area", "model": "gamma"},
    "tweedie": {"formula": "offers ~ area", "power": 1.5},
    "ridge": {"target": "price", "features": NUMBERS, "degree": 2, "l2": "auto"},
    "curves": {"formula": "uneven ~ s(area, by=town) + s(age, period=10) + s(area, age) + s(town)"},
    "found": {"target": "uneven", "features": [*NUMBERS, "town"], "goal": "predict"},
    "lasso": {"target": "price", "features": [*NUMBERS, "town"], "l1": 50},
}


def homes(rows=150):
    random = np.random.default_rng(0)
    area, age = random.normal(100, 20, rows).round(1), random.integers(1, 31, rows)
    visits = 1 + random.poisson(random.gamma(2, area / 30))
    return pl.DataFrame(
        {
            "area": area,
            "age": age,
            "town": random.choice(["Lyon", "Paris", "北京"], rows),
            "sold": np.datetime64("2024-01-01") + np.arange(rows),
            "agent": random.integers(0, 12, rows),
            "street": random.integers(0, 3, rows),
            "price": (3 * area - age + random.normal(0, 20, rows)).round(),
            "uneven": (0.9 * area + random.normal(0, 1 + (area - 100) ** 2 / 4)).round(),
            "visits": visits,
            "offers": random.binomial(visits, area / 400),
            "quick": np.where(area + 20 * random.logistic(size=rows) > 100, "yes", "no"),
            "grade": np.array(list("abc"))[np.digitize(area + 20 * random.logistic(size=rows), [85, 115])],
        }
    )


def write_models(folder, table):
    for name, options in MODELS.items():
        rows = homes(400) if name == "calibrated" else table if name == "dated" else table.drop("sold")
        model = surefit.fit(rows, **options)
        model.save(folder / f"{name}.model.json")
        (folder / f"{name}.result.json").write_text(json.dumps(model.to_dict()) + "\n")
        model.predict(HERE / "new.csv", interval=0.9).write_csv(folder / f"{name}.predictions.csv")
        if model.to_dict()["intervals"]:
            model.covariance.write_csv(folder / f"{name}.covariance.csv")


def write_pickles(folder, table):
    """Each holds what was fitted, some rows, and what it predicted for them."""
    X = table[NUMBERS].to_numpy()
    estimators = [
        (surefit.LinearRegression(), "price"),
        (surefit.LogisticRegression(), "grade"),
        (linear_model.Ridge(), "price"),
        (linear_model.LassoCV(), "price"),
        (linear_model.PoissonRegressor(), "visits"),
        (linear_model.LogisticRegression(), "quick"),
    ]
    saved = [(each.fit(X, table[y].to_numpy()), X[:5].tolist(), each.predict(X[:5]).tolist()) for each, y in estimators]
    model, rows = surefit.fit(table, "price ~ area + town"), table[["area", "town"]].head(5).to_dict(as_series=False)
    saved.append((model, rows, model.predict(rows)["prediction"].to_list()))
    (folder / "estimators.pickle").write_bytes(pickle.dumps(saved))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    (destination := HERE / f"version-{VERSION}").mkdir(exist_ok=True)
    write_models(destination, homes())
    write_pickles(destination, homes())
