"""Absorbed effects give what a term for each level gives, and say what they decide."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from inference.reference import fit
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from scipy.special import expit
from statsmodels.discrete.conditional_models import ConditionalLogit

import surefit

KINDS = {
    "linear": ("y", sm.families.Gaussian()),
    "poisson": ("visits", sm.families.Poisson()),
    "logistic": ("event", sm.families.Binomial()),
}


def panel(people=40, years=30, seed=0, firms=8):
    random, rows = np.random.default_rng(seed), people * years
    person, year = np.divmod(np.arange(rows), years)
    firm = random.integers(firms, size=rows)
    effect = 0.4 * random.normal(size=people)[person] + 0.3 * random.normal(size=firms)[firm]
    x = effect + random.normal(size=rows)
    data = pd.DataFrame({"person": person, "year": year, "firm": firm, "x": x, "z": random.normal(size=rows)})
    return data.assign(
        g=random.choice(list("pqr"), rows),
        w=random.uniform(0.5, 2, rows),
        y=0.5 * x + effect + random.normal(size=rows),
        visits=random.poisson(np.exp(0.5 * x + effect)),
        event=1 * (random.random(rows) < expit(0.5 * x + effect)),
    )


def notes(model):
    return {note.kind: note.message for note in model.notes}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("effects", ["person", "person + firm + year", "firm:g"])
def test_it_is_the_fit_with_a_term_for_each_level(kind, effects, tmp_path):
    # Up to 30 rows a level, a logistic fit would be conditional.
    data, (target, family) = panel(years=32 if kind == "logistic" else 30), KINDS[kind]
    terms = " + ".join(":".join(f"C({name})" for name in each.split(":")) for each in effects.split(" + "))
    reference = smf.glm(f"{target} ~ x * z + {terms}", data, family=family, offset=data.w).fit(tol=1e-12)
    model = fit(data, formula=f"{target} ~ x * z | {effects}", model=kind, offset="w", errors="classical")
    names = ["x", "z", "x:z"]
    spent = 1 if kind == "linear" else (len(data) - 1) / reference.df_resid  # fixest's factor
    assert_allclose(model.coefficients.estimate, reference.params[names], 1e-6)
    assert_allclose(model.covariance, spent * reference.cov_params().loc[names, names], 1e-4)
    model.save(tmp_path / "model.json")
    predicted = surefit.load(tmp_path / "model.json").predict(data)
    assert_allclose(predicted["p_1" if kind == "logistic" else "prediction"], reference.fittedvalues, 1e-5, 1e-7)


def test_effects_within_the_clusters_cost_no_freedom():
    data = panel()
    reference = smf.wls("y ~ x + C(person) + C(firm)", data, weights=data.w)
    reference = reference.fit(cov_type="cluster", cov_kwds={"groups": data.person, "use_correction": False})
    expected = reference.bse["x"] * np.sqrt(40 / 39 * 1199 / (1200 - 1 - 8))
    for order in ("person,firm", "firm,person"):
        model = fit(data, formula="y ~ x", absorb=order, cluster="person", weights="w", errors="hc1")
        assert model.coefficients.std_error["x"] == pytest.approx(expected)


def test_within_r2():
    data = panel()
    without, whole = (smf.ols(f"y ~ {terms} C(person)", data).fit().ssr for terms in ("", "x +"))
    assert fit(data, formula="y ~ x | person").measures.training.within_r2 == pytest.approx(1 - whole / without)


@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")
def test_firms_in_a_chain_and_in_sets_that_nobody_connects():
    data = panel(300, 4)
    moved = (data.person % 2 == 0) & (data.year > 1) & (data.person % 100 < 98)
    data = data.assign(firm=data.person // 2 + moved)
    reference = smf.ols("y ~ x + C(person) + C(firm)", data).fit()
    found = fit(data, formula="y ~ x | person + firm", errors="classical").coefficients.loc["x"]
    assert (found.estimate, found.std_error) == pytest.approx((reference.params["x"], reference.bse["x"]))


def test_row_order_names_units_and_threads_change_nothing():
    data = panel()
    other = data.sample(frac=1, random_state=0).assign(
        person=lambda d: (-d.person).astype(str) + "p", x=data.x * 1e6 + 1e9
    )
    options = {"formula": "visits ~ x + g | person + firm", "model": "poisson", "cluster": "person"}
    assert_allclose(
        fit(other, threads=1, **options).coefficients.p_value, fit(data, **options).coefficients.p_value, 1e-5
    )


def test_a_column_that_the_effects_absorb_is_named():
    model = fit(
        panel().assign(born=lambda d: d.person % 7, age=lambda d: d.year - d.born),
        formula="y ~ x + age | person + year",
    )
    assert "age" in notes(model)["absorbed"]
    assert np.isnan(model.coefficients.p_value["age"])


def test_levels_that_their_effect_decides_are_counted_and_still_predicted():
    data = panel()
    data.loc[data.person == 5, "visits"] = 0
    data.loc[0, ["person", "visits"]] = 99, 3
    options = {"formula": "visits ~ x | person", "model": "poisson"}
    model = fit(data, **options)
    assert "2 levels of person" in notes(model)["decided"]
    rest = fit(data[~data.person.isin([5, 99])], **options)
    assert_allclose(model.coefficients[["estimate", "std_error"]], rest.coefficients[["estimate", "std_error"]], 1e-6)
    predicted = model.predict(data).prediction
    assert predicted[0] == pytest.approx(3)
    assert 0 < predicted[data.person == 5].mean() < 0.2


def test_a_term_that_separates_has_no_p_value():
    data = panel().assign(closed=lambda d: 1 * ((d.visits == 0) & (d.year < 3)))
    model = fit(data, formula="visits ~ x + closed | person", model="poisson")
    assert "separation" in notes(model)
    assert np.isnan(model.coefficients.p_value["closed"])
    expected = fit(data[data.closed == 0], formula="visits ~ x | person", model="poisson")
    assert model.coefficients.estimate["x"] == pytest.approx(expected.coefficients.estimate["x"])


@pytest.mark.filterwarnings("ignore:Dropped .* no within-group variance")
def test_a_short_logistic_panel_is_conditional_and_has_p_values():
    data = panel(500, 4)
    model, reference = (
        fit(data, formula="event ~ x | person"),
        ConditionalLogit(data.event, data[["x"]], groups=data.person),
    )
    assert "conditional" in notes(model) and "incidental_bias" not in notes(model)
    assert model.coefficients.estimate["x"] == pytest.approx(reference.fit(method="newton", disp=0).params["x"])
    assert model.coefficients[["p_value", "low"]].notna().all(axis=None)


def test_a_longer_logistic_panel_says_how_biased_it_is():
    assert "about 3%" in notes(fit(panel(40, 32), formula="event ~ x | person"))["incidental_bias"]


@pytest.mark.parametrize(("kind", "years"), [("linear", 3), ("poisson", 3), ("logistic", 14)])
def test_a_term_without_an_effect_is_found_in_5_percent(kind, years):
    formula = f"{KINDS[kind][0]} ~ x + z + w + g | person"
    fits = (fit(panel(60, years, seed), formula=formula, model=kind) for seed in range(150))
    p_values = np.array([model.coefficients.p_value[1:] for model in fits])
    assert np.isfinite(p_values).all()
    assert 0.025 < np.mean(p_values < 0.05) < 0.08


def test_a_large_category_is_absorbed_unasked():
    data = panel(1200, 3)
    model = fit(data, formula="y ~ x + C(person) + g")
    assert "person (1,200)" in notes(model)["many_levels"]
    plain = fit(data, formula="y ~ x + C(person) + g", absorb="none", inference=False)
    assert_allclose(model.predict(data).prediction, plain.predict(data).prediction, atol=1e-7)


def test_an_unseen_level_gets_the_average_and_a_flag():
    data = panel()
    model = fit(data, formula="y ~ x | person")
    found = model.predict(data.assign(person=-1), interval=0.95)
    assert found.prediction.mean() == pytest.approx(data.y.mean())
    assert found["flags"].str.contains("person").all()
    assert 0.93 < data.y.between(found.low, found.high).mean() < 0.97


def test_effects_that_use_up_the_rows_are_no_overfitting():
    assert "overfit" not in notes(fit(panel(300, 3), formula="y ~ x | person"))


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"l2": 1}, "cannot go with"),
        ({"model": "gamma", "formula": "w ~ x | person"}, "linear and Poisson"),
        ({"formula": "y ~ x | person:year"}, "alone"),
    ],
)
def test_what_cannot_be_absorbed(options, reason):
    with pytest.raises(surefit.SurefitError, match=reason):
        fit(panel(), **{"formula": "y ~ x | person"} | options)


@pytest.mark.parametrize("kind", ["linear", "poisson"])
def test_intervals_for_new_rows_are_those_with_a_term_for_each_level(kind):
    data, options = panel().assign(x=lambda d: d.x + d.person), {"model": kind, "offset": "w", "errors": "classical"}
    absorbed, plain = (
        fit(data, formula=f"{KINDS[kind][0]} ~ x + g {each}", **options) for each in ("| person", "+ C(person)")
    )
    widths = [model.predict(data, confidence=0.95).eval("high - low") for model in (absorbed, plain)]
    assert_allclose(*widths, 1e-6 if kind == "linear" else 0.03)


@pytest.mark.parametrize("formula", ["y ~ x | unit", "y ~ x + C(unit)"])
def test_levels_that_never_have_the_event_add_nothing_to_an_effect(formula):
    data = pd.DataFrame({"unit": np.arange(4000) // 40, "x": np.arange(4000) % 2})
    data["y"] = 1 * ((data.unit < 25) & (np.random.default_rng(0).random(4000) < 0.4 + 0.2 * data.x))
    found = fit(data, formula=formula).effects(data, "x").estimate[0]
    assert found == pytest.approx(data.y[data.x == 1].mean() - data.y[data.x == 0].mean(), 1e-6)


def test_a_level_with_no_event_is_predicted_below_one_with_some():
    data = panel(200, 7)
    risks = fit(data, formula="event ~ z | person").predict(data).p_1.groupby(data.person).sum()
    events = data.event.groupby(data.person).sum()
    assert 0 < risks[events == 0].max() < 0.5 < risks[events > 0].min()


def test_an_event_study_is_against_the_year_that_was_asked_for():
    data = panel(40, 10).assign(treat=lambda d: 1 * (d.person < 20), y=lambda d: d.z + 2 * d.treat * (d.year > 4))
    found = fit(data, formula="y ~ treat:C(year, ref=4) | person + year", cluster="person").coefficients.estimate
    assert found["treat*year[4]"] == 0
    assert found[:4].abs().max() < 1 < found[5:].min()


def test_an_absorbed_term_beside_its_interaction_is_zero_and_has_no_effect():
    data = panel().assign(born=lambda d: 50 + d.person % 7, x=lambda d: d.x + 20)
    model = fit(data, formula="y ~ born * x | person")
    assert model.coefficients.estimate["born"] == 0
    assert list(model.effects(data).term) == ["x"]


def test_years_that_follow_one_another_give_no_false_findings():
    def wandering(random):
        return lfilter([0.6], [1, -0.8], random.normal(size=(30, 40))).ravel()

    found = []
    for random in map(np.random.default_rng, range(200)):
        data = panel(30, 40).assign(x=wandering(random), y=wandering(random))
        found.append(fit(data, formula="y ~ x | person + year").coefficients.p_value["x"] < 0.05)
    assert np.mean(found) < 0.09


def test_the_absorbed_year_can_order_the_rows():
    data, options = (
        panel().assign(again=lambda d: d.year),
        {"formula": "y ~ x | person + year", "errors": "hac", "lags": 2},
    )
    assert_allclose(*(fit(data, time=time, **options).covariance for time in ("year", "again")))


def test_effects_alone_have_an_empty_covariance():
    assert fit(panel(), formula="y ~ 1 | person").covariance.empty


def test_terms_that_leave_no_row_in_doubt_are_refused():
    data = pd.DataFrame({"y": [0, 1] * 6, "g": list("pq") * 6, "unit": np.repeat(range(6), 2)})
    with pytest.raises(surefit.FitError, match="every row's outcome for certain"):
        surefit.fit(data, "y ~ g | unit")


def test_rows_that_go_together_in_two_ways_get_a_note_whose_advice_gives_few_false_findings():
    """One slope's errors follow the years, which clustering the panel by its states does not allow for."""
    state, year = np.divmod(np.arange(800), 20)
    p_values, noted = [], []
    for seed in range(60):
        random = np.random.default_rng(seed)
        x, drift = lfilter([1], [1, -0.9], random.normal(size=(2, 40, 20))).reshape(2, -1)
        z = random.normal(size=800)
        y = drift + 2 * z * random.normal(size=20)[year]
        data = pd.DataFrame({"state": state, "year": year, "x": x, "z": z, "y": y})
        noted += [
            note.columns for note in fit(data, formula="y ~ x + z | state + year").notes if note.kind == "dependence"
        ]
        model = fit(data, formula="y ~ x + z | state + year", cluster="state,year")
        p_values.append([row["p_value"] for row in model.to_dict()["coefficients"]])
    assert noted == [("year",)] * 60 and np.mean(np.less(p_values, 0.05)) < 0.1


@pytest.mark.parametrize("errors", [None, "hc3"])
def test_effects_that_leave_no_residuals_leave_no_errors(errors):
    data = pd.DataFrame({"y": [3, 5, 4, 9], "x": [0, 1, 0, 2], "unit": list("aabb")})
    model = fit(data, formula="y ~ x + x^2 | unit", model="poisson", errors=errors)
    assert [row["std_error"] for row in model.to_dict()["coefficients"]] == [None, None]
