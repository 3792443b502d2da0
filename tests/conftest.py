import hashlib
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent

# Numba's cache does not notice an edit to a function that a kernel calls from another file.
_kernels = b"".join(path.read_bytes() for path in sorted(ROOT.glob("src/surefit/core/kernels/*.py")))
os.environ["NUMBA_CACHE_DIR"] = str(ROOT / "build" / "kernels" / hashlib.sha256(_kernels).hexdigest()[:16])


@pytest.fixture
def shared():
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("the public data in ../shared is absent")
    return folder
