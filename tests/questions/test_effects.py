"""Average effects: against statsmodels, against differences of predictions, and by the coverage of their intervals."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from in_process import exit_status
from inference.reference import fit
from numpy.testing import assert_allclose
from scipy.special import expit

import surefit


def trial(rows=500, seed=0):
    random = np.random.default_rng(seed)
    data = pd.DataFrame({"treat": random.integers(2, size=rows), "age": random.uniform(20, 70, rows)})
    data = data.assign(site=random.choice(list("pqr"), rows), ward=random.integers(40, size=rows))
    eta = true_eta(data)
    return data.assign(
        amount=eta + random.normal(size=rows),
        event=1 * (random.random(rows) < expit(eta)),
        visits=random.poisson(np.exp(eta)),
        spread=random.poisson(random.gamma(2, np.exp(eta) / 2)),
        cost=random.gamma(3, np.exp(eta) / 3),
        grade=np.array(list("abc"))[np.digitize(eta + random.logistic(size=rows), [-0.5, 1])],
    )


def true_eta(data):
    return 0.5 * data.treat + (data.age - 45) * (0.02 + 0.02 * data.treat) + 0.4 * (data.site == "q")


@pytest.fixture(scope="module")
def data():
    return trial()


@pytest.fixture(scope="module")
def trials():
    return [trial(400, seed) for seed in range(150)]


@pytest.mark.parametrize(("model", "target"), [("logit", "event"), ("poisson", "visits")])
@pytest.mark.parametrize("cluster", [None, "ward"])
def test_slopes_and_flags_are_those_of_statsmodels(data, model, target, cluster):
    errors = {"cov_type": "cluster", "cov_kwds": {"groups": data.ward}} if cluster else {}
    reference = getattr(smf, model)(f"{target} ~ treat + age", data).fit(disp=0, **errors).get_margeff(dummy=True)
    kind = {"model": model.replace("logit", "logistic")} | (
        {"cluster": cluster, "errors": "hc1"} if cluster else {"errors": "classical"}
    )
    found = fit(data, formula=f"{target} ~ treat + age", **kind).effects(data)
    assert_allclose(found.estimate, reference.margeff, 1e-6)
    assert_allclose(found.std_error, reference.margeff_se, 1e-5)


MODELS = {
    "linear": {"formula": "amount ~ treat * ns(age, 3) + site"},
    "logistic": {"formula": "event ~ treat * age + site * age + age^2", "errors": "hc1"},
    "probit": {"formula": "event ~ treat * log(age) + site", "model": "probit"},
    "poisson": {"formula": "visits ~ treat * poly(age, 2) + site", "model": "poisson", "cluster": ["ward", "site"]},
    "negbin": {"formula": "spread ~ treat * age + site", "model": "negbin"},
    "gamma": {"formula": "cost ~ I(treat * age) + treat + site + offset(log(ward + 1))", "model": "gamma"},
    "tweedie": {"formula": "visits ~ treat * age + site", "model": "tweedie"},
    "multinomial": {"formula": "grade ~ treat * age + site"},
    "ordinal": {"formula": "grade ~ treat * age + site", "order": "a,b,c"},
    "one against all": {"formula": "grade ~ treat * age + site", "multiclass": "ovr"},
    "absorbed": {"formula": "visits ~ treat * age + site | ward", "model": "poisson"},
}


def means(model, rows):
    found = model.predict(rows)
    probabilities = found.filter(regex="^p_").to_numpy()
    return (
        (probabilities[:, -1:] if probabilities.shape[1] == 2 else probabilities).mean(0)
        if probabilities.size
        else found.prediction.mean()
    )


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.filterwarnings("ignore:These rows are unlike:surefit.FitWarning")
def test_an_effect_is_a_difference_of_average_predictions(data, name):
    model = fit(data, **MODELS[name])
    found = model.effects(data, by="site")
    for site, rows in data.groupby("site"):
        expected = {
            "treat": means(model, rows.assign(treat=1)) - means(model, rows.assign(treat=0)),
            "site[r]": means(model, rows.assign(site="r")) - means(model, rows.assign(site="p")),
            "age": (means(model, rows.assign(age=rows.age + 1e-3)) - means(model, rows.assign(age=rows.age - 1e-3)))
            / 2e-3,
        }
        for term, value in expected.items():
            assert_allclose(found.estimate[(found.term == term) & (found.by == site)], value, 1e-5)


def test_the_error_is_the_delta_method_on_the_covariance(data):
    model = fit(data, formula="event ~ treat * age + age^2", cluster="ward")

    theta, covariance = model.coefficients.estimate.to_numpy(), model.covariance.to_numpy()
    before, after = (np.array([data.age**0, t * data.age**0, data.age, t * data.age, data.age**2]) for t in (0, 1))
    risks = expit(theta @ before), expit(theta @ after)
    gradient = (after * risks[1] * (1 - risks[1]) - before * risks[0] * (1 - risks[0])).mean(axis=1)
    found = model.effects(data, "treat").iloc[0]
    assert found.estimate == pytest.approx(np.mean(risks[1] - risks[0]))
    assert found.std_error == pytest.approx(np.sqrt(gradient @ covariance @ gradient))


@pytest.mark.parametrize(
    ("options", "mean"),
    [
        ({"formula": "amount ~ treat * ns(age, 3) + site"}, lambda eta: eta),
        ({"formula": "event ~ treat * age + site"}, expit),
        ({"formula": "visits ~ treat * age + site", "model": "poisson", "cluster": "ward", "folds": 2}, np.exp),
        ({"formula": "cost ~ treat * age + site", "model": "gamma"}, np.exp),
        ({"formula": "visits ~ treat * age + site | ward", "model": "poisson"}, np.exp),
    ],
    ids=range(5),
)
def test_intervals_cover_95_percent(trials, options, mean):
    covered = []
    for rows in trials:
        columns = {name: rows[name].to_numpy() for name in ("treat", "age", "site")}

        def change(after, before, columns=columns):
            first, second = (mean(true_eta(SimpleNamespace(**columns | each))) for each in (after, before))
            return (first - second).mean()

        truth = [
            change({"treat": 1}, {"treat": 0}),
            change({"age": columns["age"] + 1e-4}, {}) / 1e-4,
            *(change({"site": site}, {"site": "p"}) for site in "qr"),
        ]
        found = fit(rows, **options).effects(rows, ["treat", "age", "site"])
        covered.append((found.low < truth) & (truth < found.high))
    assert 0.925 < np.mean(covered) < 0.975
    assert np.mean(covered, axis=0).min() > 0.89


def test_the_summary_has_the_average_effect_of_what_interacts(data):
    model = fit(data, formula="amount ~ treat * (age + site)")
    effect = model.effects(data, "treat").iloc[0]
    assert f"{effect.estimate:.4f}" in model.summary().partition("Average effect of")[2]


def test_counts_are_repeated_rows(data):
    rows = data.assign(copies=1 + data.ward % 3)
    repeated = rows.loc[rows.index.repeat(rows.copies)].reset_index(drop=True)
    found = fit(rows, formula="event ~ treat * age", counts="copies").effects(rows)
    expected = fit(repeated, formula="event ~ treat * age").effects(repeated)
    assert_allclose(found[["estimate", "std_error"]], expected[["estimate", "std_error"]], 1e-6)


def test_a_penalised_model_has_effects_but_no_p_values(data):
    found = fit(data, formula="event ~ treat * age", l2=5).effects(pl.from_pandas(data.drop(columns="event")))
    assert found["p_value"].null_count() == found.height == 2


def test_the_command_and_a_streamed_file(data, tmp_path, capsys, monkeypatch):
    model = fit(data, **MODELS["logistic"])
    model.save(tmp_path / "model.json")
    data.to_parquet(tmp_path / "rows.parquet")
    monkeypatch.setenv("SUREFIT_STREAM_MB", "0.005")
    monkeypatch.chdir(tmp_path)
    assert not exit_status(monkeypatch, "effects model.json rows.parquet --by site --json")
    found = pd.DataFrame(json.loads(capsys.readouterr().out)["effects"])
    assert_allclose(found[["estimate", "std_error"]], model.effects(data, by="site")[["estimate", "std_error"]], 1e-7)


@pytest.mark.parametrize(
    ("asked", "reason"),
    [({"of": "ward"}, "has effects of"), ({"by": "age"}, "in bands"), ({"by": ["site"]}, "one column")],
)
def test_a_question_that_has_no_answer(data, asked, reason):
    with pytest.raises(surefit.OptionError, match=reason):
        fit(data, **MODELS["linear"]).effects(data, **asked)


@pytest.mark.filterwarnings("ignore:These rows are unlike:surefit.FitWarning")
def test_a_level_of_a_column_that_is_a_number_too(data):
    rows = data.assign(dose=1 + data.ward % 3)
    model = fit(rows, formula="amount ~ C(dose) + dose:age")
    expected = means(model, rows.assign(dose=3)) - means(model, rows.assign(dose=1))
    assert model.effects(rows).set_index("term").estimate["dose[3]"] == pytest.approx(expected)


def test_a_root_has_no_slope_at_zero_but_a_logarithm_of_one_more_has(data):
    assert np.isnan(fit(data, formula="amount ~ sqrt(ward)").effects(data).estimate[0])
    model = fit(data, formula="amount ~ log1p(ward)")
    expected = model.coefficients.estimate.iloc[1] * np.mean(1 / (1 + data.ward))
    assert model.effects(data).estimate[0] == pytest.approx(expected, 1e-3)


def test_a_comparison_goes_from_0_to_1_and_a_slope_does_not_cross_it(data):
    rows = data.assign(age=data.age.round())
    model = fit(rows, formula="amount ~ age + I(age > 40)")
    assert_allclose(model.effects(rows).estimate, model.coefficients.estimate[["age", "I(age > 40)"]])


def test_the_effect_of_a_part_of_a_date(data):
    rows = data.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(data.ward, "D"))
    model = fit(rows, formula="amount ~ day + weekday(day)")
    found = model.effects(rows).set_index("term")
    assert_allclose(found[["estimate", "std_error"]], model.coefficients.loc[found.index, ["estimate", "std_error"]])
