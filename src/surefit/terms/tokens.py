"""A formula's text as tokens, with the messages that point at a fault in it."""

import re
from typing import NoReturn

from surefit.choices import MOST_DEGREE
from surefit.errors import OptionError
from surefit.notes import printable

MOST_NESTING = 20  # far below the depth at which Python's stack would overflow
NUMBER = re.compile(r"([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_TOKEN = re.compile(
    r"""\s*(`(?:[^`]|``)*`|"[^"]*"|'[^']*'|[0-9.]{1,40}[eE][-+][0-9]+(?![\w.])|[\w.]+|\*\*|[<>=!]=|%\w{0,3}%|\S)"""
)


class Tokens:
    def __init__(self, text: str) -> None:
        self.text, self.at, self.depth = text, 0, 0
        # Empty tokens follow the last, so that the parser may look past the end.
        self._tokens = [*_TOKEN.findall(text.rstrip()), *[""] * 4]

    def peek(self, ahead: int = 0) -> str:
        return self._tokens[self.at + ahead]

    def next(self) -> str:
        self.at += 1
        return self.peek(-1)

    def take(self, *tokens: str) -> bool:
        found = self._tokens[self.at] in tokens
        self.at += found
        return found

    def take_call(self, *functions: str) -> bool:
        """Pass one of these functions and its opening bracket, if they come next."""
        if found := self.peek(1) == "(" and self.take(*functions):
            self.open()
        return found

    def take_keyword(self, *keywords: str) -> bool:
        return self.peek(1) == "=" and self.take(*keywords) and self.take("=")

    def expect(self, token: str, description: str) -> None:
        if not self.take(token):
            self.fail(f"Expected {description}.")

    def open(self) -> None:
        self.depth += 1
        if self.depth > MOST_NESTING:
            self.fail(f"Brackets are nested more than {MOST_NESTING} deep.")
        self.expect("(", "'('")

    def close(self, usage: str = "") -> None:
        """`usage` says what the brackets take."""
        self.depth -= 1
        if not self.take(")"):
            self.fail(usage if usage and self.peek() else "Expected ')'.")

    def whole_number(self, role: str) -> int:
        digits = self.peek()
        if not (digits.isascii() and digits.isdigit() and len(digits) < 3 and 1 <= int(digits) <= MOST_DEGREE):
            self.fail(f"Expected a whole number from 1 to {MOST_DEGREE} as {role}.")
        return int(self.next())

    def fail(self, reason: str, at: int | None = None) -> NoReturn:
        """Raise an error that points at the token with this place, or else at the next one."""
        starts = [*(found.start(1) for found in _TOKEN.finditer(self.text.rstrip())), len(self.text.rstrip())]
        place = starts[min(self.at if at is None else at, len(starts) - 1)]
        before, after = printable(self.text[max(place - 40, 0) : place]), printable(self.text[place : place + 30])
        raise OptionError(
            f"The formula has a fault at character {place + 1}. {reason}\n  {before}{after}\n  {' ' * len(before)}^"
        )


def unquoted(token: str) -> str | None:
    """Return the text between quotation marks, if that is what the token is."""
    return token[1:-1] if len(token) > 1 and token[0] in "\"'" else None
