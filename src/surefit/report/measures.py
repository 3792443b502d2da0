"""Measures side by side, and the confusion matrix."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from math import isfinite

from surefit.families import Family
from surefit.measures.records import NAMES, Measures
from surefit.model.records import Facts
from surefit.notes import number
from surefit.report.cells import GLUE, WIDTH, Table, capital, count

_MOST_CLASSES = 10  # A confusion matrix of more does not fit the screen.
_IN_THE_TARGETS_UNITS = ("rmse", "mae", "deviance")

Columns = Mapping[str, Measures]


def measure_columns(facts: Facts) -> dict[str, Measures]:
    """Return the sets of measures that a model has, by their titles."""
    title = facts.validation.method.capitalize() if facts.validation else ""
    columns = {"Training": facts.training, title: facts.validation, "Test file": facts.test}
    return {title: measures for title, measures in columns.items() if measures}


def measure_table(columns: Columns, family: Family, remarks: Sequence[str] = ()) -> Table:
    """Return each set of measures in a column, with standard errors except for training, and then its baseline.

    Neighbours that were measured on the same rows share one.
    """
    keys = [key for key in NAMES if key in family.measures]
    table = [["", *(capital(NAMES[key]) for key in keys)]]
    baselines = [[_figure(key, each.baseline[key]) for key in keys] for each in columns.values()]
    for (title, measures), baseline, following in zip_longest(columns.items(), baselines, baselines[1:]):
        table.append([title, *(_cell(measures, key, title != "Training") for key in keys)])
        if baseline != following:
            table.append(["No features", *baseline])
    titles, *rows = map(list, zip(*table, strict=True))
    return Table(titles, rows, [" ".join([*remarks, *approximations(columns)])])


def measure_sentences(columns: Columns, family: Family) -> Iterator[str]:
    """Yield the main figures out of sample, for a model whose effects matter more than its predictions."""
    loss, skill = family.criterion, family.skill[0]
    for title, measures in columns.items():
        if title != "Training":
            where = "On the test file" if title == "Test file" else f"Out of sample ({title.lower()})"
            figures = [
                f"{NAMES[loss]} {_cell(measures, loss, True)},",
                f"against {_figure(loss, measures.baseline[loss])} with no features;",
                f"{NAMES[skill]}{GLUE}{_figure(skill, measures[skill])}.",
            ]
            yield f"{where}: {' '.join(figures)}".replace(" ± ", f"{GLUE}±{GLUE}")


def approximations(columns: Columns) -> list[str]:
    return ["The AUC is from fine bins."] * any(measures.auc_binned for measures in columns.values())


def _figure(key: str, value: float) -> str:
    if not isfinite(value):
        return "-"
    return number(value) if key in _IN_THE_TARGETS_UNITS or abs(value) >= 100 else f"{round(value, 4) + 0.0:.4f}"


def _cell(measures: Measures, key: str, with_error: bool) -> str:
    figure, error = _figure(key, measures[key]), measures.std_errors[key]
    if not (with_error and isfinite(error)):
        return figure
    decimals = len(figure.partition(".")[2])
    return f"{figure} ± {number(error, 2)}" if "e" in figure else f"{figure} ± {error:,.{decimals}f}"


def confusion_lines(measures: Measures, title: str) -> list[str]:
    confusion = measures.confusion
    if not confusion or len(confusion) > _MOST_CLASSES:
        return []
    cells = [list(map(count, row.values())) for row in confusion.values()]
    named = [[f"Actual {label}", *row] for label, row in zip(confusion, cells, strict=True)]
    lines = Table([title, *(f"Predicted {label}" for label in confusion)], named).lines()
    if len(lines[0]) <= WIDTH:
        return lines
    numbers = [f"({at})" for at in range(1, len(cells) + 1)]
    numbered = [[f"{at} {label}", *row] for at, label, row in zip(numbers, confusion, cells, strict=True)]
    return [f"{title or 'Rows'}: actual down, predicted across", *Table(["", *numbers], numbered).lines()]
