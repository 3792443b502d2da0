"""terms="auto" finds what is there, and is safe where little is."""

import numpy as np
import polars as pl
import pytest
from curves.wavy import wave, wavy
from numpy.testing import assert_allclose

import surefit

pytestmark = pytest.mark.filterwarnings("ignore::surefit.FitWarning")


def with_pair(rows, seed):
    table = wavy(rows, seed).select("x", "z", "u", "hour", "group", "side")
    truth = (wave(table["x"]) + 3 * (table["z"] - 0.5) * (table["side"] == "left")).to_numpy()
    return table.with_columns(y=truth + np.random.default_rng([seed, 1]).normal(0, 0.5, rows)), truth


def held_out_loss(rows, training, **options):
    model = surefit.fit(rows[:training], "y", **options)
    return np.mean((model.predict(rows[training:])["prediction"] - rows[training:]["y"]).to_numpy() ** 2)


def test_the_curve_and_the_pair_are_found_and_the_formula_gives_the_same_model():
    (rows, _), (new, truth) = with_pair(1500, 0), with_pair(1000, 1)
    model = surefit.fit(rows, "y", goal="predict")
    result, predicted = model.to_dict(), model.predict(new)["prediction"].to_numpy()
    assert {curve["name"] for curve in result["curves"] if curve["spread"] > 0.1} == {"s(x)", "s(z, side)"}
    assert np.std(predicted - truth) < 0.08
    assert result["formula"] in " ".join(str(model).split())
    again = surefit.fit(rows, result["formula"], goal="predict")
    assert_allclose(again.predict(new)["prediction"], predicted, atol=1e-9)


def test_the_parts_of_a_date_are_found():
    random = np.random.default_rng(0)
    hours = random.integers(0, 24 * 365 * 3, 4000)
    truth = wave(hours / 24) + wave(hours / 24 / 365.25) + (hours // 24 % 7 == 5)
    rows = pl.DataFrame({"when": np.datetime64("2021-01-01T00:00", "us") + hours.astype("m8[h]")})
    assert held_out_loss(rows.with_columns(y=truth + random.normal(0, 0.3, 4000)), 3000, goal="predict") < 1.1 * 0.3**2


def awkward(name, random):
    columns = {"noise": 30, "hundreds": 300}.get(name, 6)
    X = random.lognormal(0, 2, (1100, columns)) if name == "skewed" else random.normal(size=(1100, columns))
    y = (name != "noise") * (np.log(X[:, 0]) if name == "skewed" else X[:, :3].sum(axis=1)) + random.normal(size=1100)
    if name == "outliers":
        y[:3] += 30
        X[3:6, 1] *= 1000
    if name == "gaps":
        X[random.random(X.shape) < 0.3] = np.nan
    if name == "few values":
        X = np.round(X).clip(-1, 1)
    return pl.DataFrame(X, nan_to_null=True).with_columns(y=y)


@pytest.mark.parametrize("name", ["straight", "noise", "skewed", "outliers", "gaps", "few values", "hundreds"])
def test_a_hundred_rows_do_about_as_well_as_straight_lines(name):
    tables = [awkward(name, np.random.default_rng(seed)) for seed in range(6)]
    ratios = [held_out_loss(rows, 100, goal="predict") / held_out_loss(rows, 100, l2="auto") for rows in tables]
    assert np.mean(ratios) < 1.08


def test_validation_allows_for_the_search():
    """On noise the search finds something in every table, which must not count as skill."""
    shares = []
    for seed in range(8):
        random = np.random.default_rng(seed)
        rows = pl.DataFrame(random.normal(size=(120, 20))).with_columns(y=random.normal(size=120))
        shares.append(surefit.fit(rows, "y", goal="predict").to_dict()["validation"]["r2"])
    assert np.mean(shares) < 0


def test_many_classes_get_their_curves():
    random = np.random.default_rng(0)
    x = random.random(3000)
    rows = pl.DataFrame({"x": x, "u": random.random(3000)})
    rows = rows.with_columns(
        y=np.char.add("c", ((16 * x + random.normal(0, 0.3, 3000)) // 1 % 8).astype(int).astype(str))
    )
    found, plain = (surefit.fit(rows[:2000], "y", goal="predict", terms=terms) for terms in ("auto", "plain"))
    right = [(each.predict(rows[2000:])["prediction"] == rows[2000:]["y"]).mean() for each in (found, plain)]
    assert right[0] > 0.65 > 0.35 > right[1]


@pytest.mark.parametrize("options", [{"l2": 1}, {"degree": 2}, {"select": "forward"}, {"terms": "plain"}], ids=str)
def test_nothing_is_searched_for_where_the_user_has_shaped_the_model(options):
    assert not surefit.fit(with_pair(300, 0)[0], "y", goal="predict", **options).to_dict()["curves"]


def test_an_estimator_finds_terms_only_if_asked():
    rows, _ = with_pair(1500, 0)
    X, y = rows.drop("y"), rows["y"]
    scores = [
        surefit.LinearRegression(**options).fit(X[:1000], y[:1000]).score(X[1000:], y[1000:])
        for options in ({}, {"terms": "auto"})
    ]
    assert scores[0] < 0.5 < 0.7 < scores[1]


def test_columns_that_cancel_are_not_held():
    """A spectrum's baseline is large, and only its shape matters. The new rows have higher baselines."""
    random = np.random.default_rng(0)
    baselines, y = np.append(random.normal(0, 100, 100), random.normal(250, 30, 50)), random.normal(size=150)
    X = baselines[:, None] + np.outer(y, np.linspace(-1, 1, 20)) + random.normal(0, 0.05, (150, 20))
    assert held_out_loss(pl.DataFrame(X).with_columns(y=y), 100, goal="predict") < 0.01


def test_an_exact_line_is_not_held_but_one_through_an_outlier_is():
    x, noise = np.random.default_rng(0).lognormal(0, 2, 200), np.random.default_rng(1).normal(size=200)
    exact, outlier = (surefit.fit({"x": x, "y": y}, "y", goal="predict") for y in (2 * x, noise + 99 * (x == x.max())))
    far = {"x": [x.max(), 9 * x.max()]}
    assert_allclose(exact.predict(far)["prediction"], np.multiply(far["x"], 2), rtol=1e-4)
    assert np.ptp(outlier.predict(far)["prediction"].to_numpy()) == 0


@pytest.mark.parametrize("x", [[f"name {at}" for at in range(80)], 10.0 ** np.arange(-40, 40)], ids=["none", "vast"])
def test_a_table_with_no_usable_column_still_gets_a_model(x):
    rows = {"x": x, "y": np.random.default_rng(0).normal(size=80)}
    assert np.abs(surefit.fit(rows, "y", goal="predict").predict(rows)["prediction"].to_numpy()).mean() < 0.3


@pytest.mark.parametrize("seed", range(4))
def test_rare_events_that_many_flags_nearly_mark_keep_their_penalties(seed):
    """Newton's first step from the base rate is then far too long, and says nothing of the slopes' sizes."""
    random = np.random.default_rng(seed)
    y = random.random(6000) < 0.01
    near = y | (random.random(6000) < 0.005)
    flags = near[:, None] * (random.random((6000, 100)) < np.linspace(0.02, 0.9, 100) ** 2)
    X = np.column_stack([flags, y & (random.random(6000) < 0.8), random.random((6000, 100)) < 0.005])
    table = pl.DataFrame(1.0 * X).with_columns(y=1 * y)
    chances = surefit.fit(table[:3000], "y", goal="predict", inference=False).predict(table[3000:])["p_1"].to_numpy()
    without_features = -np.log(np.where(y, 0.01, 0.99)).mean()
    assert -np.log(np.where(y[3000:], chances, 1 - chances)).mean() < without_features / 3
