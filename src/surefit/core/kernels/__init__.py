"""Numba kernels. Each copies 32 rows at a time into a tile that stays in cache, and works on that."""
