"""What is said of curves holds in simulation."""

import numpy as np
import pytest
from curves.wavy import wave
from scipy.special import expit

import surefit

pytestmark = pytest.mark.filterwarnings("ignore::surefit.FitWarning")
TARGETS = {
    "even": lambda eta, x, random: eta + random.normal(size=len(x)),
    "uneven": lambda eta, x, random: eta + (0.2 + 2 * x**2) * random.normal(size=len(x)),
    "logistic": lambda eta, x, random: (random.random(len(x)) < expit(2 * eta)).astype(int),
    "poisson": lambda eta, x, random: random.poisson(np.exp(eta)),
}
RUNS = 150


def fits(kind, truth, formula="y ~ s(x) + z"):
    """z goes with a bend of x, and does nothing."""
    for seed in range(RUNS):
        random = np.random.default_rng(seed)
        x = random.random(250)
        rows = {"x": x, "z": wave(x) + random.normal(size=250), "u": random.random(250)}
        rows["y"] = TARGETS[kind](truth(x), x, random)
        yield x, surefit.fit(rows, formula, model=kind if kind in ("logistic", "poisson") else "linear")


@pytest.mark.parametrize("kind", TARGETS)
@pytest.mark.parametrize("truth", [wave, lambda x: 2 * x**2], ids=["wave", "gentle"])
def test_a_band_covers_the_curve_and_the_term_beside_it_keeps_its_level(kind, truth):
    covered, false = [], []
    for x, model in fits(kind, truth):
        curve = model.curve("x")
        true = (truth(curve["x"].to_numpy()) - truth(x).mean()) * (2 if kind == "logistic" else 1)
        covered.append(np.mean((curve["low"].to_numpy() <= true) & (true <= curve["high"].to_numpy())))
        false.append(model.test("z").p_value < 0.05)
    assert 0.91 <= np.mean(covered) <= 0.985
    assert np.mean(false) <= 0.1


@pytest.mark.parametrize("kind", TARGETS)
@pytest.mark.parametrize("formula", ["y ~ z + s(x)", "y ~ x + u + s(x, u)"])
def test_noise_is_seldom_found_to_be_a_curve(kind, formula):
    p_values = [model.to_dict()["curves"][-1]["test"]["p_value"] for _, model in fits(kind, np.zeros_like, formula)]
    assert np.mean(np.less(p_values, 0.05)) <= 0.1
    assert 0.42 < np.mean(p_values) < 0.58
