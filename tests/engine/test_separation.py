"""Separation is found when a linear programme finds it, and only its terms are penalised."""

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
from scipy import sparse

import surefit
from surefit.core.block import TUNED_CELLS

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


def check_against_programme(X, y, intercept, copies=1):
    found = fit("logistic", np.tile(X, (copies, 1)), np.tile(y, copies), fit_intercept=intercept)
    blamed = named(found, "separation")
    assert bool(blamed) == bool(separated_margins(X, y, intercept))
    assert found.converged_
    free = [j for j in range(X.shape[1]) if f"x{j}" not in blamed | named(found, "collinear")]
    assert not (blamed and free and separated_margins(X[:, free], y, intercept))
    return bool(blamed)


def test_small_random_problems():
    problems = (each for each in map(random_problem, range(130)) if each[1].any())
    verdicts = [check_against_programme(*each) for each in problems]
    assert 25 < sum(verdicts) < len(verdicts) - 25


@pytest.mark.parametrize("seed", [9, 63, 84, 85, 192, 216, 279])
def test_random_problems_repeated_until_they_are_large(seed):
    X, y, intercept = random_problem(seed)
    assert check_against_programme(X, y, intercept, TUNED_CELLS // (X.size + len(y)) + 100)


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


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("rows", [SMALL, LARGE])
@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("case", [one_term, combination, rare_flag, flag_hidden_in_a_difference, overlap_at_one_value])
def test_just_the_responsible_terms_get_a_penalty_of_one(case, kind, rows, form):
    X, y, guilty = case(*make(kind, rows), [0.3] if kind == "binary" else [-0.5, 1])
    found = fit(kind, form(X), y)
    assert named(found, "separation") == {f"x{j}" for j in guilty}
    assert found.converged_
    ridge = ridge_of(X, np.isin(np.arange(6), guilty))
    assert Oracle(kind, X, y, ridge=ridge).distance(theta_of(found)) < 1e-3


def test_beside_a_column_that_separates_alone_others_are_blamed_only_if_they_separate_without_it():
    for seed in range(12):
        X = np.random.default_rng(seed).normal(size=(100, 6))
        X[:, 2] = X[:, 1] + 0.1 * X[:, 2]
        y, others = (X[:, 1] > 0.2).astype(int), np.delete(X, 1, axis=1)
        blamed = named(fit("binary", X, y), "separation")
        assert "x1" in blamed and (len(blamed) > 1) == bool(separated_margins(others, y))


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


def test_a_level_with_one_class_is_penalised_and_is_not_the_reference():
    X, y = make("binary", columns=1)
    group = np.array(list("abc"))[np.arange(len(y)) % 3]
    data = pd.DataFrame({"x": X[:, 0], "group": group, "y": np.where(group == "a", 0, y)})
    with pytest.warns(surefit.FitWarning, match=r"group\[a\]"):
        model = surefit.fit(data, "y")
    best = Oracle("binary", np.column_stack([X, group == "a", group == "c"]), data.y, ridge=np.array([0, 1, 0]))
    expected = dict(zip(["intercept", "x", "group[a]", "group[c]"], best.optimum()[:, 0], strict=True))
    assert figures(model) == pytest.approx(expected, rel=1e-8)
    assert [term for term, value in figures(model, "p_value").items() if value is None] == ["group[a]"]


def test_one_against_all_penalises_only_the_separated_class():
    X, y = make("binary", columns=2)
    y = np.where(X[:, 1] > 1.5, 2, y)
    found = fit("multinomial", X, y, multiclass="ovr")
    assert named(found, "separation") == {"x1"}
    for each in range(3):
        oracle = Oracle("binary", X, y == each, ridge=ridge_of(X, [0, each == 2]))
        assert oracle.distance(theta_of(found)[:, [each]]) < 1e-8


def test_a_circle_is_separated_by_the_squares():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)), columns=["a", "b", "noise"])
    data["y"] = data.a**2 + data.b**2 < 1
    assert not named(fit_table(data), "separation")
    model = fit_table(data, degree=2)
    assert {term for term, value in figures(model, "p_value").items() if value is None} == {"a^2", "b^2"}


@pytest.mark.parametrize("solver", ["auto", "newton", "cg", "bfgs", "lbfgs", "gd"])
def test_every_solver_rescues_alike_and_a_penalty_of_zero_is_an_error(solver):
    X, y, _ = one_term(*make("binary"), [0.3])
    oracle = Oracle("binary", X, y, ridge=ridge_of(X, np.arange(6) == 2))
    assert oracle.distance(theta_of(fit("binary", X, y, solver=solver))) < 1e-5
    with pytest.raises(surefit.SurefitError, match="separated by x2, so"):
        fit("binary", X, y, solver=solver, l2=0)


def test_a_row_of_no_weight_does_not_hide_separation():
    X, y = np.arange(8.0)[:, None], np.array([0, 0, 0, 1, 1, 1, 1, 0])
    assert not named(fit("binary", X, y), "separation")
    assert named(fit("binary", X, y, np.arange(8) < 7), "separation") == {"x0"}
