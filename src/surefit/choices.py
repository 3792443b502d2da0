"""The words and limits of options. This imports no library, so that the command's help is quick."""

from collections.abc import Collection

# For each value of `model`, its classes in `surefit.families`. The first that `takes` the target is fitted.
MODELS = {
    "linear": ("gaussian.Gaussian",),
    "logistic": ("binary.Binary", "multinomial.Multinomial", "multinomial.OneVsAll", "binomial.Binomial"),
    "probit": ("probit.BinaryProbit", "probit.BinomialProbit"),
    "ordinal": ("ordinal.Ordinal",),
    "poisson": ("poisson.Poisson",),
    "negbin": ("negative_binomial.NegativeBinomial",),
    "gamma": ("gamma.Gamma",),
    "tweedie": ("tweedie.Tweedie",),
}
MOST_DEGREE = 30  # Higher powers are collinear in float64, even when centred.
FORMATS = ("text", "markdown", "latex", "html", "csv")
CHOICES: dict[str, Collection[str]] = {
    "goal": ("explain", "predict"),
    "model": MODELS,
    "multiclass": ("multinomial", "ovr"),
    "scale": ("auto", "std", "range", "none"),
    "solver": ("auto", "normal", "gd", "newton", "cg", "bfgs", "lbfgs"),
    "missing": ("fill", "drop"),
    "errors": ("classical", "quasi", "hc1", "hc2", "hc3", "hac"),
    "terms": ("auto", "plain"),
    "extrapolate": ("hold", "continue"),
    "select": ("backward", "forward"),
}
