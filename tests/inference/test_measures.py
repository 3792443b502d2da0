"""Measures, their baselines and errors, and thresholds."""

import numpy as np
import pytest
from inference.reference import CLASSES, KINDS, codes, design, fit, refitted_scores, sample, solve
from scipy.special import expit
from sklearn import metrics

import surefit


def expected_measures(y, predicted, weights):
    if predicted.ndim == 1:
        functions = {
            "rmse": metrics.root_mean_squared_error,
            "mae": metrics.mean_absolute_error,
            "r2": metrics.r2_score,
        }
        return {name: function(y, predicted, sample_weight=weights) for name, function in functions.items()}
    two, decided = predicted.shape[1] == 2, predicted.argmax(axis=1)
    p, options = predicted[:, 1] if two else predicted, {"sample_weight": weights}
    # A class that is never predicted has no precision, and so is not in the average.
    rates = options | {"average": "binary" if two else "macro", "zero_division": np.nan}
    return {
        "log_loss": metrics.log_loss(y, p, **options),
        "accuracy": metrics.accuracy_score(y, decided, **options),
        "auc": metrics.roc_auc_score(y, p, multi_class="ovr", **options),
        "brier": metrics.brier_score_loss(y, p, **options),
        "precision": metrics.precision_score(y, decided, **rates),
        "recall": metrics.recall_score(y, decided, **rates),
        "f1": metrics.f1_score(y, decided, **rates),
    }


def assert_measures(found, expected):
    assert {name: np.nan if found[name] is None else found[name] for name in expected} == pytest.approx(
        expected, nan_ok=True
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_measures_and_baselines_are_scikit_learns(kind, weighted):
    weights = np.random.default_rng(1).uniform(1, 5, 200) if weighted else np.ones(200)
    old, new = (sample(kind, seed=seed).assign(w=weights) for seed in (0, 1))
    model = fit(old, kind=kind, **{"weights" if weighted else "exclude": "w"})
    constant = np.average(old.y if kind == "linear" else np.eye(codes(old).max() + 1)[codes(old)], 0, weights)
    for data, found in ((old, model.to_dict()["training"]), (new, model.evaluate(new))):
        frame = model.predict(data)
        predicted = (frame.prediction if kind == "linear" else frame.filter(like="p_")).to_numpy()
        assert_measures(found, expected_measures(codes(data), predicted, weights))
        assert_measures(found["baseline"], expected_measures(codes(data), 0 * predicted + constant, weights))
        if kind != "linear" and not weighted:
            confusion = [list(row.values()) for row in found["confusion"].values()]
            assert confusion == metrics.confusion_matrix(data.y, frame.prediction).tolist()


@pytest.mark.parametrize("kind", ["linear", "binary", "multinomial"])
@pytest.mark.filterwarnings("ignore::surefit.FitWarning")
def test_the_errors_of_measures_are_their_spread_over_samples(kind):
    model = fit(sample(kind))
    found = [model.evaluate(sample(kind, 250, seed)) for seed in range(1, 121)]
    for name in found[0]["std_errors"]:
        stated = np.mean([each["std_errors"][name] for each in found])
        assert 0.8 < stated / np.std([each[name] for each in found]) < 1.35, name


@pytest.mark.parametrize("spread", [1.0, 1e-4])
def test_the_auc_of_many_rows(spread):
    random = np.random.default_rng(0)
    x = random.normal(size=520_000)
    data = {"x": x, "y": (x + random.logistic(size=len(x)) > 2) * 1}
    model = fit({name: values[:2000] for name, values in data.items()}, l2=300 * (1 / spread - 1))
    assert model.evaluate(data)["auc"] == pytest.approx(metrics.roc_auc_score(data["y"], x), abs=1e-3)


def test_the_positive_class_may_be_the_first():
    data = sample("binary").assign(y=lambda data: CLASSES[data.y])
    model = fit(data, positive="k0")
    recall = metrics.recall_score(data.y, model.predict(data).prediction, pos_label="k0")
    assert model.to_dict()["training"]["recall"] == pytest.approx(recall)


def merit(rule, y, decided):
    hits, alarms = (decided & (y == 1)).sum(), (decided & (y == 0)).sum()
    if rule == "f1":
        return 2 * hits / (hits + alarms + y.sum())
    if rule == "youden":
        return hits / y.sum() - alarms / (1 - y).sum()
    false_positive, false_negative = map(float, rule[5:].split(","))
    return -(false_positive * alarms + false_negative * (y.sum() - hits))


@pytest.mark.parametrize("rule", ["f1", "youden", "cost:1,3", "cost:2.5,1"])
def test_a_threshold_is_the_best_out_of_sample_and_is_saved(rule, tmp_path):
    data = sample("binary", 60)
    model, y = fit(data, threshold=rule, folds=60), codes(data)
    p, threshold = expit(refitted_scores("binary", design(data), y)[:, 0]), model.to_dict()["threshold"]
    assert merit(rule, y, p >= threshold) == pytest.approx(max(merit(rule, y, p >= each) for each in [*p, 1]))
    model.save(tmp_path / "model.json")
    new = sample("binary", 500, 1)
    decided = surefit.load(tmp_path / "model.json").predict(new).prediction
    assert (decided == (expit(design(new) @ solve("binary", design(data), y))[:, 0] >= threshold)).all()


def test_a_cost_threshold_nears_the_ratio_of_the_costs():
    assert fit(sample("binary", 20_000), threshold="cost:1,3").to_dict()["threshold"] == pytest.approx(0.25, abs=0.04)
