"""Wald tests of linear hypotheses about the coefficients, such as `smoke = 0` and `race[1] = race[3]`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from math import isfinite
from typing import NoReturn

import numpy as np

from surefit.arrays import Floats, Mask
from surefit.errors import OptionError
from surefit.glm.wald import wald
from surefit.model.covariance import Covariance
from surefit.model.records import Estimate
from surefit.model.result import Result
from surefit.notes import listed, number
from surefit.stats.hypotheses import Test, standard_errors, too_many_to_test
from surefit.tables.words import quoted
from surefit.terms.tokens import MOST_NESTING, NUMBER

_ENDS = " +-*/=)"  # what may follow a name


@dataclass(frozen=True, kw_only=True, repr=False)
class Hypothesis(Test, Estimate):
    """A test. If it is of one contrast, the estimate is its left side less its right."""

    hypotheses: tuple[str, ...]
    reason: str | None = None  # why there is no p-value

    def __repr__(self) -> str:
        said = [f"estimate {number(self.estimate)}"] * isfinite(self.estimate)
        said += [f"interval {number(self.low)} to {number(self.high)}"] * isfinite(self.low)
        dfs = ", ".join(f"{df:g}" for df in self.df)
        test = f"{self.statistic}({dfs}) = {number(self.value)}, p {self.p_value:.3g}"
        said.append(f"no test, as {self.reason}" if self.reason else test)
        return f"{' and '.join(self.hypotheses)}: {', '.join(said)}"


def hypothesis(result: Result, texts: Sequence[str]) -> Hypothesis:
    """Test that all of these hold together."""
    if not texts or not all(isinstance(text, str) for text in texts):
        raise OptionError("Give each hypothesis as text, as in test('smoke = 0', 'race[1] = race[3]').")
    names, shape = _places(result), result.estimates.shown.shape
    rows = np.vstack([_Reader(text, names, shape[0] * shape[1]).constraints() for text in texts])
    return wald_test(result, rows[:, :-1], rows[:, -1], tuple(texts))


def wald_test(result: Result, contrasts: Floats, constants: Floats, texts: tuple[str, ...]) -> Hypothesis:
    """Test that `contrasts` times the flat (outputs, terms) estimates, plus the `constants`, is 0."""
    covariance, estimates = Covariance(result), result.estimates
    contrasts = contrasts * estimates.shown.ravel()
    involved: Mask = np.reshape(contrasts.any(axis=0), estimates.shown.shape)
    bearing = contrasts.any(axis=1)
    if not involved.any() or constants[~bearing].any():
        raise OptionError(
            f"{listed(map(quoted, texts))} holds no coefficient that the model estimates. A reference is 0."
        )
    if not covariance.is_joint and involved.any(axis=1).sum() > 1:
        raise OptionError(
            "The classes were fitted apart, so a test is of one. Write class/term, or use --multiclass multinomial."
        )
    contrasts, root = contrasts[bearing], covariance.of_estimates
    values = contrasts @ (estimates.estimate * estimates.shown).ravel() + constants[bearing]
    pulls, count = contrasts @ root.reshape(contrasts.shape[1], -1), int(np.linalg.matrix_rank(contrasts))
    if np.linalg.matrix_rank(np.column_stack([contrasts, constants[bearing]])) > count:
        raise OptionError(f"{listed(map(quoted, texts))} contradict one another.")
    single = covariance.estimate(float(values[0]), pulls[0], involved) if len(values) == 1 else Estimate()
    statistic, rank = wald(values, pulls[:, : pulls.shape[1] - covariance.negative])
    df, reason = covariance.df(involved), None
    from_groups = result.facts.clusters or (result.uncertainty and result.uncertainty.dfs is not None)
    if not covariance.has("p_value", involved):
        reason = "a coefficient in it has no valid p-value, as the model's summary explains"
    elif rank < count or (from_groups and too_many_to_test(count, df)):
        reason = "the clusters or periods are too few to test so many coefficients together"
    elif len(values) == 1:
        statistic = float(values[0] / standard_errors(pulls[0], covariance.negative)) ** 2
    test = Test.of(np.nan if reason else statistic, count, df)
    return Hypothesis(**vars(single) | vars(test), hypotheses=texts, reason=reason)


def _places(result: Result) -> dict[str, list[int]]:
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
