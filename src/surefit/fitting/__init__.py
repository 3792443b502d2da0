"""The steps of a fit, in order: choose columns, encode, estimate, choose, infer, validate."""
