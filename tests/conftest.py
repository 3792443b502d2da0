import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent

# The tests already run on every core, where the idle threads of the oracles' BLAS and OpenMP would spin for
# several times as long as the work takes. These are read when NumPy and scikit-learn are first imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")


@pytest.fixture
def kernels(monkeypatch):
    """Any large fit runs on the compiled kernels, which spares a test eight times the rows."""
    monkeypatch.setattr("surefit.core.block.TUNED_CELLS", 500_000)


@pytest.fixture
def shared():
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("the public data in ../shared is absent")
    return folder
