"""Charts as inline SVG, with real text."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator

from surefit.errors import SurefitError
from surefit.page import canvas, charts
from surefit.page.study import Study

_WIDE, _SMALL = (4.7, 3.3), (2.9, 2.3)  # inches


@dataclass(frozen=True)
class Picture:
    kind: str
    title: str
    caption: str
    svg: Markup
    box: tuple[float, ...]  # the axes' left, bottom, width and height, as shares of the picture
    limits: tuple[tuple[float, float], tuple[float, float]]


def picture(kind: str, title: str, draw: Callable[[Axes], str]) -> Picture:
    ax = canvas.blank(_SMALL if kind == "effect" else _WIDE)
    figure, caption = cast(Figure, ax.figure), draw(ax)
    if kind in ("importance", "forest") and isinstance(ax.yaxis.get_major_locator(), FixedLocator):
        figure.set_figheight(
            0.8 + (0.26 if kind == "forest" else 0.21) * len(ax.get_yticks()) + 0.3 * bool(ax.get_legend())
        )
    svg = _inline(canvas.svg(figure, kind + title))
    return Picture(kind, title, caption, svg, ax.get_position().bounds, (ax.get_xlim(), ax.get_ylim()))


def _inline(svg: str) -> Markup:
    """A user's text has its < escaped, so patterns that start with a tag cannot touch it."""
    view = re.search(r'viewBox="[^"]*"', svg)
    assert view is not None
    body = re.sub(r'<g id="[^"]*"', "<g", svg.partition("</metadata>")[2])
    body = re.sub(r"<style.*?</style>", "", body, count=1, flags=re.DOTALL)
    body = re.sub(r"<(?:path|use) [^>]*>", lambda tag: re.sub(r"(\.\d\d)\d+", r"\1", " ".join(tag[0].split())), body)
    return Markup(f'<svg {view[0]} aria-hidden="true">' + re.sub(r">\s*\n\s*<", "><", body))


def chart(study: Study, kind: str, feature: str | None = None) -> Picture | None:
    """None if the chart does not apply, or needs a fit that these rows cannot give."""
    try:
        return picture(kind, feature or charts.CHARTS[kind].title, lambda ax: charts.draw(kind, ax, study, feature))
    except SurefitError:
        return None
