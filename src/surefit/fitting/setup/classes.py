"""The classes of a target: how many there may be, which of two is the positive one, and the order of ratings."""

import re
from collections.abc import Sequence

from surefit.arrays import Floats
from surefit.errors import DataError, OptionError
from surefit.notes import Note, listed
from surefit.tables import truth
from surefit.terms.level_names import find_level

MOST_CLASSES = 2000  # With more, a table of classes by classes takes longer than the fit.


def check_classes(name: str, classes: tuple[str, ...]) -> None:
    if len(classes) == 1:
        raise DataError(
            f"{name} has only one class, '{classes[0]}', so there is nothing to tell apart. "
            "Add rows of another class, or choose another target."
        )
    if len(classes) > MOST_CLASSES:
        raise too_many_classes(name, f"{len(classes):,}")


def too_many_classes(name: str, count: str) -> DataError:
    return DataError(
        f"{name} has {count} classes, and the limit is {MOST_CLASSES:,}. If it is a quantity, use "
        "--model linear; if not, merge its rare classes."
    )


def positive_class(
    name: str, classes: Sequence[str], totals: Floats, numeric: bool, asked: str | None
) -> tuple[str, tuple[Note, ...]]:
    """Return the class that was asked for, or plainly means yes, or else is the rarer, which a note then says."""
    if asked is not None:
        if (label := find_level(classes, asked)) is None:
            raise OptionError(f"--positive '{asked}' is not a class of {name}. Give '{classes[0]}' or '{classes[1]}'.")
        return label, ()
    if numeric:
        return "1" if "1" in classes and float(classes[0]) < 1 else max(classes, key=float), ()
    first, second = map(truth, classes)
    if first != second and (first or second):
        return classes[0 if first else 1], ()
    positive, other = classes if totals[0] < totals[1] else classes[::-1]
    why = "the rarer class" if totals[0] != totals[1] else "the later of two equally common classes"
    message = f"The model predicts '{positive}', {why} of {name}. --positive '{other}' turns every sign round."
    return positive, (Note("positive", (name,), message),)


def in_order(name: str, classes: tuple[str, ...], asked: Sequence[str] | None, declared: bool) -> tuple[str, ...]:
    """Return ratings from the lowest: as `asked`, as a frame `declared` them, or by the numbers that they start with.

    The alphabet never decides, since it would put High before Low.
    """
    if asked is not None:
        pieces = (each for word in asked for each in ([word] if find_level(classes, word) else word.split(",")))
        ordered = tuple(dict.fromkeys(filter(None, (find_level(classes, piece) for piece in pieces))))
        if absent := [label for label in classes if label not in ordered]:
            raise OptionError(
                f"--order leaves out {listed(absent)}, which {name} holds. List every class, lowest first."
            )
        return ordered
    starts = [re.match(r"[-+]?\d+(\.\d+)?(e[-+]?\d+)?", label) for label in classes]
    numbers = {float(start[0]): label for start, label in zip(starts, classes, strict=True) if start}
    if not declared and len(numbers) < len(classes):
        raise OptionError(
            f"An ordinal model needs the order of {name}'s classes ({listed(classes)}). List them with --order, "
            "lowest first."
        )
    return classes if declared else tuple(numbers[number] for number in sorted(numbers))
