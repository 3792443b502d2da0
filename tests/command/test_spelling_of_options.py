"""An error names an option as a flag at the command, and as a keyword in Python."""

import pickle

import numpy as np
import pytest

import surefit
from surefit.errors import as_keywords


@pytest.mark.parametrize(
    ("written", "spelt"),
    [
        ("Raise --max-iter or use --solver auto.", "Raise max_iter= or use solver='auto'."),
        ("Leave out --l2 0 or use --firth.", "Leave out l2=0 or use firth=True."),
        ("--degree 12 on 40 columns", "degree=12 on 40 columns"),
        ("Give --no-header, or --positive 'a b'.", "Give header=False, or positive='a b'."),
        ("--time needs dates", "time= needs dates"),
        ("with --decimal . or --decimal ,", "with decimal='.' or decimal=','"),
        ("Give --lines 1:61, --lines 63: or --na -100.", "Give lines='1:61', lines='63:' or na=-100."),
        ("Give --l2 one that `surefit fit --out` wrote.", "Give l2= one that `surefit fit --out` wrote."),
        ("The cell '--l2 auto' in a--b", "The cell '--l2 auto' in a--b"),
    ],
)
def test_flags_become_keywords(written, spelt):
    assert as_keywords(written) == spelt


def test_an_error_carries_its_options():
    with pytest.raises(surefit.OptionError) as raised:
        surefit.fit({"x": [1, 2, 3], "y": [1.5, 2, 4]}, "y", learning_rate=0.1)
    error = pickle.loads(pickle.dumps(raised.value))
    assert error.options == ("learning_rate", "solver")
    assert "solver='gd'" in str(error) and "--solver gd" in error.message


def test_a_name_with_brackets_keeps_its_warning_of_overlap():
    x = np.random.default_rng(0).normal(size=(3, 50))
    data = {"weight [kg]": x[0], "weight^lb": x[0] + x[1] / 50, "y": x[2]}
    assert "variance of weight [kg]" in " ".join(str(surefit.fit(data, "y")).split())
