import pytest


@pytest.fixture(autouse=True)
def on_the_kernels(kernels):
    """Here large fits test the kernels. Elsewhere, those of the same size run on NumPy."""
