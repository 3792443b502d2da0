"""A saved model predicts as it did, holds no training row, and fails clearly when it is not one."""

import json
import pickle
import random
from pathlib import Path

import polars as pl
import pytest

import surefit

FEATURES = {"features": ["area", "age", "town"]}
MODELS = {
    "linear": {"target": "price", **FEATURES},
    "polynomial": {"target": "price", "degree": 3, **FEATURES},
    "formula": {"formula": "log(price) ~ log(area) + area:town + age^2"},
    "no intercept": {"target": "price", "intercept": False, **FEATURES},
    "no features": {"formula": "price ~ 1"},
    "weighted": {"target": "price", "features": ["age", "town"], "weights": "area", "errors": "hc3"},
    "ridge": {"target": "price", "l2": "auto", **FEATURES},
    "lasso": {"target": "price", "l1": 300, **FEATURES},
    "selected": {"target": "price", "select": "backward"},
    "binary": {"target": "sold", "threshold": "f1", "positive": "no", **FEATURES},
    "firth": {"target": "sold", "firth": True, **FEATURES},
    "multinomial": {"target": "band", **FEATURES},
    "one against the rest": {"target": "band", "multiclass": "ovr", **FEATURES},
}
PENALISED = {"ridge", "lasso"}
COMMANDS = ["show model.json", "predict model.json homes.csv", "evaluate model.json homes.csv"]


@pytest.mark.filterwarnings("ignore::surefit.FitWarning")
@pytest.mark.parametrize("kind", MODELS)
def test_a_round_trip_changes_no_bit(homes, kind):
    training = homes.with_columns(pl.when(pl.col("age") > 8).then("age").alias("age"))
    new = pl.concat([training, homes.with_columns(town=pl.lit("Rome"), area=pl.col("area") * 3)])
    model = surefit.fit(training, **MODELS[kind])
    model.save("model.json")
    loaded = surefit.load("model.json")
    interval = None if kind in PENALISED else 0.9
    assert loaded.predict(new, interval).equals(model.predict(new, interval))
    assert (loaded.to_dict(), str(loaded)) == (model.to_dict(), str(model))
    loaded.save("again.json")
    assert json.loads(Path("again.json").read_text()) == json.loads(Path("model.json").read_text())


def test_no_training_row_is_inside(run, homes, priced):
    text = Path("model.json").read_text()
    inner = homes["price"].sort()[1:-1]
    assert [cell for cell in [*(f'"{name}"' for name in homes["id"]), *map("{},".format, inner)] if cell in text] == []
    for copies in (5, 50):
        pl.concat([homes] * copies).write_csv("many.csv")
        assert run(f"fit many.csv --target price --features area,age,town --out {copies}.json").status == 0
    assert len(Path("50.json").read_text()) < 1.2 * len(Path("5.json").read_text())


@pytest.mark.parametrize(
    ("change", "word"),
    [
        (lambda saved: saved[: len(saved) // 2], "cut short"),
        (lambda saved: saved[:-2], "cut short"),
        (lambda saved: b"", "not a surefit model"),
        (lambda saved: b'{"coefficients": [1, 2]}', "not a surefit model"),
        (lambda saved: b"[" * 100_000, "not a surefit model"),
        (lambda saved: pickle.dumps({"format": "another"}), "not a surefit model"),
        (lambda saved: json.dumps(json.loads(saved) | {"version": 99}).encode(), "Upgrade"),
        (lambda saved: json.dumps(json.loads(saved) | {"inputs": []}).encode(), "damaged"),
    ],
)
def test_a_file_that_is_no_usable_model(run, priced, change, word):
    Path("model.json").write_bytes(change(Path("model.json").read_bytes()))
    with pytest.raises(surefit.SurefitError, match=word):
        surefit.load("model.json")
    for command in COMMANDS:
        assert word in run(command).refusal


def places(node):
    """Each container in a document, with each of its keys; of a list, only the first two."""
    keys = list(node) if isinstance(node, dict) else range(min(len(node), 2)) if isinstance(node, list) else []
    for key in keys:
        yield node, key
        yield from places(node[key])


def damaged(saved, rng):
    if rng.random() < 0.2:
        at = rng.randrange(len(saved))
        return saved[:at] + bytes([rng.randrange(256)]) + saved[at + 1 :]
    document = json.loads(saved)
    node, key = rng.choice(list(places(document)))
    if rng.random() < 0.2:
        del node[key]
    else:
        node[key] = rng.choice([None, "text", -1, 0, 1e308, 10**30, float("nan"), True, [], [[]], {}])
    return json.dumps(document).encode()


@pytest.mark.parametrize("target", ["price", "sold", "band"])
def test_random_damage_is_refused_or_harmless(run, homes, target):
    assert run(f"fit homes.csv --target {target} --features area,town --out model.json").status == 0
    commands = ["show model.json", "show model.json --json", "predict model.json homes.csv --interval 0.9"]
    sound = {command: run(command).text for command in commands}
    saved, rng = Path("model.json").read_bytes(), random.Random(target)
    for _ in range(80):
        Path("model.json").write_bytes(damaged(saved, rng))
        for command in commands:
            outcome = run(command)
            if outcome.status:
                assert "model.json" in outcome.refusal
            elif "--json" in command:
                # 0 for 0.0 is the same value, and no damage.
                assert json.loads(outcome.out) == json.loads(sound[command])
            else:
                assert outcome.out == sound[command]
