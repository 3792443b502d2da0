"""A model's findings in words."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from math import isfinite, nan

import numpy as np

from surefit.core.sources.parts import Parts
from surefit.model.changes import Change
from surefit.model.marginal import marginal_effects
from surefit.model.records import Curve, Estimate, WholeEffect
from surefit.model.result import Result
from surefit.model.subgroups import subgroups
from surefit.notes import counted, listed, number
from surefit.page.findings import Contrast, Finding, by_evidence, findings, is_clear, is_ratio, products, scaled
from surefit.page.probes import MOST_LEVELS, few_values, span, variable_of
from surefit.page.study import Study
from surefit.report.cells import percent
from surefit.report.coefficients import ratio_text
from surefit.report.paper import paper_p_value

_FEWEST_TOLD, _MOST_TOLD = 5, 8  # columns. A first screen holds the former, and only a clear effect goes past it.
_MOST_LEVELS, _MOST_CLASSES, _MOST_INTERACTIONS, _MOST_GROUPS = 3, 3, 3, 8  # that a paragraph has room for
_MOST_TRIED = 200  # levels, each of which takes an average over rows
_MOST_DIGITS = 7  # A sentence with longer figures is hard to read.


def explanation(study: Study) -> tuple[list[tuple[str, list[str]]], str]:
    """Return a heading and some sentences for each main finding, and a remark on them all."""
    result, evidence = study.result, by_evidence(study.result)
    clear = [name for name, p_value in evidence.items() if is_clear(result, p_value)]
    told = findings(result, min(max(len({*clear, *list(evidence)[:1]}), _FEWEST_TOLD), _MOST_TOLD))
    paragraphs = [(each.name, said) for each in told if (said := list(filter(None, _sentences(study, each))))]
    paragraphs += [(pair, [said]) for pair, said in _interactions(result)][:_MOST_INTERACTIONS]
    held = [" with the other columns held equal"] * (len(evidence) > 1)
    held += [f" within each {listed(each.name for each in result.facts.absorbed)}"] * bool(result.facts.absorbed)
    covered = {name for each in told for name in variable_of(each.change).columns}
    rest = (
        f"Only in the table, with {kind} effect: {listed(names)}. "
        for kind, is_so in (("a clear", True), ("no clear", False))
        if (names := [name for name in evidence if name not in covered and (name in clear) == is_so])
    )
    return paragraphs, (
        f"{''.join(rest)}Brackets hold {percent(result.facts.level)} intervals. Each effect is an "
        f"association{','.join(held)}. It is a cause only if the design makes it one, as assigning at random does."
    )


def _sentences(study: Study, finding: Finding) -> Iterator[str]:
    result, change, p_value = study.result, finding.change, _joint(study.result, finding)
    # Effects of opposite signs can average to nothing, so an average's test must not speak for them.
    other = modifier(result, change.column)
    if finding.curved:
        chance = ", and may be chance" * (not (p_value is None or other or is_clear(result, p_value)))
        yield f"Its effect is a curve{'' if p_value is None else f' ({_p(p_value)})'}{chance}."
    elif len(change.levels) > 2 and p_value is not None and not other:
        yield f"Its levels {'differ' if is_clear(result, p_value) else 'do not clearly differ'} ({_p(p_value)})."
    if not 0 < len(finding.contrasts) <= _MOST_LEVELS:
        yield predicted_change(study, [change])
        return
    for each in finding.contrasts:
        if other and None in each.on_mean:
            yield from _by_group(study, change, each, other)
        else:
            yield f"{each.step.words}, {_outcome(study, each, finding)}."


def modifier(result: Result, column: str) -> str | None:
    """Return the column with which this one's effect most clearly differs, if it does with any."""
    clear = (each for each, p_value in products(result).items() if column in each.columns and is_clear(result, p_value))
    return next((v.column for each in clear for v, _ in each.factors if v.column != column), None)


def _by_group(study: Study, change: Change, contrast: Contrast, other: str) -> Iterator[str]:
    """Tell the average effect within each group of rows or, of many groups, within those where it is most extreme."""
    result, rows, points = study.result, study.averaged, study.family.of_probability
    groups, found = subgroups(result.encoding.inputs[other], rows.columns[other].values, _MOST_TRIED), {}
    for name, own in ((name, np.flatnonzero(own)) for name, own in groups.items() if own.any()):
        effects = marginal_effects(result, Parts.whole(rows.take(own)), [change], share=rows.rows / study.data.rows)
        found[name] = scaled(effects[contrast.at], contrast.step.size)
    between = sorted(found, key=lambda name: found[name].estimate)[_MOST_GROUPS // 2 : -_MOST_GROUPS // 2]
    yield f"{contrast.step.words}, the change in {_mean(result)} depends on {other}:"
    yield from (f"{_change(each, points)} if {name};" for name, each in found.items() if name not in between)
    rest = f"between those in {counted(len(between), 'more group')}; " * bool(between)
    yield f"{rest}and {_change(contrast.on_mean[None], points)} over all rows."


def _joint(result: Result, finding: Finding) -> float | None:
    """Return the p-value of the effect's terms together, if all classes have the one test."""
    alone = (each.effect for each in finding.change.slots if len(each.effect.factors) == 1)
    names = {name for effect in alone for name in (effect.whole.name(), effect.factors[0][0].name)}
    wholes: list[WholeEffect | Curve] = [*result.facts.categories, *result.facts.curves]
    tests = [each.test.p_value for each in wholes if each.test and each.name in names]
    return tests[0] if len(tests) == 1 and isfinite(tests[0]) else None


def _p(p_value: float) -> str:
    text = paper_p_value(p_value)
    return f"p\xa0<\xa0{text[1:]}" if text.startswith("<") else f"p\xa0=\xa0{text}"


def _outcome(study: Study, contrast: Contrast, finding: Finding) -> str:
    result, change, points = study.result, finding.change, study.family.of_probability
    link, average = None if result.family.by_class else contrast.on_link.get(0), "on average " * finding.averaged
    if contrast.status == "collinear":
        return "the effect cannot be told from those of other terms"
    if contrast.status:
        direction = f"is {'downward' if link.estimate < 0 else 'upward'}, but " if link else ""
        return f"the outcome is certain on one side, so the effect {direction}has no finite estimate"
    tested = link or contrast.on_mean.get(None)
    doubt = ", which may be chance" * bool(tested and tested.p_value >= 1 - result.facts.level)
    # A probability is no straight line in a number, so its slope is only a rate.
    moves = "changes by" if change.values else "changes at a rate of"
    if points and change.values and None in contrast.on_mean:
        values = np.array(change.values)[[contrast.at + 1, 0]]
        (risks,) = study.predictions(change, values).values()
        moves = f"is {' rather than '.join(map(share_text, risks[0]))}, a change of"
    if link and is_ratio(result):
        said = f"{average}{_multiplied(result)} multiplied by {_ratio(link)}{doubt}"
        if not points or doubt or None not in contrast.on_mean:
            return said
        untested = replace(contrast.on_mean[None], p_value=nan)
        return f"{said}. On average the probability {moves} {_change(untested, True)}"
    if link and not (points and contrast.on_mean):
        return f"{average}{result.family.link.scale.format(result.target.name)} changes by {_change(link)}{doubt}"
    largest = sorted(contrast.on_mean.items(), key=lambda each: -abs(each[1].estimate))[:_MOST_CLASSES]
    changed = [f"{_mean(result, label)} {moves} {_change(each, points)}" for label, each in largest]
    return f"on average {listed(changed)}{doubt}" if changed else "the table has its effect on each class"


def _mean(result: Result, label: str | None = None) -> str:
    target = result.target
    if result.family.of_probability:
        return f"the probability{f' of {label}' if label else _of_what(result)}"
    return target.name if result.family.quadratic else f"the mean of {target.name}"


def _of_what(result: Result) -> str:
    target = result.target
    return f" that {target.type.name} is {target.positive}" if target.positive else f" of {target.type.name}"


def _multiplied(result: Result) -> str:
    name = result.target.type.name
    if result.family.link.ratio == "odds":
        higher = result.family.thresholds and f" of a higher {name} (towards {result.target.classes[-1]})"
        return f"the odds{higher or _of_what(result)} are"
    rated = any(each.logged for each in result.offsets)
    return f"the {'rate of' if rated else 'typical' if result.target.transform else 'mean of'} {name} is"


def _minus(text: str) -> str:
    return f"−{text[1:]}" if text.startswith("-") else text


def _with_limits(found: Estimate, text: Callable[[float, int], str], digits: int, unit: str = "") -> str:
    """Write an estimate and its interval, with more than so many `digits` if they need them to stand apart."""
    if np.isnan(found.estimate):
        return "no defined amount"
    figures = found.estimate, found.low, found.high
    digits = next((n for n in range(digits, _MOST_DIGITS) if len({text(each, n) for each in figures}) == 3), digits)
    estimate, low, high = (text(each, digits) for each in figures)
    limits = f"{low} to {high}" if isfinite(found.low) else "with no valid interval"
    return f"{estimate}{unit} ({limits}{f'; {_p(found.p_value)}' * isfinite(found.p_value)})"


def _ratio(found: Estimate) -> str:
    return _with_limits(found, lambda value, digits: ratio_text(float(np.exp(value)), digits), 3)


def _change(found: Estimate, in_points: bool = False) -> str:
    def signed(value: float, digits: int) -> str:
        return "+" * (value > 0) + _minus(number(100 * value if in_points else value, digits))

    return _with_limits(found, signed, *((2, " points") if in_points else (3, "")))


def _interactions(result: Result) -> Iterator[tuple[str, str]]:
    """Yield a heading and a sentence for each tested interaction, the clearest first."""
    tested = {effect: p_value for effect, p_value in products(result).items() if isfinite(p_value)}
    for effect in tested if result.facts.degree == 1 else ():
        first, second = (variable.column for variable, _ in effect.factors)
        differs = "differs" if is_clear(result, tested[effect]) else "does not clearly differ"
        scale = ", as a ratio," * is_ratio(result)
        yield f"{first} and {second}", f"The effect of {first}{scale} {differs} with {second} ({_p(tested[effect])})."


def share_text(share: float) -> str:
    if not isfinite(share):
        return "–"
    return "under 0.1%" if 0 < share < 0.0005 else "over 99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def _is_cycle(change: Change) -> bool:
    """Say whether the prediction comes round again along a number, so that a few values of it tell nothing."""
    variables = (variable for slots in change.slots for variable, _ in slots.effect.factors)
    return any(each.is_periodic and each.has_slope_in(change.column) for each in variables)


def predicted_change(study: Study, changes: Iterable[Change]) -> str:
    """Say how the average prediction moves, for the one of these changes and classes in which it moves most."""
    told = (each for each in changes if each.values or not _is_cycle(each))
    grids = [(each, few_values(study.result, each, study.sample, MOST_LEVELS)) for each in told]
    # Changing one of two columns that move together makes impossible rows, whose predictions leave the target's range.
    outcomes = study.result.target.undo(study.sample.response.target)
    least, most = (0, np.inf) if study.family.of_probability or study.exposure else span(outcomes)
    found = [
        (means, change, grid, at)
        for change, grid in (() if study.facts.conditional else grids)
        for at, (means, *_) in study.predictions(change, grid.values).items()
        if ((means >= least) & (means <= most)).all()
    ]
    if not found:
        return ""
    means, change, grid, at = max(found, key=lambda each: np.ptp(each[0]))
    ends = [int(means.argmin()), int(means.argmax())]
    # A curve that turns is told at all three values.
    places = ends if change.levels else [0, 1, 2] if len(means) == 3 and 1 in ends else sorted(ends)
    figures = [share_text(each) if study.family.of_probability else _minus(number(each, 4)) for each in means[places]]
    what = (
        f"the chance that {study.result.target.type.name} is {study.classes[at]}" if study.classes else "the prediction"
    )
    what += f" per unit of {study.exposure}" * bool(study.exposure)
    start = "Averaged over the rows, as" if len(study.result.encoding.inputs) > 1 else "As"
    values = " to ".join(_minus(grid.labels[each]) for each in places)
    return f"{start} {grid.name} goes from {values}, {what} goes from {' to '.join(figures)}." * (len({*figures}) > 1)
