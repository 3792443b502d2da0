"""Long names and wide tables, on a screen of 100 columns, on a phone and on paper."""

import re

import polars as pl
import pytest

import surefit
from surefit.page.charts import labels

pytestmark = pytest.mark.filterwarnings("ignore::surefit.FitWarning")
QUESTION = "On a scale from one to ten how satisfied were you with the {} during your most recent stay at our hotel"
LONG = "total_price_paid_for_the_home_including_all_fees_and_taxes_in_thousands_of_euros"


def test_long_labels_lose_what_they_share():
    names = [QUESTION.format(topic) + f"[{level}]" for topic in ("breakfast", "pool") for level in ("low", "high")]
    for label, name in zip(labels.distinct(names, 13), names, strict=True):
        assert all(word in label for word in re.findall("breakfast|pool|low|high", name))
        assert label.count("\n") <= 5


def test_a_logistic_table_fits_the_screen_and_keeps_names_apart(homes):
    names = {"area": QUESTION.format("breakfast"), "age": QUESTION.format("pool")}
    data = homes.with_columns(pl.col("area") * 1e4).rename(names)
    summary = surefit.fit(data, "sold", features=[*names.values(), "town"]).summary()
    assert max(map(len, summary.splitlines())) <= 100
    assert len(re.findall(r"^\S.*(breakfast|pool).*\d to ", summary, re.MULTILINE)) == 2


def test_points_are_explained_only_where_there_are_some(homes):
    assert "Points:" in surefit.fit(homes, "sold ~ area").summary()
    assert "Points" not in surefit.fit(homes, "sold ~ ns(area, 2)").summary()
    assert "Points" not in surefit.fit(homes, "sold ~ town", l2=1).summary()


def test_a_power_follows_its_column(homes):
    summary = surefit.fit(homes, "sold ~ area + age + town + area^2").summary()
    assert re.findall(r"^(area\S*|age) .* to ", summary, re.MULTILINE) == ["area", "area^2", "age"]


def test_notes_name_keywords_in_python_and_flags_in_the_command(homes, run):
    model = surefit.fit(homes, "price ~ rooms", l2=1)
    for text in (model.notes[0].message, model.summary(), model._repr_html_().replace("&#39;", "'")):
        assert "missing='drop'" in text
    assert "--missing drop" in run("fit homes.csv --l2 1 --formula", "price ~ rooms")[1]


@pytest.mark.parametrize("target", ["price", "sold"])
def test_a_long_target_fits_a_phone_and_paper(opened, homes, target):
    name = LONG.replace("_", "") if target == "sold" else LONG
    data = homes.rename({target: name, "area": QUESTION.format("pool")}).with_columns(pl.col("age").cast(float))
    features = ([QUESTION.format("pool"), *more] for more in ([], ["age"], ["town"], ["age", "town"]))
    models = [surefit.fit(data, name, features=each) for each in features]
    assert max(map(len, surefit.compare(models[:2]).summary().splitlines())) <= 100
    for arguments in ((models[-1], data), (surefit.compare(models),)):
        page = opened(*arguments)  # That checks the phone's width.
        page.set_viewport_size({"width": 700, "height": 900})
        page.emulate_media(media="print")
        assert page.evaluate("document.documentElement.scrollWidth") <= 700
        page.set_viewport_size({"width": 390, "height": 800})
        page.emulate_media(media="screen")
