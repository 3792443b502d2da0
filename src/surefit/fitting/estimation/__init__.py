"""From a task to coefficients, with every choice that the data makes."""
