"""What a formula computes, against NumPy, pandas and patsy, and what it says of forms that it lacks."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from inference.reference import by_term, fit, summary
from numpy.testing import assert_allclose

import surefit
from surefit.tables import Column, ColumnType
from surefit.terms import date_parts
from surefit.terms.grammar import Syntax
from surefit.terms.level_names import natural_order


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({name: random.uniform(1, 3, 400) for name in "abcy"})
    seconds = pd.to_timedelta(random.integers(0, 3 * 365 * 86_400, 400), "s")
    return frame.assign(
        g=random.choice(list("pqr"), 400), k=random.integers(1, 4, 400), day=pd.Timestamp("2022-01-01") + seconds
    )


@pytest.mark.parametrize(
    ("term", "values"),
    [
        ("I(a / b)", lambda d: d.a / d.b),
        ("I(a - b * c)", lambda d: d.a - d.b * d.c),
        ("I(-a^2 + 2^b)", lambda d: -(d.a**2) + 2**d.b),
        ("I(a^-0.5)", lambda d: d.a**-0.5),
        ("I((a - 2)^3)", lambda d: (d.a - 2) ** 3),
        ("I(a > 2)", lambda d: d.a > 2),
        ("I(a > 2 & b <= c | k == 3)", lambda d: (d.a > 2) & (d.b <= d.c) | (d.k == 3)),
        ("I((a > 2) * (a - 2))", lambda d: np.maximum(d.a - 2, 0)),
        ("I(g == 'q')", lambda d: d.g == "q"),
        ("I(day >= '2023-06-01')", lambda d: d.day >= "2023-06-01"),
        ("log10(a + 1e-3)", lambda d: np.log10(d.a + 1e-3)),
        ("log2(a)", lambda d: np.log2(d.a)),
        ("abs(a - 2)", lambda d: abs(d.a - 2)),
        ("sin(2 * pi * a)", lambda d: np.sin(2 * np.pi * d.a)),
        ("cos(a)", lambda d: np.cos(d.a)),
        ("year(day)", lambda d: d.day.dt.year),
    ],
)
def test_a_term_is_the_column_that_it_describes(data, term, values, tmp_path):
    model, plain = fit(data, formula=f"y ~ {term}"), fit(data.assign(z=1.0 * values(data)), formula="y ~ z")
    assert_allclose(model.coefficients.estimate, plain.coefficients.estimate, 1e-9)
    model.save(tmp_path / "model.json")
    assert_allclose(surefit.load(tmp_path / "model.json").predict(data).prediction, model.predict(data).prediction)


@pytest.mark.parametrize(("part", "own"), [("month", "month"), ("weekday", "day_of_week"), ("hour", "hour")])
def test_a_part_of_a_date_is_a_category(data, part, own):
    reference = smf.ols("y ~ C(z)", data.assign(z=getattr(data.day.dt, own))).fit()
    assert_allclose(fit(data, formula=f"y ~ {part}(day)").coefficients.estimate, reference.params, atol=1e-12)


def test_the_parts_of_every_day_and_of_the_edges_of_hours():
    days = pd.date_range("1700-01-01", "2250-01-01")
    hours = pd.date_range("1969-12-01", periods=20_000, freq="h")
    for moments in (days, days - pd.Timedelta(seconds=1), hours, hours - pd.Timedelta(milliseconds=2)):
        since = moments.to_numpy("datetime64[us]").astype(np.int64) / 86_400e6
        expected = [moments.year, moments.month, moments.day_of_week + 1, moments.hour]
        assert np.array_equal([part(since) for part in date_parts.PARTS.values()], expected)


def test_orthogonal_polynomials_are_those_of_r():
    frame = pd.DataFrame({"x": np.arange(1.0, 6), "y": [1.0, 3, 2, 5, 9]})
    # R's contr.poly(5), which is poly(1:5, 3).
    basis = np.array([[-2, -1, 0, 1, 2], [2, -1, -2, -1, 2], [-1, 2, 0, -2, 1]]) / np.sqrt([[10], [14], [10]])
    assert_allclose(fit(frame, formula="y ~ poly(x, 3)").coefficients.estimate, [4, *basis @ frame.y])


@pytest.mark.parametrize(
    ("left", "fitted", "undone"),
    [
        ("I(y - a)", lambda d: d.y - d.a, lambda v: v),
        ("I(y / 1000)", lambda d: d.y / 1000, lambda v: v),
        ("log(y + 1)", lambda d: np.log(d.y + 1), np.expm1),
        ("log10(y)", lambda d: np.log10(d.y), lambda v: 10**v),
        ("log(y / c)", lambda d: np.log(d.y / d.c), np.exp),
    ],
)
def test_a_computed_target(data, left, fitted, undone):
    model, reference = fit(data, formula=f"{left} ~ a + b"), smf.ols("z ~ a + b", data.assign(z=fitted(data))).fit()
    assert_allclose(model.predict(data[["a", "b"]]).prediction, undone(reference.fittedvalues))
    assert model.evaluate(data)["rmse"] == pytest.approx(model.measures.training.rmse)


def test_a_comparison_as_the_target_is_two_classes(data):
    reference = smf.logit("z ~ a", data.assign(z=1 * (data.y > 2))).fit(disp=0)
    assert_allclose(fit(data, formula="I(y > 2) ~ a").coefficients.estimate, reference.params)


def test_an_offset_in_the_formula(data):
    model = fit(data, formula="k ~ a + offset(log(b))", model="poisson")
    reference = smf.poisson("k ~ a", data, exposure=data.b).fit(disp=0)
    assert_allclose(model.predict(data).prediction, reference.predict())


@pytest.mark.parametrize(
    "options", [{"formula": "y ~ a * C(k, ref=2)"}, {"formula": "y ~ a * factor(k)", "reference": {"k": 2}}]
)
def test_a_reference_level(data, options):
    reference = smf.ols("y ~ a * C(k, Treatment(2))", data).fit().params
    found = by_term(summary(data, **options))
    assert list(found) == ["intercept", "a", "k[1]", "k[3]", "a*k[1]", "a*k[3]"]
    assert found["a*k[3]"] == pytest.approx(reference["a:C(k, Treatment(2))[T.3]"])


def test_a_reference_class_changes_no_prediction(data):
    plain, chosen = (fit(data, formula="g ~ a", reference=each) for each in (None, "g=r"))
    assert set(chosen.coefficients["class"]) == {"p", "q"}
    assert_allclose(chosen.predict(data).p_q, plain.predict(data).p_q)
    assert chosen.test("p/a = 0").p_value == pytest.approx(plain.test("r/a = 0").p_value)


@pytest.mark.parametrize(
    ("formula", "advice"),
    [
        ("bs(a, df=4)", r"ns\(x, 4\)"),
        ("np.log(a)", r"Write log\(x\)"),
        ("a + (1 | g)", r"y ~ x \| group"),
        ("C(g, Treatment('q'))", "ref=2"),
        ("relevel(g, 'q')", "ref=2"),
        ("a / g", r"a \+ a:b"),
        ("a %in% g", "a:b"),
        ("a > 2", r"inside I\(\)"),
        ("I(1 < a < 2)", "with &"),
        ("Q('a')", "backticks"),
        ("log(a, 10)", "log10"),
        ("ns(a, knots=2)", "quantiles"),
        ("month(a)", "not a date"),
        ("I(g == 'z')", "not a level"),
        ("C(k, ref=9)", "not a level"),
        ("a | g | b ~ c", "Instruments"),
    ],
)
def test_a_form_that_it_lacks_gets_the_nearest(data, formula, advice):
    with pytest.raises(surefit.SurefitError, match=advice):
        fit(data, formula=f"y ~ {formula}")


SIGNS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, ">": np.greater, "<=": np.less_equal}


def random_arithmetic(random, columns, depth):
    """Its text, with every bracket, and its values."""
    if not depth:
        name = str(random.choice(list(columns)))
        return name, columns[name]
    (left, first), (right, second) = (random_arithmetic(random, columns, random.integers(depth)) for _ in "lr")
    sign = str(random.choice([*SIGNS, "^", "negative", "sin", "abs", "number"]))
    if sign in SIGNS:
        return f"({left}) {sign} ({right})", 1.0 * SIGNS[sign](first, second)
    others = {
        "^": (f"({left})^2", first**2),
        "negative": (f"-({left})", -first),
        "number": (f"3 - ({left})", 3 - first),
    }
    return others.get(sign) or (f"{sign}({left})", getattr(np, sign)(first))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_random_arithmetic_has_its_value_and_its_name_reads_back(data):
    def parsed(text):
        return Syntax(f"I({text}) ~ 1").target

    random, columns = np.random.default_rng(0), {name: data[name].to_numpy() for name in "abc"}
    typed = {name: Column(ColumnType(name, "number"), values) for name, values in columns.items()}
    for _ in range(500):
        text, expected = random_arithmetic(random, columns, 4)
        values = parsed(text).of(typed)
        assert_allclose(values[~np.isnan(values)], expected[~np.isnan(values)], 1e-9, err_msg=text)
        assert "/" in text or not np.isnan(values).any()
        assert parsed(parsed(text).spelling) == parsed(text)


def test_random_junk_in_arithmetic_is_fitted_or_refused(data):
    random, fitted = np.random.default_rng(0), 0
    pieces = [*"aabbkg+-*/^><&|(),2", "==", "'q'", "day", "log(", "month(", "ns(", "1e400", "ref=", "0", "pi", "y"]
    for _ in range(1500):
        inner = " ".join(random.choice(pieces, random.integers(1, 5)))
        shape = random.choice(
            ["y ~ I({})", "y ~ C({})", "I({}) ~ c", "y ~ c | {}", "y ~ c + offset({})", "y ~ poly({}, 2)"]
        )
        try:
            fitted += bool(summary(data[:60], formula=shape.format(inner), inference=False))
        except surefit.SurefitError:
            continue
    assert 50 < fitted < 700


@pytest.mark.parametrize(
    "levels",
    [
        ["<25", "25-29", "30-119", "120+"],
        ["under 5", "5 to 9", "10 to 14", "over 14", "unknown"],
        ["$0-$999", "$1,000-$4,999", "$20,000+"],
        ["week 2", "week 10"],
        ["a", "b", "c"],
    ],
)
def test_levels_in_their_natural_order(levels):
    assert [sorted(levels)[place] for place in natural_order(sorted(levels))] == levels


def test_the_natural_order_keeps_the_reference(data):
    bands = data.assign(band=np.resize(["<25", "25-29", "30-119", "120+"], len(data)))
    assert list(fit(bands, formula="y ~ band").coefficients.term)[1:] == ["band[<25]", "band[25-29]", "band[30-119]"]
