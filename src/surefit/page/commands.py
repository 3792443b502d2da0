"""The command, or the Python call, that makes a model again."""

import os
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from surefit.model.result import Result
from surefit.option import flag
from surefit.tables import ReadOptions


def _files(data: Any) -> list[str] | None:
    items = data if isinstance(data, list | tuple) else [data]
    return list(map(os.fsdecode, items)) if all(isinstance(item, str | os.PathLike) for item in items) else None


def _given(reading: ReadOptions) -> dict[str, Any]:
    return {name: value for name, value in asdict(reading).items() if value not in (None, ())}


def _flags(options: Mapping[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        if isinstance(value, bool):
            yield flag(name if value else f"no_{name}")
        elif isinstance(value, Mapping):
            yield from (flag(name), ",".join(f"{term}={amount}" for term, amount in value.items()))
        elif isinstance(value, list | tuple):
            # A name with a comma is understood only in a flag of its own.
            for names in value if any("," in each for each in value) else [",".join(value)]:
                yield from (flag(name), names)
        else:
            yield from (flag(name), str(value).removesuffix(".0") if isinstance(value, float) else str(value))


def fitting(result: Result, data: Any, reading: ReadOptions, test: Any = None) -> str:
    options = result.facts.options or {}
    if not options.keys() & {"target", "formula"}:
        renamed = {"fit_intercept" if name == "intercept" else name: value for name, value in options.items()}
        # An estimator leaves inference out unless it is asked for.
        renamed |= {"inference": renamed.get("inference", True)}
        arguments = ", ".join(f"{name}={value!r}" for name, value in renamed.items())
        kind = "Logistic" if result.target.classes else "GeneralizedLinear" if "model" in options else "Linear"
        return f"surefit.{kind}Regression({arguments}).fit(X, y{', offset=offset' * bool(result.offsets)})"
    options = options | _given(reading)
    if (files := _files(data)) is None:
        return f"surefit.fit(data, {', '.join(f'{name}={value!r}' for name, value in options.items())})"
    tested = ["--test", *tests] if (tests := _files(test)) and len(tests) == 1 else []
    return shlex.join(["surefit", "fit", *files, *_flags(options), *tested])


def evaluating(model_path: str | None, data: Any, reading: ReadOptions) -> str:
    files = _files(data)
    if files is None:
        return "model.evaluate(data)"
    return shlex.join(["surefit", "evaluate", model_path or "MODEL", *files, *_flags(_given(reading))])
