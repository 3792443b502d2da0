"""The table of coefficients in each format."""

import csv
import html
import io
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from markdown_it import MarkdownIt

import surefit

SAVED = Path(__file__).parent.parent / "models" / "version-1"
NAMES = ["a|b\\|", "<b>x</b> &amp;", "_a_ *b* `c` ~~d~~", "[link](page)", "*star", "[a]^2 $5 #1 {50%}", "=1+1", "a\nb"]


@pytest.fixture(scope="module")
def awkward():
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(50, len(NAMES) + 1)), [*NAMES, "<y>_1"])
    return surefit.fit(frame, "<y>_1")


@pytest.mark.parametrize("format", ["text", "markdown", "latex", "csv"])
@pytest.mark.parametrize("name", ["linear", "binary", "multinomial", "ovr"])
def test_the_command_prints_what_python_returns(command, name, format):
    path = SAVED / f"{name}.model.json"
    text = surefit.load(path).summary(format=format)
    status, printed, complaints = command(f"show --format {format}", str(path))
    # Notes name flags in the command, and keywords in Python.
    assert printed.decode().partition("\nNotes\n")[0] == f"{text}\n".partition("\nNotes\n")[0]
    assert (status, complaints) == (0, "")
    assert ("odds" in text.lower()) == (name != "linear")


def test_the_figures():
    lines = surefit.load(SAVED / "binary.model.json").summary(format="markdown").splitlines()
    cells = [cell.strip() for cell in lines[3].strip("|").split("|")]
    assert cells == ["area", "0.0358", "0.0061", "0.0238 to 0.0478", "&lt;0.001", "1.0364", "1.0240 to 1.0489"]
    assert "quick being yes: 150 rows, log loss 0.4509, AUC 0.8560, AIC 151.3" in lines[-1]
    assert any("town\\[Lyon\\]" in line and "reference" in line for line in lines)


def test_csv_has_every_digit():
    model = surefit.load(SAVED / "multinomial.model.json")
    rows = list(csv.DictReader(io.StringIO(model.summary(format="csv"))))
    for row, known in zip(rows, model.to_dict()["coefficients"], strict=True):
        assert (row["term"], row["class"]) == (known["term"], known["class"])
        for name in ("estimate", "std_error", "low", "high", "p_value", "odds_ratio"):
            assert (float(row[name]) if row[name] else None) == known[name]


def test_csv_holds_no_formula(awkward):
    terms = [row["term"] for row in csv.DictReader(io.StringIO(awkward.summary(format="csv")))]
    assert terms[1:] == [name.replace("=", "'=") for name in NAMES]


def test_markdown_renders_names_as_they_are(awkward):
    page = MarkdownIt().enable(["table", "strikethrough"]).render(awkward.summary(format="markdown"))
    assert set(re.findall(r"<(\w+)", page)) == {"table", "thead", "tbody", "tr", "th", "td", "p"}
    terms = re.findall(r'<td style="text-align:left">(.*)</td>', page)
    assert list(map(html.unescape, terms[1:])) == [name.replace("\n", "\\n") for name in NAMES]


def test_latex_is_escaped(awkward):
    text = awkward.summary(format="latex")
    rows = [re.split(r"(?<!\\)&", line) for line in text.splitlines() if line.endswith(r" \\")]
    assert {len(row) for row in rows} == {5}
    assert [row[0].strip() for row in rows[2:]] == [
        r"a\textbar{}b\textbackslash{}\textbar{}",
        r"\textless{}b\textgreater{}x\textless{}/b\textgreater{} \&amp;",
        r"\_a\_ {*}b{*} \textasciigrave{}c\textasciigrave{} "
        + r"\textasciitilde{}" * 2
        + "d"
        + r"\textasciitilde{}" * 2,
        "{[}link{]}(page)",
        "{*}star",
        r"{[}a{]}\textasciicircum{}2 \$5 \#1 \{50\%\}",
        "=1+1",
        r"a\textbackslash{}nb",
    ]
    assert r"\textless{}y\textgreater{}\_1: 50 rows" in text


@pytest.mark.parametrize("format", ["markdown", "latex", "csv"])
def test_an_estimator_without_inference(format):
    x = np.arange(12.0).reshape(-1, 1)
    assert "2.5" in surefit.LinearRegression().fit(x, 2.50001 * x[:, 0]).model_.summary(format=format)


def test_an_unknown_format(awkward):
    with pytest.raises(surefit.SurefitError, match="text, markdown, latex, html or csv"):
        awkward.summary(format="pdf")
