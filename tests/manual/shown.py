"""Compares the output that a page shows with the real one."""

import re
from decimal import Decimal

NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")
TOKEN = re.compile(rf"{NUMBER.pattern}|\w+|\S")


def rounds_to(real, shown):
    if not (NUMBER.fullmatch(real) and NUMBER.fullmatch(shown)):
        return real == shown
    return abs(Decimal(real) - Decimal(shown)) <= Decimal("0.5").scaleb(Decimal(shown).as_tuple().exponent)


def unprinted(shown, printed):
    """The shown lines that were not printed, in that order. A page may skip lines, round numbers, and cut with …"""
    tokens, start, absent = TOKEN.findall(printed), 0, []
    for line in re.split("[\n…]", shown):
        wanted = TOKEN.findall(line)
        for at in range(start, len(tokens) - len(wanted) + 1):
            if all(map(rounds_to, tokens[at : at + len(wanted)], wanted)):
                start = at + len(wanted)
                break
        else:
            absent.append(line)
    return absent
