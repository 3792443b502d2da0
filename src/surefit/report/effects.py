"""The tables of what single coefficients do not show: average effects, curves and joint tests."""

from collections.abc import Sequence

import numpy as np

from surefit.model.records import Curve, MarginalEffect, Test, WholeEffect
from surefit.model.result import Result
from surefit.notes import number
from surefit.report.cells import Table, count, interval, p_value, percent

NO_EDF = 0.05  # An s() with fewer degrees of freedom is printed as having none.
_MOST_EFFECTS = 16  # rows in a summary, which keeps to about one screen
_MOST_TESTS, _SHOWN_TESTS = 8, 6  # With more joint tests than the first, only so many of the clearest are shown.


def effects_text(result: Result, effects: Sequence[MarginalEffect], by: str | None) -> str:
    said = (
        f"Each is the change in {_outcome(result)}, averaged over the rows: for one more unit of a number, from 0 to 1 "
        f"for a flag, and from the reference for a level."
    )
    return "\n".join(_average_effects(result, effects, said, by).lines()) if effects else "The model has no effects."


def interaction_table(result: Result, all_terms: bool) -> Table | None:
    """Return the average effects of the columns whose own coefficients would mislead, if there are any."""
    kept, columns = result.facts.marginal_effects, result.interacting
    effects = [each for each in kept.effects if each.column in columns] if kept and result.facts.degree == 1 else []
    if not effects or result.facts.goal != "explain":
        return None
    shown = effects if all_terms else effects[:_MOST_EFFECTS]
    said = (
        "A coefficient holds only where all that it interacts with is 0 or at its reference. These are the changes "
        f"in {_outcome(result)}, averaged over the rows."
    )
    return _average_effects(result, shown, said + " --all shows the rest." * (len(shown) < len(effects)))


def _average_effects(result: Result, effects: Sequence[MarginalEffect], remark: str, by: str | None = None) -> Table:
    def cells(effect: MarginalEffect) -> list[str]:
        figures = [number(effect.estimate) or "undefined", number(effect.std_error, 3), p_value(effect.p_value)]
        limits = interval(number(effect.low), number(effect.high))
        return [effect.term, effect.by or "", effect.label or "", *figures, limits]

    limits = f"{percent(result.facts.level)} interval"
    titles = ["Average effect of", by or "", "Class", "Estimate", "Std. error", "p-value", limits]
    return Table(titles, list(map(cells, effects)), [remark])


def _outcome(result: Result) -> str:
    """Return what the average effects are changes in."""
    target = result.target
    if target.classes:
        return f"the probability of {target.positive or 'each class'}"
    return f"the share of {target.name}" if target.successes else f"the mean of {target.name}"


def curve_table(result: Result) -> Table | None:
    """Return a row for each s(), if there are any. If they were found, the largest come first."""
    curves = sorted(result.facts.curves, key=lambda each: -each.spread) if result.facts.formula else result.facts.curves
    rows = [
        [_name(each), f"{each.edf:.1f}", number(each.spread, 3) if each.edf >= NO_EDF else "0", *_test_cells(each.test)]
        for each in curves
    ]
    scale = result.family.link.scale.format(result.target.name)
    said = f"edf: effective degrees of freedom, 1 for a straight line. Size: the term's standard deviation, in {scale}."
    return Table(["Curve", "edf", "Size", "Test", "p-value"], rows, [said]) if rows else None


def joint_test_table(result: Result, all_terms: bool) -> Table | None:
    """Return a row for each effect of several terms, if there are any, or for the clearest of many."""
    tested = shown = [(each, each.test) for each in result.facts.categories if each.test and each.test.df[0] > 1]
    if len(tested) > _MOST_TESTS and not all_terms:
        shown = sorted(tested, key=lambda pair: np.nan_to_num(pair[1].p_value))[:_SHOWN_TESTS]
    rows = [[_name(each), *_test_cells(test)] for each, test in shown]
    heading = "Whole category" if all(each.counts for each, _ in shown) else "Joint test of"
    more = f"These are the {len(shown)} clearest of {len(tested)}." * (len(shown) < len(tested))
    return Table([heading, "Test", "p-value"], rows, [more]) if rows else None


def _name(effect: Curve | WholeEffect) -> str:
    return f"{effect.name} for {effect.label}" if effect.label else effect.name


def _test_cells(test: Test | None) -> tuple[str, str]:
    return (statistic_text(test), p_value(test.p_value)) if test else ("", "")


def statistic_text(test: Test) -> str:
    name = "F" if test.statistic == "F" else "chi²"
    return f"{name}({', '.join(map(count, test.df))}) = {number(test.value) or 'infinite'}"
