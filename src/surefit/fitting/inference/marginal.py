"""The average effects that a model keeps: all those on a probability, and otherwise those of columns that interact."""

from surefit.fitting.setup.task import Task
from surefit.model.changes import Change, changes_of
from surefit.model.marginal import MOST_CLASSES, marginal_effects
from surefit.model.records import MarginalEffects
from surefit.model.result import Result
from surefit.terms.features import Features

_MOST_WORK = 500_000  # rows × terms × outputs; past it, the average is over rows spread through the data
_FEWEST_ROWS = 5000  # however many the terms, since the luck of the sample adds to the errors


def averaged_rows(task: Task, result: Result) -> Features | None:
    """Return the rows to average over, if there is any effect to keep."""
    if result.facts.conditional or not (
        task.family.of_probability or (task.options.goal == "explain" and task.options.formula and result.interacting)
    ):
        return None
    return task.features.sample(max(_MOST_WORK // result.estimates.shown.size, _FEWEST_ROWS))


def kept_effects(task: Task, result: Result, rows: Features) -> MarginalEffects:
    encoding, errors = result.encoding, len(result.target.classes) <= MOST_CLASSES
    if encoding.plain:
        changes = [Change(slots.effect.name(), [slots], [slots.effect.name()]) for slots in encoding.layout.slots]
    else:
        columns = encoding.inputs if task.family.of_probability else result.interacting
        changes = [change for column in columns for change in changes_of(result, column)]
    effects = marginal_effects(result, rows.data, changes, errors=errors, share=rows.rows / task.rows)
    return MarginalEffects(rows.rows, tuple(effects))
