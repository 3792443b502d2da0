"""What a model's mistakes cost, by the prices in its threshold's rule."""

from dataclasses import dataclass

from surefit.measures.records import Measures
from surefit.model.result import Result
from surefit.notes import number


@dataclass(frozen=True)
class MistakeCosts:
    prices: tuple[float, float]  # of a false alarm and of a miss
    of_model: float  # for a row, on average
    of_constant: float  # the same for the cheaper of the two constant answers
    constant: str  # which is that

    @property
    def sentence(self) -> str:
        return (
            f"at {self.prices[0]:g} for a false alarm and {self.prices[1]:g} for a miss, it costs "
            f"{number(self.of_model, 3)} a row, against {number(self.of_constant, 3)} for always answering "
            f"{self.constant}, the cheaper constant answer"
        )


def mistake_costs(result: Result, measures: Measures) -> MistakeCosts | None:
    """Return None unless the threshold was chosen by cost."""
    if not ((prices := result.prices) and measures.confusion):
        return None
    negative, positive = result.target.numbered
    negatives, positives = (measures.confusion[label] for label in (negative, positive))
    constants = {negative: prices[1] * sum(positives.values()), positive: prices[0] * sum(negatives.values())}
    rows, cheaper = sum(negatives.values()) + sum(positives.values()), min(constants, key=constants.__getitem__)
    own = prices[0] * negatives[positive] + prices[1] * positives[negative]
    return MistakeCosts(prices, own / rows, constants[cheaper] / rows, cheaper)
