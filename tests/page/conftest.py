import os
import shutil
import sys

import matplotlib
import numpy as np
import polars as pl
import pytest
from matplotlib import pyplot

from surefit.cli import main

matplotlib.use("agg")


@pytest.fixture(scope="session")
def homes():
    """A target for each kind of model."""
    rng, rows = np.random.default_rng(0), 160
    area, age = rng.uniform(40, 200, rows).round(1), rng.integers(1, 80, rows)
    town = rng.choice(["Lyon", "Nice", "Paris"], rows)
    return pl.DataFrame(
        {
            "id": [f"home-{7 * row + 3:05}" for row in range(rows)],
            "area": area,
            "age": age,
            "town": town,
            "rooms": pl.Series(np.where(np.arange(rows) % 9, rng.uniform(1, 6, rows), np.nan), nan_to_null=True),
            "listed": np.datetime64("2023-01-01") + rng.integers(0, 700, rows),
            "weight": rng.integers(1, 4, rows),
            "price": (90 + 2 * area - 0.5 * age + 40 * (town == "Paris") + rng.normal(0, 15, rows)).round(3),
            "sold": np.where(area / 40 - age / 40 - 2 + rng.logistic(size=rows) > 0, "yes", "no"),
            "band": np.array(["low", "mid", "top"])[np.digitize(area + rng.normal(0, 50, rows), [90, 150])],
        }
    )


@pytest.fixture(scope="session")
def trial():
    rng, rows = np.random.default_rng(0), 600
    treat, age, site = rng.integers(0, 2, rows), rng.normal(50, 15, rows).round(), rng.choice(list("abc"), rows)
    score = treat * (1 + (age - 50) / 15) + (site == "c")
    columns = {"treat": treat, "age": age, "site": site, "y": score + rng.normal(size=rows)}
    return pl.DataFrame(columns | {"event": (score - 1 + rng.logistic(size=rows) > 0).astype(int)})


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    pyplot.close("all")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, homes):
    """Runs the command in a folder with homes.csv, and gives its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    homes.write_csv("homes.csv")

    def run_command(words, *more):
        monkeypatch.setattr(sys, "argv", ["surefit", *words.split(), *more])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run_command


@pytest.fixture(scope="module")
def browser():
    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("No Chromium was found: install it, or name it in the variable CHROMIUM.")
    playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed.")
    with playwright.sync_playwright() as driver:
        launched = driver.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])
        yield launched
        launched.close()


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a model's report at a phone's width. A console message or a request fails the test."""
    page, faults, path = browser.new_page(viewport={"width": 390, "height": 800}), [], tmp_path / "page.html"
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))

    def open_report(model, *data):
        model.report(*data, path)
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        return page

    yield open_report
    page.close()
    assert faults == []
