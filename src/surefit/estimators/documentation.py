"""The part of the estimators' docstrings that they share."""

_TEMPLATE = """
    Parameters
    ----------
    l2 : float, "auto" or dict of term to float, default=None
        The ridge penalty. With `scale="none"` it is `Ridge`'s alpha and 1/C. None is no penalty unless the
        data need one to predict well, and 0 forbids any.
    l1 : float or "auto", default=0
        The lasso penalty, on the sum of the losses as `l2` is.
    degree : int or "auto", default=1
        Adds all powers and products of the numeric columns up to this degree.
    terms : {"auto", "plain"}, default=None
        "auto" finds curves, pairs and the parts of dates, each with its own penalty. None is "plain".
    scale : {"auto", "std", "range", "none"}, default="auto"
        The units in which penalties and gradient descent act. `coef_` is always in the units of X.
    fit_intercept : bool, default=True
    solver : {"auto", "normal", "newton", "gd", "cg", "bfgs", "lbfgs"}, default="auto"
    learning_rate, max_iter, tol : default=None
        By default the rate of "gd" is chosen, and every solver runs to the optimum.
    select : {"backward", "forward"}, default=None
        Stepwise selection by AIC.
    inference : bool, default=False
        Whether `model_` gets standard errors and out-of-sample figures.
    errors : {"classical", "quasi", "hc1", "hc2", "hc3", "hac"}, default=None
        By default, those that the rows need.
    goal : {"explain", "predict"}, default=None
        By default "explain" with `inference=True` and no penalty, and otherwise "predict".
    missing : {"drop", "fill"}, default=None
        What happens to a frame's row that lacks a feature. By default it is dropped to explain, and filled to predict.
    weight_kind : {"counts", "relative"}, default=None
        What `sample_weight` means. By default whole numbers are counts of rows, and any others are relative.
    threads : int, default=None
        All cores by default. The result does not depend on it.
    {own}
    Attributes
    ----------
    coef_, intercept_ : {shapes}
    term_names_ : what each entry of `coef_` multiplies
    feature_importances_ : one figure for each column of X, in standard deviations
    n_iter_, converged_, cost_history_ : the solver's course, with J before the first iteration and after each
    l2_, l1_, degree_ : the values that were used
    model_ : surefit.Model, to print or save
    """


def documented(summary: str, shapes: str, own: str = "") -> str:
    """Return a whole docstring, with the `shapes` of the coefficients and the parameters that are the class's `own`."""
    return f"{summary}\n" + _TEMPLATE.replace("{own}", own).replace("{shapes}", shapes)
