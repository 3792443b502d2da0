from contextlib import contextmanager

import pytest


@pytest.fixture
def streaming(monkeypatch):
    """Within it, anything over so many bytes is streamed, in parts a quarter of that size."""

    @contextmanager
    def from_size(size=30_000):
        with monkeypatch.context() as patch:
            patch.setenv("SUREFIT_STREAM_MB", str(size / 1e6))
            yield

    return from_size
