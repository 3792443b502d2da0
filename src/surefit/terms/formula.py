"""A parsed formula, expanded over a table's columns into the effects of a model, by the rules of R's `terms`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field, replace
from typing import Any

from surefit.choices import MOST_DEGREE
from surefit.errors import SurefitError
from surefit.records import record
from surefit.terms.arithmetic import PI
from surefit.terms.bases import Basis
from surefit.terms.effects import MOST_PRODUCTS, Effect, Variable
from surefit.terms.expressions import Expression
from surefit.terms.grammar import ONE_OFFSET, Node, Syntax
from surefit.terms.smooths import Smooth

_CONSTANT = Effect()
_POWERS = frozenset(map(str, range(1, MOST_DEGREE + 1)))
Others = Callable[[Sequence[str]], Sequence[str]]


@record
class Formula:
    target: Expression
    effects: tuple[Effect, ...]  # lower degrees first; outside C(), a column's role is settled by its type, later
    intercept: bool
    offsets: tuple[Expression, ...] = ()
    absorbed: tuple[Effect, ...] = ()
    references: Mapping[str, str] = field(default_factory=dict)  # the level that was asked for, by a category's name
    named: frozenset[str] = frozenset()  # the columns that were asked for by name

    @property
    def variables(self) -> list[Variable]:
        """Those of every effect, absorbed or not, with any repeats."""
        return [variable for effect in (*self.effects, *self.absorbed) for variable, _ in effect.factors]


def columns_apart(offsets: Sequence[Expression], absorbed: Sequence[Effect]) -> list[str]:
    """Return the columns that are offsets or are absorbed, and so are no features unless they are named as such."""
    plain = (variable.column for each in absorbed for variable in each.categories if not variable.expression)
    return [*(column for each in offsets for column in each.columns), *plain]


class Expansion:
    """It makes the `formula`.

    `resolve` gives the table's spelling of a name, `others` gives the columns that '.' stands for beside some that are
    taken, and `is_text` tells whether a column is a category even outside C().
    """

    def __init__(
        self, syntax: Syntax, resolve: Callable[[str], str], others: Others, is_text: Callable[[str], bool]
    ) -> None:
        self._syntax, self._fail, self._others, self._is_text = syntax, syntax.tokens.fail, others, is_text
        self._outside: set[Variable] = set()  # C()
        self._inside: set[Variable] = set()
        self._spellings: dict[str, str] = {}
        for at, name in syntax.mentions.items():
            try:
                self._spellings[name] = resolve(name)
            except SurefitError as error:
                if name not in PI:
                    self._fail(error.message, at)
        target = self._resolved(syntax.target)
        for at, name in syntax.mentions.items():
            # A change from a baseline, which has two columns, may well be adjusted for that baseline.
            if at > syntax.tilde and target.columns == (self._spellings.get(name),):
                self._fail("The target cannot also be a feature.", at)
        offsets = tuple(map(self._offset, syntax.offsets))
        absorbed = tuple(
            Effect.of(*dict.fromkeys(Variable.of(self._resolved(each), "category") for each in factors))
            for factors in syntax.absorbed
        )
        self._taken = [*target.columns, *columns_apart(offsets, absorbed)]
        effects = self._sum(syntax.terms, outermost=True)
        effects = list(dict.fromkeys(map(self._in_one_role, effects))) if self._inside else effects
        ordered = sorted((effect for effect in effects if effect.factors), key=lambda effect: effect.degree)
        references = {self._resolved(inner).name: level for inner, level in syntax.references.items()}
        intercept, named = len(ordered) < len(effects), frozenset(self._spellings.values())
        self.formula = Formula(target, tuple(ordered), intercept, offsets, absorbed, references, named)

    def _resolved(self, whole: Expression) -> Expression:
        """Return the expression with the table's own names. Unless a column is called pi, that is the number."""

        def resolved(each: Expression) -> Expression:
            if each.operator != "column":
                return replace(each, operands=tuple(map(resolved, each.operands)))
            name = self._spellings.get(each.text)
            return each if name == each.text else Expression.column(name) if name else Expression("number", text="pi")

        if not (found := resolved(whole)).columns:
            at = next(at for at, name in self._syntax.mentions.items() if name in PI)
            self._fail("Expected a column's name.", at)
        return found

    def _offset(self, node: Node) -> Expression:
        if len((found := self._resolved(node.expression)).columns) > 1:
            self._fail(ONE_OFFSET, node.end)
        return found

    def _in_one_role(self, effect: Effect) -> Effect:
        """Beside C(zip), zip is that same category if it is text, or if only '.' brought it."""
        same = {
            v
            for v, _ in effect.factors
            if v in self._inside and not v.expression and (v not in self._outside or self._is_text(v.column))
        }
        factors = ((replace(v, role="category") if v in same else v, power) for v, power in effect.factors)
        return Effect(tuple(dict.fromkeys(factors)), effect.penalised) if same else effect

    def _effects(self, node: Node) -> list[Effect]:
        match node.kind:
            case "+":
                return self._sum(node, outermost=False)
            case "*" | ":":
                effects = self._effects(node.operands[0])
                for operand in node.operands[1:]:
                    products = self._products(effects, other := self._effects(operand), operand.end)
                    effects = products if node.kind == ":" else list(dict.fromkeys([*effects, *other, *products]))
                return effects
            case "^":
                return self._power(node)
            case "curve" | "pair" | "by":
                return [self._smooth(node)]
            case "1":
                return [_CONSTANT]
            case ".":
                return [Effect.of(Variable(name)) for name in self._others(self._taken)]
        return self._leaf(node.kind, self._resolved(node.expression), node.number)

    def _smooth(self, node: Node) -> Effect:
        """A part of a date is a number where it is what the curve is of, and elsewhere a category."""
        variables = []
        for at, operand in enumerate(node.operands):
            variable, of_curve = Variable.of(self._resolved(operand.expression)), not at and node.kind != "pair"
            if operand.kind == "category" or (operand.kind == "date" and not of_curve):
                if of_curve and (node.period or node.kind == "by"):
                    self._fail("A curve is of a number, and not of a category.", operand.end - 1)
                self._inside.add(variable)
                variables.append(replace(variable, role="category"))
                continue
            self._outside.add(variable)
            kind: Any = "margin" if node.kind == "pair" else "cycle" if node.period else "curve"
            basis = Smooth(kind, node.number, node.period) if of_curve or node.kind == "pair" else None
            variables.append(replace(variable, basis=basis))
        return Effect.smooth(*variables)

    def _leaf(self, kind: str, inner: Expression, width: int) -> list[Effect]:
        if kind in ("category", "date"):
            self._inside.add(Variable.of(inner))
            return [Effect.of(Variable.of(inner, "category"))]
        powers = range(1, width + 1)
        if kind == "variable" and inner.operator == "^":
            base, exponent = inner.operands
            if exponent.operator == "number" and exponent.text in _POWERS:
                inner, powers = base, range(int(exponent.text), int(exponent.text) + 1)
        self._outside.add(variable := Variable.of(inner))
        if kind in ("variable", "raw"):
            return [Effect(((variable, power),)) for power in powers]
        return [Effect.of(replace(variable, basis=Basis(kind, width, column))) for column in powers]  # type: ignore[arg-type]

    def _sum(self, node: Node, outermost: bool) -> list[Effect]:
        effects = dict.fromkeys([_CONSTANT] * outermost)
        for operand in node.operands:
            if operand.kind != "-":
                effects.update(dict.fromkeys(self._effects(operand)))
            else:
                removed = list(map(self._in_one_role, self._effects(operand.operands[0])))
                if _CONSTANT in removed and not outermost:
                    self._fail("Remove the intercept outside all brackets.", operand.end - 1)
                effects = dict.fromkeys(map(self._in_one_role, effects)) if self._inside else effects
                for effect in removed:
                    effects.pop(effect, None)
            self._limit(len(effects), operand.end)
        return list(effects)

    def _power(self, node: Node) -> list[Effect]:
        effects = base = self._effects(node.operands[0])
        for _ in range(node.number - 1):
            products = self._products(effects, base, node.end)
            if len(base) > 1 or node.operands[0].kind == ".":
                # As in R, (a + b + c)^2 is the main effects and their pairs.
                most = {v: power for effect in base for v, power in effect.factors}
                crossed = (each for each in products if all(power <= most[v] for v, power in each.factors))
                products = list(dict.fromkeys([*effects, *crossed]))
            effects = products
        return effects

    def _products(self, left: list[Effect], right: list[Effect], at: int) -> list[Effect]:
        self._limit(len(left) * len(right) // 2, at)
        if any(each.penalised for each in (*left, *right)):
            self._fail("An s() cannot be multiplied. Write s(x, by=g) for a curve in each group, or s(a, b).", at - 1)
        products = list(dict.fromkeys(a * b for a in left for b in right))
        # A spline is not crossed with itself, as in R.
        products = [each for each in products if len({v.whole for v, _ in each.factors}) == len(each.factors)]
        if any(product.degree > MOST_DEGREE for product in products):
            self._fail(f"A term has a degree above {MOST_DEGREE}.", at)
        return products

    def _limit(self, count: int, at: int) -> None:
        if count > MOST_PRODUCTS:
            self._fail(f"By here it makes more than {MOST_PRODUCTS:,} terms.", at)
