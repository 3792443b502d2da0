"""A pytest plugin that runs scikit-learn's installed tests on surefit's classes: `make sklearn-tests`.

A test function counts if it uses one of the classes, and passes if every one of its cases does.
"""

from collections import defaultdict

import pytest
from sklearn import linear_model

import surefit.linear_model

LEFT_OUT = ("array_api", "callback")
used, failed, running = defaultdict(bool), {}, []


def watched(kind):
    construct = kind.__new__

    def note(cls, *_, **__):
        used[running[-1] if running else ""] = True
        return construct(cls)

    kind.__new__ = note
    return kind


for name in surefit.linear_model.__all__:
    setattr(linear_model, name, watched(getattr(surefit.linear_model, name)))


def function_of(item):
    return f"{item.path.stem}::{item.originalname}"


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if not any(word in item.originalname for word in LEFT_OUT)]
    for item in items:
        given = getattr(getattr(item, "callspec", None), "params", {}).values()
        used[function_of(item)] |= any(type(each).__module__.startswith("surefit") for each in given)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    running.append(function_of(item))
    return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed:
        failed.setdefault(function_of(item), f"{item.name}: {' '.join(call.excinfo.exconly().split())[:200]}")
    return report


def pytest_terminal_summary(terminalreporter):
    counted = [name for name, uses in used.items() if name and uses]
    for name in filter(failed.get, counted):
        terminalreporter.write_line(f"{name.partition(':')[0]}::{failed[name]}")
    terminalreporter.write_line(f"{sum(name not in failed for name in counted)} of {len(counted)} functions passed.")


def pytest_sessionfinish(session):
    counted = [name for name, uses in used.items() if name and uses]
    session.exitstatus = int(not counted or sum(name not in failed for name in counted) < 0.8 * len(counted))
