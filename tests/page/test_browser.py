"""The page in Chromium: its controls against the library."""

import json
import re

import numpy as np
import polars as pl
import pytest

import surefit

pytestmark = pytest.mark.filterwarnings("ignore::surefit.FitWarning")
CELLS = {"hits": ("yes", "yes"), "misses": ("yes", "no"), "alarms": ("no", "yes"), "rejections": ("no", "no")}


def value(page, name):
    return json.loads(page.locator(f"#{name}").get_attribute("data-value"))


def type_row(page, row):
    for name, cell in row.items():
        field = page.locator("#what-if label").filter(has=page.get_by_text(name, exact=True))
        if field.locator("select").count():
            field.locator("select").select_option(label=cell if cell != "Oslo" else "(another level)")
        else:
            field.locator("input").fill("" if cell is None else str(cell))


def test_the_threshold_moves_by_keyboard_and_counts_as_validation_does(opened, homes):
    def fitted(threshold):
        return surefit.fit(homes, "sold", features=["area", "age", "town"], counts="weight", threshold=threshold)

    page = opened(fitted(0.5), homes)
    page.fill("#cost-miss", "5")
    for presses, threshold in ((0, 0.5), (20, 0.3)):
        for _ in range(presses):
            page.press("#threshold-step", "ArrowLeft")
        expected = fitted(threshold).to_dict()["validation"]
        assert value(page, "threshold-value") == threshold
        for cell, (actual, predicted) in CELLS.items():
            assert value(page, cell) == expected["confusion"][actual][predicted]
        for name in ("precision", "recall", "accuracy"):
            assert value(page, name) == pytest.approx(expected[name])
        assert value(page, "cost") == value(page, "alarms") + 5 * value(page, "misses")
    cost = value(page, "cost")
    page.click("#threshold-cheapest")
    assert value(page, "cost") <= cost
    page.click("#threshold-reset")
    assert page.inner_text("#threshold-value") == "0.5"


@pytest.mark.parametrize(
    "options",
    [
        {"formula": "log(price) ~ log(area) + age + age^2 + town + town:area + rooms + listed", "missing": "fill"},
        {"target": "sold", "features": ["area", "age", "town", "rooms"], "degree": 2, "threshold": 0.9},
        {"target": "band", "features": ["area", "age", "town"], "l1": 0.5},
        {"target": "band", "features": ["area", "town"], "multiclass": "ovr", "weights": "weight"},
        {"formula": "price ~ area + C(age) + town:age"},
        {"formula": "weight ~ ns(age, 3) + town", "exposure": "area"},
        {"formula": "sold ~ area + town", "model": "probit"},
        {"formula": "band ~ area + town", "order": ["low", "mid", "top"]},
        {"formula": "log2(price) ~ I(area / age) + I(town == 'Nice' | age > 20) + cos(age) + poly(area, 2)"},
        {"formula": "sold ~ area + month(listed) + weekday(listed) + year(listed)", "l2": 1},
        {"formula": "price ~ area + age | town"},
        {"formula": "sold ~ town + s(area, by=town) + s(age, period=30) + s(area, age)"},
        {"target": "price", "features": ["area", "age", "town", "rooms", "listed"], "goal": "predict"},
    ],
    ids=[
        "log target",
        "binary",
        "multinomial lasso",
        "one-vs-all",
        "number and category",
        "exposure",
        "probit",
        "ordinal",
        "arithmetic",
        "dates",
        "absorbed",
        "curves",
        "found terms",
    ],
)
def test_what_if_agrees_with_predict(opened, homes, options):
    model = surefit.fit(homes, **options)
    page = opened(model, homes)
    rows = pl.DataFrame(
        {
            "area": [155.5, 261.0],
            "age": [12, None],
            "town": ["Nice", "Oslo"],
            "rooms": [2.5, None],
            "listed": ["2024-02-29", "2023-05-01"],
        }
    ).select(list(model.result.columns))
    # The form has no field for an absorbed column, and holds its effect at the average, as an unseen level has it.
    hidden = dict.fromkeys(model.result.encoding.private, pl.lit("unseen"))
    for row, expected in zip(
        rows.drop(hidden).to_dicts(), model.predict(rows.with_columns(**hidden)).to_dicts(), strict=True
    ):
        type_row(page, row)
        if not model.result.target.classes:
            assert value(page, "prediction") == pytest.approx(expected["prediction"], rel=1e-10)
        else:
            probabilities = [expected[f"p_{label}"] for label in model.result.target.numbered]
            assert value(page, "probabilities") == pytest.approx(probabilities, rel=1e-9)
            assert page.inner_text("#prediction") == expected["prediction"]
        *parts, total = (float(each.get_attribute("data-value")) for each in page.locator("#shares [data-value]").all())
        assert sum(parts) == pytest.approx(total)
    if "goal" in options:
        theirs = model.predict(rows, parts=True).row(-1, named=True)
        shown = dict(zip(page.locator("#shares th").all_text_contents()[1:], parts[1:], strict=False))
        assert [shown[name] for name in ("town", "area")] == pytest.approx([theirs["part_town"], theirs["part_area"]])


@pytest.mark.parametrize(
    ("target", "features", "loss"), [("price", ["area"], "rmse"), ("sold", ["area", "age"], "log_loss")]
)
def test_the_sliders_show_the_fit_of_that_degree_and_penalty(opened, homes, target, features, loss):
    page = opened(surefit.fit(homes, target, features=features), homes)
    before = page.evaluate("document.getElementById('stage').toDataURL()")
    for slider, presses in (("#degree", 2), ("#penalty", 5)):
        for _ in range(presses):
            page.press(slider, "ArrowRight")
    assert (value(page, "degree-value"), value(page, "penalty-value")) == (3, 10)
    expected = surefit.fit(homes, target, features=features, degree=3, l2=10).to_dict()
    assert value(page, "training-loss") == pytest.approx(expected["training"][loss])
    assert value(page, "outside-loss") == pytest.approx(expected["validation"][loss])
    assert page.evaluate("document.getElementById('stage').toDataURL()") != before
    page.click("#playground-best")
    assert value(page, "outside-loss") <= expected["validation"][loss]


def test_a_fault_is_stated_with_its_remedy(opened, homes):
    model = surefit.fit(homes[:30], "price", features=["area", "age", "weight"], degree=3)
    page = opened(model, homes[:30])
    assert page.inner_text(".verdict") == "It overfits"
    assert set(page.locator(".notes span").all_text_contents()) == {note.message for note in model.result.notes}


def test_users_text_stays_text(opened):
    rng, names = np.random.default_rng(1), ["</script><img src=x>", "$a^$ \"面积\" 'b'", "<b>{{ 7*7 }}"]
    levels, size = ["<i>北京", "_$x$", "<!--"], rng.normal(size=90)
    place, kind = rng.integers(0, 3, 90), np.digitize(size + rng.normal(size=90), [-0.5, 0.5])
    frame = pl.DataFrame(dict(zip(names, (size, np.take(levels, place), np.take(levels, kind)), strict=True)))
    page = opened(surefit.fit(frame, names[2]), frame)
    assert page.inner_text("h1") == f"Explaining {names[2]}"
    assert page.locator("img, i, h1 b").count() == 0
    assert set(page.locator("#what-if label > span").all_text_contents()) == set(names[:2])
    assert set(levels) <= set(page.locator("#what-if option").all_text_contents())
    assert set(names[:2]) <= set(page.locator("[data-chart=importance] text").all_text_contents())
    assert set(levels) <= set(page.locator("[data-chart=roc] text").all_text_contents())


def test_a_rule_of_costs_leads_with_the_cost_against_the_cheaper_constant_answer(opened, homes):
    model = surefit.fit(homes[:100], "sold ~ area + age", threshold="cost:1,5", positive="yes")
    for rows, measures in ((homes[:100], model.to_dict()["validation"]), (homes[100:], model.evaluate(homes[100:]))):
        page, confusion, sold = opened(model, rows), measures["confusion"], (rows["sold"] == "yes").mean()
        cost = (confusion["no"]["yes"] + 5 * confusion["yes"]["no"]) / len(rows)
        tile = page.locator(".figures div").first.inner_text().split("\n")
        assert tile == ["Cost a row", f"{cost:.3f}", f"{1 - sold:.3f} for always yes"]
        assert f"against {max(sold, 1 - sold):.1%} for always answering" in page.inner_text(".lead")
        assert f"from a probability of {model.to_dict()['threshold']:.4g}" in page.inner_text(".lead")


def test_the_lowest_cost_is_the_commands_and_a_bad_cost_is_named(opened, homes):
    page = opened(surefit.fit(homes, "sold ~ area + age"), homes)
    for alarm, miss in ((1, 2), (1, 1), (3, 1), (0.5, 7)):
        page.fill("#cost-alarm", str(alarm))
        page.fill("#cost-miss", str(miss))
        page.click("#threshold-cheapest")
        expected = surefit.fit(homes, "sold ~ area + age", threshold=f"cost:{alarm},{miss}").to_dict()["threshold"]
        assert value(page, "threshold-value") == pytest.approx(expected, rel=1e-6)
    for typed in ("", "-1", "0", "2x"):
        page.fill("#cost-miss", typed)
        assert (page.inner_text("#cost-fault"), page.inner_text("#cost")) == (
            "Each cost must be a number above 0.",
            "–",
        )
        assert page.is_disabled("#threshold-cheapest")


def test_the_sliders_repeat_the_pages_verdict_and_give_no_other(opened, homes):
    page = opened(surefit.fit(homes[:14], "price", features=["area"], degree=2), homes[:14])
    assert page.inner_text("#playground-verdict") == f"This is the model of this page. {page.inner_text('.verdict')}."
    page.press("#degree", "ArrowRight")
    assert re.match("Against the model of this page, the loss is", page.inner_text("#playground-verdict"))


def test_long_names_are_whole_and_apart_in_every_chart(opened, homes):
    names = {
        "area": "floor_area_of_the_home_before_the_works_in_m2",
        "age": "floor_area_of_the_home_after_the_works_in_m2",
    }
    classes = {"no": "三十天内仍然没有售出", "yes": "三十天内已经成功售出"}
    data = homes.select(pl.col("sold").replace(classes), "area", "age").rename(names)
    page = opened(surefit.fit(data, "sold"), data)
    for chart, shown, times in (
        ("confusion", classes, 2),
        ("importance", names, 1),
        ("forest", names, 1),
        ("path", names, 1),
    ):
        drawn = "".join(page.locator(f"[data-chart={chart}] text").all_text_contents())
        assert [drawn.count(name) for name in shown.values()] == [times, times]
    assert not any("…" in text for text in page.locator("svg text").all_text_contents())


def test_what_if_names_the_threshold_and_follows_the_slider(opened, homes):
    page = opened(surefit.fit(homes, "sold ~ area", threshold=0.2, positive="yes"), homes)
    type_row(page, {"area": 100})
    assert 0.2 < value(page, "probabilities")[1] < 0.5
    assert (page.inner_text("#prediction"), "The threshold is 20.0%" in page.inner_text("#decision")) == ("yes", True)
    for _ in range(30):
        page.press("#threshold-step", "ArrowRight")
    assert (page.inner_text("#prediction"), "The threshold is 50.0%" in page.inner_text("#decision")) == ("no", True)


def test_what_if_has_predicts_flags_and_refuses_a_slip(opened, homes):
    model = surefit.fit(homes, "price ~ log(area) + age + town")
    page = opened(model, homes)
    for row in (
        {"area": 900, "age": None, "town": "Oslo"},
        {"area": -1, "age": 5, "town": "Nice"},
        {"area": 90, "age": 85, "town": "Nice"},
    ):
        type_row(page, row)
        assert "; ".join(re.findall(r"\w+: \w+", page.inner_text("#cautions"))) == model.predict(row)["flags"][0]
    for slip in ("12o", "1e", "1,20", "0,500", "--3"):
        type_row(page, {"area": slip})
        assert (page.inner_text("#prediction"), "area is not a number" in page.inner_text("#cautions")) == ("–", True)


def test_what_if_takes_grouped_thousands_and_is_right_after_back(opened, homes, tmp_path):
    model, row = surefit.fit(homes, "price ~ area + town"), {"area": 1500, "town": "Paris"}
    page = opened(model, homes)
    type_row(page, row | {"area": "1,500"})
    assert value(page, "prediction") == pytest.approx(model.predict(row)["prediction"][0])
    type_row(page, {"town": "Nice"})
    page.goto("about:blank")
    page.go_back()
    page.evaluate("new Promise((done) => setTimeout(done))")
    shown = {"area": page.input_value("#what-if input").replace(",", ""), "town": page.input_value("#what-if select")}
    assert value(page, "prediction") == pytest.approx(model.predict(shown)["prediction"][0])


@pytest.mark.parametrize(
    "options",
    [{"target": "price", "solver": "gd", "learning_rate": 0.01, "max_iter": 20}, {"target": "sold", "l1": 3}],
    ids=["stopped early", "lasso"],
)
def test_the_sliders_do_not_call_another_fit_the_model(opened, homes, options):
    page = opened(surefit.fit(homes[:60], features=["area", "age"], **options), homes[:60])
    assert page.inner_text("#playground-verdict").startswith("This first fit is not the model of this page")


def test_the_sliders_give_the_model_the_summarys_loss(opened, homes):
    model = surefit.fit(homes[:60], "sold", features=["area", "age"], degree=6)
    page = opened(model, homes[:60])
    assert page.inner_text("#playground-verdict").startswith("This is the model of this page")
    assert value(page, "outside-loss") == model.measures.validation.log_loss


def test_what_if_takes_a_time_of_day(opened):
    rng = np.random.default_rng(0)
    when, opens = (
        np.datetime64("2024-03-01T00:00", "ms") + rng.integers(0, 9000, 80) * 60_000,
        rng.integers(360, 700, 80),
    )
    data = pl.DataFrame(
        {"when": when, "opens": [f"{at // 60}:{at % 60:02}" for at in opens], "y": opens + rng.normal(size=80)}
    )
    model = surefit.fit(data, "y ~ when + opens")
    page, row = opened(model, data), {"when": "2024-03-03T17:45", "opens": "6:45"}
    type_row(page, row)
    assert value(page, "prediction") == pytest.approx(model.predict(row)["prediction"][0], rel=1e-10)


def test_a_wide_tables_answer_stays_in_sight_and_its_folds_print(opened):
    data = pl.DataFrame(np.random.default_rng(0).normal(size=(200, 46)), ["y", *(f"x{at}" for at in range(45))])
    page = opened(surefit.fit(data, "y"), data)
    page.click("#more summary")
    page.locator("#more-fields input").last.fill("1")
    assert 0 <= page.locator("#prediction").bounding_box()["y"] < 100
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("#effects details tbody tr").last.is_visible()


FAMILIES = {
    "linear": ({"formula": "price ~ area * town + ns(age, 3)"}, {"interaction", "qq"}),
    "logistic": ({"formula": "sold ~ area + town"}, {"calibration", "roc"}),
    "multinomial": ({"formula": "band ~ area + town"}, {"calibration", "confusion"}),
    "probit": ({"formula": "sold ~ area + town", "model": "probit"}, {"calibration"}),
    "ordinal": ({"formula": "band ~ area + town", "order": ["low", "mid", "top"]}, {"cuts"}),
    "poisson": ({"formula": "age ~ town", "exposure": "area"}, {"distribution", "residuals"}),
    "negbin": ({"formula": "age ~ area + town", "model": "negbin"}, {"distribution"}),
    "gamma": ({"formula": "price ~ log(area) + town", "model": "gamma"}, {"distribution"}),
    "tweedie": ({"formula": "price ~ area + town", "model": "tweedie"}, {"distribution"}),
    "trials": ({"formula": "weight ~ age", "trials": "area"}, {"fit", "residuals"}),
    "absorbed": ({"formula": "price ~ area + age | town"}, {"absorbed", "fit"}),
    "series": ({"formula": "price ~ area", "time": "listed"}, {"serial"}),
}
CONTRAST = """() => {
  const light = (colour) => colour.match(/\\d+/g).slice(0, 3).reduce((sum, part) => sum + part / 765, 0);
  const paper = light(getComputedStyle(document.body).backgroundColor);
  const inks = [...document.querySelectorAll("svg text")].map((text) => light(getComputedStyle(text).fill));
  return [paper, Math.min(...inks.map((ink) => Math.abs(ink - paper)))];
}"""


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_explains_with_its_own_charts_in_light_and_dark(opened, homes, family):
    (options, own), data = FAMILIES[family], homes.with_columns(pl.col("area").round())
    page = opened(surefit.fit(data, **options), data)
    assert own | {"forest"} <= {each.get_attribute("data-chart") for each in page.locator("figure").all()}
    assert re.search(r"\(\S+ to \S+; p\s", page.inner_text(".findings"))
    assert page.locator(".checks li").count() >= 2
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        paper, contrast = page.evaluate(CONTRAST)
        assert (paper < 0.2, contrast > 0.5) == (scheme == "dark", True)


def test_a_comparison_opens(opened, homes):
    page = opened(surefit.compare(*(surefit.fit(homes, each) for each in ("sold ~ age", "sold ~ area + age"))))
    assert "With area, (2) fits clearly better than (1)" in page.inner_text(".lead")
    assert page.locator("[data-chart=forest]").count() == 1
