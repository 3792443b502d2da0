"""The charts. Each draws a study on matplotlib axes, and returns a caption that says how to read it."""

from collections.abc import Callable
from dataclasses import dataclass

from matplotlib.axes import Axes

from surefit.errors import OptionError
from surefit.notes import listed
from surefit.page.charts import classes, effects, linear, optimisation, style, surface, tuning
from surefit.page.study import NotApplicable, Study


@dataclass(frozen=True)
class Chart:
    title: str
    draw: Callable[..., str]
    model: str | None = None  # linear or logistic, if it is for only one


CHARTS = {
    "importance": Chart("What matters most", effects.importance),
    "forest": Chart("Terms on one scale", effects.forest),
    "effect": Chart("Effect", effects.effect),
    "fit": Chart("The fitted curve", surface.fitted_curve),
    "predicted": Chart("Predicted against actual", linear.predicted, "linear"),
    "residuals": Chart("Residuals", linear.residuals, "linear"),
    "qq": Chart("Are the errors normal?", linear.quantiles, "linear"),
    "influence": Chart("Influential rows", linear.influence, "linear"),
    "roc": Chart("ROC curve", classes.roc, "logistic"),
    "precision_recall": Chart("Precision and recall", classes.precision_recall, "logistic"),
    "calibration": Chart("Calibration", classes.calibration, "logistic"),
    "confusion": Chart("Confusion matrix", classes.confusion, "logistic"),
    "boundary": Chart("Decision boundary", surface.boundary, "logistic"),
    "learning_curve": Chart("Learning curve", tuning.learning_curve),
    "penalty": Chart("Loss against the penalty", tuning.penalty),
    "path": Chart("Coefficient path", tuning.path),
    "cost": Chart("Cost by iteration", optimisation.cost),
    "learning_rates": Chart("Learning rates tried", optimisation.learning_rates),
    "contours": Chart("The path on the cost's contours", optimisation.contours),
}


def check_kind(kind: str, feature: str | None) -> None:
    if not isinstance(kind, str) or kind not in CHARTS:
        raise OptionError(f"There is no chart {kind!r}. The charts are {listed(CHARTS, len(CHARTS))}.")
    if feature is not None and kind not in ("effect", "fit"):
        raise OptionError(f"Only the charts 'effect' and 'fit' take a feature. Leave it out for '{kind}'.")


def draw(kind: str, ax: Axes, study: Study, feature: str | None = None) -> str:
    chart, model = CHARTS[kind], study.facts["model"]
    try:
        if chart.model not in (None, model):
            raise NotApplicable(f"It is for {chart.model} models, and this one is {model}. Choose another chart.")
        caption = chart.draw(ax, study, *([] if feature is None else [feature]))
    except NotApplicable as error:
        raise NotApplicable(f"There is no '{kind}' chart here. {error}") from None
    style.finish(ax)
    return caption


def plot(kind: str, study: Study, ax: Axes | None, feature: str | None) -> Axes:
    if ax is not None:
        draw(kind, ax, study, feature)
        return ax
    from matplotlib import pyplot

    figure, ax = pyplot.subplots(layout="constrained")
    try:
        draw(kind, ax, study, feature)
    except BaseException:
        pyplot.close(figure)
        raise
    ax.set_title(CHARTS[kind].title, loc="left")
    return ax
