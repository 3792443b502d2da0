"""The page says what the terminal and the model's methods say, and says what it leaves out."""

import re

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf

import surefit
from surefit.notes import number
from tests.page.reading import page_of, report_of, ticks

pytestmark = pytest.mark.filterwarnings("ignore::surefit.FitWarning")
FIGURE = r"(?<![\w.])-?\d[\d,]*(?:\.\d+)?(?:e[-+]\d+)?"
MODELS = {
    "interacting": {"formula": "y ~ treat * site + age"},
    "logistic": {"formula": "event ~ treat * site + ns(age, 3)"},
    "probit": {"formula": "event ~ treat + site", "model": "probit", "cluster": "age"},
    "classes": {"formula": "site ~ treat + event"},
    "ordinal": {"formula": "site ~ treat + event", "order": ["a", "b", "c"]},
    "counts": {"formula": "visits ~ treat * site", "model": "negbin", "exposure": "years"},
    "absorbed": {"formula": "y ~ treat + event | site"},
    "curve": {"formula": "y ~ treat + s(age) + s(age, treat)"},
    "lasso": {"target": "event", "features": ["treat", "age", "site"], "l1": 1.0},
    "found": {"target": "y", "features": ["treat", "age", "site"], "goal": "predict"},
}


@pytest.fixture(scope="module")
def visits(trial):
    rng = np.random.default_rng(1)
    years = rng.uniform(1, 40, len(trial))
    return trial.with_columns(years=years, visits=rng.poisson(years * np.exp(trial["y"].to_numpy() / 3 - 1)))


def figures(text):
    return set(re.findall(FIGURE, text.replace("−", "-")))


def is_rounded(said, known):
    """Whether a figure is one of these, to the digits that it has."""
    digits = len(said.partition(".")[2])
    return np.isclose(known, float(said.replace(",", "")), rtol=1e-9, atol=0.5001 * 10.0**-digits).any()


@pytest.mark.parametrize("kind", MODELS)
def test_the_page_and_the_summary_have_the_same_figures(visits, tmp_path, kind):
    model = surefit.fit(visits, **MODELS[kind])
    page, summary, facts = report_of(model, visits, tmp_path), model.summary(all_terms=True), model.result.facts
    # Every table of the summary is on the page, cell for cell, but for the confusion matrix, which is a chart.
    cells = (line.partition("  ")[2] for line in summary.splitlines() if not line.startswith((" ", "Actual")))
    assert figures(" ".join(each for each in cells if "Predicted" not in each)) <= figures(page)
    assert set(re.findall(r"out of sample \((.*?)\)", page)) == {facts.validation.method}
    headline = facts.validation.log_loss if model.result.target.classes else facts.validation.rmse
    assert re.search(rf"(Log loss|Root mean square error) {number(headline, 3)} ", page)
    assert ("No sign of over-" in page) == ("No sign of over-" in summary)
    # Every effect in the words, but for one within a group, is a coefficient, its ratio or an average effect.
    kept = facts.marginal_effects.effects if facts.marginal_effects else ()
    known = np.array([[each.estimate, each.low, each.high] for each in (*model.result.coefficients, *kept)])
    known = np.concatenate([known, 10 * known])
    known = np.concatenate([known, 100 * known, np.exp(known)])
    told = re.findall(
        r"([-+\d.]+)(?: points)? \(([-+\d.]+) to ([-+\d.]+)[^)]*\)(?! if)",
        page.replace("−", "-").partition(" Brackets hold")[0],
    )
    assert bool(told) or facts.goal == "predict"
    for effect in told if facts.goal == "explain" else ():
        assert any(all(map(is_rounded, effect, own)) for own in known), effect


def test_every_site_is_told_and_of_many_the_most_extreme(tmp_path):
    rng = np.random.default_rng(0)
    for sites, harmed, rest in ((6, 2, ""), (12, 1, "between those in 4 more groups")):
        site, drug = (
            rng.choice(sites, 900, p=(shares := np.linspace(2, 1, sites)) / shares.sum()),
            rng.integers(0, 2, 900),
        )
        y = drug * np.where(site < sites - harmed, 2, -3) + rng.normal(size=900)
        data = pl.DataFrame({"drug": drug, "site": [f"s{each:02}" for each in site], "y": y})
        model = surefit.fit(data, "y ~ drug * site")
        page = report_of(model, data, tmp_path)
        for effect in model.effects(data, of="drug", by="site")["estimate"][-harmed:]:
            assert re.search(rf"−{-effect:.2f} \([^)]*\) if site is s", page)
        assert rest in page


def test_the_words_cover_each_clear_column_and_name_the_others(tmp_path):
    rng = np.random.default_rng(0)
    data = pl.DataFrame(rng.normal(size=(300, 12)), list("abcdefghijkl"))
    page = page_of(data.with_columns(y=pl.col("h") + rng.normal(size=300)), tmp_path, "y ~ a+b+c+d+e+f+g+h")
    assert "Where a is" in page and "Where h is" in page
    assert len(re.search(r"Only in the table, with no clear effect: (.*?)\.", page)[1].split()) == 4
    page = page_of(data.with_columns(y=pl.sum_horizontal("*") + rng.normal(size=300)), tmp_path, "y")
    assert len(re.findall(r"Where \w is", page)) == 8
    assert re.search(r"Only in the table, with a clear effect: \w, \w, \w and \w\.", page)


def test_an_interacting_treatment_leads_with_two_adjusted_risks(trial, tmp_path):
    trial = trial.with_columns(pl.col("site").reverse())  # So the effect does not differ between sites.
    formula, frame = "event ~ treat * site + age", trial.to_pandas()
    theirs = smf.logit(formula, frame).fit(disp=0)
    risks = [theirs.get_prediction(frame.assign(treat=at), average=True) for at in (0, 1)]
    untreated, treated = (each.predicted.item() for each in risks)
    lead = page_of(trial, tmp_path, formula).partition(" Brackets hold")[0]
    assert (
        f"is {treated:.1%} rather than {untreated:.1%}, a change of +{100 * (treated - untreated):.0f} points" in lead
    )
    assert "multiplied" not in lead.partition("Where age")[0]
    bars = surefit.fit(trial, formula).plot("effect", trial, feature="treat").collections[0].get_segments()
    assert np.array(bars)[:, :, 0] == pytest.approx(np.vstack([each.conf_int() for each in risks]), abs=0.003)


def test_a_panel_is_drawn_at_its_average_and_its_tile_has_the_within_r2(tmp_path):
    rng, unit = np.random.default_rng(0), np.arange(400) // 10
    x = rng.normal(size=400)
    data = pl.DataFrame({"unit": unit, "x": x, "y": 30.0 * (unit == 0) + x / 2 + rng.normal(size=400)})
    model = surefit.fit(data, "y ~ x | unit")
    for kind in ("effect", "fit"):
        assert np.interp(x.mean(), *model.plot(kind, data).lines[0].get_data()) == pytest.approx(data["y"].mean())
    assert f"(within R²) {model.measures.training.within_r2:.1%}" in report_of(model, data, tmp_path)


def test_a_forest_has_the_tables_estimates_for_steps_that_it_names(trial):
    model = surefit.fit(trial, "y ~ treat + age", l2=1.0, inference=False)
    ax, (_, treat, age) = model.plot("forest", trial), model.coefficients["estimate"]
    assert ticks(ax.yaxis) == ["treat: 1 against 0", "age, per 10"]
    assert [line.get_xdata()[0] for line in ax.lines[:2]] == pytest.approx([treat, 10 * age])
    assert [line.get_marker() for line in ax.lines[:2]] == ["x", "x"]  # They have no interval.


def test_with_an_exposure_charts_show_a_rate_and_promise_no_share_of_rows(visits, tmp_path):
    model = surefit.fit(visits, "visits ~ age + site", exposure="years")
    ax = model.plot("effect", visits, feature="site")
    rate = model.predict(visits.with_columns(site=pl.lit("a")))["prediction"].sum() / visits["years"].sum()
    assert (ax.get_xlabel(), ax.lines[0].get_xdata()[0]) == ("visits per unit of years", pytest.approx(rate))
    assert "should hold" not in report_of(model, visits, tmp_path)


def test_a_date_is_drawn_by_its_parts():
    rng = np.random.default_rng(0)
    data = pl.DataFrame({"day": np.datetime64("2020-01-01") + rng.permutation(400)})
    data = data.with_columns(y=5.0 * (pl.col("day").dt.weekday() == 7) + rng.normal(size=400))
    model = surefit.fit(data, "y ~ day + weekday(day)")
    assert np.ptp(np.diff(model.plot("effect", data, feature="day").lines[0].get_ydata())) < 1e-9
    ax = model.plot("effect", data, feature="weekday(day)")
    assert ticks(ax.yaxis)[ax.lines[0].get_xdata().argmax()] == "Sun"


def test_the_words_tell_no_prediction_beyond_the_targets_range(tmp_path):
    rng = np.random.default_rng(0)
    a, gap = rng.normal(size=(2, 200))
    data = pl.DataFrame({"a": a, "b": a + gap / 50, "y": gap + rng.normal(size=200) / 9})
    assert "goes from" not in page_of(data, tmp_path, "y ~ a + b")
    assert "goes from" in page_of(data.with_columns(b=gap), tmp_path, "y ~ a + b")


def test_an_ordinal_page_says_which_way_is_higher(homes, tmp_path):
    page = page_of(homes, tmp_path, "band ~ area", order=["top", "mid", "low"])
    assert "band, which rises from top to low" in page
    assert "the odds of a higher band (towards low)" in page


def test_the_ranking_of_a_wide_table_tries_every_column():
    rng = np.random.default_rng(0)
    data = pl.DataFrame(rng.normal(size=(400, 30)), [f"x{at}" for at in range(30)])
    data = data.with_columns(flag=np.arange(400) % 100 == 0, y=30.0 * (np.arange(400) % 100 == 0) + data["x29"])
    data = data.with_columns(pl.col("y") + 0.1 * rng.normal(size=400))
    assert ticks(surefit.fit(data, "y").plot("importance", data).yaxis)[:2] == ["flag", "x29"]


def test_a_bad_evaluation_is_not_followed_by_the_verdict_of_training(homes, tmp_path):
    model, shuffled = (
        surefit.fit(homes[:100], "price ~ area + town"),
        homes[100:].with_columns(pl.col("price").reverse()),
    )
    assert model.result.facts.verdict == "sound"
    assert "No sign of" not in report_of(model, shuffled, tmp_path)
    tested = surefit.fit(homes[:100], "price ~ area + town", test=shuffled)
    assert "No sign of over-" not in report_of(tested, homes[:100], tmp_path) + tested.summary()
