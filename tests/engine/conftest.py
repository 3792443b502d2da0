import pytest


@pytest.fixture(autouse=True)
def on_the_kernels(kernels):
    """Here large fits test the kernels. Elsewhere, and in test_tiers.py, those of the same size run on NumPy."""
