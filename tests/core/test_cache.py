"""A compiled kernel is used again only if it is whole, and was made from today's source."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import surefit

# A kernel that compiles in a moment, with a helper in another file and a constant from outside the kernels.
FILES = {
    "core/probe.py": "STEP = 1\n",
    "core/kernels/helper.py": """
from surefit.core.kernels.compiler import part
from surefit.core.probe import STEP

@part
def helped(x):
    return 10 * x + STEP
""",
    "core/kernels/probe.py": """
from surefit.core.kernels.compiler import kernel
from surefit.core.kernels.helper import helped

@kernel
def probe(x):
    return helped(x)
""",
}
SCRIPT = """
from numba.core import event
from surefit.core.kernels.probe import probe

with event.install_recorder("numba:compile") as compiled:
    print(probe(2), "compiled" if compiled.buffer else "cached")
"""


@pytest.fixture
def package(tmp_path):
    """A copy of the package whose kernel has run once."""
    copy = tmp_path / "surefit"
    shutil.copytree(Path(surefit.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    for name, source in FILES.items():
        (copy / name).write_text(source)
    assert answer(copy) == "21 compiled"
    return copy


def answer(package):
    variables = os.environ | {"PYTHONPATH": str(package.parent), "NUMBA_CACHE_DIR": str(package.parent / "cache")}
    done = subprocess.run([sys.executable, "-B", "-c", SCRIPT], capture_output=True, text=True, env=variables)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


def cached(package):
    files = [path for path in (package.parent / "cache").rglob("*") if path.is_file()]
    assert files
    return files


def test_an_edit_to_a_helper_or_a_constant_compiles_again(package):
    before = cached(package)
    (package / "core/probe.py").write_text("STEP = 1\nUNUSED = 5\n")
    assert answer(package) == "21 cached"
    (package / "core/kernels/helper.py").write_text(FILES["core/kernels/helper.py"].replace("10", "20"))
    assert answer(package) == "41 compiled"
    (package / "core/probe.py").write_text("STEP = 2\n")
    assert answer(package) == "42 compiled"
    assert cached(package) == before


def test_a_damaged_file_is_replaced(package):
    for damage in (lambda _: b"", lambda whole: whole[:-9], lambda whole: whole[:999] + bytes(999) + whole[1998:]):
        for path in cached(package):
            path.write_bytes(damage(path.read_bytes()))
        assert answer(package) == "21 compiled"
    assert answer(package) == "21 cached"


def test_a_file_that_can_be_neither_read_nor_written_is_done_without(package):
    for path in cached(package):
        path.unlink()
        path.mkdir()
    assert answer(package) == "21 compiled"
