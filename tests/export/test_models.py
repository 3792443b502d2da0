"""Every kind of model gives the same on each engine as in `predict`."""

from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
import polars as pl
import pytest

import surefit

pytestmark = pytest.mark.filterwarnings("ignore::surefit.FitWarning", "ignore::RuntimeWarning")
SAVED = Path(__file__).parent.parent / "models"
PLAIN = {"features": ["area", "age", "town", "rooms", "garden", "listed"], "categorical": ["rooms"]}
MODELS = {
    "linear": {"target": "price", **PLAIN},
    "filled": {"target": "price", "missing": "fill", **PLAIN},
    "number and category": {"formula": "price ~ area + C(rooms) + town:rooms"},
    "filled number and category": {"formula": "price ~ area + C(age) + town:age", "l2": 1},
    "cubic": {"target": "price", "degree": 3, "l2": 1, **PLAIN},
    "lasso": {"target": "price", "l1": 500, **PLAIN},
    "no intercept": {"target": "price", "intercept": False, **PLAIN},
    "log": {"formula": "log(price) ~ log(area) + sqrt(age) + area^2 + town:area + town:C(rooms):garden", "l2": 1},
    "log1p": {"formula": "log1p(price) ~ log1p(age) + exp(rooms) + log(log(area))"},
    "sqrt": {"formula": "sqrt(price) ~ area * town"},
    "binary": {"target": "sold", "threshold": 0.3, "positive": "no", **PLAIN},
    "boolean": {"formula": "quick ~ log(area) + town"},
    "multinomial": {"formula": "band ~ log(area) + area:age + town * age"},
    "ovr": {"formula": "stars ~ sqrt(area) + town + listed", "model": "logistic", "multiclass": "ovr"},
    "poisson": {"formula": "rooms ~ age + town", "exposure": "area"},
    "offset": {"formula": "price ~ age + area", "offset": "rooms", "exposure": "area", "model": "gamma"},
    "probit": {"formula": "sold ~ area + town", "model": "probit"},
    "trials": {"formula": "rooms ~ age + town", "trials": "area", "model": "probit"},
    "ordinal": {"formula": "band ~ area + town", "order": ["low", "mid", "top"]},
    "arithmetic": {
        "formula": "log10(price + 1) ~ I(area / rooms) + I(age > 9 & town != 'Lyon') + I(area^0.5 - rooms^-1)"
    },
    "functions": {"formula": "I(price / area) ~ poly(area, 3) + abs(age - 9) + sin(age) + cos(rooms) + log2(area)"},
    "dates": {"formula": "sold ~ area + month(listed) + weekday(listed) + year(listed) + I(listed > '2023-06-01')"},
    "computed category": {"formula": "rooms ~ area + C(age > 9) + offset(log(area / 9))", "model": "poisson"},
    "references": {"formula": "band ~ area + C(rooms, ref=2)", "reference": "band=top"},
    "absorbed in separate sets": {"formula": "price ~ area | town + town:rooms + rooms:garden"},
    "absorbed": {"formula": "price ~ area | town + rooms:garden"},
    "splines": {"formula": "price ~ ns(age, 3) * town + ns(log(area), 2)", "missing": "fill"},
    "curves": {"formula": "price ~ s(age, by=town) + s(log(area)) + s(listed, period=365.25) + s(age, rooms)"},
    "penalised levels": {"formula": "band ~ s(area) + s(town) + s(town, garden) + s(area, town)", "missing": "fill"},
    "found": {"target": "price", "goal": "predict", **PLAIN},
    "long splines": {"formula": "price ~ ns(area, 30) + ns(log1p(age), 30) + ns(listed, 30)", "l2": 1},
}


def unusual(homes):
    rows = homes.head(12).with_columns(
        area=pl.Series([None, np.nan, -5, 0, 1e4, -1e4, 1e9, 1e-200, 5e-324, 90, 100, 3e-6]),
        age=pl.Series([3, 4, 5, 6, 7, None, 2**40, 0, -1, -7, 20, 0]),
        town=pl.Series([" paris ", "ÉVRY", "évry", "Oslo", None, "", "N/A", "missing", "LYON", "none", "?", "Lyon"]),
        rooms=pl.Series([1, 2, 3, 4, None, 0, 1, 2, 3, 900, -900, 1]),
    )
    gaps = homes.head(1).with_columns(pl.lit(None, homes[name].dtype).alias(name) for name in ("garden", "listed"))
    return pl.concat([homes.head(40), rows, gaps])


@pytest.fixture(scope="module")
def fitted(homes):
    return cache(lambda name: surefit.fit(homes, **MODELS[name]))


@pytest.mark.parametrize("name", MODELS)
def test_it_predicts_the_same(engine, fitted, homes, name):
    found = engine.check(fitted(name), unusual(homes))
    assert any("extrapolated" in flags for flags in found["flags"])


@pytest.mark.parametrize(
    "options", [{"formula": "y ~ a + b", "model": "gamma"}, {"formula": "log(y) ~ a + b"}], ids=str
)
def test_a_wild_prediction_from_ordinary_values_is_flagged(engine, options, tmp_path):
    random = np.random.default_rng(0)
    a, apart = random.uniform(0, 10, 100), random.uniform(-0.5, 0.5, 100)
    data = pl.DataFrame({"a": a, "b": a + apart, "y": 1000 * np.exp(3 * apart + random.normal(0, 0.1, 100))})
    surefit.fit(data, **options).save(tmp_path / "model.json")
    model, new = surefit.load(tmp_path / "model.json"), pl.DataFrame({"a": [5.0, 1.0], "b": [5.5, 9.0]})
    found = engine.check(model, new)
    assert found["flags"] == ["", "implausible: y"] and found["prediction"][1] > 1e13
    assert [model.predict(row)["flags"][0] for row in new.to_dicts()] == found["flags"]
    with pytest.raises(surefit.DataError, match="y has a prediction far outside"):
        model.predict(new, strict=True)


def test_rare_levels_and_unseen_ones_are_the_pooled_level(engine, homes):
    rows = homes.select(
        "area",
        "price",
        agent=pl.when(pl.int_range(pl.len()) % 3 == 0)
        .then("town")
        .otherwise(pl.format("{}@x", pl.int_range(pl.len()) // 2)),
    )
    model = surefit.fit(rows, "price")
    assert "agent[other]" in model.summary()
    new = pl.concat([rows, rows.head(2).with_columns(agent=pl.Series(["never seen", None]))])
    assert engine.check(model, new)["flags"][-2:] == ["", "missing: agent"]


@pytest.mark.parametrize("rows", [0, 1])
def test_a_table_of_few_rows(engine, fitted, homes, rows):
    found = engine.run(fitted("binary"), homes.slice(1, rows))
    assert found["flags"] == [""] * rows


@pytest.mark.parametrize("name", ["linear", "binary", "multinomial", "ovr"])
def test_a_saved_model(engine, name):
    frame = pl.read_csv(SAVED / "new.csv", try_parse_dates=True, schema_overrides={"home_id": pl.String})
    engine.check(surefit.load(SAVED / "version-1" / f"{name}.model.json"), frame)


@pytest.mark.parametrize("kind", ["linear", "logistic"])
def test_an_estimator(engine, homes, kind):
    x = homes.select(x0="area", x1="rooms")
    estimator = surefit.LinearRegression() if kind == "linear" else surefit.LogisticRegression()
    estimator.fit(x.to_numpy(), homes["price" if kind == "linear" else "stars"].to_numpy())
    assert engine.check(estimator.model_, x)["prediction"] == pytest.approx(estimator.predict(x.to_numpy()))


def test_the_graph_of_an_array_has_one_input(homes):
    X = homes.select("area", "rooms").to_numpy()
    model = surefit.LinearRegression(degree=2).fit(X, homes["price"].to_numpy())
    session = onnxruntime.InferenceSession(model.model_.to_onnx())
    assert session.run(["prediction"], {"X": X.astype(float)})[0] == pytest.approx(model.predict(X))


def test_a_model_of_no_column(database, homes):
    database.check(surefit.fit(homes.drop("id"), formula="sold ~ 1"), homes.select("area"))


@pytest.mark.parametrize("formula", ["price ~ area + age + area:age", "sold ~ area + area^3", "band ~ area * town"])
def test_extreme_values_raise_no_error(engine, homes, formula):
    sizes = [0, 5e-324, 1e-310, 1e-170, 1e-100, 28_000, 1e90]
    sizes += [-size for size in sizes]
    rows = homes.head(len(sizes)).with_columns(area=pl.Series(sizes, dtype=pl.Float64), age=pl.lit(1e-250))
    model = surefit.fit(homes, formula=formula)
    engine.check(model, rows)
    largest = engine.run(model, rows.head(2).with_columns(area=pl.Series([1.7e308, -1.7e308]), age=pl.lit(1e308)))
    assert all("extrapolated: area" in flags for flags in largest["flags"])


def test_functions_keep_the_digits_of_small_values(engine):
    x = np.geomspace(1e-14, 1e-3, 40)
    frame = pl.DataFrame({"x": x, "y": np.expm1(2 * np.log1p(x))})
    model = surefit.fit(frame, formula="log1p(y) ~ log1p(x)", intercept=False)
    assert engine.run(model, frame)["prediction"] == pytest.approx(
        model.predict(frame)["prediction"], rel=1e-9, abs=1e-17
    )


def test_a_high_degree(engine, homes):
    engine.check(surefit.fit(homes, "price", features=["area"], degree=30, l2=1, inference=False), homes.head(20))


@pytest.mark.parametrize("basis", ["ns", "poly"])
def test_a_basis_costs_in_proportion_to_its_width(engine, homes, basis, monkeypatch):
    narrow, wide = (surefit.fit(homes, f"price ~ {basis}(log(area), {width})", l2=1) for width in (15, 30))
    monkeypatch.setattr("surefit.export.sql.postgres.PostgreSQL.most_columns", 6 * 30)
    engine.check(wide, homes.head(40))
    if engine.name == "onnx":
        sizes = [(len(model.to_onnx()), len(model._records._steps)) for model in (narrow, wide)]
    else:
        sizes = [model.to_sql(engine.name).count("*") for model in (narrow, wide)]
    assert np.all(np.divide(sizes[1], sizes[0]) < 2.2)


@pytest.fixture(scope="module")
def large():
    """Over 300 numeric terms, and 3,000 levels."""
    rng, rows = np.random.default_rng(1), 6000
    frame = pl.DataFrame(rng.normal(size=(rows, 24)), [f"x{at}" for at in range(24)]).with_columns(
        shop=pl.Series([f"Shop {row % 2500}" for row in range(rows)]),
        zip=pl.Series(np.arange(rows) % 500),
        y=pl.Series(rng.normal(size=rows)),
    )
    options = {"categorical": ["shop", "zip"], "degree": 2, "l2": 1, "inference": False}
    return surefit.fit(frame, "y", solver="lbfgs", max_iter=3, **options), frame


def test_many_terms_and_levels(engine, large):
    model, frame = large
    rows = frame.gather_every(41).with_columns(
        pl.col("shop").str.to_uppercase().replace("SHOP 41", "41"), pl.col("zip") * 1.5
    )
    assert "unseen: shop" in engine.check(model, rows)["flags"][1]
