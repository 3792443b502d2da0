"""A formula's text, parsed as data before any table is read. Nothing in it is ever evaluated.

formula     := variable '~' sum ['|' absorbed ('+' absorbed)*]
sum         := ['-'] (cross | 'offset(' arithmetic ')') (('+' | '-') …)*
cross       := interaction ('*' interaction)*
interaction := power (':' power)*
power       := atom ['^' whole number]
atom        := variable | basis | smooth | category | '(' sum ')' | '.' | '0' | '1'
basis       := ('ns(' | 'poly(') arithmetic ',' whole number ')'
smooth      := 's(' operand [',' ['by='] operand] [',' 'period=' number] [',' 'k=' whole number] ')'
operand     := category | arithmetic
category    := ('C(' | 'factor(') arithmetic [',' 'ref' '=' level] ')'
absorbed    := (variable | category) ((':' | '^') …)*
variable    := name | ('I' | function) '(' arithmetic ')'
"""

from math import inf
from typing import NamedTuple

from surefit.errors import OptionError
from surefit.terms import equivalents
from surefit.terms.arithmetic import PI, Arithmetic
from surefit.terms.date_parts import CATEGORIES
from surefit.terms.expressions import Expression
from surefit.terms.tokens import NUMBER, Tokens, unquoted

MOST_LENGTH = 100_000  # room for thousands of names
_MOST_SPLINES = 200  # of a curve. The fit takes the cube of them.
_SMOOTH = (
    "Write s(x), s(x, by=g), s(x, period=24), or s(a, b) for two columns. k=20 gives the number of basis functions."
)
ONE_OFFSET = "Add an offset() for each column, as in offset(log(people)) + offset(-log(area))."


class Node(NamedTuple):
    """A part of a formula's right-hand side.

    Its kind is one of the signs + * : and ^, or − for what a sum takes away, or else a leaf: 1, '.', or an `expression`
    as a variable, a category, a part of a date, an offset, or a basis (ns, poly or raw). A curve, a pair or
    a curve by something has its columns as `operands`.
    """

    kind: str
    end: int  # the place of the token after it, at which a fault is shown
    operands: tuple["Node", ...] = ()
    expression: Expression = Expression("number", text="1")
    number: int = 1  # the power, or the width of a basis
    period: float = 0.0


class Syntax:
    """A parsed formula, with names as they were written. A fault of grammar is raised when it is made."""

    def __init__(self, text: str) -> None:
        if len(text) > MOST_LENGTH:
            raise OptionError(f"The formula has {len(text):,} characters, and the limit is {MOST_LENGTH:,}.")
        self.tokens = tokens = Tokens(text)
        self._arithmetic = Arithmetic(tokens)
        self.mentions = self._arithmetic.mentions
        self.offsets: list[Node] = []
        self.absorbed: list[list[Expression]] = []
        self.references: dict[Expression, str] = {}
        self.categories: list[Expression] = []  # inside C() or after '|'

        self.target, self.tilde = self._arithmetic.term(bracketed=False), tokens.at
        if tokens.peek() in (*"+-*/^<>", "<=", ">=", "==", "!="):
            tokens.fail("Put arithmetic on the target inside I(), as in I(after - before) ~ x. There is one target.")
        tokens.expect("~", "'~' after the target")
        self.terms = self._sum()
        while tokens.take("+" if self.absorbed else "|"):
            self.absorbed += [] if tokens.take("0") else [self._absorbed()]
        if advice := equivalents.INSTRUMENTS if tokens.peek() == "|" else equivalents.SIGNS.get(tokens.peek()):
            tokens.fail(advice)
        tokens.expect("", "'+', '-', ':', '*' or the end (put a name with spaces or signs in `backticks`)")

    @property
    def names(self) -> list[str]:
        """The columns that a table must have, the target first."""
        return list(dict.fromkeys(name for at, name in self.mentions.items() if name not in PI or not at))

    def _absorbed(self) -> list[Expression]:
        tokens, factors = self.tokens, list[Expression]()
        while not factors or tokens.take(":", "^"):
            factors.append(self._category() if tokens.take_call("C", "factor") else self._arithmetic.term(False))
        if tokens.peek() == "*":
            tokens.fail("After '|', write a:b for an effect of each pair. Slopes for each group are not absorbed.")
        self.categories += factors
        return factors

    def _sum(self) -> Node:
        tokens, operands = self.tokens, list[Node]()
        adding = not tokens.take("-")
        while True:
            if not tokens.depth and tokens.take_call("offset"):
                self.offsets.append(Node("offset", expression=self._arithmetic.term(bracketed=True), end=tokens.at))
                if not adding:
                    tokens.fail(ONE_OFFSET)
                tokens.close("offset() takes one argument.")
            else:
                found, adding = (Node("1", tokens.at), not adding) if tokens.take("0") else (self._product("*"), adding)
                operands.append(found if adding else Node("-", tokens.at, (found,)))
            adding = tokens.peek() == "+"
            if not tokens.take("+", "-"):
                return Node("+", tokens.at, tuple(operands))

    def _product(self, sign: str) -> Node:
        operands = list[Node]()
        while not operands or self.tokens.take(sign):
            operands.append(self._product(":") if sign == "*" else self._power())
        return Node(sign, self.tokens.at, tuple(operands)) if operands[1:] else operands[0]

    def _power(self) -> Node:
        tokens, base = self.tokens, self._atom()
        if not tokens.take("^", "**"):
            return base
        return Node("^", number=tokens.whole_number("the power"), end=tokens.at, operands=(base,))

    def _atom(self) -> Node:
        tokens, first = self.tokens, self.tokens.peek()
        if tokens.take_call("ns", "poly", "C", "factor"):
            if first in ("ns", "poly"):
                return self._basis(first)
            return Node("category", expression=self._category(), end=tokens.at)
        if tokens.take_call("s"):
            return self._smooth()
        if tokens.take("1", "."):
            return Node(first, tokens.at)
        if first == "(":
            tokens.open()
            inner = self._sum()
            tokens.close(equivalents.MIXED if tokens.peek() == "|" else equivalents.SIGNS.get(tokens.peek(), ""))
            return inner
        found = self._arithmetic.term(bracketed=False)
        return Node("date" if first in CATEGORIES and found.operator == first else "variable", tokens.at, (), found)

    def _smooth(self) -> Node:
        tokens, operands, kind, size, period = self.tokens, [self._operand()], "curve", 0, 0.0
        while tokens.take(","):
            if tokens.take_keyword("k"):
                if not (
                    tokens.peek().isascii() and tokens.peek().isdigit() and 3 <= float(tokens.peek()) <= _MOST_SPLINES
                ):
                    tokens.fail(f"Expected a whole number from 3 to {_MOST_SPLINES} as k.")
                size = int(tokens.next())
            elif tokens.take_keyword("period"):
                if not (NUMBER.fullmatch(tokens.peek()) and 0 < float(tokens.peek()) < inf):
                    tokens.fail("Expected a number above 0 as the period. That of a date is in days.")
                period = float(tokens.next())
            else:
                kind = "by" if tokens.take_keyword("by") else "pair"
                if len(operands) > 1 or tokens.peek(1) == "=":
                    tokens.fail(_SMOOTH)
                operands.append(self._operand())
        if (kind == "pair" and period) or len({each.expression for each in operands}) < len(operands):
            tokens.fail(_SMOOTH)
        tokens.close(_SMOOTH)
        return Node(kind, tokens.at, tuple(operands), number=size, period=period)

    def _operand(self) -> Node:
        tokens = self.tokens
        if tokens.take_call("C", "factor"):
            return Node("category", expression=self._category(), end=tokens.at)
        found = self._arithmetic.term(bracketed=True)
        return Node("date" if found.operator in CATEGORIES else "variable", tokens.at, (), found)

    def _basis(self, kind: str) -> Node:
        tokens, inner = self.tokens, self._arithmetic.term(bracketed=True)
        usage = "ns() takes a column and its degrees of freedom, as in ns(age, 3), and puts the knots at quantiles."
        usage = usage if kind == "ns" else "poly() takes one column and its degree, as in poly(age, 3)."
        tokens.expect(",", f"',' and a whole number, as in {kind}(age, 3)")
        if not tokens.take_keyword("df" if kind == "ns" else "degree") and not tokens.peek()[:1].isdigit():
            tokens.fail(usage)
        width = tokens.whole_number("the degrees of freedom" if kind == "ns" else "the degree")
        if kind == "poly" and tokens.take(",") and tokens.take_keyword("raw"):
            kind = "raw" if tokens.next() in ("TRUE", "True", "T") else kind
        tokens.close(usage)
        return Node(kind, tokens.at, (), inner, width)

    def _category(self) -> Expression:
        tokens, inner = self.tokens, self._arithmetic.term(bracketed=True)
        if tokens.take(","):
            if not tokens.take_keyword("ref", "reference") or tokens.peek() in ("", ")"):
                tokens.fail(equivalents.REFERENCE)
            level = "-" * tokens.take("-") + tokens.next()
            self.references[inner] = level.strip("`") if unquoted(level) is None else level[1:-1]
        tokens.close(equivalents.REFERENCE)
        self.categories.append(inner)
        return inner
