"""A family's derivatives, the way into the solver, and that a new family is one file and one line."""

import sys
import types

import numpy as np
import pytest
import statsmodels.api as sm
from families.samples import FORMULA, design, sample
from inference.reference import column, fit
from manual.pages import DOCS, examples
from numpy.testing import assert_allclose

import surefit
from surefit import choices
from surefit.families import families_of, family_for
from surefit.glm import Penalty, Problem, fit_glm
from surefit.glm.path import fit_path
from surefit.response import Response

FAMILIES = [
    family_for(model, classes)
    for model in choices.MODELS
    for classes in (0, 2, 4)
    if any(kind.takes(classes, False) for kind in families_of(model))
]


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_the_derivatives_are_those_of_the_loss(family):
    random = np.random.default_rng(0)
    target = random.integers(family.class_count, size=50) if family.class_count else random.uniform(0.1, 0.9, 50)
    free = random.uniform(0.3, 1.5, (family.basis.shape[1], 50))

    def at(free):
        losses, derivatives = family.losses(family.basis @ free, target)
        return np.vstack([losses, family.basis.T @ derivatives])

    slopes = np.array([at(free + step[:, None]) - at(free - step[:, None]) for step in 1e-6 * np.eye(len(free))]) / 2e-6
    derivatives = at(free)[1:]
    assert_allclose(slopes[:, 0], derivatives, atol=1e-8)
    assert_allclose(
        slopes[:, 1:].T, family.combined(np.array(list(family.curvature(family.basis @ free, target)))), atol=1e-7
    )
    assert_allclose(
        family.combined(np.array(list(family.squares(derivatives)))),
        np.einsum("ai,bi->iab", derivatives, derivatives),
        atol=1e-12,
    )


def test_the_solver_takes_arrays_and_a_path_starts_warm():
    data, family = sample("poisson", offset=True), family_for("poisson", 0)
    X, y, offset = design(data), data.y.to_numpy(float), data.o.to_numpy()
    problem = Problem.of(X[:, 1:], Response(y, offset=offset), family)
    expected = sm.GLM(y, X, sm.families.Poisson(), offset=offset).fit(tol=1e-13).params
    assert_allclose(fit_glm(problem).coefficients[0, 1:], expected[1:], rtol=1e-8)
    penalties = [Penalty(l2=1.0, l1=amount) for amount in np.geomspace(100, 1, 12)]
    warm, cold = list(fit_path(problem, penalties)), [fit_glm(problem, penalty) for penalty in penalties]
    assert_allclose([each.coefficients for each in warm], [each.coefficients for each in cold], atol=1e-9)
    assert sum(each.solution.iterations for each in warm) < sum(each.solution.iterations for each in cold)


def test_a_new_family_is_one_file_and_one_line(monkeypatch, tmp_path):
    module = types.ModuleType("surefit.families.geometric")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec(examples(DOCS / "architecture.md")[0].code, vars(module))
    monkeypatch.setitem(choices.MODELS, "geometric", ("geometric.Geometric",))
    data = sample("negbin")
    fit(data, formula=FORMULA, model="geometric", errors="classical").save(tmp_path / "model.json")
    model = surefit.load(tmp_path / "model.json")
    expected = sm.GLM(data.y, design(data), sm.families.NegativeBinomial(alpha=1)).fit(tol=1e-13)
    assert_allclose(column(model.to_dict(), "estimate"), expected.params, rtol=1e-6)
    assert_allclose(column(model.to_dict(), "std_error"), expected.bse, rtol=1e-6)
    assert_allclose(model.predict(data, interval=0.9).prediction, expected.mu, rtol=1e-7)
    assert "Geometric regression" in str(model) and "exp(" in model.to_sql()
    model.report(data, tmp_path / "page.html")
    assert "Geometric regression" in (tmp_path / "page.html").read_text("utf-8")
    assert surefit.GeneralizedLinearRegression(model="geometric", l1="auto").fit(design(data)[:, 1:], data.y).converged_
