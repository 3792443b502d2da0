"""Codes and words that stand for a missing value, and real values that only look like them."""

import numpy as np
import polars as pl
import pytest
from whole_tables import read_table

import surefit
from surefit.errors import DataError
from surefit.tables import MISSING, ReadOptions
from surefit.tables.meaning.missing import outermost

RANDOM = np.random.default_rng(0)
WARM = RANDOM.uniform(-2, 44, 300).round(1).tolist()
SKEWED = (2 + RANDOM.gamma(1.5, 160, 3000)).round().tolist()


def column_of(cells, **options):
    return read_table({"v": cells}, ReadOptions(**options)).column("v")


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (WARM, [-200]),
        (SKEWED, [-200]),
        ([100 * value for value in SKEWED], [-99]),
        (WARM, [-999.25]),
        (WARM, [-99.9]),
        (list(range(-20, 105)), [-99]),
        ([1, 2, 3, 4, 5] * 9, [-9]),
        ([0, 1] * 9, [-9999]),
        ([1, 2, 3, 4, 5, 6, 7] * 9, [-9, -8]),
        (list(range(18, 90)), [-1]),
    ],
)
@pytest.mark.parametrize("spell", [float, str, lambda value: str(float(value)).replace(".", ",")])
def test_a_repeated_code_far_below_is_missing(values, codes, spell):
    column = column_of([spell(value) for value in [*codes, *values, *codes]])
    np.testing.assert_array_equal(column.values, [*[np.nan] * len(codes), *values, *[np.nan] * len(codes)])
    assert [float(code) for code in column.type.missing] == codes
    assert column.notes[0].kind == "missing_code"


@pytest.mark.parametrize(
    "values",
    [
        [*WARM, -200],
        [*WARM, -10, -10],
        [*WARM, -200.37, -200.37],
        [*range(-150, 300, 7), -200, -200],
        [-1, 1] * 9,
        [*range(60), -20, -20],
        [-8, 0, 1, 2, 8, 9] * 9,
        [-1, *range(30)] * 2,
        [-80, 4, 20] * 9,
        [-9, 0, 9] * 9,
        [-3, 0, 1] * 9,
        [*range(100), 99, 99],
    ],
)
def test_a_real_value_stays(values):
    column = column_of(values)
    assert (column.values.tolist(), column.notes) == (values, ())


def test_a_code_in_single_precision():
    cells = np.float32([*WARM, -99.9, -99.9])
    for column in (column_of(cells), column_of(cells, na="none,-99.9")):
        assert (np.isnan(column.values).sum(), column.type.missing) == (2, ("-99.9",))


def test_only_the_ends_of_a_long_column_are_looked_at():
    values = RANDOM.permutation(np.append(np.arange(50_000.0), [np.nan, 0]))
    assert sorted(values[outermost(values)]) == [0, *range(19), *range(49_981, 50_000)]


def test_no_code_is_found_in_rounded_noise():
    draws = (RANDOM.standard_t(3, RANDOM.integers(10, 400)) * 10 ** RANDOM.uniform(0, 3) for _ in range(600))
    assert sum(bool(column_of(draw.round() + RANDOM.integers(50)).type.missing) for draw in draws) <= 1


@pytest.mark.parametrize("codes", [[999, 999], [99999], [-9999]])
def test_other_far_nines_stay_with_a_note(codes):
    column = column_of([*WARM, *codes])
    assert column.values.tolist() == [*WARM, *codes]
    assert f"--na 'v={codes[0]}'" in column.notes[0].message


@pytest.mark.parametrize(("word", "count"), [(":", 2), ("unknown", 900), ("k. A.", 5)])
def test_one_repeated_word_is_missing(word, count):
    column = column_of([*map(str, WARM), *[word] * count])
    np.testing.assert_array_equal(column.values, WARM + [np.nan] * count)
    assert column.notes[0].kind == "missing_code"


def test_a_word_among_dates_and_a_code_among_compact_ones():
    for cells in (
        [f"2024-01-{day}" for day in range(10, 30)] + ["ongoing"] * 2,
        [*range(20240110, 20240130), -9999, -9999],
        [*range(20240110, 20240130), 0, 99991231],
    ):
        np.testing.assert_array_equal(column_of(cells).values, [*range(19732, 19752), np.nan, np.nan])


@pytest.mark.parametrize("strays", [["unknown"], ["12OO"] * 2, ["<0.5", "<0.1", ">90"] * 9, ["low", "high"] * 3])
def test_any_other_stray_is_an_error_with_its_flags(strays):
    with pytest.raises(DataError, match=r"row 301.*na=.*categorical="):
        column_of([*map(str, WARM), *strays])


def test_declared_markers_and_none():
    assert np.isnan(column_of(["1.5", "0.0", "Void", "2"], na="0,void").values).tolist() == [False, True, True, False]
    assert column_of(["a", "Unknown", "b"], na=["unknown"]).values.tolist() == [0, MISSING, 1]
    assert np.isnan(column_of([1, 999], na="w=1,V=999").values).tolist() == [False, True]
    assert column_of([*WARM, -200, -200], na="none").values[-1] == -200
    assert np.isnan(column_of([*WARM, -200, -200], na=-200).values[-1])
    with pytest.raises(DataError, match="':'"):
        column_of([*map(str, WARM), ":", ":"], na="none")


@pytest.mark.filterwarnings("ignore::surefit.FitWarning")
def test_a_saved_model_knows_its_markers_in_a_single_row(tmp_path):
    table = pl.DataFrame({"a": [*WARM, -200, -200], "b": [":", ":", *map(str, WARM)], "y": RANDOM.normal(size=302)})
    surefit.fit(table, "y").save(tmp_path / "model.json")
    model = surefit.load(tmp_path / "model.json")
    assert model.predict({"a": [-200], "b": [":"]}).equals(model.predict({"a": [None], "b": [None]}))


@pytest.mark.filterwarnings("ignore::surefit.FitWarning")
def test_a_code_among_two_classes_is_no_class():
    table = {"x": RANDOM.normal(size=60), "y": [0, 1, 1, 0, -9] * 12}
    with pytest.raises(surefit.DataError, match="target"):
        surefit.fit(table, "y")
    model = surefit.fit(table, "y", na=-9)
    assert model.evaluate(table)["log_loss"] == pytest.approx(model.to_dict()["training"]["log_loss"])


def test_an_estimator_takes_a_frames_numbers_as_an_arrays():
    X, y = pl.DataFrame({"a": [*WARM, -200, -200], "g": ["u", "v"] * 151}), RANDOM.normal(size=302)
    for frame in (X, X.to_pandas()):
        assert surefit.LinearRegression().fit(frame, y).model_.result.encoding.inputs["a"].low == -200
