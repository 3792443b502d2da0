"""The table of coefficients as cells of text, for the terminal and the page alike."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from math import inf, isfinite, isnan
from operator import itemgetter

from surefit.model.records import Coefficient, MarginalEffect, WholeEffect
from surefit.model.result import Result
from surefit.notes import counted, listed, number
from surefit.report.cells import Table, fixed, interval, p_value, percent
from surefit.terms.effects import Effect, Term

MOST_ROWS, _SHOWN_ROWS = 40, 24  # a table with more rows than the first is cut to about the second
_FEWEST_TERMS = 4  # of each class, however many classes share the room
_BIG_CATEGORY = 12  # terms; the months of a year are still read one by one
_INFLATED = 10.0  # the customary limit of a variance inflation factor
_INTERVALS = {
    "classical": "Standard errors are classical (--errors classical).",
    "quasi": "Standard errors are scaled by Pearson's dispersion (--errors quasi).",
    "robust tests": "Intervals and p-values are from robust errors, which are larger than those shown.",  # in old files
    "hc1": "Standard errors are HC1, which allows for unequal variances (--errors hc1).",
    "hc2": "Standard errors are HC2, which allows for unequal variances (--errors hc2).",
    "hc3": "Standard errors are HC3, which allows for unequal variances (--errors hc3).",
    "cr2": "Standard errors are CR2, clustered by {cluster}{panel} (--cluster).",
    "clustered": "Standard errors are CR1, clustered by {cluster} (--cluster with --errors hc1).",
    "hac": "Standard errors are Newey and West's, over {lags} lags of {time} (--errors hac).",
    "profile": "Intervals and p-values are from Firth's profile likelihood.",
    "penalised": "Intervals are from the penalised Hessian. Estimates are shrunk towards 0, so there are no p-values.",
}


def coefficient_table(result: Result, all_terms: bool = False, digits: int | None = None, advice: str = "") -> Table:
    """Return the table with its legend. A long one keeps its strongest terms, and gives the `advice` on the rest."""
    every = listable(result, zeros=all_terms)
    if all_terms or len(every) <= MOST_ROWS:
        return replace(table_of(result, every, True, digits), remarks=[legend(result, len(every))])
    shown = _strongest(result, every)
    remarks = [_shortened(result, shown, every) + advice, legend(result, len(every))]
    return replace(table_of(result, shown, False, digits), remarks=remarks)


def listable(result: Result, zeros: bool = False) -> list[Coefficient]:
    """Return the coefficients, but for those that an L1 penalty set to 0 unless `zeros`. Powers follow their column."""
    rows, groups = result.coefficients, defaultdict[object, list[Coefficient]](list)
    for at, row in enumerate(each for each in rows if zeros or not result.facts.l1 or each.estimate):
        factors = row.term.effect.factors
        groups[(row.label, factors[0][0]) if len(factors) == 1 else at].append(row)
    return [row for group in groups.values() for row in group]


def _strongest(result: Result, rows: list[Coefficient]) -> list[Coefficient]:
    """Return the rows that a long table keeps. The levels of big categories are the first to go.

    The intercept stays, with each number or small category that the user named. Any room that is left goes to the
    terms with the largest effect for one sd: first those whose interval excludes 0.
    """
    strength: dict[Term, tuple[bool, float]] = {}
    for row in rows:
        size = inf if isnan(row.standardised) else abs(row.standardised)
        clear = size == inf or not row.low * row.high <= 0
        strength[row.term] = max((clear and size > 0, size), strength.get(row.term, (False, 0)))
    sizes, named = Counter(term.effect for term in strength), set(result.facts.named)
    small = [term for term in strength if sizes[term.effect] <= _BIG_CATEGORY]
    room = max(_SHOWN_ROWS * len(strength) // len(rows), _FEWEST_TERMS)
    kept = {term for term in small if term.is_intercept or term.effect.name() in named}
    if len(small) * len(rows) <= MOST_ROWS * len(strength):
        kept = set(small)
    if len(kept) < 2 or len(kept) < len(small):
        ranked = sorted(strength, key=lambda term: (sizes[term.effect] <= _BIG_CATEGORY, strength[term]), reverse=True)
        kept.update([term for term in ranked if term not in kept][: max(room - len(kept), 0)])
    return [row for row in rows if row.term in kept]


def _shortened(result: Result, shown: list[Coefficient], every: list[Coefficient]) -> str:
    """Return what a reader of only some terms must know."""
    terms, all_terms = (dict.fromkeys(row.term for row in rows) for rows in (shown, every))
    visible = {term.effect.name() for term in terms if term.levels}
    references = dict.fromkeys(
        f"{each.name}[{each.reference}]"
        for each in result.facts.categories
        if each.reference is not None and each.name in visible
    )
    against = f" Levels are against {listed(references, _SHOWN_ROWS)}." * bool(references)
    folded = Counter(term.effect for term in all_terms if term not in terms)
    levels = [f"{count:,} of {effect.name()}" for effect, count in folded.items() if count > _BIG_CATEGORY]
    rest = f"The others include {listed(levels, 4)}." if levels else "The others are weaker."
    return f"These are {len(terms)} of the {len(all_terms):,} terms. {rest}{against}"


def table_of(result: Result, rows: list[Coefficient], references: bool, digits: int | None = None) -> Table:
    """Return these coefficients under a heading for each class, with `digits` decimals or four significant ones."""
    points, family, level = _points(result), result.family, percent(result.facts.level)
    limits = f"Its {level} interval" if family.link.ratio else f"{level} interval"
    titles = ["Term", "Estimate", "Std. error", "p-value", family.words.ratio, limits, "Points", "Their interval"]
    lines = []
    for label, of_class in groupby(with_references(result, rows), itemgetter(0)):
        lines += [] if label is None else [[class_names(result)[result.target.classes.index(label)]]]
        for _, name, row in of_class:
            if isinstance(row, Coefficient):
                lines.append(_cells(row, bool(family.link.ratio), points.get((label, name)), digits))
            elif references and row.counts:
                size = counted(round(row.counts[str(row.reference)], 1), "trial" if result.target.trials else "row")
                size = f"weight {size.partition(' ')[0]}" if result.facts.weights else size
                lines.append([name, "reference", "", "", "", f"({size})", "", ""])
    return Table(titles, lines)


def with_references(
    result: Result, rows: list[Coefficient]
) -> Iterator[tuple[str | None, str, Coefficient | WholeEffect]]:
    """Yield each coefficient with its class and name. Before a category's comes that category, for its reference."""
    for label, of_class in groupby(rows, lambda row: row.label):
        categories = {each.name: each for each in result.facts.categories if each.label in (None, label)}
        for row in of_class:
            whole = categories.pop(row.term.effect.name(), None) if row.term.levels else None
            if whole and whole.reference is not None:
                yield label, f"{whole.name}[{whole.reference}]", whole
            yield label, row.term.name, row


def _points(result: Result) -> dict[tuple[str | None, str], MarginalEffect]:
    """Return the effects on a probability that have a row of the table, by its class and term.

    That of a level is against the first, so it has no place beside a coefficient that has no reference.
    """
    if not (marginal := result.facts.marginal_effects) or not result.family.of_probability:
        return {}
    against = {each.name for each in result.facts.categories if each.reference is not None}
    rows = {(r.label, r.term.name) for r in result.coefficients if not r.term.levels or r.term.effect.name() in against}
    return {(e.label, e.term): e for e in marginal.effects if (e.label, e.term) in rows and not isnan(e.estimate)}


def _in_points(effect: MarginalEffect | None) -> list[str]:
    if effect is None:
        return ["", ""]
    points, *limits = (number(100 * each, 2) for each in (effect.estimate, effect.low, effect.high))
    return ["+" * (effect.estimate > 0) + points, interval(*limits)]


def _cells(row: Coefficient, with_ratio: bool, effect: MarginalEffect | None, digits: int | None) -> list[str]:
    def text(value: float, significant: int = 4) -> str:
        return number(value, significant) if digits is None else fixed(value, digits)

    if row.status == "collinear":
        return [row.term.name, "0", "collinear", *[""] * 5]
    ratio, *limits = ratio_texts(row, digits) if with_ratio else ("", text(row.low), text(row.high))
    figures = [text(row.estimate), row.status or text(row.std_error, 3), p_value(row.p_value), ratio]
    return [row.term.name, *figures, interval(*limits), *_in_points(effect)]


def ratio_text(ratio: float, least: int = 3) -> str:
    """Return a ratio with at `least` so many digits, and enough to tell it from 1."""
    if ratio >= 1e5 or not isfinite(ratio):
        return f"{ratio:.2e}" if isfinite(ratio) else "infinity"
    texts = (number(ratio, digits) for digits in range(least, 9))
    return next((each for each in texts if float(each.replace(",", "")) != 1), "1")


def ratio_texts(row: Coefficient, decimals: int | None = None) -> list[str]:
    """Return the ratio and its limits, with so many `decimals` or else enough digits to tell them from 1.

    An intercept is no ratio.
    """

    def text(ratio: float, least: int) -> str:
        if row.term.is_intercept or row.status == "collinear" or not isfinite(ratio):
            return ""
        if decimals is not None and ratio < 1e5:
            return fixed(ratio, decimals)
        return ratio_text(ratio, least)

    by_digits = ([text(ratio, least) for ratio in row.ratios] for least in range(3, 8))
    return next(
        (each for each in by_digits if not each[1] or each[1] != each[2]), [text(each, 3) for each in row.ratios]
    )


def class_names(result: Result) -> list[str]:
    """Return each class with what it is measured against, if each has coefficients of its own."""
    other = compared_with(result)
    return [label + f" against {other}" * bool(other) for label in result.target.classes] * result.family.by_class


def compared_with(result: Result) -> str | None:
    """Return what each class's coefficients measure it against, if they do against anything."""
    if not result.family.relative:
        return "the rest" if result.family.by_class else None
    return None if result.reference_class is None else result.target.classes[result.reference_class]


def _is_plain_number(effect: Effect) -> bool:
    """Say whether its variance inflation is worth a word. Powers, products and levels overlap by their nature."""
    return effect.degree == 1 and effect.factors[0][0].role == "number" and not effect.factors[0][0].basis


def legend(result: Result, listed_rows: int, with_points: bool = True) -> str:
    """Return the sentences below the table."""
    facts, target = result.facts, result.target
    methods = (facts.intervals or "").split(", ")
    panel = ", as the rows are a panel" * ("cluster" not in (facts.options or {}))
    said = [
        _INTERVALS[each].format(cluster=listed(facts.cluster_columns), panel=panel, lags=facts.lags, time=facts.time)
        for each in methods
        if each in _INTERVALS
    ]
    if facts.absorbed:
        absorbed = listed(f"{each.name} ({counted(each.levels, 'level')})" for each in facts.absorbed)
        said.insert(0, f"Effects are absorbed for {absorbed}.")
    if facts.goal == "predict" and facts.training and "penalised" not in methods and not facts.l1:
        said.append("The model is for predicting, so it has no p-values.")
    if facts.firth and methods == ["classical"]:
        said.append("The fit is too large for profile intervals, so these are Wald's.")
    if with_points and _points(result):
        whose = f" of {target.positive}" if target.positive is not None else " of that class" * bool(target.classes)
        said.insert(0, f"Points: how far one unit moves the probability{whose}, on average, in percentage points.")
    plain = (row for row in result.coefficients if row.vif > _INFLATED and _is_plain_number(row.term.effect))
    inflated = {row.term: row.vif for row in plain if row.term.effect.columns[0] not in result.interacting}
    if inflated and facts.degree == 1:
        terms = listed((f"{term.name} ({number(vif, 2)})" for term, vif in inflated.items()), 5)
        said.append(f"Overlap with other terms inflates the variance of {terms}.")
    if zeros := len(result.coefficients) - listed_rows:
        said.append(f"The L1 penalty set {counted(zeros, 'more coefficient')} to 0.")
    return " ".join(filter(None, [result.family.words.reading, *said]))
