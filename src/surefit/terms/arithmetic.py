"""Parses the arithmetic inside I() and functions, with R's precedence."""

import re
from math import isfinite

from surefit.terms import equivalents
from surefit.terms.expressions import Expression
from surefit.terms.operators import FUNCTIONS, NEGATIVE, SIGNS
from surefit.terms.tokens import NUMBER, Tokens, unquoted

MOST_OPERATIONS = 40  # in one term, which keeps its export within the depth that SQLite allows
PI = ("pi", "np.pi")  # They are parsed as names, since a table may have such a column.
_NAME = re.compile(r"(?![\d.]+$)[\w.]+")
_ANSWERS = ("TRUE", "FALSE", "True", "False")


class Arithmetic:
    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens
        self.mentions: dict[int, str] = {}  # every name of a column, by its place among the tokens
        self._operations = 0

    def term(self, bracketed: bool) -> Expression:
        """Return a name or a call or, if it is `bracketed` already, any arithmetic. It must have a column."""
        self._operations, start = 0, self.tokens.at
        found = self._binary(1) if bracketed else self._call() or Expression.column(self.name())
        if not found.columns:
            self.tokens.fail("Expected a column's name.", start)
        return found

    def _operation(self, operator: str, *operands: Expression) -> Expression:
        found = Expression(operator, operands)
        if (
            not found.columns
            and not any(each.operator == "text" for each in found.walk())
            and not isfinite(found.constant)
        ):
            self.tokens.fail(f"{found.spelling} has no finite value.")
        return found

    def _count(self) -> None:
        self._operations += 1
        if self._operations > MOST_OPERATIONS:
            self.tokens.fail(f"A term has more than {MOST_OPERATIONS} operations.")

    def _binary(self, least: int) -> Expression:
        """Parse for as long as the signs bind at least so tightly."""
        tokens, left = self.tokens, self._operand()
        while (sign := "^" if tokens.peek() == "**" else tokens.peek()) in SIGNS and SIGNS[sign].binding >= least:
            tokens.next()
            self._count()
            if sign in ("==", "!=") and tokens.peek() in _ANSWERS:
                right = Expression("text", text=tokens.next())
            else:
                right = self._binary(SIGNS[sign].binding + (sign != "^"))
            if SIGNS[sign].binding == SIGNS["<"].binding == getattr(SIGNS.get(tokens.peek()), "binding", 0):
                tokens.fail("Join two comparisons with &, as in I(20 < age & age < 30).")
            left = self._operation(sign, left, right)
        if tokens.peek() in equivalents.SIGNS.keys() - SIGNS.keys():
            tokens.fail(equivalents.SIGNS[tokens.peek()])
        if tokens.peek() == "=":
            tokens.fail("To compare, write ==.")
        return left

    def _operand(self) -> Expression:
        tokens = self.tokens
        if tokens.take("-"):
            self._count()
            return self._operation("negative", self._binary(NEGATIVE.binding))
        if tokens.peek() == "(":
            tokens.open()
            return self._closed(self._binary(1))
        if (text := unquoted(tokens.peek())) is not None:
            tokens.next()
            return Expression("text", text=text)
        if NUMBER.fullmatch(tokens.peek()):
            if not isfinite(float(tokens.peek())):
                tokens.fail("That number is too large.")
            return Expression("number", text=tokens.next())
        return self._call() or Expression.column(self.name())

    def _closed(self, inner: Expression, function: str = "") -> Expression:
        advice = " For another base, write log10(x), log2(x) or I(log(x) / log(5))." * (function == "log")
        self.tokens.close(f"{function}() takes one argument.{advice}" * bool(function and self.tokens.peek() == ","))
        return inner

    def _call(self) -> Expression | None:
        tokens, function = self.tokens, self.tokens.peek()
        if tokens.peek(1) != "(" or not function[:1].isidentifier():
            return None
        if not tokens.take_call("I", *FUNCTIONS):
            tokens.fail(equivalents.for_function(function))
        self._count()
        inner = self._closed(self._binary(1), function)
        return inner if function == "I" else self._operation(function, inner)

    def name(self) -> str:
        tokens, token = self.tokens, self.tokens.peek()
        if len(token) > 2 and token[0] == "`":
            name = token[1:-1].replace("``", "`")
        elif _NAME.fullmatch(token):
            name = token
        else:
            advice = " Put a name with spaces or signs in `backticks`, not in quotation marks." * bool(unquoted(token))
            tokens.fail(equivalents.SIGNS["!"] if token == "!" else f"Expected a column's name.{advice}")
        if tokens.peek(1) in ("$", "["):
            tokens.fail(equivalents.SIGNS[tokens.peek(1)])
        self.mentions[tokens.at] = name
        tokens.next()
        return name
