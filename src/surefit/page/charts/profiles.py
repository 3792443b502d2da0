"""Values with their intervals along a grid: as curves with bands for a number, and as marks with bars for levels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from surefit.arrays import Floats
from surefit.page.charts import labels, style
from surefit.page.probes import Grid


def draw(ax: Axes, grid: Grid, series: Mapping[str, Floats]) -> Axis:
    """Draw each named series of (3, grid) values, lower limits and upper limits. Return the axis of those values."""
    for step, (name, (values, *limits)) in enumerate(series.items()):
        colour, marker, label = style.COLOURS[step], style.MARKERS[step], name * (len(series) > 1)
        if grid.labels:
            places = np.arange(len(values)) + 0.6 * ((step + 0.5) / len(series) - 0.5)
            ax.hlines(places, *limits, color=colour, linewidth=1.6)
            ax.plot(values, places, marker, color=colour, markersize=5, label=label)
        else:
            ax.fill_between(grid.values, *limits, color=colour, alpha=0.16 if len(series) < 3 else 0.08, linewidth=0)
            end: dict[str, Any] = {"marker": marker, "markevery": [-1]} if len(series) > 1 else {}
            ax.plot(grid.values, values, color=colour, linewidth=2, zorder=3, label=label, **end)
    style.legend(ax)
    if grid.labels:
        style.names_down(ax, grid.labels, 16)
        ax.set_ylabel(labels.text(grid.name, 22, lines=3))
    else:
        style.numbers(ax.xaxis, labels.text(grid.name, 28, lines=3), grid.type)
    return ax.xaxis if grid.labels else ax.yaxis
