"""The options' values, the pairs that are refused, and a seeded design in which every pair occurs."""

import random
from collections import namedtuple
from functools import cache
from itertools import combinations, product
from math import prod

ARRAYS = ("dense", "sparse", "memmap", "dask array")
FOR_ESTIMATORS = ("estimator frame", *ARRAYS)
FOR_FIT = ("frame", "streamed csv", "streamed parquet", "dask frame")
LASSOS = ("l1", "l1 auto", "both")
PENALTIES = ("l2", "l2 per term", "l2 auto", *LASSOS)
CLUSTERED = ("cluster", "cluster hc1")
ROBUST = ("quasi", "hc2", "hc3", *CLUSTERED)
SELECTIONS, RULES = ("backward", "forward"), ("f1", "youden", "cost:1,3")

TWO_CLASSES, BY_CLASS = ("binary", "probit"), ("multinomial", "ovr")
CLASSES = (*TWO_CLASSES, *BY_CLASS, "ordinal")
LOG_LINK, BINOMIAL = ("poisson", "negbin", "gamma", "tweedie"), ("trials", "shares")
NUMERIC = ("linear", *LOG_LINK, *BINOMIAL)
OFFSETS = ("offset", "exposure")

# The first value of each is the default.
FACTORS = {
    "family": (*NUMERIC, *CLASSES),
    "storage": (*FOR_FIT, *FOR_ESTIMATORS),
    "solver": ("auto", "normal", "newton", "gd", "cg", "bfgs", "lbfgs"),
    "penalty": (None, *PENALTIES),
    "scale": ("auto", "std", "range", "none"),
    "goal": (None, "explain", "predict"),
    "intercept": (True, False),
    "weights": (None, "weights", "counts", "class_weight"),
    "offset": (None, *OFFSETS),
    "category": (False, True),
    "missing": (None, "fill", "drop"),
    "terms": (None, "degree 2", "degree auto", "formula"),
    "errors": (None, "classical", *ROBUST),
    "firth": (False, True),
    "select": (None, *SELECTIONS),
    "threshold": (None, 0.3, *RULES),
    "folds": (None, 2),
    "stop": (None, "max_iter", "tol"),
}
Case = namedtuple("Case", FACTORS)


def pairs_of(**two):
    return {frozenset(zip(two, values, strict=True)) for values in product(*two.values())}


def families_but(*excepted):
    return [family for family in FACTORS["family"] if family not in excepted]


ONLY_FOR_FIT = {"family": ["trials"], "offset": ["exposure"], "terms": ["formula"], "errors": CLUSTERED, "folds": [2]}
# No entry point has parameters for both, or an array has no place for text.
INEXPRESSIBLE = set().union(
    *(pairs_of(storage=FOR_ESTIMATORS, **{name: values}) for name, values in ONLY_FOR_FIT.items()),
    pairs_of(storage=ARRAYS, category=[True]),
    pairs_of(family=NUMERIC, weights=["class_weight"]),
    *(pairs_of(weights=["class_weight"], **{name: values}) for name, values in ONLY_FOR_FIT.items()),
)

# Each with a pattern for the option that the message has to name.
REFUSALS = {
    pair: pattern
    for pattern, pairs in [
        ("solver", pairs_of(solver=["normal"], family=families_but("linear"))),
        *((name, pairs_of(offset=[name], family=BY_CLASS)) for name in OFFSETS),
        ("ordinal.*intercept", pairs_of(family=["ordinal"], intercept=[False])),
        ("max.iter.*tol", pairs_of(solver=["normal"], stop=["max_iter", "tol"])),
        ("solver.*l1", pairs_of(solver=["normal", "gd", "cg", "bfgs", "lbfgs"], penalty=LASSOS)),
        ("l1.*errors.*cluster", pairs_of(penalty=LASSOS, errors=ROBUST)),
        ("errors.*quasi", pairs_of(errors=["quasi"], family=CLASSES)),
        ("firth", pairs_of(firth=[True], family=families_but("binary", *BINOMIAL))),
        ("firth.*l1.*l2", pairs_of(firth=[True], penalty=PENALTIES)),
        ("firth.*errors.*cluster", pairs_of(firth=[True], errors=ROBUST)),
        ("select.*firth", pairs_of(firth=[True], select=SELECTIONS)),
        ("select", pairs_of(select=SELECTIONS, penalty=PENALTIES)),
        ("degree.*select", pairs_of(terms=["degree auto"], select=SELECTIONS)),
        ("degree.*penalty", pairs_of(terms=["degree auto"], penalty=["l2 per term"])),
        ("threshold", pairs_of(threshold=[0.3, *RULES], family=families_but(*TWO_CLASSES))),
        ("class_weight", pairs_of(weights=["class_weight"], storage=FOR_FIT)),
        ("threshold.*converged", pairs_of(threshold=RULES, stop=["max_iter", "tol"])),
        ("degree", pairs_of(storage=["sparse"], terms=["degree 2", "degree auto"])),
        ("NaN", pairs_of(storage=ARRAYS, missing=["fill", "drop"])),
    ]
    for pair in pairs
}
BARRED = INEXPRESSIBLE | REFUSALS.keys()
ALL_PAIRS = [
    frozenset({(first, one), (second, other)})
    for first, second in combinations(FACTORS, 2)
    for one, other in product(FACTORS[first], FACTORS[second])
]


# Roughly how many times as much work each brings. They multiply, so a case avoids holding many.
WORK = {
    ("family", "ovr"): 2.5,
    ("family", "negbin"): 2,
    ("family", "ordinal"): 1.5,
    ("solver", "gd"): 5,
    **{("solver", solver): 1.5 for solver in ("cg", "bfgs", "lbfgs")},
    **{("storage", storage): 4 for storage in ("streamed csv", "streamed parquet", "dask frame", "dask array")},
    ("penalty", "l2 auto"): 5,
    ("penalty", "l1 auto"): 6,
    ("terms", "degree auto"): 5,
    ("terms", "degree 2"): 1.5,
    **{("errors", kind): 1.5 for kind in CLUSTERED},
    ("firth", True): 2,
    **{("select", way): 4 for way in SELECTIONS},
}


def work_of(chosen):
    """Where leaving one out is unsound the whole fit is done again, in ten folds unless `folds` is given."""
    refitted = chosen.get("select") or chosen.get("firth") or chosen.get("penalty") in LASSOS
    refitted = refitted or chosen.get("errors") in CLUSTERED
    ten_folds = chosen.get("storage") in FOR_ESTIMATORS or chosen.get("folds", 2) is None
    ten_folds = ten_folds or chosen.get("weights") == "class_weight"
    fits = 1 if chosen.get("stop") else 8 if refitted and ten_folds else 2 if refitted or chosen.get("folds") else 1
    return fits * prod(WORK.get(choice, 1) for choice in chosen.items())


def pairs_in(case):
    return {frozenset(pair) for pair in combinations(case._asdict().items(), 2)}


def pairs_shown(case):
    """A fit that is cut short has no optimum, errors or validation, so it speaks only for the way it was stopped."""
    return {pair for pair in pairs_in(case) if not case.stop or ("stop", case.stop) in pair}


def conflicts(case):
    return pairs_in(case) & REFUSALS.keys()


@cache
def rivals_of(choice):
    return {other for pair in BARRED if choice in pair for other in pair - {choice}}


def completed(chosen, ranked=lambda name, values, chosen: values):
    """A case that holds `chosen` and adds no barred pair, or None. `ranked` orders a factor's values."""
    barred = set().union(*map(rivals_of, chosen.items()))
    allowed = {
        name: [value for value in values if (name, value) not in barred]
        for name, values in FACTORS.items()
        if name not in chosen
    }
    if not allowed:
        case = Case(**chosen)
        # The estimators of a number have no parameters for classes.
        absent = case.family in NUMERIC and case.storage in FOR_ESTIMATORS and (case.firth or case.threshold)
        return None if absent else case
    name = min(allowed, key=lambda name: (len(allowed[name]) > 1, name != "stop"))
    tries = (completed(chosen | {name: value}, ranked) for value in ranked(name, allowed[name], chosen))
    return next(filter(None, tries), None)


@cache
def answerable_pairs():
    return [pair for pair in ALL_PAIRS if pair not in BARRED and completed(dict(pair))]


def refusable_pairs():
    """Those on the list, and those that lead to one on it whatever the other options are."""
    answerable = set(answerable_pairs())
    return [pair for pair in ALL_PAIRS if pair not in answerable and pair not in INEXPRESSIBLE]


def plainest(pair):
    """The pair with as few other options, and so as few other causes for a refusal, as can be."""
    defaults = {name: values[0] for name, values in FACTORS.items()}
    return completed(dict(pair)) or Case(**defaults | {"family": "binary"} | dict(pair))


def covering_design(seed, most_work=20, attempts=4):
    """Cases with no conflict, which between them show every pair that such a case can."""
    chance, left, cases = random.Random(seed), set(answerable_pairs()), []

    def by_new_pairs(name, values, chosen):
        if name == "stop":
            return values
        partners = [("stop", chosen["stop"])] if chosen.get("stop") else chosen.items()
        allowance = max(most_work, work_of(chosen))

        def rank(value):
            gain = sum(frozenset({(name, value), partner}) in left for partner in partners)
            work = work_of(chosen | {name: value})
            return max(work, allowance), -gain, work, chance.random()

        return sorted(values, key=rank)

    while left:
        starts = chance.choices([pair for pair in answerable_pairs() if pair in left], k=attempts)
        rivals = [completed(dict(pair), by_new_pairs) for pair in starts]
        cases.append(max(rivals, key=lambda case: len(pairs_shown(case) & left)))
        left -= pairs_shown(cases[-1])
    return cases


def label(case):
    changed = {name: value for name, value in case._asdict().items() if value != FACTORS[name][0] or name == "family"}
    return ",".join(f"{name}={value}" for name, value in changed.items()).replace(" ", "_")
