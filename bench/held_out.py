"""The loss of predictions for rows that a model has not seen."""

from collections.abc import Callable

import numpy as np
import pandas as pd

import surefit

# From training rows, the target's name and new rows to a mean for each, or a frame of each class's probability.
Learner = Callable[[pd.DataFrame, str, pd.DataFrame], pd.Series | pd.DataFrame]


def has_classes(target: pd.Series) -> bool:
    return target.nunique() == 2 or target.dtype.kind not in "iuf"


def with_surefit(**options: str) -> Learner:
    def learn(rows: pd.DataFrame, target: str, new: pd.DataFrame) -> pd.Series | pd.DataFrame:
        classes = has_classes(rows[target])
        model = surefit.fit(rows, target, model="logistic" if classes else "linear", **options)
        scores = model.predict(new.drop(columns=target))
        return scores.filter(regex="^p_").rename(columns=lambda name: name[2:]) if classes else scores["prediction"]

    return learn


def without_features(rows: pd.DataFrame, target: str, new: pd.DataFrame) -> pd.Series | pd.DataFrame:
    if has_classes(rows[target]):
        return pd.DataFrame([rows[target].value_counts(normalize=True)] * len(new))
    return pd.Series(rows[target].mean(), new.index)


def held_out_loss(learn: Learner, table: pd.DataFrame, target: str, thirds: int = 1, seed: int = 0) -> float:
    """Return the mean squared error or the log loss on so many random thirds, each by a fit to the other two."""
    table, losses = table.dropna(subset=target).copy(), []
    if classes := has_classes(table[target]):
        table[target] = [f"c{number}" for number in pd.factorize(table[target])[0]]
    third = np.random.default_rng(seed).permutation(len(table)) % 3
    for held in (third == each for each in range(thirds)):
        guess, truth = learn(table[~held], target, table[held]), table[target][held]
        if classes:
            chances = (guess.to_numpy() * (truth.to_numpy()[:, None] == guess.columns.to_numpy())).sum(axis=1)
            losses.append(-np.log(np.maximum(chances, 1e-15)).mean())
        else:
            losses.append(np.mean((guess.to_numpy() - truth.to_numpy()) ** 2))
    return float(np.mean(losses))
