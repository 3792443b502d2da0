"""Several models side by side, as a paper's table."""

from collections.abc import Callable, Sequence
from math import isnan, nan

from surefit.model.nesting import NestedTest
from surefit.model.records import Coefficient, WholeEffect
from surefit.model.result import Result
from surefit.notes import listed
from surefit.report.cells import capital, count, decimals_for, fixed
from surefit.report.coefficients import compared_with, listable, with_references
from surefit.report.paper import EDF, PaperTable, caveats, edf_text, paper_p_value, precision
from surefit.report.terminal import FIGURE_NAMES

_STARS = (0.05, 0.01, 0.001)
_SHARES = ("r2", "adjusted_r2", "within_r2", "deviance_explained")
_DECIMALS = dict.fromkeys(_SHARES, 3) | dict.fromkeys(("residual_deviance", "aic", "bic"), 1)


def comparison_table(results: Sequence[Result], tests: Sequence[NestedTest], digits: int | None) -> PaperTable:
    """Return a column for each model, with each standard error below its estimate, and the tests at the foot."""
    listings = (with_references(result, listable(result, zeros=True)) for result in results)
    columns = [{name if label is None else f"{label}/{name}": row for label, name, row in own} for own in listings]
    known = (row for result in results for row in result.coefficients)
    decimals, rows = decimals_for(map(precision, known)) if digits is None else digits, []
    for name in dict.fromkeys(name for own in columns for name in own):
        estimates, errors = zip(*(_cells(own.get(name), decimals) for own in columns), strict=True)
        rows += [[name, *estimates], *[["", *errors]] * any(errors)]
    curves = [{"/".join(filter(None, (c.label, c.name))): c for c in each.facts.curves} for each in results]
    for name in dict.fromkeys(name for own in curves for name in own):
        found = (own.get(name) for own in curves)
        rows.append([name, *(edf_text(c) + _stars(c.test.p_value if c.test else nan) if c else "" for c in found)])
    said = ["Standard errors are in brackets. * p < 0.05, ** p < 0.01, *** p < 0.001."]
    said += [EDF] * any(curves)
    said += [each.why_none for each in tests if each.reason]
    said += ["† has no valid p-value."] * any(cell.endswith("†") for row in rows for cell in row[1:])
    said += [f"({at}) {' '.join(own)}" for at, own in enumerate(map(caveats, results), start=1) if own]
    titles = ["Term", *(f"({at})" for at in range(1, len(results) + 1))]
    return PaperTable(titles, rows, said, footer=_footer(results, tests))


def _cells(row: Coefficient | WholeEffect | None, decimals: int) -> tuple[str, str]:
    """Return an estimate with its stars, and its standard error in brackets."""
    if not isinstance(row, Coefficient):
        return "reference" if row else "", ""
    estimate = "collinear" if row.status == "collinear" else fixed(row.estimate, decimals) + _stars(row.p_value)
    error = fixed(row.std_error, decimals)
    return estimate, error and f"({error})"


def _stars(p_value: float) -> str:
    return "†" if isnan(p_value) else "*" * sum(p_value < level for level in _STARS)


def _footer(results: Sequence[Result], tests: Sequence[NestedTest]) -> list[list[str]]:
    def line(title: str, cell: Callable[[Result], str]) -> list[str]:
        return [title, *map(cell, results)]

    def figure(key: str) -> list[str]:
        def cell(result: Result) -> str:
            training, idle = result.facts.training, key == "residual_deviance" and result.family.quadratic
            return fixed(training[key], _DECIMALS[key]) if training and not idle else ""

        return line(capital(FIGURE_NAMES[key]), cell)

    lines = [
        line("Target", _target),
        line("Model", lambda each: each.family.model + " (penalised)" * bool(each.facts.l1 or each.facts.l2)),
        line("Absorbed", lambda each: ", ".join(effect.name for effect in each.facts.absorbed)),
        line("Errors", errors_text),
        line("Rows", lambda each: count(each.facts.rows.used)),
        line("They stand for", lambda each: count(each.facts.observations) if each.facts.observations else ""),
        *map(figure, _DECIMALS),
        ["Test against the one before", "", *map(test_text, tests)],
        ["Its p-value", "", *(paper_p_value(each.p_value) for each in tests)],
    ]
    return [each for each in lines if any(each[1:])]


def _target(result: Result) -> str:
    target, other = result.target, compared_with(result)
    return target.name + (f" = {target.positive}" if target.positive else f" against {other}" if other else "")


def errors_text(result: Result) -> str:
    return f"by {listed(result.facts.cluster_columns)}" if result.facts.cluster else result.facts.intervals or ""


def test_text(test: NestedTest) -> str:
    name = f"{'Wald ' * (test.method == 'Wald')}{'F' if test.statistic == 'F' else 'chi²'}"
    name = test.method if test.method and test.method.endswith(" F") else name
    return f"{name}({', '.join(map(count, test.df))}) = {fixed(test.value, 2) or 'infinite'}" if test.df else ""
