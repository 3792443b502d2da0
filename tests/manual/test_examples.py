import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from manual.pages import DOCS, ROOT, Reader, examples, table
from manual.shown import NUMBER, unprinted
from scipy.io import savemat

pytestmark = pytest.mark.filterwarnings("ignore::surefit.FitWarning")
COURSE = DOCS / "course.md"


def follow(page, clone):
    reader = Reader(clone)
    for example in examples(page):
        printed = reader.run(example)
        assert not unprinted(example.shown, printed), f"{example.place} printed:\n{printed}"
    return {path.name for path in reader.folder.iterdir()}


def test_the_tutorial_prints_what_it_shows(tmp_path):
    assert follow(DOCS / "tutorial.md", tmp_path) >= {"homes.html", "homes.json", "prices.xlsx"}


def test_the_analyses_print_what_they_show(tmp_path):
    assert "curved.json" in follow(DOCS / "explain.md", tmp_path)


def test_the_curves_print_what_they_show(tmp_path):
    assert follow(DOCS / "curves.md", tmp_path) >= {"model.json", "report.html"}


def test_the_switch_runs(tmp_path):
    assert examples(DOCS / "switching.md")
    assert follow(DOCS / "switching.md", tmp_path) == {"examples"}


def test_the_tutorials_prose_quotes_its_output():
    page = DOCS / "tutorial.md"
    quoted = set(re.findall(r"\d+(?:,\d{3})+", page.read_text("utf-8")))
    assert quoted == set(re.findall(r"\d+(?:,\d{3})+", "".join(example.shown for example in examples(page))))


def test_the_course_prints_what_it_shows_and_draws_its_pictures(tmp_path):
    drawn = {name for name in follow(COURSE, tmp_path) if name.endswith(".png")}
    assert drawn == set(re.findall(r"!\[.*\]\((.*)\)", COURSE.read_text("utf-8")))


def test_the_course_prints_the_published_figures_on_the_real_files(tmp_path, shared):
    source, folder = shared / "data" / "course", tmp_path / "build" / "course"
    folder.mkdir(parents=True)
    for path in source.glob("*.txt"):
        shutil.copyfile(path, folder / path.name)
    arrays = {}
    for part, name in {"": "train", "val": "val", "test": "test"}.items():
        rows = np.loadtxt(source / f"ex5_{name}.csv", delimiter=",", skiprows=1)
        arrays |= {f"X{part}": rows[:, :1], f"y{part}": rows[:, 1:]}
    savemat(folder / "ex5data1.mat", arrays)

    printed = "".join(map(Reader(tmp_path).run, examples(COURSE)))
    promised = [line for _, line in table(COURSE, "The course's figures")]
    assert not unprinted("\n".join(promised), printed), printed

    known = json.loads((source / "expected.json").read_text())
    published = [
        ("ex1_multi", "price_1650_sqft_3_bedrooms"),
        ("ex1", "theta_1500_steps_alpha_0.01"),
        *(
            ("ex2", name)
            for name in ("theta_optimum", "cost_optimum", "accuracy_percent", "admission_probability_45_85")
        ),
        ("ex2_reg", "accuracy_percent_lambda1"),
        *(("ex5", name) for name in ("best_lambda", "test_error_lambda3")),
        *(("ex2", name) for name in ("cost_at_minus24_0.2_0.2", "gradient_at_minus24_0.2_0.2")),
    ]
    figures = np.hstack([known[exercise][name]["published"] for exercise, name in published])
    quoted = [figure for line in promised for figure in NUMBER.findall(line.partition(":")[2])]
    assert len(quoted) == len(figures)
    assert not unprinted(" ".join(quoted), " ".join(figures))


def test_the_stand_ins_never_replace_a_learners_file(tmp_path):
    (tmp_path / "ex1data1.txt").write_text("1,2\n")
    subprocess.run([sys.executable, ROOT / "examples" / "course_data.py"], cwd=tmp_path, check=True, timeout=120)
    assert (tmp_path / "ex1data1.txt").read_text() == "1,2\n"
    assert (tmp_path / "ex1data2.txt").exists()


def test_the_readmes_examples_on_the_bundled_data_run(tmp_path):
    # The estimator's line stands for the reader's own arrays.
    reader = Reader(tmp_path, X=np.arange(8.0)[:, None], y=np.arange(8) % 2)
    usage = [each for each in examples(ROOT / "README.md") if "examples/" in each.code and "make " not in each.code]
    assert {example.language for example in usage} == {"sh", "python"}
    for example in usage:
        printed = reader.run(example)
        assert not unprinted(example.shown, printed), f"{example.place} printed:\n{printed}"


@pytest.mark.parametrize(
    ("shown", "matches"),
    [
        ("rmse   1.23\nr2 … end", True),
        ("rmse 1.24", False),
        ("rmse -1.23", False),
        ("mae 1.23", False),
        ("r2 0.5\nrmse 1.23", False),
        ("p 7e-47", True),
        ("p 7e-46", False),
    ],
)
def test_shown_output_may_be_rounded_and_cut_but_not_wrong(shown, matches):
    assert (not unprinted(shown, "rmse 1.2345\np 7.1e-47\nr2 0.5 the end")) == matches
