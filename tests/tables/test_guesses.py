"""A guess that drops or merges data needs evidence in the cells."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import surefit

pytestmark = pytest.mark.filterwarnings("ignore::surefit.FitWarning")
ROWS = 200


@pytest.fixture(params=["in memory", "streamed"])
def saved(request, tmp_path, monkeypatch):
    """Return a function that writes columns as a CSV file."""
    if request.param == "streamed":
        monkeypatch.setenv("SUREFIT_STREAM_MB", "0.0005")

    def save(**columns):
        pl.DataFrame(columns).write_csv(tmp_path / "data.csv")
        return tmp_path / "data.csv"

    return save


def noise(seed=0):
    return np.random.default_rng(seed).normal(size=ROWS).round(3)


def slope(model):
    return model.to_dict()["coefficients"][-1]["estimate"]


@pytest.mark.parametrize("code", [-100, -9999, 99999])
def test_a_code_in_the_target_is_asked_about(saved, code):
    x = noise()
    y = np.where(x < -1, code, 40 + 5 * x + noise(1)).round(2)
    with pytest.raises(surefit.DataError, match=rf"target.*{code}.*na.*none"):
        surefit.fit(saved(x=x, y=y), "y")
    assert slope(surefit.fit(saved(x=x, y=y), "y", na="none")) == pytest.approx(np.polyfit(x, y, 1)[0])
    model = surefit.fit(saved(x=x, y=y), "y", na=code)
    assert slope(model) == pytest.approx(np.polyfit(x[x >= -1], y[x >= -1], 1)[0])
    assert model.augment(saved(x=x, y=y))["leverage"].count() == (x >= -1).sum()


@pytest.mark.parametrize("codes", [[-1], [-1, -2, -5], [-1, -2, -3, -4, -5], [-1, -8, -99], [-7, -8, -9]])
@pytest.mark.parametrize("values", [16 + np.arange(ROWS) % 60, 500 * (np.arange(ROWS) % 90)], ids=["ages", "incomes"])
def test_several_negative_codes_are_missing(saved, codes, values):
    coded, y = np.arange(ROWS) % 7 == 3, values / values.std() + noise()
    model = surefit.fit(saved(x=np.where(coded, np.resize(codes, ROWS)[np.arange(ROWS) // 7], values), y=y), "y")
    assert slope(model) == pytest.approx(np.polyfit(values[~coded], y[~coded], 1)[0])


@pytest.mark.parametrize("values", [[-3, -2, -1, *range(1, 20)], [-2, -1, *range(30)], [-20, -10, *range(30, 60)]])
def test_basements_and_other_negative_values_are_no_codes(saved, values):
    assert surefit.fit(saved(x=np.resize(values, ROWS), y=noise()), "y").to_dict()["rows"]["used"] == ROWS


def test_na_is_a_level_among_capital_codes_and_is_named_where_it_is_not(saved):
    regions = surefit.fit(saved(g=np.resize(["NA", "EMEA", "APAC", "LatAm"], ROWS), y=noise()), "y")
    assert regions.to_dict()["categories"][0]["counts"]["NA"] == 50
    words = surefit.fit(saved(g=np.resize(["NA", "red", "blue", "USA"], ROWS), y=noise()), "y")
    assert words.to_dict()["rows"]["used"] == 150 and "'NA' was taken as missing" in words.summary()


@pytest.mark.parametrize("kind", ["pandas", "polars", "parquet"])
def test_any_text_is_a_level_where_there_are_nulls(kind, tmp_path):
    frame = pl.DataFrame({"g": ["NA", "null", "?", "red", None] * 40, "y": noise()})
    frame.write_parquet(tmp_path / "data.parquet")
    data = {
        "pandas": pd.DataFrame(frame.to_dict(as_series=False)),
        "polars": frame,
        "parquet": tmp_path / "data.parquet",
    }
    model = surefit.fit(data[kind], "y")
    assert model.to_dict()["categories"][0]["counts"] == {"?": 40, "NA": 40, "null": 40, "red": 40}
    assert list(model.predict(frame)["flags"][:5]) == ["", "", "", "", "missing: g"]


def test_codes_with_digits_keep_their_case_and_words_do_not(saved):
    path = saved(
        code=np.resize(["0A7a", "0A7A", "0A7b"], ROWS),
        zone=np.resize(["Zone 1", "zone 1", "Zone 2", "Zone 2"], ROWS),
        y=noise(),
    )
    model = surefit.fit(path, "y")
    assert [len(each["counts"]) for each in model.to_dict()["categories"]] == [3, 2]
    assert model.predict({"code": ["0A7B"], "zone": ["ZONE 1"]})["flags"][0] == "unseen: code"


def test_clusters_and_absorbed_levels_are_never_merged(saved):
    path = saved(key=np.resize(["abc", "Abc", "ABC", "abd", "abd."], ROWS), x=noise(1), y=noise())
    assert surefit.fit(path, "y ~ x", cluster="key").to_dict()["clusters"] == 5
    assert surefit.fit(path, "y ~ x | key").to_dict()["absorbed"][0]["levels"] == 5


@pytest.mark.parametrize("flags", [["", "", " p"], [" e", " bep", ""]])
def test_figures_with_footnote_letters_are_numbers(saved, flags):
    x, y = 1000 + 7 * np.arange(ROWS), noise()
    cells = [": c" if at % 50 == 9 else f"{each}{flags[at % len(flags)]}" for at, each in enumerate(x)]
    model, known = surefit.fit(saved(x=cells, y=y), "y"), np.arange(ROWS) % 50 != 9
    assert slope(model) == pytest.approx(np.polyfit(x[known], y[known], 1)[0])
    assert_allclose(model.predict({"x": ["1200 p"]})["prediction"], model.predict({"x": [1200]})["prediction"])


@pytest.mark.parametrize("form", ["{}h {}m", "{} hr {} min", "{} hours, {} minutes", "PT{}H{}M"])
def test_hours_and_minutes_are_hours(saved, form):
    (hours, minutes), y = np.divmod(5 * np.arange(1, ROWS + 1), 60), noise()
    cells = [form.format(h, m) if h and m else f"{h}h" if h else f"{m}m" for h, m in zip(hours, minutes, strict=True)]
    model = surefit.fit(saved(trip=cells, y=y), "y")
    assert slope(model) == pytest.approx(np.polyfit(hours + minutes / 60, y, 1)[0])
    assert np.ptp(model.predict({"trip": ["1h 30m", "90m", "5400s"]})["prediction"].to_numpy()) < 1e-12


def test_metres_and_names_of_periods_are_no_durations(saved):
    model = surefit.fit(
        saved(depth=[f"{at}m" for at in range(ROWS)], term=np.resize(["1d", "3m", "6h"], ROWS), y=noise()), "y"
    )
    assert [row["term"] for row in model.to_dict()["coefficients"]] == ["intercept", "depth", "term[3m]", "term[6h]"]


@pytest.mark.parametrize("cells", [["{} bn"], ["{} bn", "{} mn"], ["{} bn", "{}"]])
def test_a_size_is_no_footnote(saved, cells):
    x = [cells[at % len(cells)].format(at + 1) for at in range(ROWS)]
    model = surefit.fit(saved(x=x, y=noise()), "y")
    assert model.result.encoding.inputs["x"].high >= 199e9
    assert model.evaluate(saved(x=x, y=noise()))["rmse"] == pytest.approx(model.measures.training.rmse)


@pytest.mark.parametrize("units", [("f", "c"), ("usd", "eur")])
def test_mixed_units_are_no_footnotes(saved, units):
    with pytest.raises(surefit.DataError, match="Column 'x'"):
        surefit.fit(saved(x=[f"{at} {units[at % len(units)]}" for at in range(ROWS)], y=noise()), "y")


def test_sizes_and_seats_are_no_durations(saved):
    model = surefit.fit(saved(size=[f"{30 + at % 8}{'DH'[at % 7 % 2]}" for at in range(ROWS)], y=noise()), "y")
    assert len(model.to_dict()["categories"][0]["counts"]) == 16


@pytest.mark.parametrize("codes", [[998, 999], [999, -999], [-991, -992], [888], [-100, -200], [-91, -92, -95]])
def test_several_far_codes_are_not_used_silently(saved, codes):
    ages = np.where(np.arange(ROWS) % 7 == 3, np.resize(codes, ROWS)[np.arange(ROWS) // 7], 18 + np.arange(ROWS) % 60)
    with pytest.raises(surefit.DataError, match="is the target"):
        surefit.fit(saved(age=ages, x=noise()), "age")
    assert "missing_code" in [note.kind for note in surefit.fit(saved(age=ages, x=noise()), "x").notes]


@pytest.mark.parametrize("values", [np.arange(21), np.arange(1, 6)])
def test_common_negative_codes_that_skip_numbers_are_missing_beside_small_values(saved, values):
    x = np.append(np.resize([-1, -2, -5], 30), np.resize(values, ROWS - 30))
    assert surefit.fit(saved(x=x, y=noise()), "y").to_dict()["rows"]["used"] == ROWS - 30


def test_keys_that_look_like_one_number_and_names_with_an_at_sign_stay(saved):
    keys, versions = (
        np.resize(["12e3", "12E3", "120e2", "5e10"], ROWS),
        np.resize(["a@18.2.0", "NYY@St.Louis", "c@2.5"], ROWS),
    )
    found = surefit.fit(saved(key=keys, version=versions, y=noise()), "y", absorb="key").to_dict()
    assert found["absorbed"][0]["levels"] == 4 and len(found["categories"][0]["counts"]) == 3
