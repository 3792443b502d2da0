"""Write the three made-up tables of docs/explain.md to the current folder."""

import numpy as np
import polars as pl

rng = np.random.default_rng(0)

# The drug does nothing at 30, and more with each year of age.
rows = 1200
age, drug, site = rng.integers(30, 81, rows), rng.integers(2, size=rows), rng.choice(["East", "North", "West"], rows)
log_odds = -1 + 0.03 * (age - 55) - 0.03 * drug * (age - 30) + 0.4 * (site == "North")
relapse = np.where(log_odds + rng.logistic(size=rows) > 0, "yes", "no")
pl.DataFrame({"drug": drug, "age": age, "site": site, "relapse": relapse}).write_csv("trial.csv")

# Training adds 0.05 to the log wage, but abler workers get more of it.
workers, years = 4000, 8
worker, year = np.divmod(np.arange(workers * years), years)
ability, firm = rng.normal(size=workers)[worker], rng.integers(200, size=(workers, 2))[worker, year // 4]
trained = 1 * (year >= rng.integers(12, size=workers)[worker] - 2 * ability)
luck = rng.normal(0, 0.05, (workers, years)).cumsum(axis=1).ravel()
wage = np.exp(3 + 0.05 * trained + 0.3 * ability + rng.normal(0, 0.1, 200)[firm] + 0.02 * year + luck).round(2)
columns = {"worker": worker, "firm": firm, "year": 2015 + year, "trained": trained, "wage": wage}
pl.DataFrame(columns).write_csv("wages.csv")

# Young and old drivers claim more, and those in a city 1.5 times as often as those in the country.
rows = 30_000
age, area = rng.integers(18, 86, rows), rng.choice(["city", "country", "town"], rows)
insured = rng.uniform(0.1, 3, rows).round(2)
rate = 0.08 * np.exp(((age - 55) / 32) ** 2) * np.select([area == "city", area == "town"], [1.5, 1.2], 1.0)
claims = rng.poisson(rate * insured * rng.gamma(2, 0.5, rows))
pl.DataFrame({"age": age, "area": area, "years": insured, "claims": claims}).write_csv("policies.csv")
