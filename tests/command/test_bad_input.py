"""Bad input gets exit status 2, one message with the cause, and no output file."""

from pathlib import Path

import pytest

import surefit


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", ["empty"]),
        ("x,y\n", ["no rows"]),
        ("x,y\n1,\n2,NA\n", ["no rows", "y"]),
        ("x,z\n1,2\n3,4\n", ["no column 'y'", "x and z"]),
        ("x,y\n1,yes\n2,yes\n", ["one class", "yes"]),
        ("x,y\n1,5\n2,5\n", ["5 in every row"]),
        ("x,y\n1,2.5\ninf,3\n3,4\n", ["'x'", "'inf'", "row 3"]),
        ("x,y\n1,2.5\n2,-Inf\n3,4\n", ["'y'", "'-Inf'", "row 3"]),
        ("x,y\n1,2.5\n2,3\nten,4\n", ["'x'", "'ten'", "row 4"]),
        ("x,y\n1,2.5\n2,3,9\n3,4\n", ["Row 3", "more cells"]),
        ("x,x,y\n1,2,2.5\n2,1,3\n3,7,4\n", ["same name"]),
        ("x,y\n01/02/2024,2.5\n03/04/2024,3\n05/06/2024,4\n", ["--date-format"]),
        ("x;y\n1.200;2\n3.400;3\n5.600;7\n", ["--decimal"]),
    ],
)
def test_a_bad_table(run, text, words):
    Path("table.csv").write_text(text)
    message = run("fit table.csv --target y --out model.json").refusal
    assert [word for word in words if word not in message] == []
    assert not Path("model.json").exists()
    with pytest.raises(surefit.SurefitError) as raised:
        surefit.fit("table.csv", target="y")
    assert raised.value.message in message
    assert "--" not in str(raised.value)


@pytest.mark.parametrize(
    ("flags", "word"),
    [
        ("", "--target"),
        ("--target prise", "Did you mean 'price'"),
        ("--target price --features area,rooms", "'rooms'"),
        ("--target price --exclude rooms", "'rooms'"),
        ("--target price --features price", "target"),
        ("--target price --formula price~area", "--formula"),
        ("--formula price~area+", "formula"),
        ("--formula price~log(town)", "category"),
        ("--target price --positive yes", "--positive"),
        ("--target price --firth", "--firth"),
        ("--target price --threshold 0.3", "--threshold"),
        ("--target band --threshold 0.3", "two classes"),
        ("--target sold --model linear", "numeric target"),
        ("--target sold --solver normal", "--solver"),
        ("--target sold --positive maybe", "'no' or 'yes'"),
        ("--target price --l2 -1", "--l2"),
        ("--target price --l2 rooms=3", "rooms"),
        ("--target price --degree 1.5", "--degree"),
        ("--target price --solver fastest", "--solver"),
        ("--target price --weights town", "numbers"),
        ("--target price --encoding klingon", "--encoding"),
        ("--target price --colour", "--colour"),
    ],
)
def test_a_bad_option(run, homes, flags, word):
    assert word in run(f"fit homes.csv --out model.json {flags}").refusal
    assert not Path("model.json").exists()


@pytest.mark.parametrize(
    ("command", "word"),
    [
        ("fit absent.csv --target price", "does not exist"),
        ("fit absent*.csv --target price", "No file matches"),
        ("fit . --target price", "folder"),
        ("fit homes.csv --target price --out absent/model.json", "folder does not exist"),
        ("show absent.json", "absent.json"),
        ("predict homes.csv model.json", "not a surefit model"),
        ("predict model.json", "DATA"),
        ("predict model.json homes.csv --interval 95", "--interval"),
        ("predict model.json homes.csv --out prices.pdf", ".csv"),
    ],
)
def test_a_bad_path_or_argument(run, priced, command, word):
    assert word in run(command).refusal
    assert sorted(path.name for path in Path().iterdir()) == ["homes.csv", "model.json"]


def test_evaluate_needs_the_target_and_its_classes(run, homes):
    assert run("fit homes.csv --target sold --features area --out model.json").status == 0
    Path("new.csv").write_text("area\n80\n")
    assert "'sold'" in run("evaluate model.json new.csv").refusal
    Path("new.csv").write_text("area,sold\n80,yes\n90,maybe\n")
    assert "'maybe'" in run("evaluate model.json new.csv").refusal
