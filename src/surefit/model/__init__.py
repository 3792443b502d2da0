"""The immutable result of a fit, prediction from it, and the model file."""
