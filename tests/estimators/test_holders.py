"""A column gets one type, whichever library holds it and whichever way it comes in."""

from datetime import timedelta

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from holders import COLUMNS, HOLDERS, draw, in_arrow
from numpy.testing import assert_allclose, assert_array_equal

import surefit
from surefit.estimators.columns import typed_columns

pytestmark = pytest.mark.filterwarnings("ignore::surefit.FitWarning")


def with_target(X, y):
    if isinstance(X, pa.Table):
        return X.append_column("y", pa.array(y))
    if isinstance(X, pl.DataFrame):
        return X.with_columns(y=y)
    return X | {"y": y} if isinstance(X, dict) else X.assign(y=y)


def predictions(model, X):
    return np.asarray(model.predict(X)["prediction"])


def in_sql(model, table):
    with duckdb.connect(config={"threads": 1}) as database:
        database.register("data", table)
        return database.execute(model.to_sql()).fetchnumpy()["prediction"]


@pytest.mark.parametrize("name", COLUMNS)
def test_every_holder_and_way_in_gives_the_same_model(name):
    values, y = draw(name, 60, seed=0)
    new, _ = draw(name, 12, seed=1)
    X = HOLDERS["polars"](name, values)
    reference = surefit.fit(with_target(X, y), target="y", features=[name], l2=1.0)
    learnt, expected = reference.result.encoding.inputs[name], predictions(reference, HOLDERS["polars"](name, new))
    assert (learnt.type.kind, learnt.type.levels) == (COLUMNS[name].kind, COLUMNS[name].levels)
    assert learnt.missing >= values.count(None) > 0
    for holder, hold in HOLDERS.items():
        X, later = hold(name, values), hold(name, new)
        estimator = surefit.LinearRegression(l2=1.0).fit(X, y)
        assert_allclose(estimator.predict(later), expected, rtol=1e-9, err_msg=holder)
        for model in (estimator.model_, surefit.fit(with_target(X, y), target="y", features=[name], l2=1.0)):
            found = model.result.encoding.inputs[name]
            assert (found.type, found.missing) == (learnt.type, learnt.missing), holder
            assert_allclose(predictions(model, later), expected, rtol=1e-9, err_msg=holder)
        if holder == "objects":
            assert_allclose(in_sql(estimator.model_, pa.table({name: in_arrow(name, new)})), expected, rtol=1e-9)


@pytest.mark.parametrize("name", COLUMNS)
def test_long_columns_and_single_rows_are_typed_alike(name):
    values, _ = draw(name, 2500, seed=2)
    expected = typed_columns(HOLDERS["polars"](name, values), [name])[name]
    assert (expected.type.kind, expected.type.levels) == (COLUMNS[name].kind, COLUMNS[name].levels)
    for holder, hold in HOLDERS.items():
        if holder.startswith("dict"):
            continue
        found = typed_columns(hold(name, values), [name])[name]
        assert found.type == expected.type, holder
        assert_array_equal(found.values, expected.values, holder)
        for row in (values.index(None), values.index(COLUMNS[name].values[0])):
            alone = typed_columns(hold(name, [values[row]]), [name], [expected.type])[name]
            assert_array_equal(alone.values, expected.values[row : row + 1], holder)


def test_an_estimator_matches_a_new_spelling_as_its_model_and_sql_do():
    estimator = surefit.LinearRegression().fit(pd.DataFrame({"g": ["web", "shop", "shop"] * 4}), [5, 1, 2] * 4)
    new = pd.DataFrame({"g": ["Web", " web", "SHOP"]})
    for found in (estimator.predict(new), predictions(estimator.model_, new), in_sql(estimator.model_, new)):
        assert_allclose(found, [5, 5, 1.5])


@pytest.mark.parametrize(
    ("cells", "same"),
    [
        ([1, "2.5", np.float32(4), None, "NA"], [1, 2.5, 4, None, None]),
        ([True, 1, "a", 2.0, "b"], ["True", "1", "a", "2", "b"]),
        ([pd.Timedelta("1D"), timedelta(hours=6), np.timedelta64(2, "D"), pd.NaT], [1, 0.25, 2, None]),
    ],
)
def test_a_mixture_of_objects(cells, same):
    found = typed_columns(pd.DataFrame({"v": pd.Series(cells, dtype=object)}), ["v"])["v"]
    expected = typed_columns(pl.DataFrame({"v": same}, strict=False), ["v"])["v"]
    assert (found.type.kind, found.type.levels) == (expected.type.kind, expected.type.levels)
    assert_array_equal(found.values, expected.values)


def test_periods_and_bins_survive_conversion():
    frame = pd.DataFrame({"week": pd.period_range("2024", periods=6, freq="W"), "bin": pd.cut(range(6), [-1, 3, 10])})
    expected = typed_columns(frame, list(frame))
    # An older polars cannot hold periods at all.
    in_polars = [pl.from_pandas(frame[["week"]])] if hasattr(pl, "Extension") else []
    for X in (pa.Table.from_pandas(frame), *in_polars):
        for name, found in typed_columns(X, list(frame)[: X.shape[1]]).items():
            assert found.type == expected[name].type
            assert_array_equal(found.values, expected[name].values)


@pytest.mark.parametrize("hold", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_booleans_are_0_and_1_in_a_matrix_and_levels_in_a_table(hold):
    rng = np.random.default_rng(0)
    columns, y = {"x": rng.normal(size=40), "b": rng.random(40) < 0.5}, rng.normal(size=40)
    for degree in (1, 2):
        found = surefit.LinearRegression(l2=1.0, degree=degree).fit(hold(columns), y)
        plain = surefit.LinearRegression(l2=1.0, degree=degree).fit(np.column_stack([*columns.values()]), y)
        assert_allclose(found.coef_, plain.coef_)
        assert_allclose(predictions(found.model_, hold(columns)), found.predict(hold(columns)))
    found = surefit.LinearRegression().fit(hold(columns | {"g": ["u", "v"] * 20}), y)
    assert list(found.term_names_) == ["x", "b[False]", "b[True]", "g[u]", "g[v]"]


@pytest.mark.parametrize("hold", [pd.DataFrame, pl.DataFrame])
def test_dates_such_as_20240131_are_dates_in_a_frame_of_numbers(hold):
    days = [20231230, 20231231, 20240101, 20240102]
    assert_allclose(surefit.LinearRegression().fit(hold({"sale_date": days}), [1, 2, 3, 4]).coef_, [1])
    for other in (20230229, 20231301, 20230100, 20230101.5):
        X = hold({"sale_date": np.array([*days, other])})
        assert typed_columns(X, ["sale_date"])["sale_date"].type.kind == "number"


def test_text_that_is_read_as_numbers_gets_a_warning_and_categorical_codes_stay_codes():
    X, y = pd.DataFrame({"zip": ["01", "02", "10"] * 3}), [1, 5, 2] * 3
    with pytest.warns(surefit.FitWarning, match="zip is text, and was read as numbers"):
        assert list(surefit.LinearRegression().fit(X, y).term_names_) == ["zip"]
    assert list(surefit.LinearRegression().fit(X.astype("category"), y).term_names_) == [
        f"zip[{code}]" for code in ("01", "02", "10")
    ]


@pytest.mark.parametrize("hold", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "1", "2", "many"], "'many' in row 4 .* make it categorical in X"),
        ([1.0, 1.0, np.inf, None], "infinite value 'inf' in row 3"),
        ([[1], [2], [3], [4]], "holds lists"),
    ],
)
def test_a_faulty_column_is_refused_with_its_row(hold, cells, message):
    with pytest.raises(surefit.DataError, match=message):
        surefit.LinearRegression().fit(hold({"v": cells, "g": list("uvuv")}), [1, 2, 3, 4])


@pytest.mark.parametrize("index", [[4, 2, 0, 1, 3, 5], [4, 2, 0, 1, 3, 9]])
def test_a_dict_of_series_is_matched_by_index(index):
    x = pd.Series([1.0, 2, 4, 8, 16, 32])
    columns = {"x": x, "g": pd.Series(list("uvuvvu"), index, "category"), "y": pd.Series(x.values[::-1] ** 2, index)}
    frame = pd.DataFrame(columns)
    found, expected = (surefit.fit(data, target="y") for data in (columns, frame))
    assert_allclose(predictions(found, columns), predictions(expected, frame))
    y = np.arange(len(frame))
    assert_allclose(*(surefit.LinearRegression(l2=1.0).fit(X, y).predict(X) for X in (columns, frame)))


def test_series_with_repeated_labels_must_share_their_index():
    x = pd.Series([1.0, 2, 4, 8], [0, 0, 1, 2])
    assert_allclose(predictions(surefit.fit({"x": x, "y": 2 * x}, target="y"), {"x": x}), 2 * x)
    with pytest.raises(surefit.DataError, match="'x' and 'y' cannot be matched by their indexes"):
        surefit.fit({"x": x, "y": x[::-1]}, target="y")


@pytest.mark.parametrize("hold", [pd.DataFrame, pl.DataFrame])
def test_a_frame_without_rows_is_refused(hold):
    X = hold({"g": list("uvuv")})
    with pytest.raises(surefit.DataError, match="no rows"):
        surefit.LinearRegression().fit(X, [1, 2, 3, 5]).predict(X[:0])
