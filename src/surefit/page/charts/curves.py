"""What each s() adds to the linear predictor: a curve with its band, or a pair as a map."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch

from surefit.arrays import Floats
from surefit.errors import OptionError
from surefit.model.curves import typical_rows, values_of
from surefit.model.result import Result
from surefit.notes import listed
from surefit.page.charts import labels, profiles, style
from surefit.page.probes import MOST_LEVELS, Grid, grid_of
from surefit.page.study import NotApplicable, Study
from surefit.report.coefficients import class_names
from surefit.terms.effects import Effect, Variable

_MAP_POINTS = 50  # along each side, which keeps its outlines smooth and short
_MOST_MARKED = 400  # rows, which show where the data lie without hiding the chart
_SHADED_ROWS = 0.99  # the share that the shades span, so that a wild corner does not leave the rest blank
_SHADES = (0.2, 0.45, 0.75)  # on each side of 0, which is as many as the eye can match to a key


def by_size(result: Result) -> dict[str, Effect]:
    """Return each s() by its name, with the one that moves the predictions most first."""
    effects = {slots.effect.name(): slots.effect for slots in result.encoding.explicit.layout.wholes}
    return {each.name: effects[each.name] for each in sorted(result.facts.curves, key=lambda each: -each.spread)}


def is_map(effect: Effect) -> bool:
    """Say whether it is of two variables, other than a curve for each level of a category."""
    return len(effect.factors) == 2 and not (effect.categories and any(s.kind != "margin" for s in effect.smooths))


def _chosen(result: Result, name: str | None) -> Effect:
    if not (effects := by_size(result)):
        raise NotApplicable("The model has no s() term. Use the 'effect' chart.")
    named = (e for own, e in effects.items() if name is None or own.replace(" ", "") == name.replace(" ", ""))
    if not (effect := next(named, None) or next((e for e in effects.values() if e.columns == (name,)), None)):
        raise OptionError(f"The model has no curve {name!r}. Name one of these: {listed(effects, 20)}.")
    return effect


def curve(ax: Axes, study: Study, feature: str | None = None) -> str:
    result, encoding = study.result, study.result.encoding.explicit
    effect = _chosen(result, feature)
    # A number comes first, so that it runs across the chart.
    variables = sorted((variable for variable, _ in effect.factors), key=lambda each: each.role == "category")
    fineness = (MOST_LEVELS, _MAP_POINTS) if is_map(effect) else (len(style.COLOURS),)
    grids = [grid_of(encoding, variable, study.sample, *fineness) for variable in variables]
    inner, crossed = [replace(v, basis=None) for v in variables], np.meshgrid(*(grid.values for grid in grids))
    forced = dict(zip(inner, map(np.ravel, crossed), strict=True))
    values, half = values_of(result, [effect], typical_rows(encoding, crossed[0].size), forced, not is_map(effect))
    figures = np.stack([values, values - half, values + half], axis=1).reshape(-1, 3, *crossed[0].shape)
    names = class_names(result) or [""]
    outputs = [at for at in np.argsort(-values.std(axis=1), kind="stable") if at != result.reference_class]
    places = [_places(study, variable, grid) for variable, grid in zip(inner, grids, strict=True)]
    remarks, scale = "".join(grid.remark for grid in grids), result.family.link.scale.format(result.target.name)
    if len(grids) == 1:
        series = {names[at]: figures[at] for at in sorted(outputs[: len(style.COLOURS)])}
    else:
        remarks += f" It is for {names[outputs[0]]}, where it is largest." * (len(names) > 1)
        if is_map(effect):
            at_rows = values_of(result, [effect], study.sample, {}, band=False)[0][outputs[0]]
            _map(ax, grids, figures[outputs[0], 0], places, float(np.nanquantile(np.abs(at_rows), _SHADED_ROWS)))
            return (
                f"Shading is what the two add together to {scale}, beyond their own terms; the strongest shade is "
                f"that or more. Dots are rows.{remarks}"
            )
        series = {f"{grids[1].name} = {level}": figures[outputs[0], :, at] for at, level in enumerate(grids[1].labels)}
    style.numbers(profiles.draw(ax, grids[0], series), labels.text(f"Added to {scale}", 24, lines=3))
    if not grids[0].labels:
        ax.axhline(0, **style.GUIDE)
        rug: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "scalex": False, "scaley": False}
        ax.plot(places[0], np.full(len(places[0]), 0.02), "|", color=style.GREY, alpha=0.4, **rug)
    return remarks.strip()


def _places(study: Study, variable: Variable, grid: Grid) -> Floats:
    """Return where some rows lie along a grid, or NaN if off it. Those of a level are spread over its width."""
    rows, encoding = study.data.sample(_MOST_MARKED), study.result.encoding
    values = encoding.places(variable, rows.columns) if variable.role == "category" else encoding.values(variable, rows)
    if not grid.labels:
        return np.where((values >= grid.values[0]) & (values <= grid.values[-1]), values, np.nan)
    found = np.equal.outer(values, grid.values)
    jitter = np.random.default_rng(list(grid.name.encode(errors="replace"))).uniform(-0.3, 0.3, rows.rows)
    return np.where(found.any(axis=1), found.argmax(axis=1) + jitter, np.nan)


def _map(ax: Axes, grids: list[Grid], values: Floats, places: list[Floats], reach: float) -> None:
    """Shade the (up, across) values in even steps from 0, which is left blank, to about `reach`."""
    sides = []
    for at, (grid, axis) in enumerate(zip(grids, (ax.xaxis, ax.yaxis), strict=True)):
        style.numbers(axis, labels.text(grid.name, 26, lines=3), grid.type)
        if grid.labels:  # A level keeps its value from one edge of its cell to the other.
            style.names_along(axis, grid.labels, 16 if at else max(40 // len(grid.labels), 3))
            values = values.repeat(2, axis=1 - at)
        sides.append(np.add.outer(range(len(grid.labels)), [-0.499, 0.499]).ravel() if grid.labels else grid.values)
    step = float(f"{reach / len(_SHADES):.1g}") or 1.0
    steps = np.arange(-len(_SHADES), len(_SHADES) + 1)
    colours = [to_rgba(style.ORANGE if each > 0 else style.BLUE, (0, *_SHADES)[abs(each)]) for each in steps]
    ax.contourf(*sides, values / step, steps[:-1] + 0.5, colors=colours, extend="both")
    ax.plot(*places, "o", color=style.INK, markersize=1.6, alpha=0.45, markeredgewidth=0, scalex=False, scaley=False)
    key = zip(steps * step, colours, strict=True)
    style.legend(ax, [Patch(color=c, linewidth=0, label="+" * bool(v > 0) + style.tick(v)) for v, c in key if v])
