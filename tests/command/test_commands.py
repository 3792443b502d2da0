"""The four commands, and Python's way to the same results."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import statsmodels.formula.api as smf

import surefit

TERMS = ["intercept", "area", "age", "town[Nice]", "town[Paris]"]
THEIR_TERMS = ["Intercept", "area", "age", "town[T.Nice]", "town[T.Paris]"]
CLASSICAL = "fit homes.csv --target price --features area,age,town --errors classical"


def assert_same_table(result, reference):
    rows = {row["term"]: row for row in result["coefficients"]}
    limits = reference.conf_int()
    figures = {"estimate": reference.params, "std_error": reference.bse, "p_value": reference.pvalues}
    for key, theirs in (figures | {"low": limits[0], "high": limits[1]}).items():
        assert [rows[term][key] for term in TERMS] == pytest.approx(theirs[THEIR_TERMS].tolist(), rel=1e-6), key


def test_a_linear_fit_has_hc2_errors_or_on_request_the_classical_ones(run, homes, priced):
    reference = smf.ols("price ~ area + age + town", homes.to_pandas()).fit()
    assert_same_table(run(f"{CLASSICAL} --json").json, reference)
    errors = {row["term"]: row["std_error"] for row in priced["coefficients"]}
    assert (priced["intervals"], [errors[term] for term in TERMS]) == (
        "hc2",
        pytest.approx(reference.HC2_se[THEIR_TERMS].tolist()),
    )
    assert (priced["model"], priced["rows"]) == ("linear", {"read": 120, "used": 120})
    assert priced["training"]["r2"] == pytest.approx(reference.rsquared)
    assert priced["training"]["aic"] == pytest.approx(reference.aic + 2)  # R counts the variance too.
    assert priced["solver"]["cost"] == pytest.approx(reference.ssr / 240)


def test_a_logistic_fit_is_the_classical_one(run, homes):
    result = run("fit homes.csv --target sold --features area,age,town --json").json
    frame = homes.to_pandas().assign(sold=lambda frame: (frame.sold == "yes") * 1)
    assert_same_table(result, smf.logit("sold ~ area + age + town", frame).fit(disp=False))
    assert (result["model"], result["classes"], result["positive"]) == ("logistic", ["no", "yes"], "yes")


def test_show_repeats_the_fit(run, homes):
    fitted = run("fit homes.csv --target band --exclude price,sold --out model.json")
    assert "town[Paris]" in fitted.text
    assert fitted.err == ""
    assert run("show model.json").text == fitted.text
    assert run("show model.json --json").json == run("fit homes.csv --target band --exclude price,sold --json").json


def test_predict_gives_the_classical_interval(run, homes):
    run(f"{CLASSICAL} --out model.json")
    frame = homes.to_pandas()
    reference = smf.ols("price ~ area + age + town", frame).fit().get_prediction(frame).summary_frame(alpha=0.1)
    rows = run("predict model.json homes.csv --interval 0.9").rows
    assert list(rows[0]) == ["id", "prediction", "low", "high", "flags"]
    ours = [[float(row[key]) for key in ("prediction", "low", "high")] for row in rows]
    np.testing.assert_allclose(ours, reference[["mean", "obs_ci_lower", "obs_ci_upper"]], rtol=1e-10)


@pytest.mark.parametrize(("target", "measures"), [("price", "rmse r2"), ("sold", "log_loss accuracy auc")])
def test_evaluate_on_the_training_rows_gives_the_training_measures(run, homes, target, measures):
    training = run(f"fit homes.csv --target {target} --features area,town --out model.json --json").json["training"]
    found = run("evaluate model.json homes.csv --json").json
    assert [found[key] for key in measures.split()] == pytest.approx([training[key] for key in measures.split()])
    assert "120 rows" in run("evaluate model.json homes.csv").text


@pytest.mark.parametrize("kind", ["clone", "to_pandas", "to_arrow"])
def test_python_agrees_with_the_command(run, homes, priced, kind):
    frame = getattr(homes, kind)()
    model = surefit.fit(frame, target="price", features=["area", "age", "town"])
    assert model.to_dict()["coefficients"] == priced["coefficients"]
    predictions = model.predict(frame)
    assert type(predictions) is type(frame)
    printed = [float(row["prediction"]) for row in run("predict model.json homes.csv").rows]
    assert np.asarray(predictions["prediction"]).tolist() == printed


@pytest.mark.parametrize("command", ["fit", "predict", "evaluate", "show"])
def test_help_has_an_example(run, command):
    assert f"  surefit {command} homes." in run(f"{command} --help").text


def test_a_real_process_reads_a_pipe_and_reports_its_status(priced):
    def piped(target):
        command = f"-m surefit fit - --target {target} --features area,age,town --json".split()
        return subprocess.run([sys.executable, *command], input=Path("homes.csv").read_bytes(), capture_output=True)

    good, bad = piped("price"), piped("cost")
    assert (good.returncode, good.stderr) == (0, b"")
    assert json.loads(good.stdout)["coefficients"] == priced["coefficients"]
    assert (bad.returncode, bad.stdout, bad.stderr.count(b"\n")) == (2, b"", 1)
