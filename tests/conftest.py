from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture
def shared():
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("the public data in ../shared is absent")
    return folder
