"""Effects with their intervals, one above another: those of a model, or of several."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from surefit.model.records import Estimate
from surefit.model.result import Result
from surefit.notes import listed
from surefit.page.charts import labels, style
from surefit.page.findings import Contrast, Finding, by_evidence, findings, is_ratio
from surefit.page.study import NotApplicable, Study
from surefit.report.cells import percent
from surefit.report.coefficients import class_names

_MOST_LINES = 20  # that fit beside the findings on a first screen
_MOST_COLUMNS, _MOST_COMPARED = 12, 200  # of one model, which fill those lines; and of each, to find those in common
_WIDEST = 12.0  # The logarithm of a ratio is drawn up to this, so that one wild interval leaves room for the others.

Lines = Mapping[str, Mapping[int, Estimate]]  # by name, and then by series, such as a class or a model


def _draw(ax: Axes, results: Sequence[Result], lines: Lines, series: Sequence[str]) -> str:
    """Draw a forest plot, and return what its caption must say of the intervals."""
    if not lines:
        raise NotApplicable("No column has one coefficient as its effect. Use the 'effect' chart.")
    result, ratios, said = results[0], is_ratio(results[0]), ["", ""]
    drawn = sorted({at for marks in lines.values() for at in marks})
    levels = [f"{percent(each.facts.level)} intervals" for each in results]
    kinds = levels[0] if len({*levels}) == 1 else listed(map(" for ".join, zip(levels, series, strict=True)))
    for place, marks in enumerate(lines.values()):
        for order, (at, mark) in enumerate(marks.items()):
            step, height = drawn.index(at) % len(style.COLOURS), place + 0.7 * ((order + 0.5) / len(marks) - 0.5)
            figures = np.array([mark.estimate, mark.low, mark.high])
            middle, *limits = np.exp(figures.clip(-_WIDEST, _WIDEST)) if ratios else figures
            colour, marker = style.COLOURS[step], style.MARKERS[step]
            if np.isnan(mark.low):
                ax.plot(middle, height, "x", color=colour, markersize=6)
                said[1] = " A cross is an estimate with no interval, so it may be far off."
                continue
            ax.plot(limits, [height, height], color=colour, linewidth=1.6)
            face = style.PAPER if mark.low < 0 < mark.high else colour
            ax.plot(middle, height, marker, color=colour, markersize=5, markerfacecolor=face)
            said[0] = f" Lines are {kinds}; a hollow mark's includes {int(ratios)}."
    ax.axvline(int(ratios), **style.GUIDE)
    style.names_down(ax, list(lines))
    if ratios:
        ax.set_xscale("log")
        name = result.family.words.ratio if result.family.link.ratio else f"Ratio of {result.target.type.name}"
        style.logarithmic(ax.xaxis, labels.text(name, 26), ax.get_xlim())
    else:
        style.numbers(ax.xaxis, labels.text(f"Change in {result.family.link.scale.format(result.target.name)}", 26))
    if series:
        key = zip(drawn, style.COLOURS, style.MARKERS, strict=False)
        style.legend(ax, [Line2D([], [], color=c, marker=m, linestyle="", label=series[at]) for at, c, m in key])
    return "".join(said)


def _contrasts(found: Sequence[Finding]) -> list[Contrast]:
    """Return the contrasts that have a finite effect on the linear predictor."""
    known = (contrast for each in found for contrast in each.contrasts if contrast.on_link and not contrast.status)
    return [each for each in known if all(np.isfinite(mark.estimate) for mark in each.on_link.values())]


def _averages(found: Sequence[Finding]) -> str:
    averaged = [each for each in found if each.averaged]
    return " The effect of a column that interacts is its average." * bool(_contrasts(averaged))


def forest(ax: Axes, study: Study) -> str:
    result, room = study.result, max(_MOST_LINES // study.family.slopes, 3)
    found, evidence = findings(result, _MOST_COLUMNS), list(by_evidence(result))
    kept = _contrasts(sorted(found, key=lambda each: evidence.index(each.change.column)))[:room]
    lines = {each.step.label: each.on_link for each in _contrasts(found) if each in kept}
    intervals = _draw(ax, [result], lines, class_names(result))
    whole = {each.change.column for each in found if 0 < len(each.contrasts) == sum(c in kept for c in each.contrasts)}
    rest = listed(name for name in evidence if name not in whole)
    some = f" It leaves out some or all of {rest}." * bool(rest)
    return (
        f"The effect of each change{', on a logarithmic axis' * is_ratio(result)}.{intervals}{_averages(found)}{some}"
    )


def across_models(ax: Axes, results: Sequence[Result]) -> str:
    if len({(each.target.name, each.target.positive, each.family.link.scale) for each in results}) > 1:
        raise NotApplicable("The models' estimates are on different scales.")
    lines, found = defaultdict[str, dict[int, Estimate]](dict), [findings(each, _MOST_COMPARED) for each in results]
    for at, (result, own) in enumerate(zip(results, found, strict=True)):
        for contrast in _contrasts(own):
            for output, mark in contrast.on_link.items():
                opening = f"{class_names(result)[output]}: " if result.family.by_class else ""
                lines[opening + contrast.step.label][at] = mark
    shared_first = dict(sorted(lines.items(), key=lambda line: -len(line[1]))[:_MOST_LINES])
    intervals = _draw(ax, results, shared_first, [f"({at})" for at in range(1, len(results) + 1)])
    averages = _averages([each for own in found for each in own])
    return f"The effect of each change, in each model where it is one figure.{intervals}{averages}"
