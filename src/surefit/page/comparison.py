"""The page that puts models side by side."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from surefit.model.nesting import NestedTest
from surefit.model.result import Result
from surefit.notes import counted, listed
from surefit.page import figures, markup
from surefit.page.charts import forests
from surefit.page.listings import Listing
from surefit.page.study import NotApplicable
from surefit.report.comparison import comparison_table, test_text
from surefit.report.paper import paper_p_value
from surefit.report.terminal import title

_MOST_EFFECTS = 12  # that a model's line names


def comparison_page(results: Sequence[Result], tests: Sequence[NestedTest]) -> bytes:
    table, pictures = comparison_table(results, tests, None), []
    with suppress(NotApplicable):
        pictures.append(figures.picture("forest", "The estimates", lambda ax: forests.across_models(ax, results)))
    targets = listed(dict.fromkeys(each.target.name for each in results), 3)
    return markup.document(
        "comparison.html",
        title=f"Comparing {counted(len(results), 'model')} of {targets}",
        models=[f"{title(each)}, on {listed(_effects(each), _MOST_EFFECTS) or 'no features'}." for each in results],
        tests=list(_tests(results, tests)),
        pictures=pictures,
        table=Listing(table.titles, [*table.rows, ["The fits"], *table.footer], table.footnote),
    )


def _effects(result: Result) -> list[str]:
    return [slots.effect.name() for slots in result.encoding.layout.wholes]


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
