"""The charts. Each draws a study on matplotlib axes, and returns a caption that says how to read it."""

from collections.abc import Callable
from dataclasses import dataclass

from matplotlib.axes import Axes

from surefit.errors import OptionError
from surefit.families.quantity import LogLinear
from surefit.notes import listed
from surefit.page.charts import classes, curves, effects, forests, optimisation, residuals, style, surface, tuning
from surefit.page.study import NotApplicable, Study


@dataclass(frozen=True)
class Chart:
    title: str
    draw: Callable[..., str]
    suits: Callable[[Study], bool] = lambda _: True
    purpose: str = ""  # what it is for, if not for every model


_NUMBERS = (lambda study: not study.classes), "models of a number"
_LINEAR = (lambda study: study.family.quadratic), "linear models"
_CLASSES = (lambda study: bool(study.classes)), "logistic models and others of classes"
_LOG_LINEAR = (lambda study: isinstance(study.family, LogLinear)), "models of counts and amounts"
_ORDINAL = (lambda study: bool(study.family.thresholds)), "ordinal models"
_ABSORBING = (lambda study: bool(study.facts.absorbed)), "models with absorbed effects"


CHARTS = {
    "importance": Chart("What matters most", effects.importance),
    "forest": Chart("The effects side by side", forests.forest),
    "effect": Chart("Effect", effects.effect),
    "curve": Chart("Curve", curves.curve),
    "interaction": Chart("Interaction", effects.interaction),
    "absorbed": Chart("The absorbed effects", effects.absorbed, *_ABSORBING),
    "fit": Chart("The fitted curve", surface.fitted_curve),
    "predicted": Chart("Predicted against actual", residuals.predicted, *_NUMBERS),
    "residuals": Chart("Residuals", residuals.residuals, *_NUMBERS),
    "qq": Chart("Are the errors normal?", residuals.quantiles, *_LINEAR),
    "distribution": Chart("Does the distribution fit?", residuals.distribution, *_LOG_LINEAR),
    "serial": Chart("Residuals in time", residuals.serial, *_NUMBERS),
    "influence": Chart("Influential rows", residuals.influence, *_LINEAR),
    "roc": Chart("ROC curve", classes.roc, *_CLASSES),
    "precision_recall": Chart("Precision and recall", classes.precision_recall, *_CLASSES),
    "calibration": Chart("Calibration", classes.calibration, *_CLASSES),
    "cuts": Chart("Does one slope serve every cut?", classes.cuts, *_ORDINAL),
    "confusion": Chart("Confusion matrix", classes.confusion, *_CLASSES),
    "boundary": Chart("Decision boundary", surface.boundary, *_CLASSES),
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
    if feature is not None and kind not in ("effect", "curve", "interaction", "fit"):
        raise OptionError(
            f"Only the charts 'effect', 'curve', 'interaction' and 'fit' take a feature. Leave it out for '{kind}'."
        )


def title(kind: str, study: Study) -> str:
    return "What it leans on" if kind == "importance" and not study.importance.refitted else CHARTS[kind].title


def draw(kind: str, ax: Axes, study: Study, *columns: str) -> str:
    chart = CHARTS[kind]
    try:
        if not chart.suits(study):
            suited = f"It is for {chart.purpose}, and this one is {study.family.model}."
            raise NotApplicable(f"{suited} Choose another chart.")
        return chart.draw(ax, study, *columns)
    except NotApplicable as error:
        raise NotApplicable(f"There is no '{kind}' chart here. {error.message}") from None


def plot(kind: str, study: Study, ax: Axes | None, feature: str | None) -> Axes:
    if ax is not None:
        draw(kind, ax, study, *([] if feature is None else [feature]))
        style.finish(ax)
        return ax
    from matplotlib import pyplot

    figure, ax = pyplot.subplots(layout="constrained")
    try:
        plot(kind, study, ax, feature)
    except BaseException:
        pyplot.close(figure)
        raise
    ax.set_title(title(kind, study), loc="left")
    return ax
