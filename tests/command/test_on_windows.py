"""What differs on Windows: the shell expands no wildcard, and a pipe takes few letters."""

import json
import os
import subprocess
import sys

FIT = "import surefit; print(surefit.fit({'城市': ['北', '南'] * 9, 'y': [0, 1, 1] * 6}, 'y'))"
# Click asks os.name, which no other module may be told.
AS_ON_WINDOWS = """
import os, types, click.core
click.core.os = types.SimpleNamespace(**vars(os) | {"name": "nt"})
from surefit.cli import main
main()
"""


def test_a_model_prints_into_a_cp1252_pipe():
    done = subprocess.run(
        [sys.executable, "-c", FIT], capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"}
    )
    assert done.returncode == 0, done.stderr
    assert rb"\u57ce" in done.stdout


def test_a_wildcard_stays_with_its_flag(tmp_path):
    for name in ("train", "test-1", "test-2"):
        (tmp_path / f"{name}.csv").write_text("x,y\n" + "".join(f"{n},{n * n % 31 / 2}\n" for n in range(30)))
    arguments = ["fit", "train.csv", "--target", "y", "--test", "test-*.csv", "--json"]
    done = subprocess.run([sys.executable, "-c", AS_ON_WINDOWS, *arguments], capture_output=True, cwd=tmp_path)
    assert json.loads(done.stdout)["rows"] == {"read": 30, "used": 30}
