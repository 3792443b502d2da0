"""A case's table, and its fit through the public interface."""

import warnings

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from options.cases import ARRAYS, BY_CLASS, CLASSES, CLUSTERED, FOR_ESTIMATORS, LOG_LINK, NUMERIC
from scipy import sparse
from scipy.special import expit

import surefit

ROWS, MAX_ITER, TOL = 200, 2, 0.02
POWER = 1.3  # At the default of 1.5, a formula with p − 1 for 2 − p would pass.
CLASS_WEIGHT = {0: 0.6, 1: 1.7, 2: 1.2, 3: 0.9}
PENALTY_OPTIONS = {
    None: {},
    "l2": {"l2": 6.0},
    "l2 auto": {"l2": "auto"},
    "l1": {"l1": 3.0},
    "l1 auto": {"l1": "auto"},
    "both": {"l1": 2.0, "l2": 4.0},
}


def table(case, seed):
    """x0 and x1 matter, x2 does not, and g does. The units differ, but little enough for unscaled descent."""
    random = np.random.default_rng(seed)
    signal = random.normal(size=(ROWS, 3)) + 0.3 * random.normal(size=(ROWS, 1))
    signal[:, 2] *= random.random(ROWS) < 0.35  # so that a sparse matrix has cells to leave out, and scale=auto a case
    level = random.integers(3, size=ROWS)
    data = pd.DataFrame(signal * [1.3, 0.7, 1] + [0.3, -0.4, 0], columns=["x0", "x1", "x2"])[numbers(case)]
    scores = signal @ [[0, 0.8, -0.5], [0, -0.6, -0.4], [0, 0, 0]] + np.outer(level - 1, [0, 0.5, 0.3]) + [0, 0.3, 0]
    if case.category:
        data["g"] = np.array(["p", "q", "r"])[level]
    if case.missing:
        data = data.mask((random.random(data.shape) < 0.15) & data.columns.isin(["x0", "g"]))
    if case.weights:
        amounts = random.uniform(0.5, 3, ROWS) if case.weights == "weights" else random.integers(1, 4, ROWS)
        data["w"] = amounts * (random.random(ROWS) > 0.1)
    if case.offset:
        offsets = random.normal(0.2, 0.4, ROWS)
        data["o"] = np.exp(offsets) if case.offset == "exposure" else offsets
        scores[:, 1] += offsets
    if case.family == "trials":
        data["n"] = random.integers(1, 13, ROWS)
    data["y"] = target(case, data, scores, random)
    if case.errors in CLUSTERED:
        data["site"] = random.integers(30, size=ROWS)
    return data


def target(case, data, scores, random):
    """About half of the tables of counts and of trials are overdispersed."""
    score, extra = scores[:, 1], random.normal(size=ROWS) * random.integers(2)
    mean = np.exp(0.6 * score + 0.5)
    match case.family:
        case "poisson":
            return random.poisson(mean * np.exp(0.6 * extra))
        case "negbin":
            return random.poisson(random.gamma(2.5, mean / 2.5))
        case "gamma":
            return random.gamma(3, mean / 3)
        case "tweedie":
            return random.gamma(2 * random.poisson(mean**0.7 / 1.5), 0.75 * mean**0.3)
        case "trials":
            return random.binomial(data.n, expit(score + extra))
        case "shares":
            out_of = np.maximum(data.w, 1) if case.weights == "counts" else random.integers(3, 30, ROWS)
            return random.binomial(out_of, expit(score + extra)) / out_of
        case "ordinal":
            return np.digitize(score + random.logistic(size=ROWS), [-1, 0.2, 1.6])
    noisy = scores + random.gumbel(size=scores.shape)
    return noisy[:, 1] if case.family == "linear" else noisy[:, : 2 + (case.family in BY_CLASS)].argmax(axis=1)


def numbers(case):
    """A search for the degree gets fewer, since their products soon grow many."""
    return ["x0", "x1"] + ["x2"] * (case.terms != "degree auto")


def features(case):
    return numbers(case) + ["g"] * case.category


def offsets_of(case, data):
    if not case.offset:
        return np.zeros(len(data))
    return np.log(data.o.to_numpy()) if case.offset == "exposure" else data.o.to_numpy()


def model_of(case):
    return case.family if case.family in ("linear", "probit", "ordinal", *LOG_LINK) else "logistic"


def options_of(case):
    per_term = {"l2": {"x1": 9.0} | ({"g": 2.0} if case.category else {})}
    given = {
        "power": POWER if case.family == "tweedie" else None,
        "solver": case.solver,
        "scale": case.scale,
        "threads": 1,  # on so few rows, more only cost time
        "select": case.select,
        "threshold": case.threshold,
        "folds": case.folds,
        "firth": case.firth or None,
        "multiclass": "ovr" if case.family == "ovr" else None,
        "missing": case.missing,
        "goal": case.goal,
        "degree": {"degree 2": 2, "degree auto": "auto"}.get(case.terms),
        "errors": {"cluster": None, "cluster hc1": "hc1"}.get(case.errors, case.errors),
        "cluster": "site" if case.errors in CLUSTERED else None,
        "max_iter": MAX_ITER if case.stop == "max_iter" else None,
        "tol": TOL if case.stop == "tol" else None,
        "class_weight": CLASS_WEIGHT if case.weights == "class_weight" else None,
    }
    given = {name: value for name, value in given.items() if value is not None}
    return given | (per_term if case.penalty == "l2 per term" else PENALTY_OPTIONS[case.penalty])


def stored(case, data, folder):
    match case.storage:
        case "streamed csv":
            data.to_csv(folder / "rows.csv", index=False)
            return folder / "rows.csv"
        case "streamed parquet":
            data.to_parquet(folder / "rows.parquet")
            return folder / "rows.parquet"
        case "dask frame":
            return dd.from_pandas(data, npartitions=2)
        case "dense":
            return data.to_numpy()
        case "sparse":
            return sparse.csr_array(data.to_numpy())
        case "dask array":
            return da.from_array(data.to_numpy(), chunks=(ROWS // 2, -1))
        case "memmap":
            np.save(folder / "rows.npy", data.to_numpy())
            return np.load(folder / "rows.npy", mmap_mode="r")
    return data


def fit_table(case, data, source):
    options = options_of(case) | {"intercept": case.intercept}
    if case.weights in ("weights", "counts"):
        options[case.weights] = "w"
    if case.offset:
        options[case.offset] = "o"
    if case.family == "trials":
        options["trials"] = "n"
    else:
        options["model"] = model_of(case)
    if case.terms == "formula":
        options["formula"] = "y ~ x0*x1 + x1^2 + x2" + " + g" * case.category
    else:
        options["target"] = "y"
        # Found terms meet the other options in tests/curves.
        options["terms"] = "plain"
    model = surefit.fit(source, **options)
    predicted = model.predict(data)
    means = predicted[["prediction"]] if case.family in NUMERIC else predicted.filter(like="p_")
    return model, means.to_numpy(float), predicted.prediction.to_numpy(float)


def fit_estimator(case, data, X):
    options = options_of(case) | {"fit_intercept": case.intercept, "inference": True}
    if "class_weight" in options:
        options["class_weight"] = {each: CLASS_WEIGHT[each] for each in sorted(set(data.y))}
    if case.family == "linear":
        estimator = surefit.LinearRegression(**options)
    else:
        kind = surefit.LogisticRegression if case.family in CLASSES else surefit.GeneralizedLinearRegression
        estimator = kind(model=model_of(case), **options)
    offset = offsets_of(case, data) if case.offset else None
    estimator.fit(X, data.y.to_numpy(), sample_weight=data.w.to_numpy() if case.weights else None, offset=offset)
    predicted = np.asarray(estimator.predict(X, offset=offset))
    means = predicted[:, None] if case.family in NUMERIC else np.asarray(estimator.predict_proba(X, offset=offset))
    return estimator.model_, means, predicted


def run(case, data, folder):
    """The model, each row's fitted mean or class probabilities, and each row's prediction."""
    with warnings.catch_warnings(), pytest.MonkeyPatch.context() as patch:
        warnings.simplefilter("ignore", surefit.FitWarning)
        if case.storage in FOR_ESTIMATORS:
            columns = [name for name in features(case) if name != "g" or case.storage not in ARRAYS]
            return fit_estimator(case, data, stored(case, data[columns], folder))
        source = stored(case, data, folder)
        if case.storage.startswith("streamed"):
            # Just under the size that counts, since each further part slows every pass.
            size = source.stat().st_size if case.storage == "streamed csv" else 8 * data.size
            patch.setenv("SUREFIT_STREAM_MB", str(0.9 * size / 1e6))
        return fit_table(case, data, source)
