"""The reference levels that the user chose, for features and for the target."""

from collections.abc import Mapping
from dataclasses import replace

from surefit.errors import OptionError
from surefit.fitting.setup.task import Task
from surefit.notes import Note, listed
from surefit.terms.features import TableFeatures
from surefit.terms.roles import chosen_level


def with_references(task: Task, asked: Mapping[str, str]) -> Task:
    """Return the task with each level as the rows spell it.

    Of two classes, `positive` has settled the other already.
    """
    if not asked:
        return task
    features, target, references = task.features, task.target, {}
    assert isinstance(features, TableFeatures)
    encoding = features.encoding(centred=False)
    categories = {v.name: encoding.category(v) for effect in features.effects for v in effect.categories}
    for name, level in asked.items():
        if category := categories.get(name):
            # A month or a weekday may be given by its number.
            level = dict(zip(category.type.levels, category.names, strict=False)).get(level, level)
            references[name] = chosen_level(name, category.levels, level, "The reference")
        elif name == target.name and task.family.relative:
            target = replace(target, reference=chosen_level(name, target.classes, level, "The reference"))
        elif name != target.name or target.positive is None:
            known = f"The model's categories are {listed(categories)}." if categories else "The model has none."
            raise OptionError(f"--reference names {name}, which is not a category with a reference. {known}")
    unused = Note(
        "unused_option", tuple(asked), "Under a penalty each level has its own coefficient, and none is the reference."
    )
    notes = (*task.notes, *[unused] * (task.options.penalised and bool(references or target.reference)))
    return replace(task, features=replace(features, references=references), target=target, notes=notes)


def positive_beside(classes: tuple[str, ...], name: str, asked: Mapping[str, str]) -> str | None:
    """Return the other of two classes, if one was asked for as the reference."""
    return classes[classes[0] == chosen_level(name, classes, asked[name], "The reference")] if name in asked else None
