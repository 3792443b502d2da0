"""The page in Chromium: its controls against the library."""

import json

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
    ],
)
def test_what_if_agrees_with_predict(opened, homes, options):
    model = surefit.fit(homes, **options)
    page = opened(model, homes)
    rows = pl.DataFrame(
        {
            "area": [155.5, 61.0],
            "age": [12, None],
            "town": ["Nice", "Oslo"],
            "rooms": [2.5, None],
            "listed": ["2024-02-29", "2023-05-01"],
        }
    ).select(list(model.result.columns))
    for row, expected in zip(rows.to_dicts(), model.predict(rows).to_dicts(), strict=True):
        type_row(page, row)
        if not model.result.target.classes:
            assert value(page, "prediction") == pytest.approx(expected["prediction"], rel=1e-10)
        else:
            probabilities = [expected[f"p_{label}"] for label in model.result.target.numbered]
            assert value(page, "probabilities") == pytest.approx(probabilities, rel=1e-9)
            assert page.inner_text("#prediction") == expected["prediction"]
        *parts, total = (float(each.get_attribute("data-value")) for each in page.locator("#shares [data-value]").all())
        assert sum(parts) == pytest.approx(total)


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
    assert set(page.locator(".notes span").all_text_contents()) == {note.message for note in model.notes}


def test_users_text_stays_text(opened):
    rng, names = np.random.default_rng(1), ["</script><img src=x>", "$a^$ \"面积\" 'b'", "<b>{{ 7*7 }}"]
    levels, size = ["<i>北京", "_$x$", "<!--"], rng.normal(size=90)
    place, kind = rng.integers(0, 3, 90), np.digitize(size + rng.normal(size=90), [-0.5, 0.5])
    frame = pl.DataFrame(dict(zip(names, (size, np.take(levels, place), np.take(levels, kind)), strict=True)))
    page = opened(surefit.fit(frame, names[2]), frame)
    assert page.inner_text("h1") == f"Predicting {names[2]}"
    assert page.locator("img, i, h1 b").count() == 0
    assert set(page.locator("#what-if label > span").all_text_contents()) == set(names[:2])
    assert set(levels) <= set(page.locator("#what-if option").all_text_contents())
    assert set(names[:2]) <= set(page.locator("[data-chart=importance] text").all_text_contents())
    assert set(levels) <= set(page.locator("[data-chart=roc] text").all_text_contents())
