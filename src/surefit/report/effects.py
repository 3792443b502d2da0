"""Average effects as text."""

from collections.abc import Sequence

from surefit.model.records import MarginalEffect
from surefit.model.result import Result
from surefit.notes import number
from surefit.report.cells import grid, interval, p_value, paragraph, percent

_MOST_KEPT = 16  # rows in a summary, which keeps to about one screen


def effect_rows(result: Result, effects: Sequence[MarginalEffect], by: str = "") -> list[list[str]]:
    """Return the column titles, then the rows."""
    titles = [
        "Average effect of",
        by,
        "Class",
        "Estimate",
        "Std. error",
        "p-value",
        f"{percent(result.facts.level)} interval",
    ]
    figures = (
        [
            number(e.estimate) or "undefined",
            number(e.std_error, 3),
            p_value(e.p_value),
            interval(number(e.low), number(e.high)),
        ]
        for e in effects
    )
    return [titles, *([e.term, e.by or "", e.label or "", *own] for e, own in zip(effects, figures, strict=True))]


def scale(result: Result) -> str:
    """Return what the effects are of."""
    target = result.target
    if target.classes:
        return f"the probability of {target.positive or 'each class'}"
    return f"the share of {target.name}" if target.successes else f"the mean of {target.name}"


def effects_text(result: Result, effects: Sequence[MarginalEffect], by: str | None) -> str:
    said = (
        f"Each is the change in {scale(result)}, averaged over the rows: for one more unit of a number, from 0 to 1 "
        f"for a flag, and from the reference for a level."
    )
    return (
        "\n".join([*grid(effect_rows(result, effects, by or "")), *paragraph(said)])
        if effects
        else "The model has no effects."
    )


def interaction_rows(result: Result, all_terms: bool) -> tuple[list[list[str]], str]:
    """Return the average effects of the columns whose own coefficients would mislead, and the words below them."""
    kept, columns = result.facts.marginal_effects, result.interacting
    effects = [each for each in kept.effects if each.column in columns] if kept and result.facts.degree == 1 else []
    if not effects or result.facts.goal != "explain":
        return [], ""
    shown = effects if all_terms else effects[:_MOST_KEPT]
    said = (
        "A coefficient holds only where all that it interacts with is 0 or at its reference. These are the changes "
        f"in {scale(result)}, averaged over the rows."
    )
    return effect_rows(result, shown), said + " --all shows the rest." * (len(shown) < len(effects))


def of_interactions(result: Result, all_terms: bool) -> list[str]:
    rows, said = interaction_rows(result, all_terms)
    return [*grid(rows), *paragraph(said)] if rows else []
