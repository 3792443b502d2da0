"""How the solver got there."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from surefit.fitting.estimation.fit import fit
from surefit.page.charts import style
from surefit.page.study import NotApplicable, Study, of_sample

_SIDE = 45


def _iterations(ax: Axes) -> None:
    style.numbers(ax.xaxis, "Iteration")
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    style.numbers(ax.yaxis, "Cost J")


def cost(ax: Axes, study: Study) -> str:
    result, entries = study.result, []
    if study.facts["solver"]["name"] == "normal" or max(map(len, result.costs), default=0) < 2:
        raise NotApplicable("The model was solved in one step. Fit it with solver='gd' to watch the cost fall.")
    for costs, colour, label in zip(result.costs, style.COLOURS, result.target.classes or [""], strict=False):
        steps = np.unique(np.geomspace(1, len(costs), 400).round().astype(int)) - 1
        marker = "o" if max(map(len, result.costs)) <= 40 else ""
        line = ax.plot(steps, np.array(costs)[steps], color=colour, linewidth=2, marker=marker, markersize=4)
        entries.append((line[0], label))
    _iterations(ax)
    if len(entries) > 1:
        style.legend(ax, entries)
    end = "It ends at the optimum." if study.facts["solver"]["converged"] else "It was stopped short of the optimum."
    return f"The cost at the start and after each step. {end}"


def learning_rates(ax: Axes, study: Study) -> str:
    solver, entries = study.facts["solver"], []
    if not solver.get("trials"):
        raise NotApplicable("No learning rates were tried. Fit with solver='gd' and no learning_rate.")
    for trial, colour, marker in zip(solver["trials"], style.COLOURS, style.MARKERS, strict=False):
        rate, costs = trial["learning_rate"], np.array(trial["costs"], float)
        width = 3 if rate == solver["learning_rate"] else 1.2
        line = ax.plot(costs, color=colour, linewidth=width, marker=marker, markersize=4, markevery=(5, 10))[0]
        entries.append((line, f"{rate:g}" + " ✗" * (len(costs) == 1)))
    _iterations(ax)
    if ax.get_ylim()[1] > (top := 1.15 * solver["trials"][0]["costs"][0]):
        ax.set_ylim(0, top)
    style.legend(ax, entries)
    crossed = " A cross marks a rate that raised the cost at once." * any("✗" in label for _, label in entries)
    return (
        f"A short trial of each rate. The thick line, {solver['learning_rate']:g}, fell furthest and steadily.{crossed}"
    )


def contours(ax: Axes, study: Study) -> str:
    solver = study.facts["solver"]
    if not solver.get("path") or solver["name"] == "normal" or study.facts["l1"] or study.facts["firth"]:
        raise NotApplicable(
            "It needs an intercept and one slope, found step by step. Fit one feature with solver='gd'."
        )
    task, path = study.settled.sampled(2000), np.array(solver["path"], float)
    # J divides the penalty by the rows, so a sample takes its share of it.
    l2, share = task.options.l2, task.rows / study.data.rows
    l2 = {term: share * each for term, each in l2.items()} if isinstance(l2, Mapping) else l2 and share * float(l2)
    found = fit(replace(task, options=replace(task.options, l2=l2)), final=False)
    objective, shift = found.parts[0].objective, found.predictor.shift[:1].sum()
    if list(objective.terms) != [0, 1]:
        raise NotApplicable("The sampled rows do not vary in the feature. Use the 'cost' chart.")
    factors, theta = objective.design.factors[:2], found.parts[0].solution.theta
    best = theta * factors - [theta[1] * factors[1] * shift, 0]
    # Wide enough for the path, and for the ring on which it starts, were the cost quadratic.
    root = np.array([[1, -shift], [0, 1]]) @ (found.parts[0].influence.root * factors[:, None])
    start_cost = objective.evaluate((path[0] + [path[0, 1] * shift, 0]) / factors).cost
    ring = np.sqrt(2 * max(start_cost - found.parts[0].solution.costs[-1], 0) * np.square(root).sum(axis=1))
    reach = np.maximum(1.25 * np.abs(path - best).max(axis=0), ring) + 1e-9 * (1 + np.abs(best))
    across, up = np.meshgrid(*np.linspace(best - reach, best + reach, _SIDE).T)
    grid = np.array([across + up * shift, up]).reshape(2, -1).T / factors
    costs = np.array([objective.evaluate(each).cost for each in grid]).reshape(_SIDE, _SIDE)
    # The root of the excess cost is a cone, whose contours stay smooth on a coarse grid.
    height = np.sqrt(np.maximum(costs - found.parts[0].solution.costs[-1], 0))
    ax.contour(
        across, up, height, np.linspace(0, height.max() or 1, 16)[1:], colors=[style.BLUE], linewidths=0.8, alpha=0.5
    )
    steps = ax.plot(*path.T, "o-", color=style.ORANGE, markersize=3, linewidth=1.4)[0]
    start, end = ax.plot(*path[0], "s", color=style.ORANGE)[0], ax.plot(*best, "X", color=style.INK, markersize=8)[0]
    style.legend(ax, [(start, "Start"), (steps, "Steps"), (end, "Optimum")])
    style.numbers(ax.xaxis, "Intercept")
    style.numbers(ax.yaxis, f"Slope of {style.text(found.encoding.layout.names[1], 22)}")
    return (
        f"Each ring joins coefficients of equal cost, in the columns' own units.{of_sample(task.rows, study.data.rows)}"
    )
