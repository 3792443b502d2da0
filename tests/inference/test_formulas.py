"""Formulas: what each operator means, their limits and faults, and a property test of the parser."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from inference.reference import by_term, column, fit, summary
from numpy.testing import assert_allclose

import surefit
from surefit.terms.formula import Expansion
from surefit.terms.grammar import MOST_LENGTH, Syntax
from surefit.terms.tokens import MOST_NESTING


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    numbers = {name: random.uniform(1, 3, 150) for name in "abcy"}
    levels = {"g": ["p", "q", "r"], "h": ["u", "v"], "k": [10, 20, 30]}
    return pd.DataFrame(numbers | {name: random.choice(each, 150) for name, each in levels.items()})


@pytest.mark.parametrize(
    ("formula", "terms"),
    [
        ("1", "intercept"),
        ("a + b + a", "intercept a b"),
        ("a:b + c", "intercept c a*b"),
        ("a*b", "intercept a b a*b"),
        ("a*b - a", "intercept b a*b"),
        ("a*b - b:a", "intercept a b"),
        ("a + a^2 + I(a^3) + a**4", "intercept a a^2 a^3 a^4"),
        ("(a + b + c)^2", "intercept a b c a*b a*c b*c"),
        ("(a + b):c", "intercept a*c b*c"),
        ("a - 1", "a"),
        ("0 + a", "a"),
        ("-1 + a", "a"),
        (". - b - g - k", "intercept a c h[v]"),
        ("C(k)", "intercept k[20] k[30]"),
        (". - k + C(k) - a - b - c - g - h", "intercept k[20] k[30]"),
        ("log(a) + log1p(b) + sqrt(c) + exp(a) + log(a)^2", "intercept log(a) log1p(b) sqrt(c) exp(a) log(a)^2"),
        ("a*h", "intercept a h[v] a*h[v]"),
        ("a:h", "intercept a*h[u] a*h[v]"),
        ("C(h) + a*h - h - a:h", "intercept a"),
        (". - C(g) - a - b - c - k", "intercept h[v]"),
    ],
)
def test_terms(data, formula, terms):
    assert list(by_term(summary(data, formula=f"y ~ {formula}"))) == terms.split()


@pytest.mark.parametrize("intercept", ["", " - 1"])
@pytest.mark.parametrize(
    "formula",
    [
        "a*g",
        "a:g",
        "g + a:g",
        "a + a:g",
        "g*h",
        "g:h",
        "g + g:h",
        "a*g*h",
        "a:g:h",
        "a:g + a:h",
        "a*b*g",
        "(g + h + C(k))**2",
        "g:h + g:C(k)",
        "g + h + a:b",
        "log(a)*h + sqrt(b):exp(c)",
    ],
)
def test_fits_are_those_of_statsmodels(data, formula, intercept):
    formula = f"y ~ {formula}{intercept}"
    model = fit(data, formula=formula)
    reference = smf.ols(re.sub(r"(log|sqrt|exp)", r"np.\1", formula), data).fit()
    assert_allclose(model.predict(data).prediction, reference.fittedvalues)
    assert np.isfinite(column(model.to_dict(), "std_error")).sum() == len(data) - reference.df_resid


@pytest.mark.parametrize(("name", "function", "inverse"), [("log1p", np.log1p, np.expm1), ("sqrt", np.sqrt, np.square)])
def test_a_transformed_target_is_predicted_in_its_own_units(data, name, function, inverse):
    plain = fit(data.assign(y=function(data.y)), formula="y ~ a").predict(data).prediction
    assert_allclose(fit(data, formula=f"{name}(y) ~ a").predict(data).prediction, inverse(plain))


def test_backticks_take_any_name(data):
    odd = data.rename(columns={"y": "price ($)", "a": "a ~ b + 1", "b": "tick`s", "c": "2"})
    result = summary(odd, formula="log(`price ($)`) ~ `a ~ b + 1` + `tick``s`:`2`")
    assert list(by_term(result)) == ["intercept", "a ~ b + 1", "tick`s*2"]


@pytest.mark.parametrize(
    "marked",
    [
        "y |a",
        "y ~ |",
        "y ~ a + |+ b",
        "y ~ a |b",
        "y ~ (a + b|",
        "y ~ a|)",
        "y ~ a^|b",
        "y ~ a^|0.5",
        "y ~ a + |nowhere",
        "y ~ a + |y",
        "y ~ |tan(a)",
        "y ~ log(a + |)",
        "y ~ |__import__('os')",
        "y ~ a + |`b",
        "y ~ a |~ b",
    ],
)
def test_a_fault_is_pointed_at(data, marked):
    place = len(marked.partition("|")[0].rstrip()) if marked.endswith("|") else marked.index("|")
    with pytest.raises(surefit.SurefitError, match=f"character {place + 1}\\b") as caught:
        fit(data, formula=marked.replace("|", ""))
    assert str(caught.value).splitlines()[-1] == " " * (2 + place) + "^"


@pytest.mark.parametrize(
    ("formula", "reason"),
    [
        ("a" + " + a" * MOST_LENGTH, "limit"),
        ("(" * 2000 + "a" + ")" * 2000, f"{MOST_NESTING} deep"),
        ("log(" * 2000 + "a" + ")" * 2000, f"{MOST_NESTING} deep"),
        ("a^20:a^20", "degree"),
        (":".join(["(" + " + ".join(f"a^{i}:b^{j}" for i in range(1, 16) for j in range(1, 16)) + ")"] * 2), "terms"),
        ("(a + b - 1)", "outside all brackets"),
        ("(0 + a) + b", "outside all brackets"),
        ("log(g)", "category"),
        ("log(log(log(a)))", "finite"),
    ],
    ids=range(9),
)
def test_limits(data, formula, reason):
    with pytest.raises(surefit.SurefitError, match=reason):
        fit(data, formula=f"y ~ {formula}")


NAMES = {"a": "a", "b": "b", "log(a)": "log(a)", "`c d`": "c d"}


def random_expression(random, depth):
    """Its text, how tightly it binds, and its terms as sorted tuples of names."""
    if not depth or random.random() < 0.2:
        text, power = str(random.choice(list(NAMES))), random.choice([1, 1, 2])
        return text + "^2" * (power - 1), 3, {(NAMES[text],) * power}
    operator = random.choice(list("++-*:"))
    binding = {"+": 0, "-": 0, "*": 1, ":": 2}[operator]
    (left, left_binding, first), (right, right_binding, second) = (random_expression(random, depth - 1) for _ in "lr")
    products = {tuple(sorted(a + b)) for a in first for b in second}
    terms = {"+": first | second, "-": first - second, "*": first | second | products, ":": products}[operator]
    left, right = f"({left})" if left_binding < binding else left, f"({right})" if right_binding <= binding else right
    return " ".join([left, operator, right]) if random.random() < 0.5 else left + operator + right, binding, terms


def test_random_formulas_expand_as_sets_of_products():
    random = np.random.default_rng(0)
    for _ in range(500):
        text, _, expected = random_expression(random, 3)
        effects = Expansion(Syntax(f"y ~ {text}"), str, lambda taken: (), lambda name: False).formula.effects
        found = [tuple(sorted(v.name for v, power in each.factors for _ in range(power))) for each in effects]
        assert sorted(found) == sorted(expected), text


def test_random_junk_is_fitted_or_refused(data):
    random, fitted = np.random.default_rng(0), 0
    pieces = [*"aabgh++-*:^.()012~` ", "log(", "C(", "I(", "exp(", "**", "k", "y", "²", "\n", "\0", "é", "'", "99"]
    for _ in range(800):
        formula = random.choice(["y ~ ", "y ~ a", "log(y) ~ g", ""]) + "".join(
            random.choice(pieces, random.integers(7))
        )
        try:
            fitted += bool(summary(data[:40], formula=str(formula), inference=False)["coefficients"])
        except surefit.SurefitError:
            continue
    assert 25 < fitted < 500
