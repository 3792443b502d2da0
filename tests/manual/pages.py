"""Reads a page of the manual, and runs its examples as a reader would."""

import contextlib
import io
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@dataclass
class Example:
    language: str
    code: str
    place: str
    shown: str = ""


def examples(page):
    """The page's `sh` and `python` blocks. A `text` block shows what the one before it prints."""
    text, found = page.read_text("utf-8"), []
    for block in FENCE.finditer(text):
        language, body = block.groups()
        if language in ("sh", "python"):
            line = text.count("\n", 0, block.start()) + 1
            found.append(Example(language, body, f"{page.name}:{line}"))
        elif language == "text":
            found[-1].shown += body
    return found


def table(page, heading):
    """The cells of the first table under a heading, row by row, without its header."""
    section = page.read_text("utf-8").split(f"# {heading}\n")[1]
    rows = re.search(r"(^\|.*\n)+", section, re.MULTILINE)[0].splitlines()[2:]
    return [[cell.strip().strip("`") for cell in row.split("|")[1:-1]] for row in rows]


def activated():
    """The environment of a shell in which `python` and `surefit` are the ones under test."""
    return os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


class Reader:
    """Someone in a fresh clone. A `cd` and Python's names last from one example to the next."""

    def __init__(self, clone, **names):
        shutil.copytree(ROOT / "examples", clone / "examples")
        self.folder, self.names = clone, names

    def run(self, example):
        return self._shell(example) if example.language == "sh" else self._python(example)

    def _shell(self, example):
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", f"{example.code}\necho; pwd"],
            cwd=self.folder,
            env=activated() | {"PYTHONUTF8": "1"},
            capture_output=True,
            encoding="utf-8",
            timeout=300,
        )
        assert done.returncode == 0, f"{example.place} failed:\n{done.stderr}"
        printed, _, folder = done.stdout.rstrip("\n").rpartition("\n")
        self.folder = Path(folder)
        return done.stderr + printed

    def _python(self, example):
        import matplotlib
        from matplotlib import pyplot

        matplotlib.use("agg")
        with contextlib.chdir(self.folder), contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(example.code, example.place, "exec"), self.names)
        pyplot.close("all")
        return printed.getvalue()
