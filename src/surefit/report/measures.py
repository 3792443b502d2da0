"""Measures side by side, and the confusion matrix."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from surefit.notes import number
from surefit.report.cells import GLUE, WIDTH, count, grid

LABELS = {
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "log_loss": "Log loss",
    "accuracy": "Accuracy",
    "auc": "AUC",
    "brier": "Brier score",
    "precision": "Precision",
    "recall": "Recall",
}
_MOST_CLASSES = 10


def measure_columns(result: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The sets of measures that a model has, by their titles."""
    validation = result["validation"]
    title = validation["method"].capitalize() if validation else ""
    columns = {"Training": result["training"], title: validation, "Test file": result.get("test")}
    return {title: measures for title, measures in columns.items() if measures}


def measure_rows(columns: dict[str, dict[str, Any]]) -> list[list[str]]:
    """Each set of measures in a column, with standard errors except for training, and then its baseline.

    Neighbours that were measured on the same rows share one.
    """
    table = [["", *(label for key, label in LABELS.items() if key in next(iter(columns.values())))]]
    baselines = [[_figure(key, each["baseline"][key]) for key in LABELS if key in each] for each in columns.values()]
    for (title, measures), baseline, following in zip_longest(columns.items(), baselines, baselines[1:]):
        table.append([title, *(_cell(measures, key, title != "Training") for key in LABELS if key in measures)])
        if baseline != following:
            table.append(["No features", *baseline])
    return list(map(list, zip(*table, strict=True)))


def measure_sentences(columns: dict[str, dict[str, Any]]) -> Iterator[str]:
    """The main figures out of sample, for a model whose effects matter more than its predictions."""
    for title, measures in columns.items():
        if title != "Training":
            loss, other = ("rmse", "r2") if "rmse" in measures else ("log_loss", "auc")
            where = "On the test file" if title == "Test file" else f"Out of sample ({title.lower()})"
            figures = [
                f"{LABELS[loss].replace('Log', 'log')} {_cell(measures, loss, True)},",
                f"against {_figure(loss, measures['baseline'][loss])} with no features;",
                f"{LABELS[other]}{GLUE}{_figure(other, measures[other])}.",
            ]
            yield f"{where}: {' '.join(figures)}".replace(" ± ", f"{GLUE}±{GLUE}")


def approximations(columns: dict[str, dict[str, Any]]) -> list[str]:
    return ["The AUC is from fine bins."] * any(measures.get("auc_binned") for measures in columns.values())


def _figure(key: str, value: float | None) -> str:
    if value is None:
        return "-"
    return number(value) if key in ("rmse", "mae") or abs(value) >= 100 else f"{round(value, 4) + 0.0:.4f}"


def _cell(measures: dict[str, Any], key: str, with_error: bool) -> str:
    figure, error = _figure(key, measures[key]), measures["std_errors"][key] if with_error else None
    if error is None:
        return figure
    decimals = len(figure.partition(".")[2])
    return f"{figure} ± {number(error, 2)}" if "e" in figure else f"{figure} ± {error:,.{decimals}f}"


def confusion_lines(measures: dict[str, Any], title: str) -> list[str]:
    confusion = measures.get("confusion")
    if not confusion or len(confusion) > _MOST_CLASSES:
        return []
    cells = [list(map(count, row.values())) for row in confusion.values()]
    named = [[f"Actual {label}", *row] for label, row in zip(confusion, cells, strict=True)]
    lines = grid([[title, *(f"Predicted {label}" for label in confusion)], *named])
    if len(lines[0]) <= WIDTH:
        return lines
    numbers = [f"({at})" for at in range(1, len(cells) + 1)]
    numbered = [[f"{at} {label}", *row] for at, label, row in zip(numbers, confusion, cells, strict=True)]
    return grid([[f"{title or 'Rows'}: actual down, predicted across"], ["", *numbers], *numbered])
