"""The page of a descent that diverged, which has no model and so shows only the costs."""

from functools import partial

from surefit.errors import DivergenceError
from surefit.page import figures, markup
from surefit.page.charts import optimisation


def divergence_page(error: DivergenceError) -> bytes:
    pictures = [
        figures.picture("cost", "Cost by iteration", partial(optimisation.rising_cost, error=error)),
        figures.picture("learning_rates", "With lower rates", partial(optimisation.lower_rates, error=error)),
    ]
    return markup.document(
        "divergence.html", title="Gradient descent diverges", message=error.message, pictures=pictures
    )
