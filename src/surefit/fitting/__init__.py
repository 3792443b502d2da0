"""The steps of a fit, in order: `setup`, `estimation`, `inference` and `judging`."""
