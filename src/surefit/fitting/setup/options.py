"""The options of a fit. A message is written with flags, which Python's errors spell as keywords."""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from math import ulp
from typing import TYPE_CHECKING, Any

from surefit.choices import CHOICES, MOST_DEGREE
from surefit.errors import OptionError
from surefit.option import (
    COLUMN,
    FILE,
    NAMES,
    SWITCH,
    Kind,
    OptionSet,
    flag,
    names,
    number,
    one_name,
    one_of,
    option,
    or_auto,
    real,
    require,
    text,
    whole_number,
)

if TYPE_CHECKING:
    from surefit.families import Family
    from surefit.solvers.descent import Settings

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


def _l2(value: Any) -> Any:
    if isinstance(value, str) and "=" in value:
        # A comma ends a pair only after its number, so a term's name may hold commas.
        first, *middle, last = value.split("=")
        pieces = [piece.partition(",") for piece in middle]
        terms, amounts = [first, *(piece[2] for piece in pieces)], [*(piece[0] for piece in pieces), last]
        value = dict(zip(map(str.strip, terms), amounts, strict=True))
    if isinstance(value, Mapping):
        return {str(term): real(amount) for term, amount in value.items()}
    return value if isinstance(value, str) and value == "each" else _PENALTY.read(value)


def _reference(value: Any) -> dict[str, str]:
    if isinstance(value, str):
        # A level may hold commas and signs, so a pair ends only where a name and its own sign follow.
        pairs = [pair.partition("=") for pair in re.split(r",(?=[^,=]*[^,=<>]=)", value)]
        require(all(map(all, pairs)))
        value = {column.strip(): level for column, _, level in pairs}
    require(isinstance(value, Mapping))
    return {text(column): text(level) for column, level in value.items()}


def _threshold(value: Any) -> float | str:
    if isinstance(value, str) and value.startswith("cost:"):
        costs = list(map(real, value[5:].split(",")))
        require(len(costs) == 2 and all(costs))
        return value
    return value if isinstance(value, str) and value in ("f1", "youden") else real(value, most=1)


def _choice(name: str) -> Kind:
    return one_of(CHOICES[name])


_PENALTY = or_auto(number())
_L2 = Kind(_l2, "a number from 0, auto, each, or one for each term, as in x^3=1000,x^4=1000", "X|auto|each|TERM=X,...")
_REFERENCE = Kind(_reference, "a level for each column, as in race=2,vote=Labour", "COLUMN=LEVEL,...")
_THRESHOLD = Kind(_threshold, "a probability, f1, youden or cost:FP,FN (as in cost:1,5)", "P|f1|youden|cost:FP,FN")
_CLUSTERS = Kind(lambda value: value if isinstance(value, str) else names(value), NAMES.wanted, "A[,B]")


@dataclass(frozen=True, init=False)
class Options(OptionSet):
    target: str | None = option(None, COLUMN, "What to predict. A file with no header has the columns c1, c2, ...")
    features: tuple[str, ...] | None = option(None, NAMES, "The columns to predict from.  [all others]")
    exclude: tuple[str, ...] = option((), NAMES, "Columns to leave out.")
    categorical: tuple[str, ...] = option((), NAMES, "Numeric columns to treat as categories.")
    formula: str | None = option(
        None, one_name("TEXT"), "Such as 'log(price) ~ area + area^2 + C(zip)', for --target and --features."
    )
    absorb: tuple[str, ...] | None = option(
        None, NAMES, "Categories with a fixed effect for each level, or 'none'.  [any of over 1,000 levels]"
    )
    reference: Mapping[str, str] | None = option(
        None, _REFERENCE, "The level that a category's others are measured against.  [the first]"
    )
    goal: str | None = option(
        None, _choice("goal"), "Valid effects, or the best predictions.  [explain; with a penalty, predict]"
    )
    terms: str | None = option(
        None,
        _choice("terms"),
        "Find curves, pairs and the parts of dates, or take columns as they are.  [auto for --goal predict]",
    )
    extrapolate: str | None = option(
        None,
        _choice("extrapolate"),
        "Whether a number beyond the training range is held at its edge.  [hold where it could run off]",
    )
    degree: int | str = option(
        1,
        or_auto(whole_number(1, MOST_DEGREE)),
        "Add all powers and products of the numeric columns up to this degree.  [1]",
    )
    model: str | None = option(None, _choice("model"), "[linear or logistic, from the target]")
    power: float | None = option(
        None,
        number("a number from 1 to 2", 1, 2),
        "For tweedie: the variance is as the mean to this power, from 1 to 2.  [1.5]",
    )
    order: tuple[str, ...] | None = option(
        None, NAMES, "For ordinal: the classes from the lowest.  [by their numbers, or the frame's order]"
    )
    trials: str | None = option(None, COLUMN, "The target is successes out of this column, or their share of it.")
    exposure: str | None = option(
        None, COLUMN, "Such as years at risk. Its log is added to the score, and it implies poisson."
    )
    offset: str | None = option(None, COLUMN, "This column is added to the score as it is.")
    positive: str | None = option(
        None, one_name("CLASS"), "The class that a binary model predicts.  [1, true or yes; else the rarer]"
    )
    multiclass: str | None = option(
        None, _choice("multiclass"), "One softmax model, or one binary model a class.  [multinomial]"
    )
    intercept: bool = option(True, SWITCH, "Whether the model has an intercept.  [it has]")
    l2: float | str | Mapping[str, float] | None = option(
        None, _L2, "The ridge penalty. 0 forbids any, and each estimates one for each term.  [none unless needed]"
    )
    l1: float | str = option(0.0, _PENALTY, "The lasso penalty, which sets coefficients to 0.  [0]")
    scale: str = option("auto", _choice("scale"), "The units in which penalties and gradient descent act.  [auto]")
    solver: str = option("auto", _choice("solver"), "[auto]")
    learning_rate: float | None = option(
        None, number("a number above 0", ulp(0)), "For gd.  [the best of 0.001, 0.003 ... 3]"
    )
    max_iter: int | None = option(None, whole_number(1), "Stop after this many iterations.")
    tol: float | None = option(
        None, number(), "Stop once an iteration lowers the cost by less; 0 runs all --max-iter steps."
    )
    weights: str | None = option(None, COLUMN, "Relative weights; 0 leaves a row out.")
    counts: str | None = option(None, COLUMN, "How many rows each row stands for.")
    weight_kind: str | None = option(None, one_of(("counts", "relative")))  # of an estimator's weights
    missing: str | None = option(
        None, _choice("missing"), "What to do with a row that lacks a feature.  [drop to explain, fill to predict]"
    )
    errors: str | None = option(None, _choice("errors"), "The kind of standard errors.  [what the rows need]")
    level: float = option(
        0.95, number("a level between 0 and 1, such as 0.9", 1e-12, 1 - 1e-12), "Of the intervals.  [0.95]"
    )
    cluster: str | tuple[str, ...] | None = option(
        None, _CLUSTERS, "Cluster the standard errors by one column or two, and the folds by the first."
    )
    time: str | None = option(
        None, COLUMN, "Order the rows by this column, for hac and for validation.  [a series' date]"
    )
    lags: int | None = option(None, whole_number(0), "How far hac errors look back.  [by Andrews' rule]")
    firth: bool = option(False, SWITCH, "Firth's bias-reduced binary fit, with profile intervals.")
    select: str | None = option(None, _choice("select"), "Choose the features stepwise, by AIC.")
    threshold: float | str | None = option(None, _THRESHOLD, "Predict the positive class from this probability.  [0.5]")
    folds: int | None = option(
        None, whole_number(2, metavar="K"), "Validate by K folds.  [leave-one-out where that is sound]"
    )
    test: Any = option(None, FILE, "Also measure the model on this file.")
    inference: bool = option(True, SWITCH, "Whether to work out standard errors and measures.  [yes]")
    threads: int | None = option(None, whole_number(1), "How many to use; the result is the same.  [all that it may]")
    scheduler: str | None = option(
        None, one_name("ADDRESS|local"), "Work on a Dask cluster whose workers can read the files."
    )

    @property
    def settings(self) -> "Settings":
        from surefit.solvers.descent import Settings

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
        return bool(self.l1) or (any(self.l2.values()) if isinstance(self.l2, dict) else bool(self.l2))

    @property
    def may_be_penalised(self) -> bool:
        """Whether the user has neither given a penalty nor forbidden one."""
        return self.l2 is None and not self.l1 and not self.firth

    @property
    def leaves_terms_open(self) -> bool:
        """Whether the model is to predict, and nothing is said of its terms, its penalty or its solver."""
        said = self.terms or self.formula or self.select or self.absorb or self.degree != 1 or self.solver != "auto"
        return self.goal == "predict" and self.may_be_penalised and not said

    @property
    def drops_gaps(self) -> bool:
        """Whether a row that lacks a feature is left out."""
        return self.missing == "drop" if self.missing else self.goal == "explain"

    def given(self) -> dict[str, Any]:
        """What differs from the defaults and shapes the model: enough to fit it again."""
        own = vars(self)
        return {name: own[name] for name in sorted(own) if name in _DEFAULTS and own[name] != _DEFAULTS[name]}

    def changed(self, **changes: Any) -> "Options":
        """Return a copy with these values, which are not checked."""
        other = object.__new__(Options)
        vars(other).update(vars(self), **changes)
        return other

    def check_family(self, family: "Family", target: str) -> None:
        """Refuse the options that do not fit this family."""

        def refusal(option: str, purpose: str, remedy: str) -> OptionError:
            classes = f" of {family.class_count} classes" * (family.class_count > 2)
            model = f"{'an' if family.model[0] in 'aeiou' else 'a'} {family.model} model{classes}"
            return OptionError(f"{option} {purpose}, and {target} gets {model}. {remedy}")

        for name, value in vars(self).items():
            if name in _PARTICULAR and value is not None and value is not False and name not in family.options:
                raise refusal(flag(name), f"is for {_PARTICULAR[name]}", "Leave it out, or give another --model.")
        if self.errors == "quasi" and family.class_count:
            raise refusal("--errors quasi", "is for counts and trials", "Use --errors hc2.")
        if self.solver == "normal" and not family.quadratic:
            raise refusal("--solver normal", "solves only linear models", "Use --solver newton or auto.")


_DEFAULTS = {field.name: field.default for field in fields(Options) if field.name not in _NOT_OF_THE_MODEL}


def make_options(given: Mapping[str, Any], also_known: Iterable[str] = ()) -> Options:
    """Return the options, checked one by one and together. A misspelt name is also compared with those `also_known`."""
    try:
        options = Options(**given)
    except KeyError as unknown:
        near = difflib.get_close_matches(name := unknown.args[0], [*Options.__dataclass_fields__, *also_known], 1)
        raise OptionError(f"There is no option '{name}'." + (f" Did you mean '{near[0]}'?" if near else "")) from None
    for message in _conflicts(options):
        raise OptionError(message)
    return options.changed(l2="each") if options.terms == "auto" else options


def _conflicts(o: Options) -> Iterator[str]:
    robust = o.errors not in (None, "classical") or o.cluster or o.lags is not None
    if o.formula and (o.target or o.features is not None or o.degree != 1):
        yield "--formula takes the place of --target, --features and --degree. Give one or the other."
    if o.terms == "auto" and (o.degree != 1 or o.l2 not in (None, "each") or o.l1 or o.select or o.firth):
        yield "--terms auto finds its own terms and penalties. Leave out --degree, --l1, --l2, --select and --firth."
    if o.terms == "auto" and o.goal == "explain":
        yield "Terms that are searched for have no valid p-values. Give --goal predict, or write s(x) in --formula."
    if o.l2 == "each" and o.l1:
        yield "--l2 each shrinks the terms that do nothing. Leave out --l1."
    if o.weights and o.counts:
        yield "Give --weights or --counts, not both."
    if o.learning_rate and o.solver != "gd":
        yield "--learning-rate is for gradient descent. Add --solver gd."
    if o.solver == "normal" and (o.max_iter or o.tol is not None):
        yield "--solver normal does not iterate. Leave out --max-iter and --tol, or choose another solver."
    if o.l1 and o.solver not in ("auto", "newton"):
        yield f"--solver {o.solver} cannot take --l1. Use --solver auto."
    if o.l1 and robust:
        yield "--l1 gives no standard errors. Leave out --errors and --cluster, or --l1."
    if o.cluster and o.errors not in (None, "hc1", "hc2"):
        yield f"Give --errors {o.errors} or --cluster, not both."
    if o.cluster and (o.time or o.lags is not None):
        yield "--time and --lags are for a series, not for --cluster."
    if o.lags is not None and o.errors not in (None, "hac"):
        yield "--lags is for --errors hac. Leave one of them out."
    if o.firth and o.penalised:
        yield "--firth is a penalty of its own. Leave out --l1 and --l2."
    if o.firth and robust:
        yield "--firth has profile intervals. Leave out --errors and --cluster."
    if o.firth and o.select:
        yield "--select compares AICs, which --firth does not give. Leave one out."
    if o.select and o.penalised:
        yield "--select compares unpenalised fits. Leave it out, or use --l1 to select."
    if o.degree == "auto" and (isinstance(o.l2, Mapping) or o.select):
        yield "--degree auto cannot go with --select or with a penalty for each term. Give a degree."
    if not o.inference and (robust or o.time or o.folds or isinstance(o.threshold, str)):
        yield "--errors, --cluster, --time, --folds and a threshold chosen by rule need inference. Turn it on."
