"""Effects: the products of columns that a model is made of. One with a category has a term for each level."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement, product
from math import comb
from typing import TYPE_CHECKING, Literal

from surefit.arrays import Floats
from surefit.errors import OptionError
from surefit.records import cached_property, record
from surefit.tables import Column
from surefit.terms.bases import Basis
from surefit.terms.expressions import Expression
from surefit.terms.smooths import Smooth

if TYPE_CHECKING:
    from surefit.graph.nodes import Node

MOST_PRODUCTS = 20_000  # far more terms than a Hessian allows, so that only a slip asks for them


@record
class Variable:
    """A column, or what is computed from some, as a number, as a category, or as the indicator that it is missing."""

    column: str  # the first, if the expression has several
    role: Literal["number", "category", "missing"] = "number"
    expression: Expression | None = None
    basis: Basis | Smooth | None = None  # applied after that

    @staticmethod
    def of(expression: Expression, role: Literal["number", "category"] = "number") -> "Variable":
        return Variable(expression.columns[0], role, None if expression.operator == "column" else expression)

    @property
    def columns(self) -> tuple[str, ...]:
        return self.expression.columns if self.expression else (self.column,)

    @property
    def name(self) -> str:
        if isinstance(self.basis, Basis):
            return self.basis.name(self.expression.spelling if self.expression else self.column)
        return self.expression.name if self.expression else self.column + "[missing]" * (self.role == "missing")

    @property
    def whole(self) -> "Variable":
        """That which stands for all the columns of its basis."""
        return Variable(self.column, self.role, self.expression, self.basis.whole) if self.basis else self

    @property
    def is_flag(self) -> bool:
        """Whether it is a comparison, and so 1 or 0."""
        return self.role == "number" and not self.basis and bool(self.expression and self.expression.is_logical)

    @property
    def is_periodic(self) -> bool:
        """Whether it comes round again as its column grows, so that there is nothing to extrapolate."""
        parts = self.expression.walk() if self.expression else ()
        cycle = isinstance(self.basis, Smooth) and self.basis.kind == "cycle"
        return cycle or any(each.operator in ("sin", "cos", "month", "weekday", "hour") for each in parts)

    def has_slope_in(self, column: str) -> bool:
        return self.role == "number" and (self.expression or Expression.column(self.column)).has_slope_in(column)

    def apply(self, columns: Mapping[str, Column], unmoved: Mapping[str, Column] | None = None) -> Floats:
        """Return its values in these rows. `Expression.of` says what `unmoved` is for."""
        values = self.expression.of(columns, unmoved) if self.expression else columns[self.column].values
        return self.basis.of(values) if self.basis else values

    def apply_node(self, leaf: Callable[[Expression], "Node"]) -> "Node":
        """Return its value as a node of an export."""
        value = (self.expression or Expression.column(self.column)).node(leaf)
        return self.basis.of(value) if self.basis else value


@dataclass(frozen=True, eq=False)
class Effect:
    """Variables with their powers, in the order in which they were written. No factors is the intercept."""

    factors: tuple[tuple[Variable, int], ...] = ()
    penalised: bool = False  # whether it is written with s(), and so has a penalty that is estimated

    @staticmethod
    def of(*variables: Variable) -> "Effect":
        return Effect(tuple((each, variables.count(each)) for each in dict.fromkeys(variables)))

    @staticmethod
    def smooth(*variables: Variable) -> "Effect":
        return Effect(tuple((variable, 1) for variable in variables), penalised=True)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Effect) and self._unordered == other._unordered and self.penalised == other.penalised

    def __hash__(self) -> int:
        return hash(self._unordered)

    @cached_property
    def _unordered(self) -> frozenset[tuple[Variable, int]]:
        return frozenset(self.factors)

    def __mul__(self, other: "Effect") -> "Effect":
        powers = Counter(dict(self.factors)) + Counter(dict(other.factors))
        return Effect(tuple((v, power if v.role == "number" else 1) for v, power in powers.items()))

    @cached_property
    def degree(self) -> int:
        return sum(power for _, power in self.factors)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(column for variable, _ in self.factors for column in variable.columns))

    @cached_property
    def categories(self) -> tuple[Variable, ...]:
        return tuple(variable for variable, _ in self.factors if variable.role == "category")

    @cached_property
    def numbers(self) -> tuple[tuple[Variable, int], ...]:
        return tuple(factor for factor in self.factors if factor[0].role != "category")

    @cached_property
    def smooths(self) -> list[Smooth]:
        return [variable.basis for variable, _ in self.factors if isinstance(variable.basis, Smooth)]

    @property
    def has_line(self) -> int:
        """1 if it is a curve, whose first column is a straight line, and else 0."""
        return sum(each.kind == "curve" for each in self.smooths)

    def expanded(self) -> list["Effect"]:
        """Return an effect for each column of an s() whose bases have been learnt, or else just itself."""
        if not self.smooths or self.smooths[0].column:
            return [self]
        each = (
            [(Variable(v.column, v.role, v.expression, b), 1) for b in v.basis.each()]
            if isinstance(v.basis, Smooth)
            else [(v, 1)]
            for v, _ in self.factors
        )
        return [Effect(factors, penalised=True) for factors in product(*each)]

    @cached_property
    def whole(self) -> "Effect":
        """That which stands for this and the effects that differ only in the column of a basis."""
        based = any(variable.basis for variable, _ in self.factors)
        return (
            Effect(tuple((variable.whole, power) for variable, power in self.factors), self.penalised)
            if based
            else self
        )

    def name(self, levels: Sequence[str] = ()) -> str:
        """With `levels`, the name of the term that has those levels of the categories."""
        if self.penalised:
            inner = [variable.name for variable, _ in self.factors]
            by = len(inner) > 1 and any(each.kind != "margin" for each in self.smooths)
            given = [*inner[:-1], "by=" * by + inner[-1], *(self.smooths[0].arguments if self.smooths else ())]
            places = [*(str(each.column) for each in self.smooths if each.column), *levels]
            return f"s({', '.join(given)})" + f"[{', '.join(places)}]" * bool(places)
        chosen = dict(zip(self.categories, levels, strict=False))
        parts = (
            f"{v.name}[{chosen[v]}]" if v in chosen else v.name if power == 1 else f"{v.name}^{power}"
            for v, power in self.factors
        )
        return "*".join(parts) or "intercept"

    def with_power(self, variable: Variable, power: int) -> "Effect":
        changed = ((v, power if v == variable else old) for v, old in self.factors)
        return Effect(tuple(factor for factor in changed if factor[1]), self.penalised)

    def contains(self, other: "Effect") -> bool:
        """Whether this is `other` or a multiple of it, as a*b and a^2 are of a."""
        powers = dict(self.factors)
        return all(powers.get(variable, 0) >= power for variable, power in other.factors)

    def parents(self) -> Iterator["Effect"]:
        """The effects of one degree less that this one is a multiple of."""
        return (self.with_power(variable, power - 1) for variable, power in self.factors)


@record
class Term:
    """One column of the design matrix: an effect, at one level of each of its categories."""

    effect: Effect
    levels: tuple[str, ...] = ()
    label: str = ""  # for an intercept that has a name of its own

    @property
    def name(self) -> str:
        return self.label or self.effect.name(self.levels)

    @property
    def is_intercept(self) -> bool:
        return not self.effect.factors


def count_products(numbers: int, degree: int) -> int:
    return comb(numbers + degree, degree) - 1


def polynomial(main: Sequence[Effect], degree: int) -> list[Effect]:
    """The main effects, then all powers and products of the numeric ones up to a total degree."""
    numbers = [effect.factors[0][0] for effect in main if not effect.categories]
    if degree > 1 and count_products(len(numbers), degree) > MOST_PRODUCTS:
        raise OptionError(
            f"--degree {degree} on {len(numbers):,} numeric columns makes "
            f"{count_products(len(numbers), degree):,} terms, and the limit is {MOST_PRODUCTS:,}. "
            "Lower the degree, or name fewer --features."
        )
    higher = (combinations_with_replacement(numbers, size) for size in range(2, degree + 1))
    return [*main, *(Effect.of(*each) for products in higher for each in products)]
