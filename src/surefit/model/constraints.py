"""From the text of a hypothesis, such as `2*age = race[3]`, to linear constraints on the coefficients."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from typing import NoReturn

import numpy as np

from surefit.arrays import Floats
from surefit.errors import OptionError
from surefit.model.result import Result
from surefit.notes import listed
from surefit.tables.words import quoted
from surefit.terms.tokens import MOST_NESTING, NUMBER

_ENDS = " +-*/=)"  # what may follow a name


def constraints_of(result: Result, texts: Sequence[str]) -> Floats:
    """Return a row for each constraint: its multiples of the flat (outputs, terms) estimates, and then a constant."""
    names, size = _names_of_coefficients(result), result.estimates.shown.size
    return np.vstack([_Reader(text, names, size).constraints() for text in texts])


def _names_of_coefficients(result: Result) -> dict[str, list[int]]:
    """Return the coefficients that each name stands for. That of a category or a spline stands for all its own."""
    layout, family, classes = result.encoding.explicit.layout, result.family, result.target.classes
    names = {slots.effect.name(): slots.terms.ravel().tolist() for slots in layout.wholes}
    names |= {name: [term] for term, name in enumerate(layout.names)}
    names |= {
        f"{each}({s.effect.name()})": s.terms.tolist()
        for s in layout.categorical
        for each in ("C", "factor")
        if s.effect.degree == 1
    }
    names = {name.replace("*", ":"): terms for name, terms in names.items()} | names
    names = {name.replace(" ", ""): terms for name, terms in names.items() if "(" in name} | names
    if not family.by_class:
        return names | {name: [at * layout.terms] for at, name in enumerate(family.intercept_names(classes))}
    by_class = {
        f"{label}/{name}": [at * layout.terms + term for term in terms]
        for at, label in enumerate(classes)
        for name, terms in names.items()
    }
    return {name: [place for label in classes for place in by_class[f"{label}/{name}"]] for name in names} | by_class


class _Reader:
    """Reads sums of multiples of terms, each as rows of contrasts with a constant at the end."""

    def __init__(self, text: str, names: dict[str, list[int]], size: int) -> None:
        self.text, self.rest, self.names, self.size, self.depth = text, text.strip(), names, size, 0

    def constraints(self) -> Floats:
        sides = [self._sum()]
        while self._take("==" if self.rest.startswith("==") else "="):
            sides.append(self._sum())
        if self.rest:
            self._fail(f"Expected +, -, *, / or = at {quoted(self.rest)}.")
        return np.vstack([self._added(sides[0], -other) for other in sides[1:]] or sides)

    def _take(self, sign: str) -> bool:
        found = self.rest.startswith(sign)
        self.rest = self.rest[len(sign) :].lstrip() if found else self.rest
        return found

    def _fail(self, reason: str) -> NoReturn:
        raise OptionError(f"Cannot read the hypothesis {quoted(self.text)}. {reason}")

    def _added(self, left: Floats, right: Floats) -> Floats:
        if len(left) != len(right) and min(len(left), len(right)) > 1:
            self._fail("Its names stand for different numbers of coefficients.")
        return left + right

    def _sum(self) -> Floats:
        total = -self._product() if self._take("-") else self._product()
        while (sign := self.rest[:1]) in ("+", "-") and self._take(sign):
            total = self._added(total, self._product() * (1 if sign == "+" else -1))
        return total

    def _product(self) -> Floats:
        left = self._factor()
        while (sign := self.rest[:1]) in ("*", "/") and self._take(sign):
            right = self._factor()
            left, right = (right, left) if sign == "*" and right[:, :-1].any() else (left, right)
            if right[:, :-1].any() or (sign == "/" and not right.any()):
                self._fail("A term can only be multiplied or divided by a number.")
            left = left * right[0, -1] ** (1 if sign == "*" else -1)
        return left

    def _factor(self) -> Floats:
        fitting = (name for name in self.names if self.rest.startswith(name) and self.rest[len(name) :][:1] in _ENDS)
        name, numeral = max(fitting, key=len, default=None), NUMBER.match(self.rest)
        if self.rest.startswith("`") and (marked := self.rest[1:].partition("`")[0]) in self.names:
            name, self.rest = marked, marked + self.rest[len(marked) + 2 :]
        elif numeral and name == numeral[0]:
            name = None  # A column that is named by a number needs its backticks.
        if name and self._take(name):
            rows = np.zeros((len(self.names[name]), self.size + 1))
            rows[np.arange(len(rows)), self.names[name]] = 1
            return rows
        if numeral and np.isfinite(float(numeral[0])) and self._take(numeral[0]):
            return np.append(np.zeros(self.size), float(numeral[0]))[None]
        if self.depth < MOST_NESTING and self._take("("):
            self.depth += 1
            inner, self.depth = self._sum(), self.depth - 1
            return inner if self._take(")") else self._fail("Expected ')'.")
        word = re.split(r"\s*=|\s[-+*/]\s", self.rest)[0]
        near = get_close_matches(word, self.names, 3) or list(self.names)
        return self._fail(
            f"{quoted(word)} is not a term. The model has {listed(near)}." if word else "Expected a term or a number."
        )
