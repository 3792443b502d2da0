import re
import shutil
import subprocess
import sys

import click
import pytest
from manual.pages import DOCS, activated

from surefit.choices import CHOICES
from surefit.cli import main
from surefit.cli.commands import surefit as group

OUTPUTS = [
    f"{name} {option.opts[0]} "
    for name, command in group.commands.items()
    for option in command.params
    if isinstance(option, click.Option) and option.name in ("out", "report")
]
# Each prints what the shell would offer for `surefit fit --model l`. zsh completes only at a prompt, so its
# builtin that adds the matches is replaced.
PRESS_TAB = {
    "bash": "{}; COMP_WORDS=(surefit fit --model l); COMP_CWORD=3; _surefit_completion surefit; "
    'echo "${{COMPREPLY[@]}}"',
    "zsh": "autoload compinit; compinit -uD; {}; compadd() {{ echo ${{(P)@[-1]}} }}; "
    "words=(surefit fit --model l); CURRENT=4; $_comps[surefit]",
    "fish": "{}; complete --do-complete 'surefit fit --model l'",
}


@pytest.fixture
def complete(monkeypatch, capfd):
    """What the command answers bash for a line that ends at the cursor."""

    def answers(line):
        monkeypatch.setenv("_SUREFIT_COMPLETE", "bash_complete")
        monkeypatch.setenv("COMP_WORDS", f"surefit {line}")
        monkeypatch.setenv("COMP_CWORD", str(len(line.split(" "))))
        with pytest.raises(SystemExit) as stop:
            main()
        assert stop.value.code == 0
        return [answer.removeprefix("plain,") for answer in capfd.readouterr().out.split()]

    return answers


def test_commands_and_flags_complete(complete):
    assert complete("") == sorted(group.commands)
    assert complete("fit homes.csv --tar") == ["--target"]


@pytest.mark.parametrize("line", ["fit ", "fit homes.csv ", "predict ", "predict homes.json ", "fit --test ", *OUTPUTS])
def test_file_names_are_left_to_the_shell(complete, line):
    assert complete(line + "ho") == ["file,ho"]


@pytest.mark.parametrize("name", CHOICES)
def test_a_choice_completes_to_the_values_that_the_engine_takes(complete, name):
    assert sorted(complete(f"fit homes.csv --{name} ")) == sorted(CHOICES[name])


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--solver n", ["normal", "newton"]),
        ("--l2 ", ["auto", "each"]),
        ("--threshold ", ["f1", "youden"]),
        ("--date-format ", ["dmy", "mdy", "ymd"]),
        ("--target ", []),
    ],
)
def test_only_words_that_can_be_typed_complete(complete, flag, words):
    assert complete(f"fit homes.csv {flag}") == words


@pytest.mark.parametrize("shell", PRESS_TAB)
def test_the_manuals_line_turns_completion_on(shell, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    line = re.search(rf"^\| {shell}.*`(.*)` \|$", (DOCS / "reference.md").read_text("utf-8"), re.MULTILINE)[1]
    script = PRESS_TAB[shell].format(line.replace("\\|", "|"))
    home = {"HOME": str(tmp_path)}
    done = subprocess.run([shell, "-c", script], env=activated() | home, capture_output=True, text=True, timeout=60)
    assert done.stdout.split() == ["linear", "logistic"], done.stderr


@pytest.mark.parametrize("completing", [False, True])
def test_help_and_completion_do_not_import_the_engine(completing):
    asked = {"_SUREFIT_COMPLETE": "bash_complete", "COMP_WORDS": "surefit fit --solver ", "COMP_CWORD": "3"}
    command = [sys.executable, "-X", "importtime", "-m", "surefit", "fit", "--help"]
    environment = activated() | (asked if completing else {})
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True, timeout=60)
    assert ("plain,lbfgs" if completing else "Usage:") in done.stdout
    assert not re.findall(r"\b(?:numpy|polars|scipy|surefit\.core)\b", done.stderr)
