"""Formulas, parsed as data. Nothing in one is ever evaluated.

formula     := variable '~' sum
sum         := ['-'] cross (('+' | '-') cross)*
cross       := interaction ('*' interaction)*
interaction := power (':' power)*
power       := atom ['^' whole number]
atom        := variable | spline | 'C(' name ')' | 'I(' power ')' | '(' sum ')' | '.' | '0' | '1'
spline      := 'ns(' variable ',' ['df' '='] whole number ')'
variable    := name | function '(' variable ')'
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NoReturn

from surefit.errors import OptionError, SurefitError
from surefit.tables import printable
from surefit.terms.bases import Basis
from surefit.terms.effects import FUNCTIONS, MOST_DEGREE, MOST_PRODUCTS, Effect, Variable

MOST_LENGTH = 100_000  # room for thousands of names
MOST_NESTING = 20  # far below the depth at which Python's stack would overflow

_TOKEN = re.compile(r"\s*(`(?:[^`]|``)*`|[\w.]+|\*\*|\S)")
_CONSTANT = Effect()
Others = Callable[[str], Sequence[str]]


@dataclass(frozen=True)
class Formula:
    target: Variable
    effects: tuple[Effect, ...]  # lower degrees first; outside C(), a column's role is settled by its type, later
    intercept: bool


def names_in(text: str) -> list[str]:
    """The columns that a formula names, the target first. Any fault of grammar is raised here."""
    names: list[str] = []

    def record(name: str) -> str:
        names.append(name)
        return name

    parse_formula(text, record, lambda target: (), lambda name: False)
    return list(dict.fromkeys(names))


def categories_in(text: str) -> list[str]:
    """The columns that a formula names inside C()."""
    effects = parse_formula(text, str, lambda target: (), lambda name: False).effects
    return [variable.column for effect in effects for variable in effect.categories]


def parse_formula(text: str, resolve: Callable[[str], str], others: Others, is_text: Callable[[str], bool]) -> Formula:
    """`resolve` gives the table's spelling of a name, and `others` the columns that '.' stands for beside a target.

    `is_text` tells whether a column is a category even outside C().
    """
    if len(text) > MOST_LENGTH:
        raise OptionError(f"The formula has {len(text):,} characters, and the limit is {MOST_LENGTH:,}.")
    return _Parser(text, resolve, others, is_text).formula()


class _Parser:
    def __init__(
        self, text: str, resolve: Callable[[str], str], others: Others, is_text: Callable[[str], bool]
    ) -> None:
        self.text, self.resolve, self.others, self.is_text = text, resolve, others, is_text
        self.tokens = [(found[1], found.start(1)) for found in _TOKEN.finditer(text.rstrip())]
        self.tokens.append(("", len(text.rstrip())))
        self.at = self.depth = 0
        self.target = ""
        self.named: set[Variable] = set()  # outside C()
        self.converted: set[Variable] = set()  # inside it

    def formula(self) -> Formula:
        target = self._variable()
        self.target = target.column
        self._expect("~", "'~' after the target")
        effects = self._sum([_CONSTANT])
        self._expect("", "'+', '-', ':', '*' or the end (put a name with spaces or signs in `backticks`)")
        effects = list(map(self._in_one_role, effects))
        ordered = sorted(
            (effect for effect in dict.fromkeys(effects) if effect.factors), key=lambda effect: effect.degree
        )
        return Formula(target, tuple(ordered), _CONSTANT in effects)

    def _in_one_role(self, effect: Effect) -> Effect:
        """Beside C(zip), zip is that same category if it is text, or if only '.' brought it."""
        same = {v for v, _ in effect.factors if v in self.converted and (v not in self.named or self.is_text(v.column))}
        factors = ((replace(v, role="category") if v in same else v, power) for v, power in effect.factors)
        return Effect(tuple(dict.fromkeys(factors))) if same else effect

    def _peek(self, ahead: int = 0) -> str:
        return self.tokens[min(self.at + ahead, len(self.tokens) - 1)][0]

    def _take(self, *tokens: str) -> bool:
        found = self._peek() in tokens
        self.at += found
        return found

    def _expect(self, token: str, description: str) -> None:
        if not self._take(token):
            self._fail(f"Expected {description}.")

    def _fail(self, reason: str) -> NoReturn:
        place = self.tokens[min(self.at, len(self.tokens) - 1)][1]
        before, after = (
            printable(self.text[max(place - 40, 0) : place]),
            printable(self.text[place : place + 30]),
        )
        raise OptionError(
            f"The formula has a fault at character {place + 1}. {reason}\n  {before}{after}\n  {' ' * len(before)}^"
        )

    def _open(self) -> None:
        self.depth += 1
        if self.depth > MOST_NESTING:
            self._fail(f"Brackets are nested more than {MOST_NESTING} deep.")
        self._expect("(", "'('")

    def _close(self) -> None:
        self.depth -= 1
        self._expect(")", "')'")

    def _sum(self, start: Sequence[Effect] = ()) -> list[Effect]:
        effects = dict.fromkeys(start)
        adding = not self._take("-")
        while True:
            if self._take("0"):
                found, adding = [_CONSTANT], not adding
            else:
                found = self._cross()
            if self.depth and not adding and _CONSTANT in found:
                self.at -= 1
                self._fail("Remove the intercept outside all brackets.")
            if self.converted and not adding:
                effects, found = dict.fromkeys(map(self._in_one_role, effects)), list(map(self._in_one_role, found))
            for effect in found:
                if adding:
                    effects.setdefault(effect)
                else:
                    effects.pop(effect, None)
            self._limit(len(effects))
            adding = self._peek() == "+"
            if not self._take("+", "-"):
                return list(effects)

    def _cross(self) -> list[Effect]:
        effects = self._interaction()
        while self._take("*"):
            other = self._interaction()
            effects = list(dict.fromkeys([*effects, *other, *self._products(effects, other)]))
        return effects

    def _interaction(self) -> list[Effect]:
        effects = self._power()
        while self._take(":"):
            effects = self._products(effects, self._power())
        return effects

    def _products(self, left: list[Effect], right: list[Effect]) -> list[Effect]:
        self._limit(len(left) * len(right) // 2)
        products = list(dict.fromkeys(a * b for a in left for b in right))
        # A spline is not crossed with itself, as in R.
        products = [each for each in products if len({v.whole for v, _ in each.factors}) == len(each.factors)]
        if any(product.degree > MOST_DEGREE for product in products):
            self._fail(f"A term has a degree above {MOST_DEGREE}.")
        return products

    def _limit(self, count: int) -> None:
        if count > MOST_PRODUCTS:
            self._fail(f"By here it makes more than {MOST_PRODUCTS:,} terms.")

    def _power(self) -> list[Effect]:
        whole_table = self._peek() == "."
        effects = base = self._atom()
        if not self._take("^", "**"):
            return effects
        for _ in range(self._whole_number("the power") - 1):
            products = self._products(effects, base)
            if len(base) > 1 or whole_table:
                # As in R, (a + b + c)^2 is the main effects and their pairs.
                most = {v: power for effect in base for v, power in effect.factors}
                crossed = (each for each in products if all(power <= most[v] for v, power in each.factors))
                products = list(dict.fromkeys([*effects, *crossed]))
            effects = products
        self.at += 1
        return effects

    def _whole_number(self, role: str) -> int:
        """Return the next token, without passing it."""
        digits = self._peek()
        if not (digits.isascii() and digits.isdigit() and len(digits) < 3 and 1 <= int(digits) <= MOST_DEGREE):
            self._fail(f"Expected a whole number from 1 to {MOST_DEGREE} as {role}.")
        return int(digits)

    def _spline(self) -> list[Effect]:
        self._open()
        inner = self._variable()
        self.named.add(inner)
        self._expect(",", "',' and the spline's degrees of freedom, as in ns(age, 3)")
        self.at += 2 * (self._peek() == "df" and self._peek(1) == "=")
        width = self._whole_number("the degrees of freedom")
        self.at += 1
        self._close()
        return [Effect.of(replace(inner, basis=Basis("ns", width, column + 1))) for column in range(width)]

    def _atom(self) -> list[Effect]:
        if self._peek(1) == "(" and self._take("ns"):
            return self._spline()
        if self._take("1"):
            return [_CONSTANT]
        if self._take("."):
            return [Effect.of(Variable(name)) for name in self.others(self.target)]
        wrapper = self._peek() if self._peek(1) == "(" and self._peek() in ("C", "I") else None
        if wrapper is None and self._peek() != "(":
            self.named.add(variable := self._variable())
            return [Effect.of(variable)]
        self.at += wrapper is not None
        self._open()
        if wrapper == "C":
            self.converted.add(variable := Variable(self._name()))
            effects = [Effect.of(replace(variable, role="category"))]
        else:
            effects = self._power() if wrapper == "I" else self._sum()
        if wrapper == "I" and len(effects) > 1:
            self._fail("I() takes one power, such as I(x^2).")
        self._close()
        return effects

    def _variable(self) -> Variable:
        function = self._peek()
        if self._peek(1) != "(" or not function[:1].isidentifier():
            return Variable(self._name())
        if function not in FUNCTIONS:
            self._fail(f"'{printable(function[:40])}' is not one of its functions: {', '.join(FUNCTIONS)}, ns and C.")
        self.at += 1
        self._open()
        inner = self._variable()
        self._close()
        return replace(inner, functions=(*inner.functions, function))

    def _name(self) -> str:
        token = self._peek()
        if len(token) > 2 and token[0] == "`":
            name = token[1:-1].replace("``", "`")
        elif re.fullmatch(r"[\w.]+", token) and not re.fullmatch(r"[\d.]+", token):
            name = token
        else:
            self._fail("Expected a column's name.")
        try:
            name = self.resolve(name)
        except SurefitError as error:
            self._fail(error.message)
        if name == self.target:
            self._fail("The target cannot also be a feature.")
        self.at += 1
        return name
