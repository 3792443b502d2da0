"""The page that puts models side by side."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from surefit.model.nesting import NestedTest
from surefit.model.result import Result
from surefit.notes import counted, listed
from surefit.page import figures, markup
from surefit.page.charts import forests
from surefit.page.study import NotApplicable
from surefit.report.cells import Table
from surefit.report.comparison import comparison_table, errors_text, test_text
from surefit.report.paper import paper_p_value
from surefit.report.terminal import settings, title

_MOST_EFFECTS = 12  # that a model's line names


def comparison_page(results: Sequence[Result], tests: Sequence[NestedTest]) -> bytes:
    table, pictures = comparison_table(results, tests, None), []
    with suppress(NotApplicable):
        pictures.append(figures.picture("forest", "The estimates", lambda ax: forests.across_models(ax, results)))
    targets = listed(dict.fromkeys(each.target.name for each in results), 3)
    shared = [name for name in _effects(results[0]) if all(name in _effects(each) for each in results)]
    return markup.document(
        "comparison.html",
        title=f"Comparing {counted(len(results), 'model')} of {targets}",
        shared=listed(shared, _MOST_EFFECTS),
        models=[_described(each, shared) for each in results],
        tests=list(_tests(results, tests)),
        pictures=pictures,
        table=Table(table.titles, [*table.rows, ["The fits"], *table.footer], table.remarks),
    )


def _effects(result: Result) -> list[str]:
    absorbed = result.encoding.absorbed
    return [each.effect.name() + " (absorbed)" * (each.effect in absorbed) for each in result.encoding.layout.wholes]


def _described(result: Result, shared: Sequence[str]) -> str:
    """Say all that may set a model apart from the others."""
    own = [name for name in _effects(result) if name not in shared]
    own += ["no intercept"] * (not result.encoding.layout.intercept)
    terms = listed(own, _MOST_EFFECTS) or f"no {'other ' * bool(shared)}terms"
    errors = f", standard errors {errors_text(result)}" * bool(errors_text(result))
    return f"{title(result)}, with {terms}: {settings(result, in_full=False)}{errors}."


def _tests(results: Sequence[Result], tests: Sequence[NestedTest]) -> Iterator[str]:
    for test in tests:
        if test.reason:
            yield test.why_none
            continue
        small, large = sorted(
            test.models, key=lambda at: (len(results[at - 1].facts.absorbed), len(results[at - 1].coefficients))
        )
        added = [name for name in _effects(results[large - 1]) if name not in _effects(results[small - 1])]
        clear = test.p_value < 1 - results[large - 1].facts.level
        yield (
            f"With {listed(added, 4) or 'more terms'}, ({large}) {'fits' if clear else 'does not fit'} clearly better "
            f"than ({small}): {test_text(test)}, with a p-value of "
            f"{paper_p_value(test.p_value).replace('<', 'under ')}."
        )
