"""Families: all that differs between models. Each is one file here, and one line of `surefit.choices.MODELS`."""

from collections.abc import Iterator
from dataclasses import fields
from functools import lru_cache
from importlib import import_module
from typing import Any

from surefit.choices import MODELS
from surefit.families.base import Family
from surefit.families.classifier import Classifier

__all__ = ["Classifier", "Family", "families_of", "family_for", "family_of_kind"]


def families_of(model: str) -> Iterator[type[Family]]:
    for path in MODELS[model]:
        module, name = path.split(".")
        yield getattr(import_module(f"{__name__}.{module}"), name)


@lru_cache(maxsize=64)
def family_for(model: str, classes: int, one_vs_all: bool = False, **known: Any) -> Family | None:
    """Return the family that fits this model to so many classes, or with 0 to numbers, if there is one.

    Of what else is `known` of the target and the options, it is given what it has a field for.
    """
    taking = (kind for kind in families_of(model) if kind.takes(classes, one_vs_all))
    return next((_made(kind, known | {"classes": classes}) for kind in taking), None)


def family_of_kind(kind: str, classes: int, parameters: dict[str, Any]) -> Family:
    """Return the family that a model file names."""
    every = (each for model in MODELS for each in families_of(model))
    return _made(next(each for each in every if each.kind == kind), parameters | {"classes": classes})


def _made(kind: type[Family], known: dict[str, Any]) -> Family:
    return kind(**{each.name: known[each.name] for each in fields(kind) if known.get(each.name) is not None})
