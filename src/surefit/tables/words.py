"""What single words mean (yes and no, missing values, two spellings of one), and how a message quotes them."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager

from surefit.errors import DataError, SurefitError
from surefit.notes import printable

_TRUE = {"1", "true", "t", "yes", "y", "是", "有", "真", "ja", "wahr", "oui", "vrai", "si", "sí", "sì", "sim"}
_TRUE |= {"verdadero", "да", "はい", "positive", "pos"}
_FALSE = {"0", "false", "f", "no", "n", "否", "无", "假", "nein", "falsch", "non", "faux", "não", "nee", "nej"}
_FALSE |= {"falso", "нет", "いいえ", "negative", "neg"}

# In lower case. All of them are missing among numbers or dates; levels.py spares some among words.
MARKERS = frozenset(
    {"", "na", "n/a", "n.a.", "n.a", "<na>", "nan", "-nan", "nat", "null", "none", "nil", "missing", "\\n"}
    | {"?", ".", "..", "...", "-", "--", "---", "–", "—", "(blank)", "k.a.", "缺失"}
    | {"#n/a", "#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"}
    | {"#error!", "#nv", "#wert!", "#zahl!", "#bezug!", "#valeur!", "#n/d"}
)
# Spaces of every width, and what exports leave beside a value unseen.
PADDING = " \t\r\n\v\f\0\x1a\xa0\u2002\u2003\u2007\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"
# Full-width letters and unusual spaces, such as the no-break one, to those that they look like.
_LOOKALIKES = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
_LOOKALIKES |= {ord(each): ord(" ") for each in PADDING if unicodedata.category(each) == "Zs"}
_ADDRESS = re.compile(r"\w@[\w.-]+\.([a-z]{2,}|[A-Z]{2,})\b|(?i:\b[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\b)")
_UUID_DIGITS = 32


def is_address(text: str) -> bool:
    """Whether the text holds an e-mail address or a UUID."""
    return ("@" in text or len(text) >= _UUID_DIGITS) and bool(_ADDRESS.search(text))


def truth(level: str) -> bool | None:
    """Whether a level means yes or no, if it means either."""
    word = folded(level)
    return True if word in _TRUE else False if word in _FALSE else None


def trimmed(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip(PADDING))


def folded(text: str) -> str:
    return (text.strip(PADDING) if text.isascii() else trimmed(text).translate(_LOOKALIKES)).casefold()


def quoted(cell: object) -> str:
    """A name or a cell as a message shows it."""
    text = str(cell)
    return f"'{printable(text if len(text) <= 60 else text[:57] + '...')}'"


def first_line(error: BaseException) -> str:
    """A library's reason, without its advice to programmers."""
    return printable((str(error).strip() or type(error).__name__).splitlines()[0][:200]).rstrip(".")


@contextmanager
def refusing(complaint: str, remedy: str, errors: tuple[type[Exception], ...] = (Exception,)) -> Iterator[None]:
    """Turn a library's failure to read something into a `DataError`, with its reason after the complaint.

    Unless its `errors` are named, any counts, since most readers raise a dozen kinds for a damaged file.
    """
    try:
        yield
    except (SurefitError, MemoryError):
        raise
    except errors as error:
        raise DataError(f"{complaint} ({first_line(error)}). {remedy}") from error
