"""The look that charts share, set on their own axes so that a user's matplotlib settings stay as they are."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.ticker import FixedFormatter, FuncFormatter, LogLocator, MaxNLocator, NullLocator

from surefit.page.charts import labels
from surefit.page.charts.dates import DateLabels, DateTicks
from surefit.page.study import Study
from surefit.tables import ColumnType

# Okabe and Ito's colours, then three of Paul Tol's: both sets are made for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#882255", "#999933", "#333333")
MARKERS = "o^sDvP<X>p"
BLUE, ORANGE = COLOURS[:2]
INK, SOFT, GREY, PALE, FAINT, PAPER = "#1c2530", "#56616e", "#66717e", "#b9c0c8", "#e6e9ed", "#ffffff"
# On a page each of these gives way to the variable of its name in theme.css, which has a dark value too.
THEME = {"ink": INK, "soft": SOFT, "grey": GREY, "pale": PALE, "faint": FAINT, "paper": PAPER}
THEME |= {f"series-{at}": colour for at, colour in enumerate(COLOURS)}
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 1, "linestyle": (0, (4, 3))}
# matplotlib's own rule would also pass over a user's name that starts with _.
_NO_LABEL = re.compile(r"|_child\d+|_nolegend_")


def tick(value: float, _: object = None) -> str:
    for unit, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if max(unit, 1e4) <= abs(value) < 1e12 and len(short := f"{value / unit:.10g}") <= 5:
            return short.replace("-", "−") + suffix
    return f"{value:.10g}".replace("-", "−")


def _ticks(axis: Axis) -> int:
    narrow = isinstance(axis, XAxis) and axis.axes.figure.bbox.width < 3.5 * axis.axes.figure.dpi
    return 4 if narrow else 6


def numbers(axis: Axis, label: str, type: ColumnType | None = None, whole: bool = False) -> None:
    axis.set_label_text(label)
    if type is not None and type.kind == "date":
        axis.set_major_locator(DateTicks(_ticks(axis) - 1))
        axis.set_major_formatter(DateLabels())
    else:
        axis.set_major_locator(MaxNLocator(_ticks(axis), steps=[1, 2, 5, 10], integer=whole))
        axis.set_major_formatter(FuncFormatter(lambda value, _: tick(_zero_if_rounding(value, axis))))


def _zero_if_rounding(value: float, axis: Axis) -> float:
    return 0.0 if abs(value) < 1e-9 * np.ptp(axis.get_view_interval()) else value


def shares(axis: Axis, label: str) -> None:
    axis.set_label_text(label)
    axis.set_major_locator(MaxNLocator(_ticks(axis) - 1, steps=[1, 2.5, 5, 10]))
    axis.set_major_formatter(FuncFormatter(lambda share, _: f"{round(100 * share, 9):g}%"))


def logarithmic(axis: Axis, label: str, values: Any) -> None:
    """Give an axis whose scale is already logarithmic the ticks that suit the range of these values."""
    ratio = np.max(values) / np.min(values)
    axis.set_label_text(label)
    subs = (1,) if ratio > 200 else (1, 2, 5) if ratio > 10 else (1, 1.5, 2, 3, 5, 7)
    axis.set_major_locator(LogLocator(subs=subs, numticks=7) if ratio > 3 else MaxNLocator(4, steps=[1, 2, 5, 10]))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(tick if np.max(values) < 1e12 else lambda value, _: f"{value:.0e}"))


def names_along(axis: Axis, names: Sequence[str], most: int) -> None:
    """Put names along an axis, without `set_ticklabels`, which swaps the process's warnings filters for a moment."""
    axis.set_ticks(range(len(names)))
    axis.set_major_formatter(FixedFormatter(labels.distinct(names, most)))


def names_down(ax: Axes, names: Sequence[str], most: int = 26) -> None:
    names_along(ax.yaxis, names, most)
    ax.set_ylim(len(names) - 0.4, -0.6)


def dots(rows: int) -> dict[str, Any]:
    size, alpha = (5, 0.8) if rows <= 150 else (4.5, 0.7) if rows <= 600 else (3, 0.45)
    return {"linestyle": "", "markersize": size, "alpha": alpha, "markeredgewidth": 0}


def legend(ax: Axes, handles: Sequence[Artist] = ()) -> None:
    """Name these artists, or else all that were given a label, above the axes where the legend hides no data."""
    handles = handles or [each for each in (*ax.patches, *ax.lines) if not _NO_LABEL.fullmatch(str(each.get_label()))]
    if not handles:
        return
    room = int(9.4 * ax.figure.bbox.width / ax.figure.dpi + 5)  # cells across
    names = labels.distinct([str(each.get_label()) for each in handles], min(room - 8, 36))
    columns = max(min(room // (max(map(labels.width_of, names)) + 4), 6), 1)
    spacing: dict[str, Any] = {"borderaxespad": 0.2, "borderpad": 0, "handletextpad": 0.4, "columnspacing": 1.1}
    spacing |= {"labelspacing": 0.5, "handleheight": 0.7, "numpoints": 1, "markerscale": 1, "shadow": False}
    place: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1.01), "ncols": columns}
    drawn = ax.legend(
        handles, [""] * len(names), frameon=False, fontsize=9, handlelength=1.3, labelcolor=INK, **place, **spacing
    )
    # Given at once, a label that starts with _ would be left out before matplotlib 3.10.
    for blank, label in zip(drawn.get_texts(), names, strict=True):
        blank.set_text(label)
    for line in drawn.get_lines():
        line.set_alpha(1)


def class_label(study: Study, at: int) -> str:
    """Return a class's name. One of two has the target's too, since a bare 1 or yes says nothing in a legend."""
    target = study.result.target
    label = target.numbered[at]
    return f"{target.type.name} = {label}" if len(target.classes) == 2 else label


def shown_classes(study: Study) -> list[tuple[int, str, str]]:
    """Return the number, name and colour of each class that gets a curve: the positive one, or the commonest."""
    names = study.result.target.numbered
    if len(names) == 2:
        return [(1, class_label(study, 1), ORANGE)]
    commonest = sorted(np.argsort(np.negative(study.result.baseline.summary), kind="stable")[: len(COLOURS)])
    return [(int(at), class_label(study, int(at)), colour) for at, colour in zip(commonest, COLOURS, strict=False)]


def finish(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(PALE)
    ax.tick_params(length=0, pad=4, labelsize=9, labelcolor=SOFT)
    ax.set_axisbelow(True)
    for axis in (ax.xaxis, ax.yaxis):
        axis.label.set(color=INK, fontsize=9.5)
        if isinstance(axis.get_major_locator(), MaxNLocator | LogLocator | DateTicks):
            axis.grid(True, color=FAINT, linewidth=0.7)
