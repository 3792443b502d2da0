"""The family that suits a target, how many classes it may have, and the order of ratings."""

import re
from collections.abc import Sequence

from surefit.core.block import MOST_HESSIAN_OUTPUTS
from surefit.errors import DataError, OptionError
from surefit.families import Family, family_for
from surefit.fitting.setup.options import Options
from surefit.model.target import Target
from surefit.notes import listed

MOST_CLASSES = 2000  # With more, a table of classes by classes takes longer than the fit.


def choose_family(model: str, target: Target, options: Options, whole: bool = True) -> Family:
    """Return the model's family for this target, whose counts may be `whole`, or say why there is none."""
    name, classes = target.type.name, target.classes
    family = family_for(model, len(classes), options.multiclass == "ovr", power=options.power, whole=whole)
    if family and len(classes) > MOST_HESSIAN_OUTPUTS + 1:
        _check_many_classes(name, len(classes), family, options)
    if family is None and family_for(model, 2):
        raise OptionError(
            f"--model {model} is for two classes, and {name} has {len(classes)}. Use --model logistic, or "
            "--model ordinal if they have an order."
        )
    if family is None:
        raise OptionError(
            f"--model {model} needs a numeric target, and {name} holds classes ({listed(classes, 5)}). "
            "Use --model logistic, or code them as numbers."
        )
    return family


def _check_many_classes(name: str, count: int, family: Family, options: Options) -> None:
    """Separation is looked for in each pair of classes, so with very many only a ridge can vouch for a finite fit."""
    ridged = options.l2 in (None, "auto") or (isinstance(options.l2, float) and options.l2 > 0)
    if family.thresholds or (family.relative and (options.l1 or not ridged)):
        raise OptionError(
            f"{name} has {count:,} classes. Over {MOST_HESSIAN_OUTPUTS + 1}, the model must be logistic with one --l2 "
            "above 0, and no --l1. If it is a quantity, use --model linear."
        )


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


def in_order(name: str, classes: tuple[str, ...], asked: Sequence[str] | None, declared: bool) -> tuple[str, ...]:
    """Return ratings from the lowest: as `asked`, as a frame `declared` them, or by the numbers that they start with.

    The alphabet never decides, since it would put High before Low.
    """
    if asked is not None:
        from surefit.terms.level_names import find_level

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
