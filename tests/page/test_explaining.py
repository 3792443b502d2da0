"""The page for explaining, the ranking of columns, and the pages of a comparison and of a diverging descent."""

import pickle
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from matplotlib import pyplot
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import surefit
from surefit.measures.ranking import Ranking
from surefit.page.charts import labels, optimisation
from tests.page.reading import page_of, ticks, words

pytestmark = pytest.mark.filterwarnings("ignore::surefit.FitWarning")
PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"


def test_effects_lead_as_ratios_with_a_flag_from_0_to_1(trial, tmp_path):
    page = page_of(trial, tmp_path, "event ~ treat + age + site")
    theirs = smf.logit("event ~ treat + age + site", trial.to_pandas()).fit(disp=0)
    ratio, low, high = np.exp([theirs.params["treat"], *theirs.conf_int().loc["treat"]])
    said = (
        f"Where treat is 1 rather than 0, the odds that event is 1 are multiplied by {ratio:.2f} ({low:.2f} to "
        f"{high:.2f};"
    )
    assert page.index("Explaining event") < page.index(said) < page.index("Whole category") < page.index("Accuracy")
    assert (
        f"Where age is 10 higher, the odds that event is 1 are multiplied by {np.exp(10 * theirs.params['age']):.2f}"
        in page
    )
    ax = surefit.fit(trial, "event ~ treat + age + site").plot("forest", trial)
    assert (ax.get_xscale(), ticks(ax.yaxis)[:2]) == ("log", ["treat: 1 against 0", "age, per 10"])
    assert ax.lines[0].get_xdata() == pytest.approx([low, high])


def test_a_column_that_interacts_has_its_average_effect_and_a_line_for_each_level(trial, tmp_path):
    model = surefit.fit(trial, "y ~ treat * age", errors="classical")
    theirs = smf.ols("y ~ treat * age", trial.to_pandas()).fit()
    average = theirs.t_test(f"treat + {trial['age'].mean()} * treat:age = 0").conf_int()[0]
    assert model.plot("forest", trial).lines[0].get_xdata() == pytest.approx(average)
    assert "The effect of treat differs with age (p < 0.001)" in page_of(trial, tmp_path, "y ~ treat * age")
    for treat, line in enumerate(model.plot("interaction", trial).lines):
        along = pl.DataFrame({"treat": [treat] * 100, "age": line.get_xdata()}).to_pandas()
        assert line.get_ydata() == pytest.approx(theirs.predict(along))


def test_a_hump_is_told_as_a_curve_and_not_as_no_slope(trial, tmp_path):
    humped = trial.with_columns(y=pl.col("y") - ((pl.col("age") - 50) / 10) ** 2)
    said = r"age Its effect is a curve \(p < 0.001\). As age goes from \d+ to \d+ to \d+, the prediction goes from −"
    assert re.search(said, page_of(humped, tmp_path, "y ~ ns(age, 3)"))


def test_a_threshold_or_the_goal_predict_leads_with_predictions(trial, tmp_path):
    for options in ({"goal": "predict"}, {"threshold": 0.3}):
        assert "Predicting event" in page_of(trial, tmp_path, "event ~ treat + age", **options)


def generated(fault, seed, rows=300):
    rng = np.random.default_rng(seed)
    x, z, noise = rng.normal(size=(3, rows))
    for at in range(1, rows * (fault == "Dependence in time")):
        noise[at] += 0.7 * noise[at - 1]
    y = x + z + 0.4 * z**2 * (fault == "Curvature") + noise * np.exp(0.5 * x * (fault == "Unequal variance"))
    counts = rng.poisson(np.exp(1 + x / 2) * (rng.gamma(2, 0.5, rows) if fault == "Overdispersion" else 1))
    return pl.DataFrame(
        {"day": np.arange(rows), "x": x, "z": z, "g": rng.choice(list("abc"), rows), "y": y, "k": counts}
    )


def statuses(data, target, **options):
    checks = surefit.fit(data, f"{target} ~ x + z + g", **options).result.facts.checks
    return {check.fault: check.status for check in checks}


@pytest.mark.parametrize(
    ("fault", "target", "options", "expected"),
    [
        ("Curvature", "y", {}, "fails"),
        ("Unequal variance", "y", {"errors": "classical"}, "fails"),
        ("Unequal variance", "y", {"errors": "hc3"}, "allowed for"),
        ("Dependence in time", "y", {}, "allowed for"),
        ("Dependence in time", "y", {"errors": "classical"}, "not checked"),
        ("Overdispersion", "k", {"model": "poisson"}, "allowed for"),
        ("Overdispersion", "k", {"model": "poisson", "errors": "classical"}, "fails"),
    ],
)
def test_each_check_finds_its_fault(fault, target, options, expected):
    assert statuses(generated(fault, 0), target, **options)[fault] == expected


@pytest.mark.parametrize(("target", "options"), [("y", {}), ("k", {"model": "poisson"})])
def test_the_checks_seldom_find_fault_with_a_sound_model(target, options):
    found = [status for seed in range(100) for status in statuses(generated(None, seed), target, **options).values()]
    assert found.count("no sign") >= 0.97 * len(found)


def test_unequal_variance_is_not_taken_for_curvature():
    found = [statuses(generated("Unequal variance", seed), "y")["Curvature"] for seed in range(60)]
    assert found.count("fails") <= 3


def test_importance_is_the_loss_of_leaving_a_column_out(homes):
    columns, y = ["area", "age", "weight"], homes["price"].to_numpy()

    def rmse(names):
        return np.sqrt(
            np.mean((cross_val_predict(LinearRegression(), homes[names].to_numpy(), y, cv=LeaveOneOut()) - y) ** 2)
        )

    ax = surefit.fit(homes, "price", features=columns).plot("importance", homes)
    expected = [rmse([other for other in columns if other != name]) - rmse(columns) for name in columns]
    assert ticks(ax.yaxis) == columns
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(expected)
    lows = [segment[0, 0] for segment in ax.collections[0].get_segments()]
    assert lows[1] > 0 > lows[2]


def test_what_others_can_replace_does_not_matter_most(tmp_path):
    assert "What matters most is bill_length_mm." in page_of(PENGUINS, tmp_path, "species")


def test_rows_that_are_alike_are_not_binned_apart_by_their_outcome():
    rng = np.random.default_rng(0)
    cell = rng.integers(0, 7, 3000)
    data = pl.DataFrame({"cell": cell.astype(str), "y": rng.uniform(size=3000) < 0.2 + cell / 10})
    expected, seen = surefit.fit(data, "y ~ C(cell)").plot("calibration", data).lines[0].get_data()
    assert seen == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("seed", range(20))
def test_the_frontier_holds_the_cheapest_threshold_for_any_costs(seed):
    rng = np.random.default_rng(seed)
    odds = rng.normal(size=80).round(1)
    ranking = Ranking.of(odds, odds + rng.logistic(size=80) > 0, rng.integers(1, 3, 80) * 1.0, None)
    thresholds, hits, alarms = ranking.frontier()
    for alarm, miss in rng.integers(1, 9, (30, 2)):
        merit = miss * hits - alarm * alarms
        best = thresholds[merit == merit.max()]
        assert best[len(best) // 2] == ranking.best_threshold("cost", (alarm, miss))


def test_labels_are_wrapped_whole_and_never_coincide():
    names = [
        "三十天内仍然没有售出",
        "三十天内已经成功售出",
        "income_of_household_in_2023_net",
        "income_of_household_in_2024_net",
    ]
    assert [label.replace("\n", "") for label in labels.distinct(names, 11)] == names
    assert max(map(labels.width_of, labels.distinct(names, 11))) <= 11
    assert len(set(labels.distinct([f"{'a' * 99}{letter}{'a' * 99}" for letter in "xyz"], 11))) == 3


@pytest.mark.parametrize(
    ("days", "form"), [(8000, r"\d{3}[05]"), (700, r"\d{4}-(01|07)"), (25, r"\d{4}-\d\d-(01|08|15|22)")]
)
def test_date_ticks_fall_where_the_calendar_does(days, form):
    rng = np.random.default_rng(0)
    data = pl.DataFrame({"when": np.datetime64("2003-02-11") + rng.integers(0, days, 60), "y": rng.normal(size=60)})
    drawn = ticks(surefit.fit(data, "y ~ when").plot("effect", data).xaxis)
    assert len(drawn) >= 3
    assert all(re.fullmatch(form, label) for label in drawn), drawn


def test_years_have_no_comma_and_a_log_targets_errors_have_their_unit(homes, tmp_path):
    page = page_of(homes.with_columns(year=pl.col("age") + 1940), tmp_path, "log(price) ~ year", goal="predict")
    assert not re.search(r"\b[12],[09]\d\d\b", page)
    assert "Average error (MAE) in log(price) (about" in page


def test_an_evaluation_has_a_verdict(homes, tmp_path):
    model = surefit.fit(homes[:100], "price ~ area + town")
    for rows, verdict in (
        (homes[100:], "It holds"),
        (homes[100:].with_columns(pl.col("price").reverse()), "It has clearly got worse"),
    ):
        model.report(rows, tmp_path / "page.html")
        assert verdict in words(tmp_path / "page.html")


def test_a_diverging_descent_carries_its_costs(homes):
    with pytest.raises(surefit.FitError, match="diverges") as caught:
        surefit.fit(homes, "price ~ area", solver="gd", learning_rate=2.5)
    error, y = pickle.loads(pickle.dumps(caught.value)), homes["price"].to_numpy()
    least = surefit.fit(homes, "price ~ area").to_dict()["solver"]["cost"]
    # On one standardised column, each step multiplies the distance from the optimum by 1 − α.
    assert error.costs == pytest.approx(least + (np.mean(y**2) / 2 - least) * 1.5 ** (2 * np.arange(31)))
    assert error.trials[0.75][-1] == pytest.approx(least)


def test_the_report_of_a_diverging_descent_draws_them_and_saves_no_model(run):
    status, _, message = run(
        "fit homes.csv --target price --features area --solver gd --learning-rate 1e30 --report page.html --out m.json"
    )
    assert (status, "The costs are drawn in page.html" in message, Path("m.json").exists()) == (2, True, False)
    assert re.findall(r'data-chart="(\w+)"', Path("page.html").read_text("utf-8")) == ["cost", "learning_rates"]


def test_a_descent_on_unscaled_columns_is_drawn_down_to_a_steady_rate_with_no_plateau(homes):
    with pytest.raises(surefit.DivergenceError) as caught:
        surefit.fit(homes.with_columns(pl.col("area") * 20), "price ~ area", solver="gd", learning_rate=1, scale="none")
    assert (np.diff([*caught.value.trials.values()][-1]) <= 0).all()
    optimisation.rising_cost(ax := pyplot.subplots()[1], caught.value)
    assert (np.diff(ax.lines[0].get_ydata()) > 0).all()


def test_a_comparison_tells_its_models_and_their_intervals_apart(homes, tmp_path):
    data = homes.with_columns(year=pl.col("listed").dt.quarter())
    formulas = ["price ~ area | town", "price ~ area | town + year"]
    models = [*(surefit.fit(data, each) for each in formulas), surefit.fit(data, formulas[1], errors="hc1", level=0.8)]
    surefit.compare(models).report(tmp_path / "page.html")
    assert len(set(re.findall("<li>(.*?)</li>", (tmp_path / "page.html").read_text("utf-8")))) == 3
    page = words(tmp_path / "page.html")
    assert "95% intervals for (2) and 80% intervals for (3)" in page
    assert re.search(r"With year \(absorbed\), \(2\) .* than \(1\): .*F\(3, 153\)", page)


def test_a_descent_of_one_step_is_drawn_beside_lower_rates(homes):
    ax = surefit.fit(homes, "price ~ area", solver="gd").plot("contours", homes)
    best, shares = ax.lines[2].get_xydata()[0], 1 - 0.7 ** np.arange(1, 6)
    assert "Rate 0.3" in [text.get_text() for text in ax.get_legend().get_texts()]
    assert ax.lines[3].get_xydata() == pytest.approx(np.outer(shares, best))


@pytest.mark.parametrize(("option", "test"), [("", "Wald F(2, 113.5)"), ("--errors classical", "F(2, 156)")])
def test_a_comparison_has_a_report_that_never_replaces_a_model(run, option, test):
    run(f"fit homes.csv --target price --features area --out small.json {option}")
    run(f"fit homes.csv --target price --features area,town --out large.json {option}")
    assert run("compare large.json small.json --report page.html")[0] == 0
    assert f"With town, (1) fits clearly better than (2): {test}" in words("page.html")
    assert "also an input" in run("compare small.json large.json --report small.json")[2]


def test_a_logarithm_is_told_for_a_doubling(trial):
    trial = trial.filter(pl.col("age") > 0)
    theirs = smf.ols("y ~ np.log(age) + treat", trial.to_pandas()).fit().conf_int().loc["np.log(age)"]
    ax = surefit.fit(trial, "y ~ log(age) + treat", errors="classical").plot("forest", trial)
    assert (ticks(ax.yaxis)[0], ax.lines[0].get_xdata()) == ("age, doubled", pytest.approx(np.log(2) * theirs))


def test_a_spline_that_is_too_stiff_underfits():
    data = generated(None, 0).with_columns(y=pl.col("y") + 4 * (3 * pl.col("x")).sin())
    model = surefit.fit(data, "y ~ ns(x, 2) + z")
    assert "Try ns(x, 6)" in model.result.facts.checks[0].remedy
    assert model.to_dict()["verdict"] == "underfit"


@pytest.mark.parametrize(("fault", "options"), [("Curvature", {}), ("Unequal variance", {"errors": "classical"})])
def test_the_page_and_the_summary_tell_of_the_same_faults(fault, options, tmp_path):
    data = generated(fault, 0).drop("day")
    model = surefit.fit(data, "y ~ x + z + g", **options)
    model.save(tmp_path / "model.json")
    surefit.load(tmp_path / "model.json").report(data, tmp_path / "page.html")
    page, summary = words(tmp_path / "page.html"), " ".join(model.summary().split())
    for check in model.result.facts.checks:
        assert check.finding in page
        assert (check.finding in summary or ("underfits" in summary and check.fault == fault)) == (
            check.status == "fails"
        )


def test_a_spread_that_is_widest_at_both_ends_is_found():
    data = generated(None, 0).with_columns(y=(pl.col("y") - pl.col("x") - pl.col("z")) * (0.2 + pl.col("x").abs()))
    assert statuses(data, "y", errors="classical")["Unequal variance"] == "fails"


def test_differences_between_absorbed_levels_do_not_make_a_column_matter():
    rng, unit = np.random.default_rng(0), np.arange(400) // 10
    steady, moving = 20 * rng.normal(size=40)[unit] + 0.2 * rng.normal(size=400), rng.normal(size=400)
    data = pl.DataFrame({"unit": unit, "steady": steady, "moving": moving, "y": steady + moving + rng.normal(size=400)})
    assert ticks(surefit.fit(data, "y ~ steady + moving | unit").plot("importance", data).yaxis) == ["moving", "steady"]
