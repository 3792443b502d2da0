"""The rows on which a fit's assumptions are checked."""

from dataclasses import dataclass
from functools import cached_property

from surefit.arrays import Integers
from surefit.fitting.estimation.fit import Fit
from surefit.fitting.setup.task import Task
from surefit.model.assessment import Scored
from surefit.response import Response
from surefit.terms.dataset import Dataset
from surefit.terms.features import TableFeatures

CHANCE = 0.01  # of a false alarm from one check, shared among all the columns that it tries
_ROWS = 5000  # show a fault that holds a few thousandths of the loss, and a smaller one does no harm
_BLOCKS = 20  # of consecutive dates in a series, which are taken as independent of one another


@dataclass(frozen=True)
class Sample:
    """All rows of a small fit, or some from all over a large one. Each part is made when it is first needed."""

    fitted: Fit

    @cached_property
    def task(self) -> Task:
        return self.fitted.task.sampled(_ROWS)

    @cached_property
    def table(self) -> TableFeatures:
        return self.task.features.as_table()

    @cached_property
    def rows(self) -> Dataset:
        return self.table.data.sample(self.table.rows)

    @cached_property
    def scored(self) -> Scored:
        fitted = self.fitted
        whole = self.task.rows == fitted.task.rows and not fitted.absorbed
        return Scored.join(list(fitted.training_scores() if whole else fitted.scores(self.task.features)))


def independent_units(task: Task, response: Response) -> Integers:
    """Return the number of each row's cluster or, in a series, of its block of dates."""
    groups = response.grouping(0)
    return groups if task.provenance.cluster else groups.astype(int) * _BLOCKS // task.features.groups
