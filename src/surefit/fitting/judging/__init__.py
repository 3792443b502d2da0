"""How well a fit does out of sample, and the verdict on it."""
