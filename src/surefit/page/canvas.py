"""The axes that a report's chart is drawn on, and their SVG.

matplotlib's settings and the warnings filters belong to the whole process, so neither is changed even for a moment.
Whatever a user's style would alter is set on the artists instead, to matplotlib's defaults.
"""

import hashlib
import io
from functools import cache
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG, RendererSVG
from matplotlib.figure import Figure, SubplotParams
from matplotlib.font_manager import findfont, get_font
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.text import Text

_POINTS_AN_INCH = 72
_FONT = "DejaVu Sans"  # The browser draws the text, and this only measures it.
_FONT_SHAPE = dict.fromkeys(("style", "variant", "weight", "stretch"), "normal")
_LINE = {"linestyle": "-", "linewidth": 1.5, "marker": "None", "markersize": 6, "markeredgewidth": 1}


def blank(inches: tuple[float, float]) -> Axes:
    """Return transparent axes on a figure of their own, which pyplot does not know of."""
    pad = 3 / _POINTS_AN_INCH
    layout = ConstrainedLayoutEngine(h_pad=pad, w_pad=pad)
    figure = Figure(
        inches, _POINTS_AN_INCH, frameon=False, layout=layout, subplotpars=SubplotParams(0.1, 0.1, 0.9, 0.9)
    )
    _Canvas(figure)
    ax = figure.add_subplot(xmargin=0.05, ymargin=0.05)
    ax.patch.set_visible(False)
    ax.spines[:].set(visible=True, linewidth=0.8)
    ax.set_prop_cycle(**{name: [value] for name, value in _LINE.items()})
    ax.minorticks_off()
    ax.tick_params(bottom=False, left=False, top=False, right=False, gridOn=False, grid_linestyle="-", grid_alpha=1)
    ax.tick_params(labelbottom=True, labelleft=True, labeltop=False, labelright=False)
    ax.xaxis.labelpad = ax.yaxis.labelpad = 4
    return ax


def restyle(whole: Artist) -> Artist:
    """Undo on each artist what a user's style has set. Text must be so before it is measured."""
    for artist in whole.findobj():
        artist.set(path_effects=[], sketch_params=None)
        if isinstance(artist, Text):
            artist.set(usetex=False, parse_math=True, family=_FONT, **_FONT_SHAPE)
        elif isinstance(artist, Line2D):
            artist.set(solid_capstyle="projecting", dash_capstyle="butt", markeredgecolor="auto")
    return whole


def svg(figure: Figure, salt: str) -> str:
    """Draw the figure. The salt keeps its markers' ids apart from another chart's, and the same in every run."""
    restyle(figure)
    for bar in figure.axes[0].patches:
        bar.set(edgecolor="none", linewidth=0)
    output = io.StringIO()
    renderer = _Renderer(figure, output, salt)
    figure.draw(renderer)
    renderer.finalize()
    return output.getvalue()


class _Canvas(FigureCanvasSVG):
    def get_renderer(self) -> RendererSVG:
        """The layout measures text with this."""
        return _Renderer(self.figure, io.StringIO(), "")


@cache
def _known_letters() -> frozenset[str]:
    return frozenset(map(chr, get_font(findfont(_FONT)).get_charmap()))


class _Renderer(RendererSVG):
    """It acts as if svg.fonttype were 'none' and svg.hashsalt were set, for which matplotlib has no arguments."""

    def __init__(self, figure: Figure, output: io.StringIO, salt: str) -> None:
        super().__init__(figure.bbox.width, figure.bbox.height, output)
        self.salt = salt

    def get_text_width_height_descent(self, s: str, prop: Any, ismath: Any) -> tuple[float, float, float]:
        """A letter that the font lacks, such as a Chinese one, would be warned of. It is about as wide as a W."""
        measurable = "".join(letter if letter in _known_letters() else "W" for letter in s)
        return super().get_text_width_height_descent(measurable, prop, ismath)

    def draw_text(self, *arguments: Any, **named: Any) -> None:
        self._draw_text_as_text(*arguments, **named)

    def _make_id(self, kind: str, content: Any) -> str:
        return kind + hashlib.sha256(ascii((self.salt, str(content))).encode()).hexdigest()[:10]
