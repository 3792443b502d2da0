"""Each option is defined once, and whatever else names it must agree."""

import inspect
import subprocess
import sys
from dataclasses import fields
from typing import Literal, get_args, get_origin

import pytest

import surefit
from surefit.fitting.setup.options import Options, make_options
from surefit.tables import ReadOptions

DEFINED = {each.name: each for each in (*fields(Options), *fields(ReadOptions))}


def test_fit_takes_just_the_options_that_have_flags():
    keywords = inspect.signature(surefit.fit).parameters.keys() - {"data", "misspelt"}
    assert keywords == {name for name, each in DEFINED.items() if each.metadata["help"]}


def test_the_words_in_the_signature_of_fit_are_those_that_are_taken():
    for name, parameter in inspect.signature(surefit.fit).parameters.items():
        literals = [get_args(each) for each in get_args(parameter.annotation) if get_origin(each) is Literal]
        if name in DEFINED and literals:
            kind = DEFINED[name].metadata["kind"]
            assert [kind.read(word) for word in literals[0]] == list(literals[0])
            assert set(kind.words) <= set(literals[0])


@pytest.mark.parametrize("estimator", ["LinearRegression", "LogisticRegression", "GeneralizedLinearRegression"])
def test_an_estimator_has_the_same_defaults(estimator):
    own = getattr(surefit, estimator)().get_params()
    differing = {name for name in own.keys() & DEFINED.keys() if own[name] not in (DEFINED[name].default, None)}
    assert differing <= {"inference", "model", "multiclass"}


def test_only_what_differs_from_its_default_is_saved():
    assert make_options({"l1": "0", "degree": "2", "scale": "auto", "threads": 1}).given() == {"degree": 2}


def test_what_an_array_fit_needs_loads_no_reader_or_parser():
    light = ["fitting.setup.task", "fitting.setup.classes", "fitting.setup.series", "terms.encoding", "model.target"]
    script = f"import sys, {', '.join(f'surefit.{name}' for name in light)}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    heavy = ("polars", "pyarrow", "surefit.tables.files", "surefit.tables.meaning", "surefit.terms.formula")
    assert not [name for name in loaded if name.startswith(heavy)]
