"""An analyst's questions, each on a small table and a large one, beside statsmodels."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from timing import best_time

import surefit

SIZES = (500, 300_000)


def _trial(rows: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"treat": rng.integers(2, size=rows), "age": rng.uniform(20, 70, rows), "t": np.arange(rows)})
    data = data.assign(site=rng.choice(list("abcde"), rows), ward=rng.integers(40, size=rows), week=data.t % 50)
    eta = 0.5 * data.treat + 0.02 * (data.age - 45) * (1 + data.treat)
    return data.assign(y=eta + rng.standard_normal(rows), event=1 * (rng.random(rows) < expit(eta)))


def _jobs(data: pd.DataFrame) -> dict[str, tuple[Callable[[], Any], Callable[[], Any]]]:
    import statsmodels.api as sm
    import statsmodels.formula.api as smf

    formula, binary = "y ~ treat * age + site", "event ~ treat + age + site"
    ours, smaller, risk = (surefit.fit(data, each) for each in (formula, "y ~ age", binary))
    theirs, their_smaller = (smf.ols(each, data).fit() for each in (formula, "y ~ age"))
    their_risk, groups = smf.logit(binary, data).fit(disp=0), data[["ward", "week"]].to_numpy()

    def fits(
        own: str, other: str, options: dict[str, Any], **errors: Any
    ) -> tuple[Callable[[], Any], Callable[[], Any]]:
        return lambda: surefit.fit(data, own, **options).coefficients, lambda: smf.ols(other, data).fit(**errors).bse

    arithmetic = "y ~ I(age / 10) + I(age > 40) + C(site, {})"
    return {
        "A fit with a spline": fits("y ~ treat * ns(age, 4)", "y ~ treat * cr(age, 4, constraints='center')", {}),
        "With arithmetic and a reference": fits(arithmetic.format("ref='c'"), arithmetic.format("Treatment('c')"), {}),
        "With HC1 errors": fits(formula, formula, {"errors": "hc1"}, cov_type="HC1"),
        "With two kinds of cluster": fits(
            formula,
            formula,
            {"cluster": ["ward", "week"], "errors": "hc1"},
            cov_type="cluster",
            cov_kwds={"groups": groups},
        ),
        "With Newey and West's errors": fits(
            formula, formula, {"errors": "hac", "time": "t", "lags": 5}, cov_type="HAC", cov_kwds={"maxlags": 5}
        ),
        "`effects`, logistic": (lambda: risk.effects(data), lambda: their_risk.get_margeff(dummy=True).summary_frame()),
        "`test`": (lambda: ours.test("site[b] = site[c]"), lambda: theirs.t_test("site[T.b] = site[T.c]")),
        "`compare`": (lambda: surefit.compare(smaller, ours), lambda: sm.stats.anova_lm(their_smaller, theirs)),
        "`augment`": (lambda: ours.augment(data), lambda: theirs.get_influence().cooks_distance),
        "`predict` with `confidence`": (
            lambda: ours.predict(data, confidence=0.95),
            lambda: theirs.get_prediction(data).conf_int(),
        ),
    }


def questions(seed: int) -> None:
    warnings.simplefilter("ignore")
    for rows in SIZES:
        print(f"\nquestions on {rows:,} rows: surefit, statsmodels and their ratio")
        for name, runs in _jobs(_trial(rows, seed)).items():
            ours, theirs = (best_time(run, 0.5)[0] for run in runs)
            print(f"  {name:40}{ours:9.5f} s {theirs:9.5f} s {theirs / ours:7.2f}x", flush=True)
