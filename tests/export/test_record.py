"""One record, scored by itself, against its row in a table."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import surefit


def table():
    random = np.random.default_rng(0)
    data = pd.DataFrame(
        {"a": random.lognormal(size=400), "b": random.normal(size=400), "year": random.integers(1, 4, 400)}
    )
    data = data.assign(g=random.choice(["x", "y", "missing"], 400), flag=data.b > 0.5, e=random.uniform(1, 3, 400))
    score = data.b + random.normal(size=400)
    data = data.assign(amount=np.exp(score), count=random.poisson(np.exp(score / 2)), sign=score > 0)
    data = data.assign(grade=np.digitize(score, [-1, 1]), word=np.where(score > 0, "up", "down"))
    return data.assign(a=data.a.mask(random.random(400) < 0.1), g=data.g.mask(random.random(400) < 0.1))


MODELS = {
    "log target": ("log(amount)", {}),
    "poisson": ("count", {"exposure": "e"}),
    "booleans": ("sign", {"threshold": 0.3}),
    "probit": ("word", {"model": "probit"}),
    "multinomial": ("grade", {"model": "logistic"}),
    "one-vs-all": ("grade", {"model": "logistic", "multiclass": "ovr"}),
    "ordinal": ("grade", {"model": "ordinal"}),
}


@pytest.mark.filterwarnings("ignore::surefit.FitWarning")
@pytest.mark.parametrize("name", MODELS)
def test_a_record_gets_its_row_of_the_table(name):
    (target, options), data = MODELS[name], table()
    model = surefit.fit(
        data, formula=f"{target} ~ log(a) + ns(b, 2) + g * b + C(year) + flag", missing="fill", **options
    )
    new = data[:30].astype({"g": object})
    new.loc[0, "g"], new.loc[1, "g"], new.loc[2, "b"], new.loc[3, "a"], new.loc[4, "b"] = "z", " X", 99, -1, np.nan
    whole, quick = model.predict(new), 0
    for row in range(len(new)):
        alone, record = new.iloc[[row]], new.iloc[row].to_dict()
        if row != 3:  # With no prediction beside others, a column of labels has another type.
            pd.testing.assert_frame_equal(model.predict(alone), whole.iloc[[row]], rtol=1e-10, check_dtype=False)
        assert_frame_equal(model.predict(record), model.predict(pl.from_pandas(new))[row], check_dtypes=row != 3)
        quick += model._records.predict(record) is not None
    assert quick >= 24
    assert model.predict(new[6:7]).dtypes.equals(model.predict(new[6:8]).dtypes)
    assert model.predict(pl.from_pandas(new[6:7])).schema == model.predict(pl.from_pandas(new[6:8])).schema


@pytest.mark.filterwarnings("ignore:Left out of the fit as identifying:surefit.FitWarning")
def test_a_record_keeps_its_identifier_and_its_errors():
    data = table().assign(id=np.arange(400))
    model = surefit.fit(data[["id", "b", "amount"]], "amount")
    assert model.predict({"id": 7, "b": 0.5})["id"].to_list() == [7]
    with pytest.raises(surefit.DataError, match="no column 'b'"):
        model.predict({"c": 1})
    with pytest.raises(surefit.DataError, match="strict"):
        model.predict({"b": 1e3}, strict=True)


@pytest.mark.parametrize("value", [-1.0, -3.0])
def test_a_record_outside_the_domain_of_a_function_has_no_prediction(value):
    found = surefit.fit(table(), "b ~ log1p(e)").predict({"e": value})
    assert found["prediction"].to_list() == [None]
    assert "undefined: e" in found["flags"][0]
