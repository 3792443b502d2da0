"""From typed columns to blocks of the design matrix, and from its coefficients back to named terms."""
