"""How the solver got there."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from surefit.errors import DivergenceError
from surefit.page.charts import labels, style
from surefit.page.study import NotApplicable, Study, of_sample

_OTHER_STEPS = 5  # of a lower rate, which are few enough to tell apart
_ARRIVED = 0.05  # the share of the way that may be left, which a sample's optimum differs by
_LARGEST_DRAWN = 1e150  # leaves a logarithmic axis room for its margins


def _cost_axes(ax: Axes) -> None:
    style.legend(ax)
    style.numbers(ax.xaxis, "Iteration", whole=True)
    style.numbers(ax.yaxis, "Cost J")


def cost(ax: Axes, study: Study) -> str:
    result, several = study.result, len(study.result.costs) > 1
    if study.facts.solver.name == "normal" or max(map(len, result.costs), default=0) < 2:
        raise NotApplicable("The model was solved in one step. Fit it with solver='gd' to watch the cost fall.")
    for costs, colour, label in zip(result.costs, style.COLOURS, result.target.classes or [""], strict=False):
        steps = np.unique(np.geomspace(1, len(costs), 400).round().astype(int)) - 1
        marker = "o" if max(map(len, result.costs)) <= 40 else ""
        ax.plot(steps, np.array(costs)[steps], c=colour, lw=2, marker=marker, markersize=4, label=label * several)
    _cost_axes(ax)
    end = "It ends at the optimum." if study.facts.solver.converged else "It was stopped short of the optimum."
    return f"The cost at the start and after each step. {end}"


def learning_rates(ax: Axes, study: Study) -> str:
    solver = study.facts.solver
    if not solver.trials:
        raise NotApplicable("No learning rates were tried. Fit with solver='gd' and no learning_rate.")
    for trial, colour, marker in zip(solver.trials, style.COLOURS, style.MARKERS, strict=False):
        rate, costs = trial.learning_rate, np.array(trial.costs, float)
        width, label = 3 if rate == solver.learning_rate else 1.2, f"{rate:g}" + " ✗" * (len(costs) == 1)
        ax.plot(costs, color=colour, linewidth=width, marker=marker, markersize=4, markevery=(5, 10), label=label)
    _cost_axes(ax)
    if ax.get_ylim()[1] > (top := 1.15 * solver.trials[0].costs[0]):
        ax.set_ylim(0, top)
    crossed = " A cross marks a rate that raised the cost at once." * any(len(t.costs) == 1 for t in solver.trials)
    return f"A short trial of each rate. The thick line, {solver.learning_rate:g}, fell furthest and steadily.{crossed}"


def _diverged(ax: Axes, error: DivergenceError, rates: Sequence[float]) -> None:
    for rate, colour, marker in zip(rates, (style.ORANGE, style.BLUE, *style.COLOURS[2:]), style.MARKERS, strict=False):
        costs = [each for each in error.trials[rate] if each <= _LARGEST_DRAWN]
        ax.plot(costs, color=colour, linewidth=2, marker=marker, markersize=4, label=f"Rate {rate:g}")
    _cost_axes(ax)


def rising_cost(ax: Axes, error: DivergenceError) -> str:
    _diverged(ax, error, [error.learning_rate])
    if steep := max(error.costs) > 100 * error.costs[0]:
        ax.set_yscale("log")
        style.logarithmic(ax.yaxis, "Cost J", ax.get_ylim())
    axis = " The axis is logarithmic, so a straight line is growth by one factor at every step." * steep
    return f"Each step overshoots the optimum, so the cost does not settle.{axis}"


def lower_rates(ax: Axes, error: DivergenceError) -> str:
    _diverged(ax, error, list(error.trials))
    ax.set_ylim(0, 3 * error.costs[0])
    return "The same descent with lower rates, up to three times the first cost. At a good rate, every step lowers it."


def contours(ax: Axes, study: Study) -> str:
    solver = study.facts.solver
    if not solver.path or solver.name == "normal" or study.facts.l1 or study.facts.firth:
        raise NotApplicable(
            "It needs an intercept and one slope, found step by step. Fit one feature with solver='gd'."
        )
    if (surface := study.refitted().cost_surface(path := np.array(solver.path))) is None:
        raise NotApplicable("The sampled rows do not vary in the feature. Use the 'cost' chart.")
    # The root of the excess cost is a cone, whose contours stay smooth on a coarse grid.
    across, up, height, best = surface.across, surface.up, np.sqrt(surface.excess), surface.best
    heights = np.linspace(0, height.max() or 1, 16)[1:]
    ax.contour(across, up, height, heights, colors=[style.BLUE], linewidths=0.8, alpha=0.5)
    # A first step that lands on the optimum shows nothing of how a descent goes, so lower rates are drawn too.
    at_once = (np.abs(path[min(1, len(path) - 1)] - best) <= _ARRIVED * np.abs(path[0] - best).max()).all()
    lower = [t.learning_rate for t in solver.trials[::-1] if at_once and t.learning_rate < (solver.learning_rate or 0)]
    label = f"Rate {solver.learning_rate:g}" if lower else "Steps"
    steps = ax.plot(*path.T, "o-", color=style.ORANGE, markersize=3, linewidth=1.4, label=label)
    named = [*ax.plot(*path[0], "s", color=style.ORANGE, label="Start"), *steps]
    named += ax.plot(*best, "X", color=style.INK, markersize=8, label="Optimum")
    for rate, colour, marker, size in zip(lower, style.COLOURS[2:], "^Dv", (9, 7, 5), strict=False):
        slow = study.refitted().descent(rate, _OTHER_STEPS)[1:]
        named += ax.plot(*slow.T, marker, color=colour, markersize=size, markeredgewidth=0, label=f"Rate {rate:g}")
    style.legend(ax, named)
    style.numbers(ax.xaxis, "Intercept")
    style.numbers(ax.yaxis, f"Slope of {labels.text(study.result.encoding.explicit.layout.names[1], 22)}")
    slower = f" The chosen rate arrives in one step, so {_OTHER_STEPS} steps of some lower ones are marked too."
    sampling = of_sample(surface.rows, study.data.rows)
    return f"Each ring joins coefficients of equal cost, in the columns' own units.{slower * bool(lower)}{sampling}"
