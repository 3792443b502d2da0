"""The options of a fit, checked once. A message is written with flags, which Python's errors spell as keywords."""

import difflib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from math import isfinite
from numbers import Integral, Real
from typing import Any

import numpy as np

from surefit.choices import CHOICES
from surefit.errors import OptionError
from surefit.families import Family
from surefit.notes import listed
from surefit.solvers.choice import Settings
from surefit.tables import ReadOptions
from surefit.terms.effects import MOST_DEGREE

# The options that only some families take, and what each is for.
_PARTICULAR = {
    "positive": "two classes",
    "threshold": "two classes",
    "firth": "a logistic model of two classes or of trials",
    "multiclass": "a logistic model of classes",
    "offset": "a model with one linear predictor",
    "exposure": "a model with one linear predictor",
    "trials": "a logistic or probit model of numbers",
    "power": "--model tweedie",
    "order": "--model ordinal",
}
_IMPLIED_MODELS = {"trials": "logistic", "power": "tweedie", "order": "ordinal", "exposure": "poisson"}
_NOT_OF_THE_MODEL = ("test", "threads", "scheduler")


@dataclass(frozen=True)
class Options:
    target: str | None = None
    features: tuple[str, ...] | None = None
    exclude: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    formula: str | None = None
    absorb: tuple[str, ...] | None = None
    reference: Mapping[str, str] | None = None
    goal: str | None = None
    degree: int | str = 1
    model: str | None = None
    power: float | None = None
    order: tuple[str, ...] | None = None
    trials: str | None = None
    exposure: str | None = None
    offset: str | None = None
    positive: str | None = None
    multiclass: str | None = None
    intercept: bool = True
    l2: float | str | Mapping[str, float] | None = None
    l1: float | str = 0.0
    scale: str = "auto"
    solver: str = "auto"
    learning_rate: float | None = None
    max_iter: int | None = None
    tol: float | None = None
    weights: str | None = None
    counts: str | None = None
    weight_kind: str | None = None  # of an estimator's weights
    missing: str | None = None
    errors: str | None = None
    level: float = 0.95
    cluster: str | tuple[str, ...] | None = None
    time: str | None = None
    lags: int | None = None
    firth: bool = False
    select: str | None = None
    threshold: float | str | None = None
    folds: int | None = None
    test: Any = None
    inference: bool = True
    threads: int | None = None
    scheduler: str | None = None

    @property
    def settings(self) -> Settings:
        return Settings(self.solver, self.learning_rate, self.max_iter, self.tol)

    @property
    def clusters(self) -> tuple[str, ...]:
        """The names as they were given, of which one may be a list with commas."""
        return (self.cluster,) if isinstance(self.cluster, str) else self.cluster or ()

    @property
    def implied_model(self) -> str | None:
        """The model that was named, or that another option implies. None leaves it to the target."""
        implied = (model for name, model in _IMPLIED_MODELS.items() if getattr(self, name) is not None)
        return self.model or next(implied, None)

    @property
    def penalised(self) -> bool:
        return bool(self.l1) or (any(self.l2.values()) if isinstance(self.l2, Mapping) else bool(self.l2))

    @property
    def may_be_penalised(self) -> bool:
        """Whether the user has neither given a penalty nor forbidden one."""
        return self.l2 is None and not self.l1 and not self.firth

    @property
    def drops_gaps(self) -> bool:
        """Whether a row that lacks a feature is left out."""
        return self.missing == "drop" if self.missing else self.goal == "explain"

    def given(self) -> dict[str, Any]:
        """What differs from the defaults and shapes the model: enough to fit it again."""
        return {name: value for name, value in vars(self).items() if name in _DEFAULTS and value != _DEFAULTS[name]}

    def changed(self, **changes: Any) -> "Options":
        """Return what `dataclasses.replace` would, which with so many fields takes as long as a step of a small fit."""
        other = object.__new__(Options)
        vars(other).update(vars(self), **changes)
        return other

    def check_family(self, family: Family, target: str) -> None:
        """Refuse the options that do not fit this family."""
        classes = f" of {family.class_count} classes" * (family.class_count > 2)
        gets = f"{target} gets {'an' if family.model[0] in 'aeiou' else 'a'} {family.model} model{classes}"
        for name, purpose in _PARTICULAR.items():
            if getattr(self, name) is not None and getattr(self, name) is not False and name not in family.options:
                raise OptionError(f"{flag(name)} is for {purpose}, and {gets}. Leave it out, or give another --model.")
        if self.errors == "quasi" and family.class_count:
            raise OptionError(f"--errors quasi is for counts and trials, and {gets}. Use --errors hc2.")
        if self.solver == "normal" and not family.quadratic:
            raise OptionError(f"--solver normal solves only linear models, and {gets}. Use --solver newton or auto.")


_DEFAULTS = {field.name: field.default for field in fields(Options) if field.name not in _NOT_OF_THE_MODEL}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def split_options(given: Mapping[str, Any]) -> tuple[Options, ReadOptions]:
    reading = {field.name for field in fields(ReadOptions)}
    own = {name: value for name, value in given.items() if name not in reading}
    if own.get("weight_kind"):
        raise OptionError("weight_kind is for an estimator's sample_weight. Name a column with --weights or --counts.")
    return make_options(own, reading), ReadOptions(**{name: given[name] for name in reading & set(given)})


def make_options(given: Mapping[str, Any], also_known: Iterable[str] = ()) -> Options:
    """None stands for the default. Text is taken as the command line gives it."""
    for name in given.keys() - _READERS.keys():
        near = difflib.get_close_matches(name, [*_READERS, *also_known], 1)
        raise OptionError(f"There is no option '{name}'." + (f" Did you mean '{near[0]}'?" if near else ""))
    options = Options(**{name: _READERS[name](name, value) for name, value in given.items() if value is not None})
    for wrong, message in _conflicts(options):
        if wrong:
            raise OptionError(message)
    return options


def _conflicts(o: Options) -> list[tuple[object, str]]:
    robust, rule = o.errors not in (None, "classical") or o.cluster or o.lags is not None, isinstance(o.threshold, str)
    return [
        (
            o.formula and (o.target or o.features is not None or o.degree != 1),
            "--formula takes the place of --target, --features and --degree. Give one or the other.",
        ),
        (o.weights and o.counts, "Give --weights or --counts, not both."),
        (o.learning_rate and o.solver != "gd", "--learning-rate is for gradient descent. Add --solver gd."),
        (
            o.solver == "normal" and (o.max_iter or o.tol is not None),
            "--solver normal does not iterate. Leave out --max-iter and --tol, or choose another solver.",
        ),
        (
            o.l1 and o.solver not in ("auto", "newton"),
            f"--solver {o.solver} cannot take --l1. Use --solver auto.",
        ),
        (o.l1 and robust, "--l1 gives no standard errors. Leave out --errors and --cluster, or --l1."),
        (o.errors not in (None, "hc1", "hc2") and o.cluster, f"Give --errors {o.errors} or --cluster, not both."),
        (o.cluster and (o.time or o.lags is not None), "--time and --lags are for a series, not for --cluster."),
        (o.lags is not None and o.errors not in (None, "hac"), "--lags is for --errors hac. Leave one of them out."),
        (o.firth and o.penalised, "--firth is a penalty of its own. Leave out --l1 and --l2."),
        (o.firth and robust, "--firth has profile intervals. Leave out --errors and --cluster."),
        (o.firth and o.select, "--select compares AICs, which --firth does not give. Leave one out."),
        (
            o.select and o.penalised,
            "--select compares unpenalised fits. Leave it out, or use --l1 to select.",
        ),
        (
            o.degree == "auto" and (isinstance(o.l2, Mapping) or o.select),
            "--degree auto cannot go with --select or with a penalty for each term. Give a degree.",
        ),
        (
            not o.inference and (robust or o.time or o.folds or rule),
            "--errors, --cluster, --time, --folds and a threshold chosen by rule need inference. Turn it on.",
        ),
    ]


def _refuse(name: str, wanted: str, value: object) -> OptionError:
    return OptionError(f"{flag(name)} takes {wanted}, not {value!r}.")


def _real(name: str, value: Any, wanted: str = "a number from 0", most: float = np.inf, least: float = 0) -> float:
    try:
        number = float(value) if isinstance(value, Real | str) and not isinstance(value, bool) else np.nan
    except ValueError:
        number = np.nan
    if not (isfinite(number) and least <= number <= most):
        raise _refuse(name, wanted, value)
    return number


def _whole(name: str, value: Any, least: int = 1, most: float = np.inf, wanted: str = "") -> int:
    whole = isinstance(value, Integral) or (isinstance(value, str) and value.isdecimal())
    if not whole or isinstance(value, bool) or not least <= int(value) <= most:
        raise _refuse(name, wanted or f"a whole number from {least}", value)
    return int(value)


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def _degree(name: str, value: Any) -> int | str:
    return value if _is_auto(value) else _whole(name, value, 1, MOST_DEGREE, f"1 to {MOST_DEGREE} or auto")


def _l1(name: str, value: Any) -> float | str:
    return value if _is_auto(value) else _real(name, value, "a number from 0 or auto")


def _l2(name: str, value: Any) -> float | str | dict[str, float]:
    wanted = "a number from 0, auto, or one for each term, as in x^3=1000,x^4=1000"
    if isinstance(value, str) and "=" in value:
        # A comma ends a pair only after its number, so a term's name may hold commas.
        first, *middle, last = value.split("=")
        pieces = [piece.partition(",") for piece in middle]
        terms, amounts = [first, *(piece[2] for piece in pieces)], [*(piece[0] for piece in pieces), last]
        value = dict(zip(map(str.strip, terms), amounts, strict=True))
    if isinstance(value, Mapping):
        return {str(term): _real(name, amount, wanted) for term, amount in value.items()}
    return value if _is_auto(value) else _real(name, value, wanted)


def _reference(name: str, value: Any) -> dict[str, str]:
    wanted = "a level for each column, as in race=2,vote=Labour"
    if isinstance(value, str):
        # A level may hold commas and signs, so a pair ends only where a name and its own sign follow.
        pairs = [pair.partition("=") for pair in re.split(r",(?=[^,=]*[^,=<>]=)", value)]
        value = {column.strip(): level for column, _, level in pairs} if all(map(all, pairs)) else value
    if not isinstance(value, Mapping):
        raise _refuse(name, wanted, value)
    return {_text(name, column): _text(name, level) for column, level in value.items()}


def _level(name: str, value: Any) -> float:
    return _real(name, value, "a level between 0 and 1, such as 0.9", 1 - 1e-12, 1e-12)


def _rate(name: str, value: Any) -> float:
    if not (rate := _real(name, value, "a number above 0")):
        raise _refuse(name, "a number above 0", value)
    return rate


def _threshold(name: str, value: Any) -> float | str:
    wanted = "a probability, f1, youden or cost:FP,FN (as in cost:1,5)"
    if isinstance(value, str) and value.startswith("cost:"):
        costs = [_real(name, cost, wanted) for cost in value[5:].split(",")]
        if len(costs) != 2 or not all(costs):
            raise _refuse(name, wanted, value)
        return value
    return value if isinstance(value, str) and value in ("f1", "youden") else _real(name, value, wanted, 1)


def _choice(name: str, value: Any, choices: tuple[str, ...] = ()) -> str:
    choices = choices or tuple(CHOICES[name])
    if not isinstance(value, str) or value not in choices:
        raise _refuse(name, listed(choices, len(choices), "or"), value)
    return value


def _switch(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise _refuse(name, "True or False", value)
    return bool(value)


def _text(name: str, value: Any) -> str:
    if not isinstance(value, str | Real | np.bool_):
        raise _refuse(name, "one name", value)
    return str(value)


def _names(name: str, value: Any) -> tuple[str, ...]:
    return tuple(
        _text(name, each) for each in (value if np.iterable(value) and not isinstance(value, str) else [value])
    )


_READERS: dict[str, Any] = {
    **dict.fromkeys(("target", "formula", "positive", "weights", "counts", "time", "scheduler"), _text),
    **dict.fromkeys(("trials", "exposure", "offset"), _text),
    **dict.fromkeys(("features", "exclude", "categorical", "order", "absorb"), _names),
    **dict.fromkeys(("intercept", "firth", "inference"), _switch),
    **dict.fromkeys(("max_iter", "threads"), _whole),
    **dict.fromkeys(CHOICES, _choice),
    "weight_kind": lambda name, value: _choice(name, value, ("counts", "relative")),
    "cluster": lambda name, value: value if isinstance(value, str) else _names(name, value),
    "reference": _reference,
    "level": _level,
    "degree": _degree,
    "l1": _l1,
    "l2": _l2,
    "learning_rate": _rate,
    "tol": _real,
    "power": lambda name, value: _real(name, value, "a number from 1 to 2", 2, 1),
    "threshold": _threshold,
    "lags": lambda name, value: _whole(name, value, 0),
    "folds": lambda name, value: _whole(name, value, 2),
    "test": lambda _, value: value,
}
