"""Running the command without starting a process."""

import sys

import pytest

from surefit.cli import main


def exit_status(monkeypatch, words, *more):
    """`words` is split at spaces."""
    monkeypatch.setattr(sys, "argv", ["surefit", *words.split(), *more])
    with pytest.raises(SystemExit) as stop:
        main()
    return stop.value.code
