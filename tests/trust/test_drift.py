"""New rows that are unlike the fitted ones are named, and those that are alike are not."""

import warnings

import numpy as np
import pytest
from inference.reference import fit, sample

import surefit


def said(action):
    with warnings.catch_warnings(record=True, action="always") as caught:
        action()
    return " ".join(str(each.message) for each in caught if each.category is surefit.FitWarning)


def with_gaps(data, share):
    return data.assign(a=data.a.mask(np.random.default_rng(0).random(len(data)) < share))


@pytest.mark.parametrize("goal", ["explain", "predict"])
@pytest.mark.parametrize(
    ("change", "finding"),
    [
        (lambda rows: with_gaps(rows, 0.45), "a is missing in 4"),
        (lambda rows: rows.assign(b=rows.b + 12), "b averages 6"),
        (lambda rows: rows.assign(b=50.0), "b has a standard deviation of 0,"),
        (lambda rows: rows.assign(a=0.0), "a has a standard deviation of 0,"),
        (lambda rows: rows.assign(a=rows.a * 3), "a has a standard deviation of "),
        (lambda rows: rows.assign(a=rows.a / 3), "a has a standard deviation of 0.3"),
        (lambda rows: rows.assign(g=rows.g.mask(rows.index % 2 == 0, "q")), "g is 'q' in 6"),
    ],
)
def test_a_change_is_named_on_enough_rows(goal, change, finding):
    model, rows = fit(with_gaps(sample("linear", 1000), 0.02), goal=goal), change(sample("linear", 400, 1))
    assert finding in said(lambda: model.predict(rows))
    assert finding in said(lambda: model.evaluate(rows))
    assert not said(lambda: model.predict(rows[:10]))


@pytest.mark.parametrize("kind", ["linear", "binary"])
def test_rows_like_the_fitted_ones_seldom_raise_an_alarm(kind):
    def rows(count, seed):
        return with_gaps(sample(kind, count, seed), 0.1).assign(
            skewed=np.random.default_rng([seed, 1]).lognormal(0, 1.5, count),
            seldom=np.random.default_rng([seed, 2]).choice([-9, 0, 30], count, p=[0.02, 0.96, 0.02]),
        )

    alarms = [
        said(lambda seed=seed: fit(rows(200, seed)).evaluate(rows((40, 3000)[seed % 2], 1000 + seed)))
        for seed in range(100)
    ]
    assert sum("unlike" in each for each in alarms) <= 3
    assert sum("worse" in each for each in alarms) <= 3


@pytest.mark.filterwarnings("ignore::surefit.FitWarning")
def test_the_table_has_the_figures_of_pandas(tmp_path):
    old, new = sample("linear", 1000), with_gaps(sample("linear", 100, 1), 0.01).assign(b=47.3)
    fit(old, test=new, missing="fill").save(tmp_path / "model.json")
    model = surefit.load(tmp_path / "model.json")
    table = model.drift(new.drop(columns="y")).set_index(["column", "measure"])
    for name, rows in (("training", old), ("new", new)):
        expected = [rows.a.isna().mean(), rows.a.mean(), rows.a.std(ddof=0), 0, rows.b.mean(), rows.b.std(ddof=0), 0]
        assert list(table[name]) == pytest.approx([*expected, (rows.g == table.level.iloc[-1]).mean()])
    assert list(table.index[table.drifted]) == [("b", "sd")]
    new.to_csv(tmp_path / "new.csv", index=False)
    assert model.evaluate(new)["drift"] == model.to_dict()["test"]["drift"]
    assert model.drift(tmp_path / "new.csv").to_dicts() == list(map(pytest.approx, model.evaluate(new)["drift"]))


@pytest.mark.filterwarnings("ignore::surefit.FitWarning")
@pytest.mark.parametrize("kind", ["linear", "binary"])
def test_a_model_that_no_longer_holds(kind):
    model, rows = fit(sample(kind, 1000)), sample(kind, 1000, 1)
    found = model.evaluate(rows)
    assert (found["verdict"], found["validation"]) == ("holds", model.to_dict()["validation"])
    assert model.evaluate(rows.assign(a=-rows.a))["verdict"] == "worse"


def test_a_spread_that_overflows_is_not_taken_for_a_constant():
    data = sample("linear")
    table = fit(data).drift(data.assign(a=data.a * 1e160)).set_index(["column", "measure"])
    assert np.isnan(table.new["a", "sd"]) and table.drifted["a", "mean"]


def test_records_are_predicted_as_a_frame_is():
    data = sample("binary")
    model, records = fit(data), data[:5].to_dict("records")
    del records[1]["a"]
    expected = model.predict(data[:5].assign(a=data.a.mask(data.index == 1)))
    assert model.predict(records)["p_1"].to_list() == pytest.approx(list(expected.p_1))
    assert model.predict(records[0])["p_1"][0] == model.predict(records[:1])["p_1"][0] == pytest.approx(expected.p_1[0])
    assert model.predict(records[0] | {"g": "new"})["flags"][0] == "unseen: g"
