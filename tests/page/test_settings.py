"""Drawing neither changes the process's settings, even for a moment, nor depends on a user's style."""

import warnings

import matplotlib
import pytest
from matplotlib import style
from matplotlib.axis import Axis
from matplotlib.figure import Figure

import surefit

HOSTILE = {
    "text.usetex": True,
    "text.parse_math": False,
    "font.family": "no such font",
    "font.weight": "bold",
    "path.sketch": (1, 100, 2),
    "savefig.bbox": "tight",
    "svg.fonttype": "path",
    "xtick.minor.visible": True,
}


@pytest.fixture(scope="module")
def rows(homes):
    """With a dollar sign, and letters that matplotlib's font lacks."""
    return homes.select("sold", **{"面积 $": "area", "town": "town"})


def test_settings_and_filters_stay_as_they_are_throughout(rows, tmp_path, monkeypatch):
    model, draw, seen = surefit.fit(rows, "sold"), Figure.draw, []
    model.report(rows, tmp_path / "imports.html")

    def state():
        return matplotlib.rcParams.copy(), list(warnings.filters)

    def watched(*arguments):
        seen.append(state() == before)
        return draw(*arguments)

    monkeypatch.setattr(Figure, "draw", watched)
    # This method swaps the filters and puts them back, between any two looks at them.
    monkeypatch.setattr(Axis, "set_ticklabels", None)
    with matplotlib.rc_context({"lines.linewidth": 7}), warnings.catch_warnings():
        warnings.simplefilter("error")
        before = state()
        model.report(rows, tmp_path / "page.html")
        model.plot("confusion", rows, Figure().add_subplot())
        assert state() == before
    assert set(seen) == {True}


def test_a_users_style_does_not_reach_the_report(rows, tmp_path):
    model = surefit.fit(rows, "sold")
    model.report(rows, tmp_path / "plain.html")
    with style.context(["ggplot", "dark_background", "seaborn-v0_8-poster", HOSTILE]):
        model.report(rows, tmp_path / "styled.html")
    assert (tmp_path / "styled.html").read_bytes() == (tmp_path / "plain.html").read_bytes()
