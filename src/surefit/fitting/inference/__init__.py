"""From coefficients to what the user reads: estimates, errors, tests and effects."""
