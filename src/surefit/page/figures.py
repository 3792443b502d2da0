"""Charts as inline SVG, with real text."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator

from surefit.errors import SurefitError
from surefit.notes import listed
from surefit.page import canvas, charts
from surefit.page.charts import style
from surefit.page.study import Study

_WIDE, _SMALL = (4.7, 3.3), (2.9, 2.3)  # inches
_LINE = 0.16  # inches of a line of text
_THEME = {colour: f"var(--{name})" for name, colour in style.THEME.items()}


@dataclass(frozen=True)
class Picture:
    kind: str
    title: str
    caption: str
    svg: Markup
    box: tuple[float, ...]  # the axes' left, bottom, width and height, as shares of the picture
    limits: tuple[tuple[float, float], tuple[float, float]]


def picture(kind: str, title: str, draw: Callable[[Axes], str], small: bool = False) -> Picture:
    """Return what `draw` puts on blank axes, with the caption that it returns."""
    ax = canvas.blank(_SMALL if small else _WIDE)
    figure, caption = cast(Figure, ax.figure), draw(ax)
    style.finish(ax)
    figure.set_figheight(_height(ax, 0.0 if kind in ("importance", "forest") else figure.get_figheight()))
    svg = _inline(canvas.svg(figure, kind + title))
    return Picture(kind, title, caption, svg, ax.get_position().bounds, (ax.get_xlim(), ax.get_ylim()))


def _height(ax: Axes, least: float) -> float:
    """Return the inches that the chart needs, with room for every line of its names and its legend."""

    def lines(axis: Axis) -> int:
        labels = axis.get_major_formatter().format_ticks(list(axis.get_ticklocs()))
        return 1 + max((label.count("\n") for label in labels), default=0)

    names = ax.get_yticks() if isinstance(ax.yaxis.get_major_locator(), FixedLocator) else ()
    legend = ax.get_legend()
    above = canvas.restyle(legend).get_window_extent().height / ax.figure.dpi if legend else 0.0
    below = _LINE * (lines(ax.xaxis) - 1 + ax.get_xlabel().count("\n"))
    marks = min(len(legend.get_lines()), 5) if legend else 0  # beside each name
    each = max(_LINE * lines(ax.yaxis) + 0.1 * bool(ax.yaxis_inverted()), 0.12 * marks)
    return max(least - 0.25 * bool(legend), 0.8 + each * len(names)) + above + below


def _themed(tag: re.Match[str]) -> str:
    return re.sub(r"#[0-9a-f]{6}\b(?=[;\"])", lambda colour: _THEME.get(colour[0], colour[0]), tag[0])


def _inline(svg: str) -> Markup:
    """Shorten the SVG and give it the theme's colours. A user's text has its < escaped, so no pattern touches it."""
    view = re.search(r'viewBox="[^"]*"', svg)
    assert view is not None
    body = re.sub(r'<g id="[^"]*"', "<g", svg.partition("</metadata>")[2])
    body = re.sub(r"<style.*?</style>", "", body, count=1, flags=re.DOTALL)
    body = re.sub(r"<(?:path|use) [^>]*>", lambda tag: re.sub(r"(\.\d\d)\d+", r"\1", " ".join(tag[0].split())), body)
    body = re.sub(r'<\w+ [^>]*style="[^>]*>', _themed, body)
    return Markup(f'<svg {view[0]} aria-hidden="true">' + re.sub(r">\s*\n\s*<", "><", body))


def chart(study: Study, kind: str, *columns: str, small: bool = False) -> Picture | None:
    """Return None if the chart does not apply, or needs a fit that these rows cannot give."""
    try:
        title = listed(columns) or charts.title(kind, study)
        return picture(kind, title, lambda ax: charts.draw(kind, ax, study, *columns), small)
    except SurefitError:
        return None
