"""What `plot` draws, against independent answers."""

import polars as pl
import pytest
import statsmodels.api as sm
from matplotlib import pyplot
from sklearn.metrics import auc, roc_auc_score

import surefit

pytestmark = pytest.mark.filterwarnings("ignore::surefit.FitWarning")


@pytest.fixture(scope="module")
def linear(homes):
    return surefit.fit(homes, "price", features=["area", "age"])


@pytest.fixture(scope="module")
def reference(homes):
    return sm.OLS(homes["price"].to_numpy(), sm.add_constant(homes.select("area", "age").to_numpy())).fit()


def test_it_draws_on_the_axes_given(homes, linear, reference):
    _, ax = pyplot.subplots()
    assert linear.plot("residuals", homes, ax=ax) is ax
    assert ax.lines[0].get_ydata() == pytest.approx(reference.get_influence().resid_press)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Predicted price", "Actual − predicted")


def test_other_rows_get_the_models_own_predictions(homes, linear):
    changed = homes.with_columns(pl.col("price") + 1)
    drawn = linear.plot("predicted", changed).lines[0].get_xdata()
    assert drawn == pytest.approx(linear.predict(changed)["prediction"].to_numpy())


def test_influence_is_statsmodels(homes, linear, reference):
    ax, influence = linear.plot("influence", homes), reference.get_influence()
    assert ax.lines[0].get_xdata() == pytest.approx(influence.hat_matrix_diag)
    assert ax.lines[0].get_ydata() == pytest.approx(influence.resid_studentized_internal)
    assert ax.get_legend().get_texts()[0].get_text() == f"Row {influence.cooks_distance[0].argmax() + 1}"


def test_an_effects_band_is_the_interval_of_the_mean(homes, reference):
    ax = surefit.fit(homes, "price", features=["area", "age"], errors="classical").plot("effect", homes, feature="age")
    ages, curve = ax.lines[0].get_data()
    expected = reference.get_prediction([[1, homes["area"].mean(), age] for age in ages])
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert curve == pytest.approx(expected.predicted_mean)
    assert (band.min(), band.max()) == pytest.approx((expected.conf_int().min(), expected.conf_int().max()))


def test_the_roc_curve_encloses_the_auc(homes):
    model = surefit.fit(homes[:80], "sold", features=["area", "age"])
    alarms, hits = model.plot("roc", homes[80:]).lines[0].get_data()
    expected = roc_auc_score(homes[80:]["sold"] == "yes", model.predict(homes[80:])["p_yes"])
    assert auc(alarms, hits) == pytest.approx(expected)


def test_the_boundary_lies_at_the_threshold(homes):
    model = surefit.fit(homes, "sold", features=["area", "age"], degree=2, threshold=0.3)
    points = model.plot("boundary", homes).collections[-1].get_paths()[0].vertices
    assert model.predict(pl.DataFrame(points, ["area", "age"]))["p_yes"].to_numpy() == pytest.approx(0.3, abs=1e-3)


def test_the_penalty_curve_is_that_of_separate_fits(homes, linear):
    training, outside = linear.plot("penalty", homes).lines[:2]
    expected = surefit.fit(homes, "price", features=["area", "age"], l2=training.get_xdata()[9]).to_dict()
    assert training.get_ydata()[9] == pytest.approx(expected["training"]["rmse"])
    assert outside.get_ydata()[9] == pytest.approx(expected["validation"]["rmse"])


def test_the_descent_ends_at_the_centre_of_the_contours(homes):
    model = surefit.fit(homes, "sold", features=["area"], solver="gd", l2=3)
    steps, _, optimum = model.plot("contours", homes).lines
    assert steps.get_xydata()[-1] == pytest.approx(optimum.get_xydata()[0], rel=1e-4)


@pytest.mark.parametrize(
    ("kind", "feature", "cause"),
    [
        ("roc", None, "for logistic models"),
        ("learning_rates", None, "solver='gd'"),
        ("learning_curve", None, "rows that the model was fitted to"),
        ("pie", None, "The charts are"),
        ("effect", "size", "area and age"),
        ("qq", "age", "take a feature"),
    ],
)
def test_a_chart_that_cannot_apply_is_refused(homes, linear, kind, feature, cause):
    with pytest.raises(surefit.SurefitError, match=cause):
        linear.plot(kind, homes[:50], feature=feature)
    assert pyplot.get_fignums() == []


def test_a_legend_has_every_name_and_no_guide(homes):
    data = homes.with_columns(band="_" + pl.col("band"))
    legend = surefit.fit(data, "band ~ area").plot("roc", data).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["_low", "_mid", "_top"]
