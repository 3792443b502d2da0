"""A pytest plugin that runs scikit-learn's installed tests on surefit's classes: `make sklearn-tests`.

Each must pass, unless `their_failures.toml` expects that very failure. An entry that no longer fails is an error too.
"""

import re
import tomllib
from pathlib import Path

import pytest
from sklearn import linear_model

import surefit.linear_model

LEFT_OUT = ("array_api", "callback")
EXPECTED = tomllib.loads(Path(__file__).with_name("their_failures.toml").read_text("utf-8"))
unmet = {(module, function) for module, functions in EXPECTED.items() for function in functions}

for name in surefit.linear_model.__all__:
    setattr(linear_model, name, getattr(surefit.linear_model, name))


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if not any(word in item.originalname for word in LEFT_OUT)]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    entry = EXPECTED.get(item.path.stem, {}).get(item.originalname)
    if report.failed and entry and re.search(entry["error"], call.excinfo.exconly()):
        report.outcome, report.wasxfail = "skipped", entry["reason"]
        unmet.discard((item.path.stem, item.originalname))
    return report


def pytest_terminal_summary(terminalreporter):
    for module, function in sorted(unmet):
        terminalreporter.write_line(f"{module}::{function} did not fail as their_failures.toml expects.", red=True)


def pytest_sessionfinish(session):
    if unmet:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
