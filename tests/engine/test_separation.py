"""Separation is found when a linear programme finds it, and what the other rows determine is as in the limit."""

import numpy as np
import pandas as pd
import pytest
from engine.reference import (
    LARGE,
    SMALL,
    Oracle,
    figures,
    fit,
    fit_table,
    make,
    named,
    ridge_of,
    separated_margins,
    theta_of,
)
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit

import surefit
from surefit.core.block import LARGE_CELLS
from surefit.glm import separation

CLASSIFIERS = ["binary", "multinomial"]


def random_problem(seed):
    rng = np.random.default_rng(seed)
    rows, width, classes = int(rng.choice([6, 10, 20, 40, 80])), int(rng.integers(1, 6)), int(rng.choice([2, 2, 3, 4]))
    columns = []
    for _ in range(width):
        which = rng.integers(5)
        kinds = [rng.normal(size=rows), rng.integers(0, 2, rows), rng.integers(-2, 3, rows), rng.random(rows) < 0.15]
        columns.append([*kinds, rng.standard_cauchy(rows).round(2)][which])
    X = np.array(columns, float).T
    scores = X @ rng.normal(size=(width, classes)) * rng.choice([0.5, 2, 6]) + rng.gumbel(size=(rows, classes))
    return X, np.unique(scores.argmax(axis=1), return_inverse=True)[1], bool(rng.random() < 0.85)


def explained(X, y, **options):
    """An estimator that keeps to the goal of explaining, or None if the classes are completely separated."""
    try:
        return fit("logistic", X, y, goal="explain", **options)
    except surefit.FitError as error:
        assert "completely separated" in str(error) or "more terms than rows" in str(error)
        return None


def limit_of(X, y, intercept=True):
    """The least loss there is, under a ridge that all but vanishes."""
    oracle = Oracle("binary" if y.max() == 1 else "multinomial", X, y, ridge=1e-11, intercept=intercept)
    return oracle.cost(oracle.optimum())


def check_against_programme(X, y, intercept, copies=1):
    found = explained(np.tile(X, (copies, 1)), np.tile(y, copies), fit_intercept=intercept)
    margins = separated_margins(X, y, intercept)
    # With no intercept, nothing can decide a row of zeros.
    most = y.max() * (len(y) if intercept else X.any(axis=1).sum())
    if found is None:
        assert margins == most
        return True
    assert (margins < most or not most) and found.converged_
    statuses = [row["status"] for row in found.model_.to_dict()["coefficients"]]
    assert ("separated" in statuses) == bool(margins)
    if "collinear" not in statuses and most:
        assert found.cost_history_[-1] == pytest.approx(limit_of(X, y, intercept), abs=1e-3)
    assert np.isfinite(theta_of(found)).all()
    return bool(margins)


def test_small_random_problems():
    problems = (each for each in map(random_problem, range(130)) if each[1].any())
    verdicts = [check_against_programme(*each) for each in problems]
    assert 25 < sum(verdicts) < len(verdicts) - 25


@pytest.mark.parametrize("seed", [9, 63, 84, 85, 192, 216, 279])
def test_random_problems_repeated_until_they_are_large(seed):
    X, y, intercept = random_problem(seed)
    assert check_against_programme(X, y, intercept, LARGE_CELLS // (X.size + len(y)) + 100)


@pytest.mark.parametrize("seed", [249, 1078, 1730, 2251, 2305, 3030])
def test_problems_whose_scores_run_into_the_thousands(seed):
    assert check_against_programme(*random_problem(seed))


def one_term(X, y, cuts):
    return X, np.digitize(X[:, 2], cuts), [2]


def combination(X, y, cuts):
    return X, np.digitize(X[:, 2] - X[:, 4], cuts), [2, 4]


def rare_flag(X, y, cuts):
    X[:, 1] = 0
    X[[5, 50, 250], 1] = y[[5, 50, 250]] = 1
    return X, y, [1]


def flag_hidden_in_a_difference(X, y, cuts):
    X, y, _ = rare_flag(X, y, cuts)
    X[:, 1] += X[:, 0]
    return X, y, [0, 1]


def overlap_at_one_value(X, y, cuts):
    X[:, 1] = np.random.default_rng(0).integers(-2, 3, len(y))
    return X, np.where(X[:, 1] == 0, y, X[:, 1] > 0), [1]


@pytest.mark.parametrize(("rows", "form"), [(SMALL, np.asarray), (SMALL, sparse.csr_array), (LARGE, np.asarray)])
@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("case", [one_term, combination, rare_flag, flag_hidden_in_a_difference, overlap_at_one_value])
def test_just_the_responsible_terms_are_named(case, kind, rows, form):
    X, y, guilty = case(*make(kind, rows), [0.3] if kind == "binary" else [-0.5, 1])
    found = fit(kind, form(X), y, **({} if np.bincount(y).min() >= 30 else {"goal": "explain"}))
    assert named(found, "separation") == {f"x{j}" for j in guilty}
    assert found.converged_ and (found.l2_ > 0) == (found.goal is None)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("rows", [SMALL, LARGE])
@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("case", [rare_flag, flag_hidden_in_a_difference])
def test_the_other_terms_are_those_of_the_rows_that_are_not_separated(case, kind, rows, form):
    X, y, guilty = case(*make(kind, rows), None)
    found = explained(form(X), y)
    assert named(found, "separation") == {f"x{j}" for j in guilty}
    rest, kept = np.delete(np.arange(rows), [5, 50, 250]), [0, 2, 3, 4, 5]
    best = Oracle(kind, X[rest][:, kept], y[rest]).optimum()
    best = best - best[:, :1] * (kind == "multinomial")
    assert_allclose(theta_of(found)[3:], best[2:], atol=1e-5)


def test_a_noisy_copy_of_a_separating_column_is_neither_blamed_nor_tested():
    for seed in range(12):
        X = np.random.default_rng(seed).normal(size=(100, 6))
        X[:, 2] = X[:, 1] + 0.1 * X[:, 2]
        found = fit("binary", X, X[:, 1] > 0.2, inference=True)
        assert named(found, "separation") == {"x1"}
        assert {*figures(found.model_, "p_value").values(), *figures(found.model_, "low").values()} == {None}


def test_naming_the_terms_takes_only_a_few_narrow_fits(monkeypatch):
    X = np.random.default_rng(0).normal(size=(3000, 60))
    sizes, solve = [], separation.solve_watched
    monkeypatch.setattr(separation, "solve_watched", lambda each, start: sizes.append(each.size) or solve(each, start))
    (note,) = fit("binary", X, X.sum(axis=1) > 0).model_.notes
    assert "and other terms" in note.message
    assert 0 < len(sizes) <= 8 and max(sizes) <= 7


@pytest.mark.parametrize("rows", [SMALL, LARGE])
def test_an_overlap_of_a_few_rows_is_not_separation(rows):
    X, _ = make("binary", rows, 1)
    X = np.sort(X, axis=0)
    y = np.arange(rows) > rows // 2
    y[rows // 2 - 1] = True
    X, y = np.tile(X, (3, 1)), np.tile(y, 3)
    found = fit("binary", X, y)
    assert found.converged_ and not found.model_.notes
    assert Oracle("binary", X, y).distance(theta_of(found)) < 1e-3


def shops(rows=900, seed=0):
    """Four shops with events, and the small shops a, e and z with none."""
    rng = np.random.default_rng(seed)
    shop, x = rng.choice(list("abcdefz"), rows, p=[0.03, 0.5, 0.2, 0.1, 0.02, 0.13, 0.02]), rng.normal(3, 2, rows)
    risk = 0.5 * x - 3 + pd.Series(shop).map({"b": 0, "c": 1.5, "d": -0.5, "f": 0.4}).fillna(-99)
    return pd.DataFrame(
        {"x": x, "shop": shop, "side": rng.choice(["l", "r"], rows), "y": 1 * (rng.logistic(size=rows) < risk)}
    )


@pytest.mark.parametrize(
    "options", [{}, {"errors": "hc3"}, {"solver": "gd"}, {"solver": "cg"}, {"solver": "bfgs"}], ids=str
)
def test_levels_with_no_events_leave_the_others_as_they_are_without_them(options):
    data = shops()
    model, without = fit_table(data, **options), fit_table(data[~data.shop.isin(list("aez"))], **options)
    for name in ("estimate", "std_error", "p_value"):
        found = figures(model, name)
        assert {term: found[term] for term in figures(without)} == pytest.approx(figures(without, name), rel=1e-4)
    assert [term for term, status in figures(model, "status").items() if status] == ["shop[a]", "shop[e]", "shop[z]"]
    assert model.to_dict()["training"]["deviance"] == pytest.approx(without.to_dict()["training"]["deviance"])
    assert model.to_dict()["categories"][0]["test"] is None
    assert "firth=True" in next(note.message for note in model.notes if note.kind == "separation")


def test_a_separated_level_is_shrunk_towards_the_average_level():
    data = shops()
    found = figures(fit_table(data, features=["x", "shop"])) | {"shop[b]": 0.0}
    counts = data.shop[data.shop.isin(list("bcdf"))].value_counts()
    average = np.average([found[f"shop[{shop}]"] for shop in counts.index], weights=counts)
    for shop in "aez":
        # At the optimum, the expected events pull the level down as hard as the penalty pulls it up.
        expected = expit(found["intercept"] + found["x"] * data.x[data.shop == shop] + found[f"shop[{shop}]"]).sum()
        assert average - found[f"shop[{shop}]"] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("formula", ["x + shop", "x * shop", "shop * side", "x + shop - 1", "x + x^2 + shop + side"])
@pytest.mark.parametrize("classes", [2, 3])
def test_renaming_levels_and_classes_changes_no_prediction(formula, classes):
    data = shops()
    data["y"] = np.array(["k", "m", "n"])[
        data.y * (1 + (classes == 3) * (np.arange(len(data)) % 2) * (data.shop != "d"))
    ]
    expected = fit_table(data, None, formula=f"y ~ {formula}").predict(data)["p_m"]
    for seed in range(3):
        names = dict(zip("abcdefzlrkn", np.random.default_rng(seed).permutation(list("ABCDEFGHIxy")), strict=True))
        renamed = data.replace(names)
        assert_allclose(fit_table(renamed, None, formula=f"y ~ {formula}").predict(renamed)["p_m"], expected, atol=1e-6)


def test_one_hot_columns_behave_as_their_category_does():
    data = shops().drop(columns="side")
    columns = pd.get_dummies(data, columns=["shop"], dtype=float)
    model = fit_table(columns)
    assert named(model, "separation") == {"shop_a", "shop_e", "shop_z"} and named(model, "collinear") == {"shop_f"}
    assert_allclose(model.predict(columns)["p_1"], fit_table(data).predict(data)["p_1"], atol=1e-8)


@pytest.mark.parametrize("order", [["shop", "code"], ["code", "shop"]], ids=str)
def test_separation_does_not_spread_through_a_collinear_column(order):
    data = shops()
    data["code"] = data.shop.map(ord) ** 2
    statuses = figures(fit_table(data, features=order), "status")
    assert [term for term, status in statuses.items() if status == "separated"] == ["shop[a]", "shop[e]", "shop[z]"]


def test_a_class_that_is_apart_from_all_others_is_not_the_reference():
    X, y = make("binary", columns=2)
    apart = X[:, 1] > 1.5
    data = pd.DataFrame({"u": X[:, 0], "v": X[:, 1], "y": np.where(apart, "a", np.array(["b", "c"])[y])})
    model, rest = fit_table(data), fit_table(data[~apart], positive="c")
    rows = [row for row in model.to_dict()["coefficients"] if row["class"] == "c"]
    assert {row["term"]: row["p_value"] for row in rows} == pytest.approx(figures(rest, "p_value"))
    assert "c against b" in model.summary()


def test_one_against_all_sets_aside_only_the_separated_class():
    X, y = make("binary", columns=2)
    y = np.where(X[:, 1] > 1.5, 2, y)
    found = explained(X, y, multiclass="ovr")
    for each in range(2):
        assert Oracle("binary", X, y == each).distance(theta_of(found)[:, [each]]) < 1e-8
    assert {row["class"] for row in found.model_.to_dict()["coefficients"] if row["status"]} == {"2"}


def test_a_circle_is_separated_by_the_squares():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)), columns=["a", "b", "noise"])
    data["y"] = data.a**2 + data.b**2 < 1
    assert not named(fit_table(data), "separation")
    assert named(fit_table(data, degree=2), "separation") == {"a", "b"}


@pytest.mark.parametrize("solver", ["auto", "newton", "cg", "bfgs", "lbfgs", "gd"])
def test_every_solver_takes_the_chosen_penalty_and_a_penalty_of_zero_is_an_error(solver):
    X, y, _ = rare_flag(*make("binary"), None)
    found = fit("binary", X, y, solver=solver, scale="std")
    assert Oracle("binary", X, y, ridge=ridge_of(X, found.l2_)).distance(theta_of(found)) < 1e-5
    with pytest.raises(surefit.SurefitError, match="separated by x1, so"):
        fit("binary", X, y, solver=solver, l2=0)


def test_terms_that_a_penalty_for_each_leaves_free_are_set_aside_too():
    data = shops()
    model, without = (
        fit_table(rows, l2={"x": 50.0}, scale="none") for rows in (data, data[~data.shop.isin(list("aez"))])
    )
    assert {term: figures(model)[term] for term in figures(without)} == pytest.approx(figures(without))


def test_a_row_of_no_weight_does_not_hide_separation():
    X, y = np.arange(8.0)[:, None], np.array([0, 0, 0, 1, 1, 1, 1, 0])
    assert not named(fit("binary", X, y, inference=True), "separation")
    assert named(fit("binary", X, y, np.arange(8) < 7, inference=True), "separation") == {"x0"}
