"""Formulas, parsed as data. Nothing in one is ever evaluated.

formula     := variable '~' sum ['|' absorbed ('+' absorbed)*]
sum         := ['-'] (cross | 'offset(' arithmetic ')') (('+' | '-') …)*
cross       := interaction ('*' interaction)*
interaction := power (':' power)*
power       := atom ['^' whole number]
atom        := variable | basis | category | '(' sum ')' | '.' | '0' | '1'
basis       := ('ns(' | 'poly(') arithmetic ',' whole number ')'
category    := ('C(' | 'factor(') arithmetic [',' 'ref' '=' level] ')'
absorbed    := (variable | category) ((':' | '^') …)*
variable    := name | ('I' | function) '(' arithmetic ')'
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from surefit.choices import MOST_DEGREE
from surefit.errors import OptionError
from surefit.terms import date_parts, equivalents
from surefit.terms.arithmetic import Arithmetic
from surefit.terms.bases import Basis
from surefit.terms.effects import MOST_PRODUCTS, Effect, Variable
from surefit.terms.expressions import Expression
from surefit.terms.tokens import Tokens, unquoted

MOST_LENGTH = 100_000  # room for thousands of names
_CONSTANT = Effect()
Others = Callable[[Sequence[str]], Sequence[str]]


@dataclass(frozen=True)
class Formula:
    target: Expression
    effects: tuple[Effect, ...]  # lower degrees first; outside C(), a column's role is settled by its type, later
    intercept: bool
    offsets: tuple[Expression, ...] = ()
    absorbed: tuple[Effect, ...] = ()
    references: Mapping[str, str] = field(default_factory=dict)  # the level that was asked for, by a category's name

    @property
    def variables(self) -> list[Variable]:
        """Those of every effect, absorbed or not, with any repeats."""
        return [variable for effect in (*self.effects, *self.absorbed) for variable, _ in effect.factors]


def names_in(text: str) -> list[str]:
    """The columns that a formula names, the target first. Any fault of grammar is raised here."""
    names: list[str] = []

    def record(name: str) -> str:
        names.append(name)
        return name

    outline_of(text, record)
    return [name for name in dict.fromkeys(names) if name not in ("pi", "np.pi") or name == names[0]]


def categories_in(text: str) -> list[str]:
    """The columns that a formula names inside C()."""
    return [v.column for v in outline_of(text, str).variables if v.role == "category" and not v.expression]


def outline_of(text: str, resolve: Callable[[str], str]) -> Formula:
    """Return the formula as far as it can be known without the table, so that '.' stands for no column."""
    return parse_formula(text, resolve, lambda targets: (), lambda name: False)


def parse_formula(text: str, resolve: Callable[[str], str], others: Others, is_text: Callable[[str], bool]) -> Formula:
    """`resolve` gives the table's spelling of a name, and `others` the columns that '.' stands for beside the target's.

    `is_text` tells whether a column is a category even outside C().
    """
    if len(text) > MOST_LENGTH:
        raise OptionError(f"The formula has {len(text):,} characters, and the limit is {MOST_LENGTH:,}.")
    return _Parser(text, resolve, others, is_text).formula()


class _Parser:
    def __init__(
        self, text: str, resolve: Callable[[str], str], others: Others, is_text: Callable[[str], bool]
    ) -> None:
        self.tokens, self.others, self.is_text = Tokens(text), others, is_text
        self.arithmetic = Arithmetic(self.tokens, resolve)
        self.targets: Sequence[str] = ()
        self.named: set[Variable] = set()  # outside C()
        self.converted: set[Variable] = set()  # inside it
        self.offsets: list[Expression] = []
        self.references: dict[str, str] = {}

    def formula(self) -> Formula:
        tokens, target = self.tokens, self.arithmetic.term(bracketed=False)
        self.targets = target.columns
        # A change from a baseline may well be adjusted for that baseline.
        self.arithmetic.target = self.targets[0] if len(self.targets) == 1 else None
        if tokens.peek() in (*"+-*/^<>", "<=", ">=", "==", "!="):
            tokens.fail("Put arithmetic on the target inside I(), as in I(after - before) ~ x. There is one target.")
        tokens.expect("~", "'~' after the target")
        effects, absorbed = self._sum([_CONSTANT]), list[Effect]()
        while tokens.take("+" if absorbed else "|"):
            absorbed += [] if tokens.take("0") else [self._absorbed()]
        if advice := equivalents.INSTRUMENTS if tokens.peek() == "|" else equivalents.SIGNS.get(tokens.peek()):
            tokens.fail(advice)
        tokens.expect("", "'+', '-', ':', '*' or the end (put a name with spaces or signs in `backticks`)")
        effects = list(map(self._in_one_role, effects))
        ordered = sorted(
            (effect for effect in dict.fromkeys(effects) if effect.factors), key=lambda effect: effect.degree
        )
        return Formula(
            target, tuple(ordered), _CONSTANT in effects, tuple(self.offsets), tuple(absorbed), self.references
        )

    def _absorbed(self) -> Effect:
        variables: list[Variable] = []
        while not variables or self.tokens.take(":", "^"):
            inner = self._category() if self.tokens.take_call("C", "factor") else self.arithmetic.term(bracketed=False)
            variables.append(Variable.of(inner, "category"))
        if self.tokens.peek() == "*":
            self.tokens.fail("After '|', write a:b for an effect of each pair. Slopes for each group are not absorbed.")
        return Effect.of(*dict.fromkeys(variables))

    def _in_one_role(self, effect: Effect) -> Effect:
        """Beside C(zip), zip is that same category if it is text, or if only '.' brought it."""
        same = {
            v
            for v, _ in effect.factors
            if v in self.converted and not v.expression and (v not in self.named or self.is_text(v.column))
        }
        factors = ((replace(v, role="category") if v in same else v, power) for v, power in effect.factors)
        return Effect(tuple(dict.fromkeys(factors))) if same else effect

    def _sum(self, start: Sequence[Effect] = ()) -> list[Effect]:
        effects = dict.fromkeys(start)
        adding = not self.tokens.take("-")
        while True:
            if self.tokens.take("0"):
                found, adding = [_CONSTANT], not adding
            elif not self.tokens.depth and self.tokens.take_call("offset"):
                self._offset(adding)
                found = []
            else:
                found = self._cross()
            if self.tokens.depth and not adding and _CONSTANT in found:
                self.tokens.at -= 1
                self.tokens.fail("Remove the intercept outside all brackets.")
            if self.converted and not adding:
                effects, found = dict.fromkeys(map(self._in_one_role, effects)), list(map(self._in_one_role, found))
            for effect in found:
                if adding:
                    effects.setdefault(effect)
                else:
                    effects.pop(effect, None)
            self._limit(len(effects))
            adding = self.tokens.peek() == "+"
            if not self.tokens.take("+", "-"):
                return list(effects)

    def _cross(self) -> list[Effect]:
        effects = self._interaction()
        while self.tokens.take("*"):
            other = self._interaction()
            effects = list(dict.fromkeys([*effects, *other, *self._products(effects, other)]))
        return effects

    def _interaction(self) -> list[Effect]:
        effects = self._power()
        while self.tokens.take(":"):
            effects = self._products(effects, self._power())
        return effects

    def _products(self, left: list[Effect], right: list[Effect]) -> list[Effect]:
        self._limit(len(left) * len(right) // 2)
        products = list(dict.fromkeys(a * b for a in left for b in right))
        # A spline is not crossed with itself, as in R.
        products = [each for each in products if len({v.whole for v, _ in each.factors}) == len(each.factors)]
        if any(product.degree > MOST_DEGREE for product in products):
            self.tokens.fail(f"A term has a degree above {MOST_DEGREE}.")
        return products

    def _limit(self, count: int) -> None:
        if count > MOST_PRODUCTS:
            self.tokens.fail(f"By here it makes more than {MOST_PRODUCTS:,} terms.")

    def _power(self) -> list[Effect]:
        whole_table = self.tokens.peek() == "."
        effects = base = self._atom()
        if not self.tokens.take("^", "**"):
            return effects
        for _ in range(self.tokens.whole_number("the power") - 1):
            products = self._products(effects, base)
            if len(base) > 1 or whole_table:
                # As in R, (a + b + c)^2 is the main effects and their pairs.
                most = {v: power for effect in base for v, power in effect.factors}
                crossed = (each for each in products if all(power <= most[v] for v, power in each.factors))
                products = list(dict.fromkeys([*effects, *crossed]))
            effects = products
        return effects

    def _basis(self, kind: str) -> list[Effect]:
        tokens, inner = self.tokens, Variable.of(self.arithmetic.term(bracketed=True))
        usage = "ns() takes a column and its degrees of freedom, as in ns(age, 3), and puts the knots at quantiles."
        usage = usage if kind == "ns" else "poly() takes one column and its degree, as in poly(age, 3)."
        self.named.add(inner)
        tokens.expect(",", f"',' and a whole number, as in {kind}(age, 3)")
        if not tokens.take_keyword("df" if kind == "ns" else "degree") and not tokens.peek()[:1].isdigit():
            tokens.fail(usage)
        width = tokens.whole_number("the degrees of freedom" if kind == "ns" else "the degree")
        raw = (
            kind == "poly"
            and tokens.take(",")
            and tokens.take_keyword("raw")
            and tokens.next() in ("TRUE", "True", "T")
        )
        tokens.close(usage)
        if raw:
            return [Effect(((inner, power + 1),)) for power in range(width)]
        return [Effect.of(replace(inner, basis=Basis(kind, width, column + 1))) for column in range(width)]  # type: ignore[arg-type]

    def _category(self) -> Expression:
        tokens, inner = self.tokens, self.arithmetic.term(bracketed=True)
        if tokens.take(","):
            if not tokens.take_keyword("ref", "reference") or tokens.peek() in ("", ")"):
                tokens.fail(equivalents.REFERENCE)
            level = "-" * tokens.take("-") + tokens.next()
            self.references[inner.name] = level.strip("`") if unquoted(level) is None else level[1:-1]
        tokens.close(equivalents.REFERENCE)
        return inner

    def _atom(self) -> list[Effect]:
        tokens, first = self.tokens, self.tokens.peek()
        if tokens.take_call("ns", "poly"):
            return self._basis(first)
        if tokens.take_call("C", "factor"):
            self.converted.add(variable := Variable.of(self._category()))
            return [Effect.of(replace(variable, role="category"))]
        if tokens.take("1"):
            return [_CONSTANT]
        if tokens.take("."):
            return [Effect.of(Variable(name)) for name in self.others(self.targets)]
        if first == "(":
            tokens.open()
            effects = self._sum()
            tokens.close(equivalents.MIXED if tokens.peek() == "|" else equivalents.SIGNS.get(tokens.peek(), ""))
            return effects
        found, power = self.arithmetic.term(bracketed=False), 1
        if first in date_parts.CATEGORIES and found.operator == first:
            return [Effect.of(Variable.of(found, "category"))]
        if (
            found.operator == "^"
            and found.operands[1].text in map(str, range(1, MOST_DEGREE + 1))
            and found.operands[1].operator == "number"
        ):
            found, power = found.operands[0], int(found.operands[1].text)
        self.named.add(variable := Variable.of(found))
        return [Effect(((variable, power),))]

    def _offset(self, adding: bool) -> None:
        found = self.arithmetic.term(bracketed=True)
        if len(found.columns) > 1 or not adding:
            self.tokens.fail("Add an offset() for each column, as in offset(log(people)) + offset(-log(area)).")
        self.tokens.close("offset() takes one argument.")
        self.offsets.append(found)
