"""Lets skl2onnx convert each class as it does scikit-learn's of the same name.

It looks a model up by its exact class, also inside pipelines, searches and ensembles, so the classes must be in its
tables. They are entered once the program has imported it, whether before this package or after.
"""

import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from sklearn import linear_model

_PACKAGE = "skl2onnx"
_TABLES = {"_supported_operators": "sklearn_operator_name_map", "_parse": "sklearn_parsers_map"}


def register(classes: Sequence[type]) -> None:
    if sys.modules.get(_PACKAGE):
        _enter(classes)
    else:
        sys.meta_path.insert(0, _AfterImport(classes))


def _enter(classes: Sequence[type]) -> None:
    """If a release moves its tables, importing it must still work. It will then say that it lacks a converter."""
    with suppress(ImportError, AttributeError):
        for module, name in _TABLES.items():
            table = getattr(import_module(f"{_PACKAGE}.{module}"), name)
            for own in classes:
                if (theirs := getattr(linear_model, own.__name__)) in table:
                    table.setdefault(own, table[theirs])


class _AfterImport(MetaPathFinder, Loader):
    """Leaves finding and running the package to the usual finder and loader, and then enters the classes."""

    def __init__(self, classes: Sequence[type]) -> None:
        self._classes, self._asking = classes, False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != _PACKAGE or self._asking:
            return None
        self._asking = True
        try:
            spec = find_spec(name)
        finally:
            self._asking = False
        if spec and spec.loader:
            self._loader, spec.loader = spec.loader, self
        return spec

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _enter(self._classes)
