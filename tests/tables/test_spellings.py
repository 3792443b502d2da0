"""Each way of writing a date, a duration, an amount or a code, with the value that it has."""

from datetime import date, datetime, time, timedelta

import numpy as np
import pytest
from whole_tables import read_table

import surefit
from surefit.errors import DataError
from surefit.tables import ColumnType, ReadOptions

EPOCH = datetime(1970, 1, 1)


def column_of(cells, trained=None, **options):
    table = read_table({"v": cells}, ReadOptions(**options))
    return table.column("v", trained=trained)


def days(moments):
    return [(moment - EPOCH) / timedelta(1) for moment in moments]


@pytest.mark.parametrize(
    ("first", "last"), [(1946, 1996), (1925, 2004), (1995, 2026), (2005, 2024), (1931, 1962), (2026, 2045)]
)
@pytest.mark.parametrize(("form", "given"), [("%m/%d/%y", None), ("%d-%b-%y", None), ("%y%m%d ", "%y%m%d")])
def test_two_digit_years_stay_together_and_the_model_keeps_their_century(first, last, form, given):
    moments = [datetime(year, 3, 15) for year in range(first, last + 1)]
    column = column_of([moment.strftime(form) for moment in moments], date_format=given)
    assert column.values.tolist() == days(moments)
    assert f"from {first}-03-15 to {last}-03-15" in column.notes[0].message
    for moment in (datetime(first - 3, 3, 15), datetime(last + 3, 3, 15)):
        assert column_of([moment.strftime(form)], column.type).values.tolist() == days([moment])


def test_births_lie_in_the_past_and_a_leading_year_is_asked_about():
    assert "1920-03-15 to 1939-03-15" in read_table({"born": ["3/15/20", "3/15/39"]}).column("born").notes[0].message
    with pytest.raises(DataError, match="date_format='ymd'"):
        column_of([f"20-01-{day:02}" for day in range(1, 30)])
    assert read_table({"week": list(range(202_401, 202_409))}).column("week").type.kind == "number"


@pytest.mark.parametrize("name", ["post_date", "posted", "week_ending"])
def test_a_name_like_a_codes_spares_only_six_digits(name):
    assert read_table({name: list(range(20240110, 20240130))}).column(name).type.kind == "date"


@pytest.mark.parametrize("name", ["Angebot", "adobe_renewal"])
def test_a_name_that_only_holds_the_letters_of_a_birth(name):
    assert "2026-03-15 to 2045-03-15" in read_table({name: ["3/15/26", "3/15/45"]}).column(name).notes[0].message


def test_one_month_with_days_or_years_is_a_date_only_when_told():
    cells = [f"Mar-{number}" for number in range(10, 26)]
    assert column_of(cells).type.kind == "category"
    assert column_of(cells, date_format="%b-%y").values[0] == days([datetime(2010, 3, 1)])[0]


def test_a_small_m_beside_a_size_is_refused():
    with pytest.raises(DataError, match="mixes units"):
        column_of(["1.2m", "2.5m", "850k"])
    with pytest.raises(DataError, match=r"'1\.2m'"):
        column_of(["1.2m"], column_of(["850k"]).type)


def test_full_years_place_the_short_ones():
    assert column_of(["3/15/1935", "3/15/38"]).values[1] == days([datetime(1938, 3, 15)])[0]
    trained = column_of([date(1930, 1, 1), date(1960, 1, 1)]).type
    assert column_of(["3/15/38"], trained).values.tolist() == days([datetime(1938, 3, 15)])


@pytest.mark.parametrize(
    "form", ["%Y%m", "%Y%m%d", "%Y%m%d%H", "%Y%m%d%H%M%S", "%Y%m%dT%H%M%S", "%b-%y", "%b '%y", "%YM%m", "%Y %b"]
)
def test_months_days_and_moments(form):
    hour, second = 23 * ("%H" in form), 59 * ("%S" in form)
    moments = [datetime(2019 + n // 12, n % 12 + 1, 1 + 20 * ("%d" in form), hour, second, second) for n in range(26)]
    cells = [moment.strftime(form) for moment in moments]
    for held in (cells, [int(cell) for cell in cells if cell.isdigit()] or cells):
        column = column_of(held)
        assert (column.type.kind, column.values.tolist()) == ("date", days(moments))
        assert column_of(held[-1:], column.type).values.tolist() == days(moments[-1:])


@pytest.mark.parametrize("form", ["{0}Q{1}", "{0} q{1}", "{0}-Q{1}", "Q{1} {0}"])
def test_quarters(form):
    column = column_of([form.format(2012, 1), form.format(2013, 4)])
    assert column.values.tolist() == days([datetime(2012, 1, 1), datetime(2013, 10, 1)])


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([195_000, 200_100, 201_012, 199_901, 200_505, 201_111], "number"),
        ([200_101, 201_012], "number"),
        (list(range(201_901, 201_953)), "number"),
        ([f"{month}-{day:02}" for month in ("Jan", "Feb", "Mar", "Apr") for day in range(1, 29)], "category"),
        (["1:1", "2:1", "16:9"], "category"),
        (["1:10", "1:20", "1:40"], "category"),
        (["1B", "2B", "3B"], "category"),
        (["1号线", "2号线"], "category"),
        (["0", "1", "2", "3+", "0", "1"], "category"),
        (["2", "4", "more"] * 9, "category"),
        (["A", *(f"{n:02}.1" for n in range(40))], "category"),
        ([f"{'PC ' * (n % 4 == 0)}{34_000 + n % 40}" for n in range(90)], "category"),
        ([f"{'V' * (n % 15 == 0)}{n}.01" for n in range(900)], "category"),
    ],
)
def test_what_only_looks_like_a_date_or_a_number(cells, kind):
    assert column_of(cells).type.kind == kind


@pytest.mark.parametrize(
    ("cells", "unit", "values"),
    [
        (["6:45", "18:00", "7:30:36"], "hours", [6.75, 18, 7.51]),
        (["12:30 AM", "6:45 pm", "12:00 PM"], "hours", [0.5, 18.75, 12]),
        (["3:41:06", "100:30:00", "-0:30:00"], "hours", [3.685, 100.5, -0.5]),
        (["23:30", "0:15:00", "1:03:00"], "hours", [23.5, 0.25, 1.05]),
        (["45:00", "1:02:24"], "hours", [0.75, 1.04]),
        (["1:23.4", "0:58.2"], "minutes", [1.39, 0.97]),
        (["2 days 06:00:00", "-1 days +18:00:00", "12:00:00"], "days", [2.25, -0.25, 0.5]),
        ([time(6, 45), time(0)], "hours", [6.75, 0]),
        ([timedelta(hours=36), timedelta(0)], "days", [1.5, 0]),
    ],
)
def test_times_and_durations(cells, unit, values):
    column = column_of(cells)
    assert (column.type.kind, column.type.unit, column.notes[0].kind) == ("number", unit, "date")
    assert unit in column.notes[0].message
    np.testing.assert_allclose(column.values, values, rtol=1e-12)
    np.testing.assert_allclose(column_of(cells[:1], column.type).values, values[:1], rtol=1e-12)


def test_a_models_unit_of_time_holds_however_new_rows_are_stored():
    assert column_of([timedelta(minutes=90)], column_of(["6:45"]).type).values.tolist() == [1.5]
    assert column_of(["23:30", "1:03:00"], column_of(["6:45"]).type).values.tolist() == [23.5, 1.05]
    assert column_of(["12:00:00"], column_of([timedelta(1)]).type).values.tolist() == [0.5]
    with pytest.raises(DataError, match="'6:45' in row 1"):
        column_of(["6:45"], ColumnType("v", "number"))


@pytest.mark.parametrize(
    ("cells", "values", "later", "value"),
    [
        (["$12.5M", "$800K", "$1.2B", "$950"], [12.5e6, 8e5, 1.2e9, 950], "$3k", 3000),
        (["3k", "950", "1.1k"], [3000, 950, 1100], "2B", 2e9),
        (["£1.5m", "£2bn"], [1.5e6, 2e9], "£7", 7),
        (["12,5 M€", "3 k€"], [12.5e6, 3000], "4 €", 4),
        (["5m", "12.5m"], [5, 12.5], "3 m", 3),
        (["291 K", "300 K"], [291, 300], "280", 280),
        (["5分钟", "12分钟"], [5, 12], "7", 7),
        (["1.2万", "5000"], [12_000, 5000], "3亿", 3e8),
        (["350万元", "420万元"], [350, 420], "1.2亿元", 12_000),
    ],
)
def test_sizes_and_units(cells, values, later, value):
    column = column_of(cells)
    assert (column.values.tolist(), column_of([later], column.type).values.tolist()) == (values, [value])


def test_a_model_that_took_a_size_for_its_unit_still_counts_in_it():
    assert column_of(["$12 M", "$500K", "7"], ColumnType("v", "number", unit="$M")).values.tolist() == [12, 0.5, 7]


@pytest.mark.parametrize("cells", ["850 1.200 640", "850 1.875 640", "850 " * 200 + "1.200"])
@pytest.mark.parametrize("separator", ",;\t")
def test_a_point_beside_hundreds_needs_the_flag_which_settles_only_that(read, contents, cells, separator):
    text = f"area{separator}lat\n" + "".join(f"{cell}{separator}47.6849\n" for cell in cells.split())
    with pytest.raises(DataError, match="decimal="):
        read(text, ["area"]).column("area")
    found = contents(read(text, ["area"], decimal=","))
    assert (min(found["area"]) >= 640, set(found["lat"])) == (True, {47.6849})


@pytest.mark.parametrize("options", [{"formula": "y ~ C(item)"}, {"target": "y", "categorical": ["item,shop"]}])
def test_codes_that_differ_in_a_zero(saved, options):
    rows = [f"{item},{n % 2},{y + n / 100}\n" for n in range(6) for item, y in (("1.1", 0), ("1.10", 10), ("4.0", 2))]
    model = surefit.fit(saved("item,shop,y\n" + "".join(rows)), **options)
    assert model.result.encoding.inputs["item"].type.levels == ("1.1", "1.10", "4")
    found = model.predict(saved("item,shop\n1.10,0\n1.1,0\n", "new.csv"))["prediction"]
    assert found[0] - found[1] == pytest.approx(10)


def test_a_stray_full_stop():
    column = column_of(["South", "South", "South.", "Jr.", "St", "St."])
    assert (column.type.levels, column.notes[0].kind) == (("Jr.", "South", "St", "St."), "spelling")
    assert column_of(["south.", "St.", "St"], column.type).values.tolist() == [1, 3, 2]


@pytest.mark.parametrize("space", ["\xa0", "\u202f", "\u3000"])
def test_an_unusual_space_within_a_level_makes_no_level_of_its_own(space):
    column = column_of(["New York", "Oslo", f"New{space}York", "New York"])
    assert (column.type.levels, column.values.tolist()) == (("New York", "Oslo"), [0, 1, 0, 0])
    assert column_of([f"New{space}York"], column.type).values.tolist() == [0]
