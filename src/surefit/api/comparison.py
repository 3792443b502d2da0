"""Models side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any

from surefit.api.model import Model, for_stdout
from surefit.core.sources.threads import computing
from surefit.errors import OptionError
from surefit.model.as_json import plain
from surefit.model.nesting import NestedTest, nested_test
from surefit.output import atomic_output, check_output
from surefit.report.formats import compared


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` returns: the `models`, and the `tests` between neighbours. It prints as a table."""

    models: tuple[Model, ...]
    tests: tuple[NestedTest, ...]  # between each model and the next

    def summary(self, *, format: str = "text", digits: int | None = None) -> str:
        """The table as text, markdown, latex, html or csv, with so many decimals."""
        return compared([model.result for model in self.models], self.tests, format, digits)

    def report(self, path: str | PathLike[str]) -> None:
        """Write one self-contained HTML page, with the tests in words, a chart of the estimates and the table."""
        from surefit.page.comparison import comparison_page

        check_output(Path(path), [source for model in self.models for source in model._sources])
        page = comparison_page([model.result for model in self.models], self.tests)
        with atomic_output(Path(path)) as output:
            output.write(page)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {"models": [model.to_dict() for model in self.models], "tests": plain(self.tests)}

    def __repr__(self) -> str:
        return for_stdout(self.summary())

    def _repr_html_(self) -> str:
        return self.summary(format="html")


def compare(*models: Model | Sequence[Model]) -> Comparison:
    """Put models side by side, with an F or likelihood-ratio test between neighbours of which one is within the other.

    Beside robust or clustered errors the test is Wald's. Where there can be none, its `reason` says why.
    """
    given = tuple(model for each in models for model in (each if isinstance(each, list | tuple) else [each]))
    fitted: tuple[Any, ...] = tuple(getattr(model, "model_", model) for model in given)
    if not fitted or not all(isinstance(model, Model) for model in fitted):
        raise OptionError("compare takes one fitted model or more, as surefit.fit or surefit.load returns them.")
    with computing():
        pairs = enumerate(pairwise(model.result for model in fitted), start=1)
        return Comparison(fitted, tuple(nested_test(*pair, (at, at + 1)) for at, pair in pairs))
