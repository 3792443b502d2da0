"""A model's findings in words."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from math import isfinite

import numpy as np

from surefit.model.records import Curve, Estimate, WholeEffect
from surefit.model.result import Result
from surefit.notes import listed, number
from surefit.page import probes
from surefit.page.findings import Contrast, Finding, is_ratio, named_columns, products
from surefit.page.study import Study
from surefit.report.cells import percent, value_text
from surefit.report.coefficients import ratio_text
from surefit.report.paper import paper_p_value
from surefit.terms.inputs import Category

_MOST_TOLD, _MOST_LEVELS, _MOST_CLASSES, _MOST_INTERACTIONS = 5, 3, 3, 3  # that fit a first screen
_MOST_DIGITS = 7


def explanation(study: Study, findings: Sequence[Finding]) -> tuple[list[tuple[str, list[str]]], str]:
    """Return a heading and some sentences for each main finding, and a remark on them all."""
    result, named = study.result, named_columns(study.result)
    few = len(named) <= _MOST_TOLD or (result.facts.options is not None and "formula" in result.facts.options)
    ranked = sorted(findings, key=lambda each: 0 if few and each.change.column in named else 1 + each.p_value)
    told = [each for each in findings if each in ranked[:_MOST_TOLD]]
    paragraphs = [(each.name, list(filter(None, _sentences(study, each)))) for each in told]
    paragraphs += [(pair, [said]) for pair, said in _interactions(result)][:_MOST_INTERACTIONS]
    columns = len(result.encoding.explicit.by_column)
    held = [" with the other columns held equal"] * (columns > 1)
    held += [f" within each {listed(each.name for each in result.facts.absorbed)}"] * bool(result.facts.absorbed)
    some = f"These are {len(told)} of {columns:,} columns; the table has all. " * (
        len({f.change.column for f in told}) < columns
    )
    return paragraphs, (
        f"{some}Brackets hold {percent(result.facts.level)} intervals. Each effect is an association{','.join(held)}. "
        "It is a cause only if the design makes it one, as assigning at random does."
    )


def _sentences(study: Study, finding: Finding) -> Iterator[str]:
    result, p_value = study.result, _joint(study.result, finding)
    # Effects of opposite signs can average to nothing, so an average's test must not speak for them.
    differs = any(each.by_group for each in finding.contrasts)
    if finding.curved:
        yield f"Its effect is a curve{_tested(result, finding)}."
    elif len(finding.change.levels) > 2 and p_value is not None and not differs:
        yield f"Its levels {'differ' if _is_clear(result, p_value) else 'do not clearly differ'} ({_p(p_value)})."
    if not finding.contrasts:
        yield typical_change(study, finding.change.column)
    elif len(finding.contrasts) > _MOST_LEVELS:
        yield (
            "The chart has each level against the reference" + ", on average; they differ between rows" * differs + "."
        )
    else:
        for each in finding.contrasts:
            outcome = _by_group(result, each) if each.by_group else _outcome(result, each, finding)
            yield f"{each.step.words}, {outcome}."


def _by_group(result: Result, contrast: Contrast) -> str:
    ratios, scale = is_ratio(result), result.family.link.scale.format(result.target.name)
    opening = f"{_multiplied(result)} multiplied by" if ratios else f"{scale} changes by"
    figures = {name: (_ratio if ratios else _change)(each) for name, each in contrast.by_group.items()}
    average = (_ratio if ratios else _change)(contrast.on_link[0])
    return (
        f"{opening} {listed(f'{figure} if {name}' for name, figure in figures.items())}. Over all rows that is "
        f"{average}"
    )


def _joint(result: Result, finding: Finding) -> float | None:
    """Return the p-value of the effect's terms together, if all classes have the one test."""
    alone = (each.effect for each in finding.change.slots if len(each.effect.factors) == 1)
    names = {name for effect in alone for name in (effect.whole.name(), effect.factors[0][0].name)}
    wholes: list[WholeEffect | Curve] = [*result.facts.categories, *result.facts.curves]
    tests = [each.test.p_value for each in wholes if each.test and each.name in names]
    return tests[0] if len(tests) == 1 and isfinite(tests[0]) else None


def _tested(result: Result, finding: Finding) -> str:
    p_value = _joint(result, finding)
    return "" if p_value is None else f" ({_p(p_value)})" + ", and may be chance" * (not _is_clear(result, p_value))


def _is_clear(result: Result, p_value: float) -> bool:
    return p_value < 1 - result.facts.level


def _p(p_value: float) -> str:
    text = paper_p_value(p_value)
    return f"p\xa0<\xa0{text[1:]}" if text.startswith("<") else f"p\xa0=\xa0{text}"


def _outcome(result: Result, contrast: Contrast, finding: Finding) -> str:
    link, average = None if result.family.by_class else contrast.on_link.get(0), "on average " * finding.averaged
    if contrast.status == "collinear":
        return "the effect cannot be told from those of other terms"
    if contrast.status:
        direction = f"is {'downward' if link.estimate < 0 else 'upward'}, but " if link else ""
        return f"the outcome is certain on one side, so the effect {direction}has no finite estimate"
    chances = sorted(contrast.on_probability.items(), key=lambda each: -abs(each[1].estimate))[:_MOST_CLASSES]
    doubt = ", which may be chance" * bool(link and link.p_value >= 1 - result.facts.level)
    # A probability is no straight line in a number, so its slope is only a rate.
    moves = "changes by" if finding.change.values else "changes at a rate of"
    if link and is_ratio(result):
        said = f"{average}{_multiplied(result)} multiplied by {_ratio(link)}{doubt}"
        if len(chances) != 1 or doubt:
            return said
        return f"{said}. On average the probability {moves} {_change(replace(chances[0][1], p_value=np.nan), True)}"
    if link and not chances:
        return f"{average}{result.family.link.scale.format(result.target.name)} changes by {_change(link)}{doubt}"
    points = [
        f"the probability{f' of {label}' if label else _of_what(result)} {moves} {_change(each, True)}"
        for label, each in chances
    ]
    return f"on average {listed(points)}{doubt}" if points else "the table has its effect on each class"


def _of_what(result: Result) -> str:
    target = result.target
    return f" that {target.type.name} is {target.positive}" if target.positive else f" of {target.type.name}"


def _multiplied(result: Result) -> str:
    name = result.target.type.name
    if result.family.link.ratio == "odds":
        return f"the odds of a higher {name} are" if result.family.thresholds else f"the odds{_of_what(result)} are"
    rated = any(each.logged for each in result.offsets)
    return f"the {'rate of' if rated else 'typical' if result.target.transform else 'mean of'} {name} is"


def _minus(text: str) -> str:
    return f"−{text[1:]}" if text.startswith("-") else text


def _with_limits(found: Estimate, text: Callable[[float, int], str], digits: int, unit: str = "") -> str:
    """Give more than so many `digits` if the limits need them to stand apart from the estimate."""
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
    """Yield the clearest first."""
    tested = {effect: p_value for effect, p_value in products(result).items() if isfinite(p_value)}
    for effect in sorted(tested, key=tested.__getitem__) if result.facts.degree == 1 else ():
        first, second = (variable.column for variable, _ in effect.factors)
        differs = "differs" if _is_clear(result, tested[effect]) else "does not clearly differ"
        scale = ", as a ratio," * is_ratio(result)
        yield f"{first} and {second}", f"The effect of {first}{scale} {differs} with {second} ({_p(tested[effect])})."


def share_text(share: float) -> str:
    if not isfinite(share):
        return "–"
    return "under 0.1%" if 0 < share < 0.0005 else "over 99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def typical_change(study: Study, name: str) -> str:
    """Say what a column does to a typical row, between the ordinary values of it at which that differs most."""
    result, found = study.result, study.result.encoding.inputs[name]
    if isinstance(found, Category):
        labels = list(found.commonest(10))
        values = np.array([probes.code_of(found, label) for label in labels])
    else:
        values = probes.ordinary_values(found, study.sample)
        labels = [_minus(value_text(value, found.type.kind == "date", 4)) for value in values]
    answers = probes.curve(result, name, values)[0]
    at = 1 if len(answers) == 2 else int(np.ptp(answers, axis=1).argmax())
    ends = [int(answers[at].argmin()), int(answers[at].argmax())]
    # A curve that turns is told at all three values.
    turns = len(values) == 3 and 1 in ends and len(set(labels)) == 3
    told = ends if isinstance(found, Category) else [0, 1, 2] if turns else sorted(ends)
    figures = [
        share_text(each) if study.family.of_probability else _minus(number(each, 4)) for each in answers[at, told]
    ]
    if len(set(figures)) == 1 or not np.isfinite(answers).all():
        return ""
    what = f"the chance of {study.classes[at]}" if study.classes else "the prediction"
    held = probes.held_levels(result, name)
    start = f"For an otherwise typical row{held and f' where {held}'}, as" if len(result.encoding.inputs) > 1 else "As"
    return (
        f"{start} {name} goes from {' to '.join(labels[each] for each in told)}, {what} goes from "
        f"{' to '.join(figures)}."
    )
