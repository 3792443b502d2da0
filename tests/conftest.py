from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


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
