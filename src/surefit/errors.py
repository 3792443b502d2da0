"""What surefit raises and warns. Every message names a cause and a remedy."""


class SurefitError(ValueError):
    """Base of all errors. It is a ValueError because scikit-learn's tools expect one for bad input."""


class DataError(SurefitError):
    """A file, table or array cannot be used as it is."""


class OptionError(SurefitError):
    """An option is invalid, or does not fit the model or another option."""


class FitError(SurefitError):
    """The requested estimate does not exist, or the solver cannot reach it."""


class ModelFileError(SurefitError):
    """A model file is damaged, foreign or too new."""


class OutputError(SurefitError):
    """A result cannot be written."""


class ClusterError(SurefitError):
    """A Dask cluster cannot be reached, or cannot do the work."""


class FitWarning(UserWarning):
    """A decision that surefit made for the user changed the estimate."""
