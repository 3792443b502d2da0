"""How far to trust a fit: sandwich covariances, dependence among the rows, and tests."""
