"""The page, the charts and the tables of models with s() terms, and of models whose terms were found."""

import html
import re

import numpy as np
import polars as pl
import pytest

import surefit

pytestmark = pytest.mark.filterwarnings("ignore::surefit.FitWarning")


@pytest.fixture(scope="module")
def bent():
    rng, rows = np.random.default_rng(0), 500
    a, b, t, g = *rng.uniform(-2, 2, (2, rows)), rng.uniform(0, 700, rows), rng.choice(list("pqr"), rows)
    score = np.sin(2 * a) + 0.2 * b**2 + 0.5 * a * b + 0.3 * np.sin(2 * np.pi * t / 7)
    noisy = score + 0.3 * rng.normal(size=rows)
    band = np.array(["low", "mid", "top"])[np.digitize(score + 0.5 * rng.logistic(size=rows), [-0.3, 0.8])]
    return pl.DataFrame({"a": a, "b": b, "t": t, "g": g, "y": noisy, "k": rng.poisson(np.exp(score)), "band": band})


def titles(page, kind):
    return [html.unescape(each) for each in re.findall(rf'data-chart="{kind}">\s*<h3>(.*?)</h3>', page)]


@pytest.mark.parametrize(
    ("target", "options"),
    [("y", {}), ("k", {"model": "negbin"}), ("band", {}), ("band", {"order": ["low", "mid", "top"]})],
    ids=["linear", "counts", "classes", "ordinal"],
)
def test_a_curve_and_its_band_are_those_of_the_model(bent, target, options):
    model = surefit.fit(bent, f"{target} ~ s(a) + b", **options)
    ax, frame = model.plot("curve", bent, feature="a"), model.curve("a")
    for at, own in enumerate(frame.partition_by("class") if "class" in frame.columns else [frame]):
        across, values = ax.lines[at].get_data()
        band = ax.collections[at].get_paths()[0].vertices[:, 1]
        assert values == pytest.approx(np.interp(across, own["a"], own["value"]), abs=0.01)
        assert (band.min(), band.max()) == pytest.approx((own["low"].min(), own["high"].max()), abs=0.01)


def test_a_curve_has_a_band_where_gaps_were_filled(bent):
    data = bent.with_columns(pl.when(pl.int_range(500) % 9 > 0).then("b"))
    frame = surefit.fit(data, "y", features=["a", "b"], goal="predict").curve("a")
    assert (frame["low"] < frame["value"]).all()


def test_a_cycle_is_drawn_over_one_period_and_a_group_as_a_line(bent):
    model = surefit.fit(bent, "y ~ s(t, period=7) + g + s(a, by=g)")
    assert np.ptp(model.plot("curve", bent, feature="t").lines[0].get_xdata()) == pytest.approx(7)
    legend = model.plot("curve", bent, feature="s(a, by=g)").get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["g = p", "g = q", "g = r"]
    with pytest.raises(surefit.OptionError, match=r"no curve 'b'.*s\(t, period=7\)"):
        model.plot("curve", bent, feature="b")


def test_a_map_is_shaded_by_what_the_pair_adds(bent):
    shades = surefit.fit(bent, "y ~ s(a) + s(b) + s(a, b)").plot("curve", bent, feature="s(a,b)").collections[0]
    lowest, *_, highest = (path.vertices.prod(axis=1) for path in shades.get_paths() if len(path.vertices))
    assert lowest.max() < -1 < 1 < highest.min()


def test_the_page_of_found_terms_has_their_formula_and_each_curve_by_size(bent, tmp_path):
    model = surefit.fit(bent, "y", features=["a", "b"], goal="predict")
    model.report(bent, tmp_path / "page.html")
    page, facts = (tmp_path / "page.html").read_text("utf-8"), model.result.facts
    assert titles(page, "curve") == ["s(a)", "s(b)", *(each.name for each in facts.curves if "," in each.name)]
    assert len(facts.curves) == 3
    assert f"<code>{facts.formula}</code>" in page
    assert facts.formula in model._repr_html_()
    assert f'<th scope="row">s(a)</th><td>{facts.curves[0].edf:.1f}</td>' in page
    assert not re.search(r's\(a\)\[|id="playground"|data-chart="(forest|penalty)"|a power', page)
    assert f"out of sample ({facts.validation.method})" in page


def test_terms_found_in_one_column_have_a_page(bent, tmp_path):
    surefit.fit(bent, "y", features=["a"], goal="predict").report(bent, tmp_path / "page.html")
    assert titles((tmp_path / "page.html").read_text("utf-8"), "curve") == ["s(a)"]


@pytest.mark.parametrize("format", ["markdown", "latex", "html"])
def test_a_papers_table_and_a_comparison_have_one_row_for_a_curve(bent, format):
    line, curve = surefit.fit(bent, "y ~ a + b"), surefit.fit(bent, "y ~ s(a) + b")
    edf = f"{curve.result.facts.curves[0].edf:.1f}"
    for table in (curve.summary(format=format), surefit.compare(line, curve).summary(format=format)):
        (row,) = (each for each in table.splitlines() if "s(a)" in each)
        assert re.search(rf"edf \$?{edf}", row)
        assert "effective degrees of freedom" in table
