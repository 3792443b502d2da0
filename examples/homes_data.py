"""Writes the tutorial's three workbooks of made-up homes into the current folder."""

import numpy as np
import xlsxwriter

TOWN_PREMIUMS = {"Eastfield": 0, "Harbour": 60_000, "Northgate": 25_000}
COLUMNS = ["id", "town", "area", "age", "garage", "price"]

Home = dict[str, str | int | None]


def sales(rng: np.random.RandomState, ids: range) -> list[Home]:
    homes: list[Home] = []
    for number in ids:
        town = str(rng.choice(list(TOWN_PREMIUMS)))
        area, age, garage = int(rng.randint(45, 220)), int(rng.randint(0, 100)), rng.rand() < 0.4
        # New homes and period homes both sell well, which a straight line in age cannot show.
        price = 70_000 + 1_800 * area + TOWN_PREMIUMS[town] + 15_000 * garage + 35 * (age - 55) ** 2
        cells = [f"H{number:04}", town, area, age, "yes" if garage else "no", round(price + rng.normal(0, 18_000))]
        homes.append(dict(zip(COLUMNS, cells, strict=True)))
    return homes


def write(path: str, title: str, homes: list[Home]) -> None:
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet("Homes")
        sheet.write(0, 0, title)
        sheet.write_row(2, 0, list(homes[0]))
        for row, home in enumerate(homes, 3):
            sheet.write_row(row, 0, list(home.values()))


def main() -> None:
    # Unlike default_rng, RandomState gives the same numbers in every NumPy release.
    rng = np.random.RandomState(0)
    homes = sales(rng, range(1, 301))
    for home in homes[10::75]:
        home["price"] = None
    for home in homes[5::50]:
        home["town"] = str(home["town"]).upper()
    write("homes.xlsx", "Homes sold last year", homes)
    write("sold-since.xlsx", "Homes sold this year", sales(rng, range(301, 401)))
    offers = [
        ("H0401", "Harbour", 120, 10, "yes"),
        ("H0402", "Eastfield", 75, 60, "no"),
        ("H0403", "Westmoor", 140, 30, "no"),
        ("H0404", "Northgate", 480, 25, "yes"),
        ("H0405", "Harbour", 95, None, "no"),
    ]
    write("for-sale.xlsx", "Homes for sale", [dict(zip(COLUMNS[:-1], offer, strict=True)) for offer in offers])


if __name__ == "__main__":
    main()
