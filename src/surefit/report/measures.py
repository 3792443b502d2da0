"""Measures side by side, and the confusion matrix."""

from typing import Any

from surefit.notes import number
from surefit.report.cells import WIDTH, count, grid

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
    """Each set of measures in a column, with standard errors except for training, and the last one's baseline."""
    baseline = list(columns.values())[-1]["baseline"]
    rows = [["", *columns, "No features"]]
    for key, label in LABELS.items():
        if key in baseline:
            cells = [_cell(measures, key, name != "Training") for name, measures in columns.items()]
            rows.append([label, *cells, _figure(key, baseline[key])])
    return rows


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
