import io
import sys
import threading

import pytest

import surefit
from surefit import progress


class Terminal(io.StringIO):
    def __init__(self, is_terminal):
        super().__init__()
        self.is_terminal, self.spoke = is_terminal, threading.Event()

    def isatty(self):
        return self.is_terminal

    def write(self, text):
        if "fold 2" in text:
            self.spoke.set()
        return super().write(text)


def test_a_long_job_shows_its_steps_at_a_terminal_and_then_clears_the_line(monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal(True))
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    with progress.shown(), progress.step("validating"):
        progress.count_pass()
        with progress.step("fold 2"):
            assert terminal.spoke.wait(30)
    assert "surefit: validating, fold 2, pass 1 (" in terminal.getvalue()
    assert terminal.getvalue().endswith("\r\x1b[K")


@pytest.mark.parametrize(("is_terminal", "quiet_seconds"), [(False, 0), (True, 600)])
def test_nothing_is_shown_when_piped_or_quick(monkeypatch, is_terminal, quiet_seconds):
    monkeypatch.setattr(sys, "stderr", stream := Terminal(is_terminal))
    monkeypatch.setattr(progress, "QUIET_SECONDS", quiet_seconds)
    surefit.fit({"x": [1, 2, 3, 4, 5, 6], "y": [1.5, 2.1, 2.9, 4.2, 5.1, 5.8]}, "y", l2="auto")
    assert stream.getvalue() == ""
