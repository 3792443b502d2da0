"""What surefit raises and warns. Every message names a cause and a remedy."""

import re

from surefit.choices import CHOICES

# An option in a message, and what may be its value. One that follows a quote is the user's own text.
_VALUE = r"\d+:\d*|-?\d+(?:\.\d+)?(?![\w,.]\w)|'[^']*'|\w+|[.,](?= |$)"
_COMMAND = r"`surefit [^`]*`"  # It is for the shell, so it keeps its flags.
_OPTION = re.compile(rf"{_COMMAND}|(?<![^\s(])--(no-)?([a-z][a-z\d]*(?:-[a-z]+)*)(?: ({_VALUE}))?")
_WORDS = CHOICES | {
    "date_format": ("dmy", "mdy", "ymd"),
    "dialect": ("duckdb", "sqlite", "postgres"),
    "threshold": ("f1", "youden"),
    "na": ("none",),
    "absorb": ("none",),
}
_SWITCHES = ("firth", "header", "inference", "intercept", "mean", "strict")


def as_keywords(message: str) -> str:
    """Spell the options in a message as Python's keywords: `--max-iter` as `max_iter=`, `--l2 auto` as `l2='auto'`."""

    def keyword(match: re.Match[str]) -> str:
        if not match[2]:
            return match[0]
        name, word = match[2].replace("-", "_"), match[3] or ""
        rest = f" {word}" if word else ""
        if match[1] or name in _SWITCHES:
            return f"{name}={not match[1]}{rest}"
        if re.fullmatch(r"-?\d[\d.]*|'[^']*'", word):
            return f"{name}={word}"
        is_text = ":" in word or word in ("auto", ".", ",", *_WORDS.get(name, ()))
        return f"{name}={word!r}" if is_text else f"{name}={rest}"

    return _OPTION.sub(keyword, message)


class SurefitError(ValueError):
    """Base of all errors. It is a ValueError because scikit-learn's tools expect one for bad input.
    Its `options` are the keywords that the message names.
    """

    @property
    def message(self) -> str:
        """The message as it is written and as the command prints it, with each option as a flag."""
        return super().__str__()

    @property
    def options(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name.replace("-", "_") for _, name, _ in _OPTION.findall(self.message) if name))

    def __str__(self) -> str:
        return as_keywords(self.message)


class DataError(SurefitError):
    """A file, table or array cannot be used as it is."""


class MissingValue(DataError):
    """A NaN reached the engine."""


class OptionError(SurefitError):
    """An option is invalid, or does not fit the model or another option."""


class FitError(SurefitError):
    """The requested estimate does not exist, or the solver cannot reach it."""


class DivergenceError(FitError):
    """Gradient descent makes the cost rise.

    `costs` holds J at the start and after each of its first steps at `learning_rate`. `trials` has the same for each
    rate that was tried, that one included.
    """

    learning_rate: float
    trials: dict[float, list[float]]

    @property
    def costs(self) -> list[float]:
        return self.trials[self.learning_rate]


class ModelFileError(SurefitError):
    """A model file is damaged, foreign or too new."""


class OutputError(SurefitError):
    """A result cannot be written."""


class ClusterError(SurefitError):
    """A Dask cluster cannot be reached, or cannot do the work."""


class FitWarning(UserWarning):
    """A decision that surefit made for the user changed the estimate."""
