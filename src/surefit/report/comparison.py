"""Several models side by side, as a paper's table."""

from collections.abc import Callable, Sequence
from math import isnan, nan

from surefit.model.nesting import NestedTest
from surefit.model.records import Coefficient
from surefit.model.result import Result
from surefit.notes import listed
from surefit.report.cells import capital, count, decimals_for, fixed
from surefit.report.coefficients import compared_with
from surefit.report.paper import EDF, PaperTable, caveats, edf_text, paper_p_value, precision, with_references
from surefit.report.terminal import FIGURE_NAMES

_STARS = (0.05, 0.01, 0.001)
_DECIMALS = {
    "r2": 3,
    "adjusted_r2": 3,
    "within_r2": 3,
    "deviance_explained": 3,
    "residual_deviance": 1,
    "aic": 1,
    "bic": 1,
}


def comparison_table(results: Sequence[Result], tests: Sequence[NestedTest], digits: int | None) -> PaperTable:
    """Each estimate has its standard error below it, and each model its test against the one before."""
    columns = [
        {name if label is None else f"{label}/{name}": row for label, name, row in with_references(result)}
        for result in results
    ]
    decimals = (
        decimals_for(precision(row) for own in columns for row in own.values() if row) if digits is None else digits
    )
    rows = []
    for name in dict.fromkeys(name for own in columns for name in own):
        rows.append([name, *(_estimate(own[name], decimals) if name in own else "" for own in columns)])
        errors = [fixed(row.std_error, decimals) if (row := own.get(name)) else "" for own in columns]
        rows += [["", *(error and f"({error})" for error in errors)]] * any(errors)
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
    return PaperTable(titles, rows, 1, " ".join(said), _footer(results, tests))


def _estimate(row: Coefficient | None, decimals: int) -> str:
    if row is None or row.status == "collinear":
        return "reference" if row is None else "collinear"
    return fixed(row.estimate, decimals) + _stars(row.p_value)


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
