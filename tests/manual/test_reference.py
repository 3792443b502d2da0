import re
import shlex

import click
import pytest
from manual import reference
from manual.pages import DOCS

from surefit.cli.commands import surefit as group
from surefit.fitting.setup.options import Options, make_options


def test_the_reference_is_up_to_date():
    written = (DOCS / "reference.md").read_text("utf-8")
    assert written == reference.page(), f"docs/reference.md is stale. Run: {reference.REGENERATE}"


@pytest.mark.parametrize("path", reference.helps())
def test_each_help_has_examples_that_parse(path):
    lines = re.findall(r"^ +(surefit .*)", reference.helps()[path].partition("Example")[2], re.MULTILINE)
    assert any(line.startswith(path) for line in lines)
    for line in lines:
        name, *words = shlex.split(re.split(r" [>|] ", line)[0])[1:]
        given = group.commands[name].make_context(name, words, click.Context(group)).params
        if name == "fit":
            # Click leaves these values as text, for the engine to check.
            make_options({key: given[key] for key in given.keys() & Options.__dataclass_fields__.keys()})
